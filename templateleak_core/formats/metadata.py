"""Hugging Face image folders: a `metadata.jsonl` or `metadata.csv` with a row for each image."""

import json
import posixpath
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from templateleak_core.dataset import Findings
from templateleak_core.errors import InputError
from templateleak_core.formats import tables
from templateleak_core.formats.base import Format, Reading, Sizing
from templateleak_core.formats.builder import Builder
from templateleak_core.formats.folders import suffix
from templateleak_core.formats.images import image_beside
from templateleak_core.formats.records import WORD_KEYS, add_record, first_of
from templateleak_core.formats.text import as_text, read_text
from templateleak_core.split_names import split_of_folders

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


FORMAT = Format("imagefolder", "a Hugging Face image folder", select, read, image_beside)
