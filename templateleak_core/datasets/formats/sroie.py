"""SROIE: for each receipt, a file of text lines with their corners, and a JSON file of key fields.

Its copies name their folders in many ways, so files are told apart by what they hold.
"""

import csv
import posixpath
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from templateleak_core._runtime.messages import InputError, counted, listed
from templateleak_core.datasets.files.folders import (
    select_by_folder,
    stem,
    with_suffix,
    without_notes,
)
from templateleak_core.datasets.files.text import as_number, read_json, read_text
from templateleak_core.datasets.findings import Findings
from templateleak_core.datasets.formats.base import Format, Reading, Sizing
from templateleak_core.datasets.formats.builder import NO_BOX, Builder, bounding_box, read_each
from templateleak_core.datasets.split_names import split_of_folders

_LINE = re.compile(r'\s*("?-?\d+(\.\d+)?"? *(?P<separator>[,;\t]) *){8}')
_KEYS = re.compile(r'\s*\{[^{\[]*"(company|address|total)"\s*:', re.IGNORECASE)
_COPY = re.compile(r" ?\(\d+\)$")

Receipt = tuple[str, str]
"""A receipt's split (or else the folder two levels above its file), and its name."""


def select(root: Path, files: Sequence[str]) -> list[str]:
    return [*_starting_with(root, files, _LINE), *_starting_with(root, files, _KEYS)]


def read(root: Path, files: Sequence[str], findings: Findings) -> Iterator[Reading]:
    box_files = _by_receipt(root, _starting_with(root, files, _LINE), findings)
    key_files = _by_receipt(root, _starting_with(root, files, _KEYS), findings)
    texts = dict(read_each(root, box_files.values(), read_text, findings))
    keys = dict(read_each(root, key_files.values(), _key_fields, findings))
    builders: dict[str, Builder] = {}
    for receipt, file in sorted((key_files | box_files).items()):
        text, fields = texts.get(box_files.get(receipt, "")), keys.get(key_files.get(receipt, ""))
        if text is None and fields is None:
            continue
        if (folder := posixpath.dirname(file) or ".") not in builders:
            builders[folder] = Builder(folder, Sizing.IMAGE, unit="line", named_by_image=True)
        builder = builders[folder]
        page = builder.page(f"{receipt[1]}.jpg", fields=fields)
        for number, line in enumerate(re.split(r"\r\n?|\n", text or ""), 1):
            if line.strip():
                cells = _cells(line)
                box = bounding_box(list(map(as_number, cells[:8]))) if len(cells) >= 8 else NO_BOX
                builder.box(page, number, "text", box, ",".join(cells[8:]))
    yield from (builder.reading() for builder in builders.values())


def _cells(line: str) -> list[str]:
    """Split a line. Its text may hold commas, and is quoted only if a spreadsheet saved it."""
    separator = found["separator"] if (found := _LINE.match(line)) else ","
    if separator == "," and not line.startswith('"'):
        return line.split(",", 8)
    cells = next(csv.reader([line[: csv.field_size_limit()]], delimiter=separator))
    return cells[:9] + list(filter(None, cells[9:]))


def _starting_with(root: Path, files: Sequence[str], start: re.Pattern[str]) -> list[str]:
    pages = without_notes(root, files, start.match)
    return [
        file
        for kind in (".txt", ".csv", ".json")
        for file in select_by_folder(root, with_suffix(pages, kind), start.match)
    ]


def _by_receipt(root: Path, files: list[str], findings: Findings) -> dict[Receipt, str]:
    """Keep one file per receipt. The official download repeats some as `name(1).txt`."""
    found: dict[Receipt, str] = {}
    repeats = []
    for file in sorted(files, key=lambda file: bool(_COPY.search(stem(file)))):
        group = split_of_folders(file) or posixpath.dirname(posixpath.dirname(file))
        original = found.get((group, _COPY.sub("", stem(file))))
        if (group, stem(file)) in found or (original and _same_bytes(root / original, root / file)):
            repeats.append(file)
            findings.left_out[file] = "it is a second file for one receipt"
        else:
            found[group, stem(file)] = file
    if repeats:
        findings.warnings.append(
            f"{counted(len(repeats), 'file')} left out as a second file for one receipt: "
            f"{listed(repeats)}."
        )
    return found


def _same_bytes(first: Path, second: Path) -> bool:
    try:
        return first.read_bytes() == second.read_bytes()
    except OSError:
        return False


def _key_fields(path: Path, file: str) -> dict[str, Any]:
    content = read_json(path, file)
    if not isinstance(content, dict):
        raise InputError(f"{file}: expected an object with company, date, address and total.")
    return content


FORMAT = Format("sroie", "SROIE", select, read, paper_signal="business")
