"""SROIE: for each receipt, a file of text lines with their corners, and a JSON file of key fields.

Its copies name their folders in many ways, so files are told apart by what they hold.
"""

import posixpath
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from templateleak_core._runtime.errors import InputError
from templateleak_core._runtime.phrases import counted, listed
from templateleak_core.datasets.files.folders import folders_of, stem, suffix, without_notes
from templateleak_core.datasets.files.text import as_number, read_json, read_text
from templateleak_core.datasets.findings import Findings
from templateleak_core.datasets.formats.base import Format, Reading, Sizing
from templateleak_core.datasets.formats.builder import NO_BOX, Builder, around, each_readable
from templateleak_core.datasets.split_names import split_of_folders

_LINE = re.compile(r"\s*(-?\d+(\.\d+)?\s*,\s*){8}")
_KEYS = re.compile(r'\s*\{[^{\[]*"(company|address|total)"\s*:', re.IGNORECASE)
_COPY = re.compile(r" ?\(\d+\)$")

Receipt = tuple[str, str]
"""Its split, or else the folder that holds its folders; and its name."""


def select(root: Path, files: Sequence[str]) -> list[str]:
    return [*_holding(root, files, _LINE), *_holding(root, files, _KEYS)]


def read(root: Path, files: Sequence[str], findings: Findings) -> Iterator[Reading]:
    box_files, key_files = (
        _by_receipt(root, _holding(root, files, start), findings) for start in (_LINE, _KEYS)
    )
    texts = dict(each_readable(box_files.values(), lambda f: read_text(root / f, f), findings))
    keys = dict(each_readable(key_files.values(), lambda f: _key_fields(root, f), findings))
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
                cells = line.split(",", 8)  # The text may hold commas, and is not quoted.
                box = around(list(map(as_number, cells[:8]))) if len(cells) >= 8 else NO_BOX
                builder.box(page, number, "text", box, "".join(cells[8:]))
    yield from (builder.reading() for builder in builders.values())


def _holding(root: Path, files: Sequence[str], start: re.Pattern[str]) -> list[str]:
    pages = without_notes(root, files, start.match)
    return [
        file
        for kind in (".txt", ".csv", ".json")
        for file in folders_of(root, (f for f in pages if suffix(f) == kind), start.match)
    ]


def _by_receipt(root: Path, files: list[str], findings: Findings) -> dict[Receipt, str]:
    """The official download repeats some files as `name(1).txt`."""
    found: dict[Receipt, str] = {}
    repeats = []
    for file in sorted(files, key=lambda file: bool(_COPY.search(stem(file)))):
        owner = split_of_folders(file) or posixpath.dirname(posixpath.dirname(file))
        original = found.get((owner, _COPY.sub("", stem(file))))
        if (owner, stem(file)) in found or (original and _same(root / original, root / file)):
            repeats.append(file)
        else:
            found[owner, stem(file)] = file
    if repeats:
        findings.warnings.append(
            f"{counted(len(repeats), 'file')} left out as a second file for one receipt: "
            f"{listed(repeats, len(repeats))}."
        )
    return found


def _same(first: Path, second: Path) -> bool:
    try:
        return first.read_bytes() == second.read_bytes()
    except OSError:
        return False


def _key_fields(root: Path, file: str) -> dict[str, Any]:
    content = read_json(root / file, file)
    if not isinstance(content, dict):
        raise InputError(f"{file}: expected an object with company, date, address and total.")
    return content


FORMAT = Format("sroie", "SROIE", select, read, paper_signal="business")
