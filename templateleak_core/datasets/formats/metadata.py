"""Hugging Face's folders of images or PDFs: a `metadata.jsonl` or `.csv` with a row for each."""

import csv
import io
import json
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from templateleak_core._runtime.messages import InputError
from templateleak_core.datasets.exporting.copying import copy_files, destination
from templateleak_core.datasets.exporting.export import Export, SplitPaths, beside, name_key
from templateleak_core.datasets.files.folders import peek, suffix, with_suffix
from templateleak_core.datasets.files.tables import HEADER_ROWS, header_word, text_tables
from templateleak_core.datasets.files.text import (
    SET_FILE_BYTES,
    as_text,
    parse_json_lines,
    read_text,
)
from templateleak_core.datasets.findings import Findings
from templateleak_core.datasets.formats.base import Format, Reading
from templateleak_core.datasets.formats.labelled_documents import Document, documents_format
from templateleak_core.datasets.formats.records import (
    DONUT_KEY,
    RowReader,
    is_field,
    stale_cards,
    with_split,
)
from templateleak_core.datasets.split_names import split_of_folders

_NAMES = ("metadata.jsonl", "metadata.csv")
_PDF_NAME = re.compile(r"(?i)\.pdf\b")


def select(root: Path, files: Sequence[str]) -> list[str]:
    return [file for file in files if posixpath.basename(file).lower() in _NAMES]


def select_with_pdfs(root: Path, files: Sequence[str]) -> list[str]:
    tables = select(root, files)
    if not any(_PDF_NAME.search(peek(root / file)) and _lists_pdfs(root, file) for file in tables):
        return []
    return [*tables, *with_suffix(files, ".pdf")]


def _lists_pdfs(root: Path, file: str) -> bool:
    try:
        return any(suffix(_path(file, row)) == ".pdf" for row in _read_records(root, file))
    except InputError:
        return False  # Reading it as a table of pictures raises this again.


def _path(file: str, record: dict[str, Any]) -> str:
    """Return the path of a row's file, from the data set's root."""
    name = (as_text(record.get("file_name")) or "").replace("\\", "/")
    return posixpath.normpath(beside(file, name))


def describe_pdfs(root: Path, files: Sequence[str], findings: Findings) -> Iterator[Document]:
    for file in select(root, files):
        for record in _read_records(root, file):
            if suffix(path := _path(file, record)):
                fields = {key: value for key, value in record.items() if is_field(key)}
                splits = filter(None, [as_text(record.get("split")) or split_of_folders(path)])
                yield Document(file, path, [], list(splits), fields)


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
    root = export.dataset.root
    sources = {file: list(_read_records(root, file)) for file in select(root, export.sources)}
    # A PDF's pages are known by the PDF, and not by their row.
    by_path = {name_key(_path(f, row)): (f, row) for f, rows in sources.items() for row in rows}
    export.paths = SplitPaths(export.dataset, sources)
    # Hugging Face's loader knows a split by its folder alone, so each split gets a folder.
    copy_files(export, written=sources, stale=stale_cards(export), by_folder=True)
    tables: dict[str, dict[int, dict[str, Any]]] = defaultdict(dict)
    for page in export.pages:
        file, split = export.files[page], export.split(page)
        own = export.images[page] if file in sources else file
        if export.part.format == FORMAT.name:
            table, row = file, sources[file][export.positions[page]]
        else:
            table, row = by_path[name_key(own or beside(file, export.names[page]))]
        record, name = dict(row), str(row.get("file_name")).replace("\\", "/")
        if export.paths.in_split_folder(table):
            table = table if export.keeps_paths(page) else export.paths.page_file(table, split)
        elif not export.paths.in_split_folder(name) and not export.keeps_paths(page):
            table = f"{export.paths.word(split)}/{table}"
        record["file_name"] = export.new_path(page, name)
        if own and export.dataset.image_root == root:
            moved = destination(export, page, own, by_folder=True)
            record["file_name"] = posixpath.relpath(moved, posixpath.dirname(table) or ".")
        if "split" in record:
            record["split"] = split
        if DONUT_KEY in record:
            record[DONUT_KEY] = with_split(record[DONUT_KEY], split)
        tables[table][id(row)] = record
    for path, by_row in tables.items():
        lines = "".join(f"{json.dumps(record)}\n" for record in by_row.values())
        export.write(path, lines if suffix(path) == ".jsonl" else _csv(list(by_row.values())))


def _csv(records: list[dict[str, Any]]) -> str:
    text = io.StringIO()
    writer = csv.DictWriter(text, list(dict.fromkeys(key for r in records for key in r)))
    writer.writeheader()
    writer.writerows(records)
    return text.getvalue()


FORMAT = Format("imagefolder", "a Hugging Face image folder", select, read, write)
PDF_FOLDER = documents_format(
    "pdffolder", "a Hugging Face PDF folder", select_with_pdfs, describe_pdfs, write=write
)
