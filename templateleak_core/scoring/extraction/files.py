"""Read an extractor's predictions: JSON Lines, or files in the data set's own format."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import msgspec

from templateleak_core._runtime.messages import (
    InputError,
    Progress,
    counted,
    joined,
    listed,
    printable,
)
from templateleak_core.datasets.dataset import Dataset
from templateleak_core.datasets.files.folders import peek
from templateleak_core.datasets.files.text import (
    as_list,
    as_number,
    as_object,
    as_text,
    decode,
    decompress_gzip,
    parse_json,
    parse_json_lines,
    read_bytes,
)
from templateleak_core.datasets.formats import records
from templateleak_core.datasets.formats.builder import Word, four_numbers
from templateleak_core.datasets.formats.funsd import entity_words
from templateleak_core.datasets.formats.shard_rows import read_tagged_rows
from templateleak_core.scoring.extraction.title_lists import title_lists
from templateleak_core.scoring.extraction.words import box_words, is_tag
from templateleak_core.scoring.predictions.raw import PageExtraction, RawExtractions, RawPredictions

JSON_LINES = (".jsonl", ".ndjson", ".jsonl.gz")
_NAME_KEYS, _ID_KEYS = ("page", *records.NAME_KEYS, "name", "file", "image"), ("id", "image_id")
_TAG_KEYS = ("predictions", "preds", "predicted_tags", "pred_tags", *records.TAG_KEYS)
_EXTRACTION_KEYS = re.compile(rf'"(form|documents|fields|company|total|{"|".join(_TAG_KEYS)})"\s*:')
_PAGE_KEYS = re.compile(rf'"({"|".join((*_NAME_KEYS, *_ID_KEYS))})"\s*:')
_DETECTION_KEYS = re.compile(r'"(annotations|images|categories|category_id|info|licenses)"\s*:')

_Page = tuple[str | None, str | None, PageExtraction]
"""A page's name, its id, and what was extracted from it."""


def extraction_files(files: Sequence[Path]) -> list[Path]:
    """Pick the files that hold an extractor's predictions; none if they look like a detector's."""
    if lists := title_lists(files):
        return lists
    tables = [file for file in files if file.name.lower().endswith((*JSON_LINES, ".parquet"))]
    heads = {file: peek(file) for file in files if file.suffix.lower() in (".json", ".txt")}
    if any(map(_DETECTION_KEYS.search, heads.values())):
        return []
    found = [file for file, head in heads.items() if re.match(r"\s*(\[\s*)?\{", head)]
    has_keys = any(_EXTRACTION_KEYS.search(heads[file]) for file in found)
    for_each_page = sum(heads[file].lstrip().startswith("{") for file in found) > len(heads) / 3 > 1
    # Beside other files, lines that name no page are a log.
    kept = [f for f in tables if not heads or f.suffix == ".parquet" or _PAGE_KEYS.search(peek(f))]
    return found if for_each_page else kept or found * has_keys


def read_extractions(files: Sequence[Path], source: str, progress: Progress) -> RawExtractions:
    """Read one model's files. One that cannot be read is left out with a warning."""
    pages: list[_Page] = []
    problems = []
    for done, file in enumerate(files):
        progress("Reading predictions", done / len(files))
        name = source if Path(source).name == file.name else printable(file.name)
        try:
            pages += list(_read_pages(file, name))
        except InputError as error:
            problems.append(str(error))
    if not pages:
        raise InputError(problems[0] if problems else f"{source}: holds no prediction.")
    warnings = [f"{counted(len(problems), 'file')} left out. {listed(problems)}"]
    is_lines = files[0].name.lower().endswith(JSON_LINES)
    return RawExtractions(
        source=source,
        kind="JSON Lines" if is_lines else "the data set's own format",
        page_keys=[key or name or "" for name, key, _ in pages],
        page_names=[name for name, _, _ in pages],
        pages=[found for _, _, found in pages],
        warnings=warnings * bool(problems),
    )


def _read_pages(file: Path, name: str) -> Iterator[_Page]:
    if file.suffix.lower() == ".parquet":
        yield from _named_pages(read_tagged_rows(file, file.name), f"{name}, row")
        return
    data = decompress_gzip(read_bytes(file, name), name)
    if file.name.lower().endswith(JSON_LINES) or re.search(r"\}\s*[\r\n]\s*\{", decode(data, name)):
        for where, entry in parse_json_lines(decode(data, name), name):
            yield _named_page(entry, where)
        return
    content = parse_json(data, name)
    if isinstance(content, list) or isinstance(as_object(content).get("documents"), list):
        entries = content if isinstance(content, list) else content["documents"]
        yield from _named_pages(entries, f"{name}, entry")
    elif isinstance(content, dict):
        yield printable(file.stem), None, _extraction(content, name)
    else:
        raise InputError(f"{name}: expected an object with a page's tags or fields.")


def _named_pages(entries: list[Any], unit: str) -> Iterator[_Page]:
    return (_named_page(entry, f"{unit} {number}") for number, entry in enumerate(entries, 1))


def _named_page(entry: object, where: str) -> _Page:
    record = as_object(entry)
    naming = next((key for key in _NAME_KEYS if as_text(record.get(key))), "")
    name = as_text(record.get(naming)) or as_text(as_object(record.get("img")).get("fname"))
    if not (key := as_text(records.first_of(record, _ID_KEYS))) and not name:
        raise InputError(f'{where}: names no page. Expected an object with a "page" or an "id".')
    rest = {k: v for k, v in record.items() if k not in (naming, *_ID_KEYS, "split")}
    return name, key, _extraction(rest, where)


def _extraction(record: dict[str, Any], where: str) -> PageExtraction:
    if isinstance(form := records.first_of(record, ("form", "document")), list):
        return PageExtraction(where, entities=[_entity(as_object(entry)) for entry in form])
    if (tags := _predicted_tags(record, where)) is not None:
        if odd := [tag for tag in tags if not is_tag(tag)]:
            raise InputError(f"{where}: {odd[0]!r} is not a tag such as O, B-DATE or I-DATE.")
        listed_words = as_list(records.first_of(record, records.WORD_KEYS))
        words = [as_text(word) or "" for word in listed_words]
        return PageExtraction(where, tags, words if len(words) == len(tags) else None)
    nested = records.first_of(record, ("fields", "entities", "predictions", "prediction"))
    stated = nested if isinstance(nested, dict) else record
    fields = {printable(key): _values(value) for key, value in stated.items()}
    deep = [k for k, v in stated.items() if any(isinstance(x, dict) for x in [v, *as_list(v)])]
    if deep and (stated is nested or not any(fields.values())):
        raise InputError(
            f'{where}: "{printable(deep[0])}" holds an object. Give each field\'s value as text, '
            'as in "fields": {"total": "9.00"}.'
        )
    return PageExtraction(where, fields=fields)


def _predicted_tags(record: dict[str, Any], where: str) -> list[str] | None:
    """Find the record's predicted tags. It may hold the true tags too, which must not be scored."""
    keys = [
        key
        for key, value in record.items()
        if isinstance(value, list)
        and key not in records.WORD_KEYS
        and (key in _TAG_KEYS or "pred" in key.lower() or (value and all(map(is_tag, value))))
    ]
    chosen = [key for key in keys if "pred" in key.lower()] or ["tags"] * ("tags" in keys) or keys
    if len(chosen) > 1:
        raise InputError(
            f'{where}: has tags in {joined(chosen)}. Call the right ones "predictions".'
        )
    return list(record[chosen[0]]) if chosen else None


def _entity(entry: dict[str, Any]) -> tuple[str, list[Word]]:
    """Return an entity's label and words. If it lists no words, its text is split into some."""
    place, text = four_numbers(entry.get("box")), as_text(entry.get("text")) or ""
    words = entity_words(entry) or [(word, place) for word in text.split()]
    return as_text(entry.get("label")) or "other", words


def _values(given: object) -> list[str | float]:
    """Return a field's answers. A blank or a null is no answer."""
    options = [value for value in (given if isinstance(given, list) else [given]) if as_text(value)]
    return [printable(value) if isinstance(value, str) else as_number(value) for value in options]


def json_lines(raw: RawPredictions, dataset: Dataset, split: str) -> Iterator[bytes]:
    """Write a job's answers for a split as JSON Lines, a line for each page."""
    assert isinstance(raw, RawExtractions)
    for page, found in zip(dataset.split_pages(split).tolist(), raw.pages, strict=True):
        line: dict[str, object] = {"page": dataset.page_name(page)}
        if found.tags is None:
            fields = (found.fields or {}).items()
            line["fields"] = {label: v[0] if len(v) == 1 else v for label, v in fields}
        else:
            line |= {"words": box_words(dataset, page).texts, "tags": found.tags}
        yield msgspec.json.encode(line) + b"\n"
