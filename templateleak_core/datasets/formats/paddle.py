"""PaddleOCR's labels, such as `Label.txt`: on each line a picture's path, a tab and a JSON list."""

import json
import os
import posixpath
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from templateleak_core._runtime.messages import InputError
from templateleak_core.datasets.exporting.copying import copy_files
from templateleak_core.datasets.exporting.export import Export, beside
from templateleak_core.datasets.files.folders import by_folder, peek, stem, with_suffix
from templateleak_core.datasets.files.images import is_image
from templateleak_core.datasets.files.text import SET_FILE_BYTES, as_object, as_text, read_text
from templateleak_core.datasets.findings import Findings
from templateleak_core.datasets.formats.base import Format, Reading, Signature, Sizing
from templateleak_core.datasets.formats.builder import Builder, around_points
from templateleak_core.datasets.split_names import split_in

_START = re.compile(r'\s*[^\s{\[][^\t\r\n]*\t\s*"?\[\s*[{\]]')
_LABELS, _STATE = "label.txt", "fileState.txt"
_MOST_PEEKED = 20
"""In a folder with more text files than this, only those named for labels are looked at."""
_NO_TEXT = ("###", "TEMPORARY", "待识别")
"""What PaddleOCR writes for text that is illegible, or that is still to be typed."""


def select(root: Path, files: Sequence[str]) -> list[str]:
    found = [
        file
        for group in by_folder(with_suffix(files, ".txt", ".json")).values()
        for file in group
        if len(group) <= _MOST_PEEKED or "label" in posixpath.basename(file).lower()
        if _START.match(peek(root / file))
    ]
    if not found:
        return []
    # Another folder's file of the same name is selected too, so that its damage is reported.
    names = {posixpath.basename(file).lower() for file in found} | {_STATE.lower()}
    return [
        f for f in with_suffix(files, ".txt", ".json") if posixpath.basename(f).lower() in names
    ]


def read(root: Path, files: Sequence[str], findings: Findings) -> Iterator[Reading]:
    for file in _label_files(files):
        builder = Builder(file, Sizing.IMAGE)
        for path, text, where in _lines(root, file):
            name = posixpath.basename(path)
            # The path begins with the name that the folder had when it was labelled.
            image = beside(file, name) if _lies_beside(root, file, path) else path
            page = builder.page(name, image=image)
            for number, box in enumerate(map(as_object, _boxes(text, where)), 1):
                label = as_text(box.get("key_cls") or box.get("label"))
                words = None if box.get("transcription") in _NO_TEXT else box.get("transcription")
                label = "text" if label in (None, "", "None") else label
                builder.box(page, number, label, around_points(box.get("points")), words)
        yield builder.reading()


def _label_files(files: Sequence[str]) -> list[str]:
    return [file for file in files if posixpath.basename(file).lower() != _STATE.lower()]


def _lies_beside(root: Path, file: str, path: str) -> bool:
    return os.path.isfile(root / beside(file, posixpath.basename(path)))


def _lines(root: Path, file: str) -> Iterator[tuple[str, str, str]]:
    """Yield each line's path, its JSON, and what a message calls the line."""
    for number, line in enumerate(
        re.split(r"\r\n?|\n", read_text(root / file, file, SET_FILE_BYTES)), 1
    ):
        if line.strip():
            path, tab, text = line.strip(" ").partition("\t")
            if not tab:
                raise InputError(
                    f"{file}, line {number}: expected a path, a tab and a list of boxes."
                )
            if (text := text.strip()).startswith('"'):  # A spreadsheet has saved it.
                text = text[1:-1].replace('""', '"')
            yield path.strip('"').replace("\\", "/"), text, f"{file}, line {number}"


def _boxes(text: str, where: str) -> list[Any]:
    try:
        boxes = json.loads(text or "[]")
    except (ValueError, RecursionError) as error:
        raise InputError(f"{where}: is not valid JSON after the tab.") from error
    if not isinstance(boxes, list):
        raise InputError(f"{where}: expected a list of boxes after the tab.")
    return boxes


def write(export: Export) -> None:
    root = export.dataset.root
    sources = {file: list(_lines(root, file)) for file in export.multi_page_files}
    by_folder = not any(split_in(stem(file)) for file in sources)
    new_paths = copy_files(export, written=export.sources, by_folder=by_folder)
    for target, pages in export.pages_by_folder().items():
        lines = {}
        for page in pages:
            path, text, _ = sources[export.files[page]][export.positions[page]]
            moved, image = (
                export.new_path(page, path),
                next(filter(is_image, new_paths[page]), None),
            )
            if image and posixpath.dirname(image) == posixpath.dirname(target):
                moved = "/".join(image.split("/")[-2:])  # PPOCRLabel knows a picture by these two.
            elif image and export.images[page] == path:
                moved = image
            lines[page] = moved, text
        export.write(target, "".join(f"{path}\t{text}\n" for path, text in lines.values()))
        # When it saves, PPOCRLabel drops the labels of any picture that is not marked as checked.
        if posixpath.basename(target).lower() == _LABELS:
            export.write(beside(target, _STATE), "".join(f"{p}\t1\n" for p, _ in lines.values()))


FORMAT = Format(
    "paddleocr", "PaddleOCR labels", select, read, write, Signature((".json",), _START.match)
)
