"""Hugging Face image folders: a `metadata.jsonl` or `metadata.csv` with a row for each image."""

import csv
import io
import json
import posixpath
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from templateleak_core._runtime.errors import InputError
from templateleak_core.datasets.exporting.carry import carry
from templateleak_core.datasets.exporting.export import Export
from templateleak_core.datasets.files import tables
from templateleak_core.datasets.files.folders import suffix
from templateleak_core.datasets.files.images import is_image
from templateleak_core.datasets.files.text import as_text, read_text
from templateleak_core.datasets.findings import Findings
from templateleak_core.datasets.formats import metadata
from templateleak_core.datasets.formats.base import Format, Reading, Sizing
from templateleak_core.datasets.formats.builder import Builder
from templateleak_core.datasets.formats.records import WORD_KEYS, add_record, first_of, stale_cards
from templateleak_core.datasets.split_names import split_of_folders

_NAMES = ("metadata.jsonl", "metadata.csv")


def select(root: Path, files: Sequence[str]) -> list[str]:
    return [file for file in files if posixpath.basename(file).lower() in _NAMES]


def read(root: Path, files: Sequence[str], findings: Findings) -> Iterator[Reading]:
    for file in files:
        builder, words = Builder(file, Sizing.IMAGE), False
        for record in read_records(root, file):
            # One file at the top may list the images of every split's folder.
            path = (as_text(record.get("file_name")) or "").replace("\\", "/")
            add_record(builder, {"split": split_of_folders(path)} | record, {})
            words |= first_of(record, WORD_KEYS) is not None
        reading = builder.reading()
        reading.corners_possible = not words
        reading.sizing = Sizing.WORDS if words else Sizing.IMAGE
        yield reading


def read_records(root: Path, file: str) -> Iterator[dict[str, Any]]:
    parse = _json_lines if suffix(file) == ".jsonl" else _csv_rows
    return parse(read_text(root / file, file), file)


def _json_lines(text: str, file: str) -> Iterator[dict[str, Any]]:
    for number, line in enumerate(re.split(r"\r\n?|\n", text), 1):
        if line.strip():
            try:
                record = json.loads(line)
            except (ValueError, RecursionError) as error:
                raise InputError(f"{file}, line {number}: is not valid JSON.") from error
            if not isinstance(record, dict):
                raise InputError(f"{file}, line {number}: expected an object with a file_name.")
            yield record


def _csv_rows(text: str, file: str) -> Iterator[dict[str, Any]]:
    for rows in tables.text_tables(text, file):
        if header := next((cells for _, cells in rows if "file_name" in cells), None):
            return (dict(zip(header, cells, strict=False)) for _, cells in rows)
    raise InputError(f"{file}: has no column named file_name.")


def write(export: Export) -> None:
    root, positions = export.dataset.root, export.dataset.page_table["position"].tolist()
    sources = {file: list(metadata.read_records(root, file)) for file in export.whole_files}
    # The loader of Hugging Face knows a split by its folder alone, so each gets one.
    places = carry(export, written=export.whole_files, stale=stale_cards(export), by_folder=True)
    tables: dict[str, list[dict[str, Any]]] = {}
    for page in export.pages:
        record, split = dict(sources[export.files[page]][positions[page]]), export.split(page)
        table, name = export.files[page], str(record.get("file_name")).replace("\\", "/")
        if export.paths.has_split(posixpath.dirname(table)):
            table = table if export.stays(page) else export.paths.page_file(table, split)
        elif not export.paths.has_split(posixpath.dirname(name)) and not export.stays(page):
            table = f"{export.paths.word(split)}/{table}"
        record["file_name"] = export.reference(page, name)
        if export.images[page] and (image := next(filter(is_image, places[page]), None)):
            wanted = posixpath.join(posixpath.dirname(table), record["file_name"])
            if wanted not in places[page]:
                record["file_name"] = posixpath.relpath(image, posixpath.dirname(table) or ".")
        tables.setdefault(table, []).append(
            record | ({"split": split} if "split" in record else {})
        )
    for place, records in tables.items():
        lines = "".join(f"{json.dumps(record)}\n" for record in records)
        export.write(place, lines if suffix(place) == ".jsonl" else _csv(records))


def _csv(records: list[dict[str, Any]]) -> str:
    text = io.StringIO()
    writer = csv.DictWriter(text, list(dict.fromkeys(key for r in records for key in r)))
    writer.writeheader()
    writer.writerows(records)
    return text.getvalue()


FORMAT = Format("imagefolder", "a Hugging Face image folder", select, read, write)
