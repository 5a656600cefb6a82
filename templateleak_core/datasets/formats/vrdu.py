"""VRDU: a `dataset.jsonl` with a line for each PDF, and a JSON file for each set of splits."""

import gzip
import json
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any
from unicodedata import normalize

from templateleak_core._runtime.messages import InputError, counted, listed
from templateleak_core.datasets.dataset import UNASSIGNED
from templateleak_core.datasets.exporting.copying import copy_files
from templateleak_core.datasets.exporting.export import Export, beside, name_key
from templateleak_core.datasets.files.archives import read_gzip
from templateleak_core.datasets.files.folders import peek, with_suffix
from templateleak_core.datasets.files.text import (
    SET_FILE_BYTES,
    as_list,
    as_number,
    as_object,
    as_text,
    decode,
    parse_json_lines,
    read_bytes,
)
from templateleak_core.datasets.findings import REPEATED, Findings
from templateleak_core.datasets.formats.builder import four_numbers, from_corners, word_list
from templateleak_core.datasets.formats.labelled_documents import Document, Label, documents_format
from templateleak_core.datasets.formats.split_lists import read_json_lists

_NAMES, _META, _SPLITS_FOLDER = (
    ("dataset.jsonl", "dataset.jsonl.gz"),
    "meta.json",
    "few_shot-splits",
)
_START = re.compile(r'\s*\{\s*"(filename|file_path|ocr|annotations)"')
_SPLIT_LISTS = re.compile(r'\s*\{\s*"(train|valid|test)"\s*:\s*\[')


def select(root: Path, files: Sequence[str]) -> list[str]:
    selected = []
    for file in _main_files(files):
        folder = f"{posixpath.dirname(file)}/".lstrip("/")
        near = [f for f in files if f.startswith(_corpus(file))]
        meta = [f for f in near if f.lower() == f"{folder}{_META}".lower()]
        text = peek(root / file)
        if meta or (_START.match(text) and ('"file_path"' in text or '"ocr"' in text)):
            pdfs = [f for f in with_suffix(near, ".pdf") if f.startswith(folder)]
            selected += [file, *meta, *pdfs, *_split_files(root, near)]
    return list(dict.fromkeys(selected))


def describe(root: Path, files: Sequence[str], findings: Findings) -> Iterator[Document]:
    for file in _main_files(files):
        if file.lower().endswith(".gz") and file[:-3] in files:
            findings.left_out[file] = REPEATED
            continue
        splits = _chosen_splits(root, [f for f in files if f.startswith(_corpus(file))], findings)
        for line in _lines(root, file):
            pages = list(map(as_object, as_list(as_object(line.get("ocr")).get("pages"))))
            sizes = [as_object(page.get("dimension")) for page in pages]
            yield Document(
                file,
                path := _pdf_path(file, line),
                [label for entry in as_list(line.get("annotations")) for label in _labels(entry)],
                splits.pop(normalize("NFC", posixpath.basename(path)), ()),
                sizes=[(size.get("width"), size.get("height")) for size in sizes],
                words=dict(enumerate(map(_words, pages))),
            )
        for name, named in splits.items():
            findings.unread[f"{name} (not in {file})"] = named[0] if len(named) == 1 else None
        if splits:
            count = counted(len(splits), "document")
            findings.warnings.append(f"{file}: lacks {count} of the splits: {listed(splits)}.")


def _main_files(files: Sequence[str]) -> list[str]:
    return [f for f in with_suffix(files, *_NAMES) if posixpath.basename(f).lower() in _NAMES]


def _corpus(file: str) -> str:
    """Return the start of the paths of one corpus, whose splits lie beside its `main` folder."""
    folder = posixpath.dirname(file)
    folder = posixpath.dirname(folder) if posixpath.basename(folder) == "main" else folder
    return f"{folder}/".lstrip("/")


def _split_files(root: Path, files: Sequence[str]) -> list[str]:
    jsons = with_suffix(files, ".json")
    return [f for f in jsons if f"{_SPLITS_FOLDER}/" in f or _SPLIT_LISTS.match(peek(root / f))]


def _chosen_splits(root: Path, files: Sequence[str], findings: Findings) -> dict[str, list[str]]:
    """Return each document's splits, by the file that has the most documents. Ties go by name."""
    found = {file: read_json_lists(root / file, file) for file in sorted(_split_files(root, files))}
    splits = defaultdict[str, list[str]](list)
    if not found:
        return splits
    chosen = max(found, key=lambda file: sum(map(len, found[file].values())))
    findings.left_out |= dict.fromkeys(found.keys() - {chosen}, "it gives another set of splits")
    if len(found) > 1:
        findings.warnings.append(
            f"There are {len(found):,} sets of splits. Unless a splits file is given, the one with "
            f"the most documents is used: {chosen}. Any of the others can be the splits file."
        )
    for split, names in found[chosen].items():
        for name in dict.fromkeys(names):
            splits[normalize("NFC", name)].append(split)
    return splits


def _lines(root: Path, file: str) -> Iterator[dict[str, Any]]:
    read = read_gzip if file.lower().endswith(".gz") else read_bytes
    for where, line in parse_json_lines(
        decode(read(root / file, file, SET_FILE_BYTES), file), file
    ):
        if not as_text(as_object(line).get("filename")):
            raise InputError(f'{where}: expected an object with a "filename".')
        yield line


def _pdf_path(file: str, line: dict[str, Any]) -> str:
    name = posixpath.basename(str(as_text(line["filename"])).replace("\\", "/"))
    return beside(file, f"pdfs/{name if name.lower().endswith('.pdf') else name + '.pdf'}")


def _labels(entry: object) -> Iterator[Label]:
    """Yield every place of one entity's value, or each part of a line item."""
    names, found, *_ = *as_list(entry), None, None
    for candidate in as_list(found):
        nested = isinstance(names, list)
        for name, value in (
            zip(names, as_list(candidate), strict=False) if nested else [(names, candidate)]
        ):
            text, place, *_ = *as_list(value), None, None
            page, *corners = as_list(place) or [None]
            yield Label(as_number(page), name, from_corners(four_numbers(corners)), text)


def _words(page: dict[str, Any]) -> Any:
    tokens = map(as_object, as_list(page.get("tokens")))
    return word_list(
        (as_text(token.get("text")) or "", four_numbers(as_list(token.get("bbox"))[-4:]))
        for token in tokens
    )


def write(export: Export) -> None:
    """Leave the PDFs where they are, keep the lines of those that stay, and write new splits."""
    root, written = export.dataset.root, []
    export.drop_repeats()
    splits = defaultdict[str, dict[str, None]](dict)
    for page in export.pages:
        splits[name_key(export.files[page])][export.split(page)] = None
    for file in _main_files(export.sources):
        lists: dict[str, list[str]] = {"train": [], "valid": [], "test": []}
        opener = gzip.open if file.lower().endswith(".gz") else open
        with opener(export.target(file), "wt", encoding="utf-8") as out:
            for line in _lines(root, file):
                if named := splits.get(name_key(_pdf_path(file, line))):
                    out.write(json.dumps(line) + "\n")
                    for split in named.keys() - {UNASSIGNED}:
                        lists.setdefault(split, []).append(line["filename"])
        if not export.has_written(path := f"{_corpus(file)}{_SPLITS_FOLDER}/templateleak.json"):
            export.write(path, json.dumps(lists, indent=2))
        written += [file, path]
    for file in export.sources:
        if posixpath.basename(file).lower() == _META:
            export.copy(root / file, file)
            written.append(file)
    copy_files(export, written=written)


FORMAT = documents_format("vrdu", "VRDU", select, describe, write=write, is_for_extraction=True)
