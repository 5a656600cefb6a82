"""CORD's receipts, a JSON file for each. Donut's `ground_truth` holds the same, and `gt_parse`."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from templateleak_core._runtime.messages import InputError
from templateleak_core.datasets.files.folders import by_folder, select_by_folder, stem, with_suffix
from templateleak_core.datasets.files.text import (
    PAGE_FILE_BYTES,
    as_list,
    as_number,
    as_object,
    as_text,
    read_json,
)
from templateleak_core.datasets.findings import Findings
from templateleak_core.datasets.formats.base import Format, Reading, Signature, Sizing, holding
from templateleak_core.datasets.formats.builder import Builder, bounding_box, read_each, to_corners

KEYS = {"gt_parse", "gt_parses", "valid_line"}
_FITS = holding('"valid_line"', '"gt_parse"')
_QUAD = [f"{axis}{corner}" for corner in "1234" for axis in "xy"]
_MAX_DEPTH = 16


def select(root: Path, files: Sequence[str]) -> list[str]:
    return select_by_folder(root, with_suffix(files, ".json"), _FITS)


def read(root: Path, files: Sequence[str], findings: Findings) -> Iterator[Reading]:
    for folder, group in by_folder(files).items():
        builder = Builder(folder, Sizing.IMAGE, unit="line", named_by_image=True)
        for file, truth in read_each(root, group, _parse, findings):
            page = builder.page(f"{stem(file)}.png", size(truth), fields=fields(truth))
            add_boxes(builder, page, truth)
        yield builder.reading()


def size(truth: dict[str, Any]) -> tuple[object, object]:
    stated = as_object(as_object(truth.get("meta")).get("image_size"))
    return stated.get("width"), stated.get("height")


def fields(truth: dict[str, Any]) -> dict[str, str]:
    """Return the parse's values by names such as `menu.nm`. A list's values are joined."""
    found = defaultdict(list)

    def collect(value: object, path: tuple[str, ...], depth: int) -> None:
        if text := as_text(value):
            found[".".join(path) or "gt_parse"].append(text)
        elif depth < _MAX_DEPTH:
            for key, inner in as_object(value).items():
                collect(inner, (*path, key), depth + 1)
            for inner in as_list(value):
                collect(inner, path, depth + 1)

    collect(truth.get("gt_parse") or truth.get("gt_parses"), (), 0)
    return {name: "; ".join(values) for name, values in found.items()}


def add_boxes(builder: Builder, page: int, truth: dict[str, Any]) -> bool:
    """Add a box around the words of each line. Return whether there are any lines."""
    lines = as_list(truth.get("valid_line"))
    for number, line in enumerate(map(as_object, lines), 1):
        words = []
        for word in map(as_object, as_list(line.get("words"))):
            quad = as_object(word.get("quad"))
            box = bounding_box([as_number(quad.get(key)) for key in _QUAD])
            words.append((as_text(word.get("text")) or "", to_corners(box)))
        box = bounding_box([value for _, corners in words for value in corners])
        builder.box(page, number, line.get("category"), box, " ".join(w for w, _ in words), words)
    return bool(lines)


def _parse(path: Path, file: str) -> dict[str, Any]:
    if not KEYS & set(truth := as_object(read_json(path, file, PAGE_FILE_BYTES))):
        raise InputError(f'{file}: has no "valid_line" list.')
    return truth


FORMAT = Format("cord", "CORD", select, read, signature=Signature((".json",), _FITS))
