"""PaddleOCR's labels, such as `Label.txt`: on each line a picture's path, a tab and a JSON list."""

import json
import os
import posixpath
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from templateleak_core._runtime.messages import InputError
from templateleak_core.datasets.exporting.copying import copy_files, destination
from templateleak_core.datasets.exporting.export import Export, beside
from templateleak_core.datasets.files.folders import by_folder, peek, stem, with_suffix
from templateleak_core.datasets.files.text import SET_FILE_BYTES, as_object, as_text, read_text
from templateleak_core.datasets.findings import Findings
from templateleak_core.datasets.formats.base import Format, Reading, Signature, Sizing
from templateleak_core.datasets.formats.builder import Builder, around_points
from templateleak_core.datasets.split_names import split_in

_START = re.compile(r'\s*[^\s{\[][^\t\r\n]*\t\s*"?\[\s*[{\]]')
_CROP = re.compile(r"[^\t\r\n]*_crop_\d+\.\w+\t")
_LIKELY_NAME = re.compile(r"(?i)label|rec_gt")
_LABELS, _STATE = "label.txt", "fileState.txt"
_MOST_PEEKED = 20
"""In a folder with more text files than this, only those named for labels are looked at."""
_NO_TEXT = ("###", "TEMPORARY", "待识别")
"""What PaddleOCR writes for text that is illegible, or that is still to be typed."""


def select(root: Path, files: Sequence[str]) -> list[str]:
    texts = with_suffix(files, ".txt", ".json")
    heads = {
        file: peek(root / file)
        for group in by_folder(texts).values()
        for file in group
        if len(group) <= _MOST_PEEKED or _LIKELY_NAME.search(posixpath.basename(file))
    }
    if not (found := [file for file, head in heads.items() if _START.match(head)]):
        return []
    # Another folder's file of the same name is selected too, so that its damage is reported.
    names = {posixpath.basename(file).lower() for file in found} | {_STATE.lower()}
    crops = [file for file, head in heads.items() if _CROP.match(head)]
    return list(
        dict.fromkeys([*(f for f in texts if posixpath.basename(f).lower() in names), *crops])
    )


def read(root: Path, files: Sequence[str], findings: Findings) -> Iterator[Reading]:
    crops = _crop_lists(root, files)
    findings.left_out |= dict.fromkeys(crops, "it lists lines that were cut from the pages")
    for file in files:
        if file in crops or posixpath.basename(file).lower() == _STATE.lower():
            continue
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


def _crop_lists(root: Path, files: Sequence[str]) -> list[str]:
    """Return the lists of single lines of text, which PPOCRLabel cuts out to train recognition."""
    return [file for file in files if _CROP.match(peek(root / file))]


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
    stale = [*_crop_lists(root, export.sources), *(beside(file, "Cache.cach") for file in sources)]
    copy_files(export, written={*export.sources} - {*stale}, stale=stale, by_folder=by_folder)
    for target, pages in export.pages_by_folder().items():
        lines = {}
        for page in pages:
            path, text, _ = sources[export.files[page]][export.positions[page]]
            moved, old = export.new_path(page, path), export.images[page]
            image = old and destination(export, page, old, by_folder=by_folder)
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
