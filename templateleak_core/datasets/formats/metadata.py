"""Hugging Face image folders: a `metadata.jsonl` or `metadata.csv` with a row for each image."""

import csv
import io
import json
import posixpath
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from templateleak_core._runtime.messages import InputError
from templateleak_core.datasets.exporting.copying import copy_files
from templateleak_core.datasets.exporting.export import Export
from templateleak_core.datasets.files.folders import suffix
from templateleak_core.datasets.files.images import is_image
from templateleak_core.datasets.files.tables import HEADER_ROWS, header_word, text_tables
from templateleak_core.datasets.files.text import (
    SET_FILE_BYTES,
    as_text,
    parse_json_lines,
    read_text,
)
from templateleak_core.datasets.findings import Findings
from templateleak_core.datasets.formats.base import Format, Reading
from templateleak_core.datasets.formats.records import DONUT_KEY, RowReader, stale_cards, with_split
from templateleak_core.datasets.split_names import split_of_folders

_NAMES = ("metadata.jsonl", "metadata.csv")


def select(root: Path, files: Sequence[str]) -> list[str]:
    return [file for file in files if posixpath.basename(file).lower() in _NAMES]


def read(root: Path, files: Sequence[str], findings: Findings) -> Iterator[Reading]:
    for file in files:
        rows = RowReader(file)
        for record in _read_records(root, file):
            # One file at the top may list the images of every split's folder.
            path = (as_text(record.get("file_name")) or "").replace("\\", "/")
            if suffix(file) == ".csv" and "." not in path:  # A total or a note, and so no page.
                record = {}
            rows.add({"split": split_of_folders(path)} | record)
        yield rows.reading(findings)


def _read_records(root: Path, file: str) -> Iterator[dict[str, Any]]:
    parse = _json_lines if suffix(file) == ".jsonl" else _csv_rows
    return parse(read_text(root / file, file, SET_FILE_BYTES), file)


def _json_lines(text: str, file: str) -> Iterator[dict[str, Any]]:
    for where, record in parse_json_lines(text, file):
        if not isinstance(record, dict):
            raise InputError(f"{where}: expected an object with a file_name.")
        yield record


def _csv_rows(text: str, file: str) -> Iterator[dict[str, Any]]:
    for rows in text_tables(text, file):
        for _, cells in islice(rows, HEADER_ROWS):
            header = ["file_name" if header_word(cell) == "filename" else cell for cell in cells]
            if "file_name" in header:
                return (dict(zip(header, cells, strict=False)) for _, cells in rows)
    raise InputError(f"{file}: has no column named file_name.")


def write(export: Export) -> None:
    root, positions = export.dataset.root, export.positions
    sources = {file: list(_read_records(root, file)) for file in export.multi_page_files}
    # Hugging Face's loader knows a split by its folder alone, so each split gets a folder.
    new_paths = copy_files(export, written=sources, stale=stale_cards(export), by_folder=True)
    tables: dict[str, list[dict[str, Any]]] = {}
    for page in export.pages:
        record, split = dict(sources[export.files[page]][positions[page]]), export.split(page)
        table, name = export.files[page], str(record.get("file_name")).replace("\\", "/")
        if export.paths.in_split_folder(table):
            table = table if export.keeps_paths(page) else export.paths.page_file(table, split)
        elif not export.paths.in_split_folder(name) and not export.keeps_paths(page):
            table = f"{export.paths.word(split)}/{table}"
        record["file_name"] = export.new_path(page, name)
        if export.images[page] and (image := next(filter(is_image, new_paths[page]), None)):
            wanted = posixpath.join(posixpath.dirname(table), record["file_name"])
            if wanted not in new_paths[page]:
                record["file_name"] = posixpath.relpath(image, posixpath.dirname(table) or ".")
        if "split" in record:
            record["split"] = split
        if DONUT_KEY in record:
            record[DONUT_KEY] = with_split(record[DONUT_KEY], split)
        tables.setdefault(table, []).append(record)
    for path, records in tables.items():
        lines = "".join(f"{json.dumps(record)}\n" for record in records)
        export.write(path, lines if suffix(path) == ".jsonl" else _csv(records))


def _csv(records: list[dict[str, Any]]) -> str:
    text = io.StringIO()
    writer = csv.DictWriter(text, list(dict.fromkeys(key for r in records for key in r)))
    writer.writeheader()
    writer.writerows(records)
    return text.getvalue()


FORMAT = Format("imagefolder", "a Hugging Face image folder", select, read, write)
