"""Collect a Reading a page and a box at a time, for formats that have no columns to begin with."""

import math
import unicodedata
from array import array
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TypeVar

import numpy as np
import pyarrow as pa

from templateleak_core._runtime.errors import InputError
from templateleak_core._runtime.phrases import printable
from templateleak_core.datasets.dataset import WORDS
from templateleak_core.datasets.files.text import as_number, as_text
from templateleak_core.datasets.findings import Findings
from templateleak_core.datasets.formats.base import Reading, Sizing
from templateleak_core.datasets.split_names import (
    split_label,
)

Box = Sequence[float]
NO_BOX = (math.nan,) * 4
Word = tuple[str, Box]
"""Its text, and its left, top, right and bottom in the units of its box."""


class Builder:
    def __init__(
        self,
        file: str,
        sizing: Sizing = Sizing.STATED,
        *,
        unit: str = "box",
        class_names: Mapping[str, str] | None = None,
        named_by_image: bool = False,
    ) -> None:
        """`unit` is what a box's number counts. Without `class_names`, ids are names."""
        self._file, self._sizing, self._unit = file, sizing, unit
        self._class_names, self._named_by_image = class_names, named_by_image
        self._pages: list[tuple[str | None, ...]] = []
        self._sizes: list[tuple[float, float]] = []
        self._fields: list[Mapping[str, object]] = []
        self._class_ids: dict[str, int] = {}
        self._xywh, self._texts = array("d"), list[str | None]()
        self._words: list[list[tuple[str, list[float]]] | None] = []
        self._box_pages, self._classes, self._numbers = array("i"), array("i"), array("i")

    def __len__(self) -> int:
        return len(self._pages)

    def page(
        self,
        name: str | None,
        size: tuple[object, object] = (None, None),
        *,
        page_id: object = None,
        document: object = None,
        split: object = None,
        image: str | None = None,
        fields: Mapping[str, object] | None = None,
    ) -> int:
        """Returns the page's number, for its boxes."""
        label = as_text(split)
        facts = (as_text(name), as_text(page_id), as_text(document), label and split_label(label))
        self._pages.append((*facts, image))
        self._sizes.append((as_number(size[0]), as_number(size[1])))
        self._fields.append(fields or {})
        return len(self._pages) - 1

    def box(
        self,
        page: int,
        number: int,
        label: object,
        xywh: Box,
        text: object = None,
        words: Sequence[Word] = (),
    ) -> None:
        """A box with no label or with NaN in it is rejected later, and named by its number."""
        class_id, ids = unicodedata.normalize("NFC", as_text(label) or ""), self._class_ids
        self._box_pages.append(page)
        self._numbers.append(number)
        self._classes.append(ids.setdefault(class_id, len(ids)) if class_id else -1)
        self._xywh.extend(xywh)
        self._texts.append(as_text(text) or None)
        self._words.append([(word, _within(place, xywh)) for word, place in words] or None)

    def reading(self) -> Reading:
        names, ids, documents, splits = (
            _strings(page[i] for page in self._pages) for i in range(4)
        )
        keys = dict.fromkeys(key for fields in self._fields for key in fields)
        fields = {
            printable(key): _strings(as_text(own.get(key)) for own in self._fields) for key in keys
        }
        numbers, unit = self._numbers, self._unit
        declared = self._class_names
        return Reading(
            file=self._file,
            names=names,
            ids=ids,
            sizes=np.array(self._sizes, np.float64).reshape(-1, 2),
            documents=documents,
            box_pages=np.array(self._box_pages, np.int32),
            xywh=np.array(self._xywh, np.float64).reshape(-1, 4),
            box_classes=np.array(self._classes, np.int32),
            class_ids=list(self._class_ids),
            class_names=_own_names(self._class_ids) if declared is None else dict(declared),
            name_box=lambda row: f"{unit} {numbers[row]}",
            texts=_strings(self._texts) if any(self._texts) else None,
            words=pa.array(self._words, WORDS) if any(self._words) else None,
            fields=fields,
            splits=splits,
            sizing=self._sizing,
            image_names=[page[4] for page in self._pages],
            named_by_image=self._named_by_image,
        )


def four_numbers(values: object) -> Box:
    if not isinstance(values, list | tuple) or len(values) != 4:
        return NO_BOX
    return [as_number(value) for value in values]


def from_corners(values: object) -> Box:
    """From left, top, right, bottom."""
    left, top, right, bottom = four_numbers(values)
    return left, top, right - left, bottom - top


def around(points: Sequence[float]) -> Box:
    """The upright box around x, y, x, y…"""
    if len(points) < 4 or len(points) % 2 or not all(map(math.isfinite, points)):
        return NO_BOX
    xs, ys = points[::2], points[1::2]
    return min(xs), min(ys), max(xs) - min(xs), max(ys) - min(ys)


def _within(corners: Box, xywh: Box) -> list[float]:
    """In fractions of the box, so that they follow it through any change of units."""
    if not all(map(math.isfinite, corners)):
        return [0.0, 0.0, 1.0, 1.0]
    return [(value - xywh[k % 2]) / (xywh[2 + k % 2] or 1) for k, value in enumerate(corners)]


def _strings(values: Iterable[str | None]) -> pa.Array:
    return pa.array([value or None for value in values], pa.string())


def _own_names(class_ids: Iterable[str]) -> dict[str, str]:
    return {i: f"class {i}" if i.isdecimal() else i for i in sorted(class_ids)}


T = TypeVar("T")


def each_readable(
    files: Iterable[str], read: Callable[[str], T], findings: Findings
) -> Iterator[tuple[str, T]]:
    """One page's file that cannot be read is a warning, and the other pages still load."""
    for file in files:
        try:
            yield file, read(file)
        except InputError as error:
            findings.rejected_files += 1
            findings.warnings.append(f"{error} The file is skipped.")
