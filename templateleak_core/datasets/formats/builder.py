"""Build a `Reading` from one page and one box at a time, as most readers do.

    builder = Builder(file, unit="line")
    page = builder.page("scan.png", (width, height))
    builder.box(page, line_number, "signature", from_corners(four_numbers(corners)))
    yield builder.reading()

Names, sizes, labels and texts may be raw JSON or CSV values: the builder converts them.
"""

import math
import re
import unicodedata
from array import array
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TypeVar

import numpy as np
import pyarrow as pa

from templateleak_core._runtime.messages import InputError, printable
from templateleak_core.datasets.dataset import WORDS_TYPE
from templateleak_core.datasets.files.text import as_list, as_number, as_text
from templateleak_core.datasets.findings import Findings
from templateleak_core.datasets.formats.base import Reading, Sizing
from templateleak_core.datasets.split_names import normalise_split

T = TypeVar("T")
Box = Sequence[float]
"""Four numbers. Unless stated otherwise: left, top, width and height."""
NO_BOX = (math.nan,) * 4
Word = tuple[str, Box]
"""A word's text, and its left, top, right and bottom in the same units as its box."""


class Builder:
    """Collects the pages and boxes of one file or folder. See `Reading` for most arguments.

    `unit` is what warnings call a box, as in "line 7". `class_names` maps each class id to its
    name. Without it, the labels given to `box` are the names.
    """

    def __init__(
        self,
        file: str,
        sizing: Sizing = Sizing.STATED,
        *,
        unit: str = "box",
        class_names: Mapping[str, str] | None = None,
        named_by_image: bool = False,
    ) -> None:
        self._file, self._sizing, self._unit = file, sizing, unit
        self._class_names, self._named_by_image = class_names, named_by_image
        self._pages: list[tuple[str | None, ...]] = []
        self._images: list[str | None] = []
        self._sizes: list[tuple[float, float]] = []
        self._fields: list[Mapping[str, object]] = []
        self._class_ids: dict[str, int] = {}
        self._xywh, self._texts = array("d"), list[str | None]()
        self._words: list[list[tuple[str, list[float]]] | None] = []
        self._box_pages, self._classes, self._numbers = array("i"), array("i"), array("i")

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
        """Add a page, and return its number for `box`. A page with no name is rejected later.

        `name` is its image's file name, or the annotation file's if it never has an image. `size`
        is width and height. `image` is another name or path that its image may have.
        """
        label = as_text(split)
        stated = label and normalise_split(label)
        self._pages.append((as_text(name), as_text(page_id), as_text(document), stated))
        self._images.append(image)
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
        """Add a box. `number` is its place in the file, such as its line, for warnings.

        A box with no label or with a NaN is rejected later, so a reader need not check for either.
        """
        class_id, ids = unicodedata.normalize("NFC", as_text(label) or ""), self._class_ids
        self._box_pages.append(page)
        self._numbers.append(number)
        self._classes.append(ids.setdefault(class_id, len(ids)) if class_id else -1)
        self._xywh.extend(xywh)
        self._texts.append(as_text(text) or None)
        self._words.append([(word, _relative_to_box(place, xywh)) for word, place in words] or None)

    def reading(self) -> Reading:
        names, ids, documents, splits = (strings(page[i] for page in self._pages) for i in range(4))
        keys = dict.fromkeys(key for fields in self._fields for key in fields)
        fields = {
            printable(key): strings(as_text(row.get(key)) for row in self._fields) for key in keys
        }
        fields = {key: column for key, column in fields.items() if column.null_count < len(column)}
        numbers, unit, declared = self._numbers, self._unit, self._class_names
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
            class_names=default_class_names(self._class_ids)
            if declared is None
            else dict(declared),
            name_box=lambda row: f"{unit} {numbers[row]}",
            texts=strings(self._texts) if any(self._texts) else None,
            words=pa.array(self._words, WORDS_TYPE) if any(self._words) else None,
            fields=fields,
            splits=splits,
            sizing=self._sizing,
            image_names=self._images,
            named_by_image=self._named_by_image,
            typed_classes=declared is None,
        )


def four_numbers(values: object) -> Box:
    """Read a list of four numbers, which may be strings. Anything else gives `NO_BOX`."""
    if not isinstance(values, list | tuple) or len(values) != 4:
        return NO_BOX
    return [as_number(value) for value in values]


def from_corners(corners: Box) -> Box:
    """Convert left, top, right and bottom to a `Box`."""
    left, top, right, bottom = corners
    return left, top, right - left, bottom - top


def from_centre(values: Box) -> Box:
    """Convert the centre's x and y, the width and the height to a `Box`."""
    x, y, width, height = values
    return x - width / 2, y - height / 2, width, height


def bounding_box(points: Sequence[float]) -> Box:
    """Return the upright box around a polygon given as x, y, x, y…"""
    if len(points) < 4 or len(points) % 2 or not all(map(math.isfinite, points)):
        return NO_BOX
    xs, ys = points[::2], points[1::2]
    return min(xs), min(ys), max(xs) - min(xs), max(ys) - min(ys)


def to_corners(xywh: Box) -> Box:
    left, top, width, height = xywh
    return left, top, left + width, top + height


def around_points(points: object) -> Box:
    """Return the upright box around [x, y] pairs, {"x", "y"} objects, or a flat list of numbers."""
    values: list[object] = []
    for point in as_list(points):
        if isinstance(point, dict):
            values += point.get("x", 0), point.get("y", 0)  # Google's JSON leaves out zeros.
        else:
            values += point if isinstance(point, list) else [point]
    return bounding_box(list(map(as_number, values)))


def strings(values: Iterable[str | None]) -> pa.Array:
    """Make an Arrow string column, in which an empty string is null."""
    return pa.array([value or None for value in values], pa.string())


def read_each(
    root: Path, files: Iterable[str], read: Callable[[Path, str], T], findings: Findings
) -> Iterator[tuple[str, T]]:
    """Yield each file with `read(path, file)`. One that raises `InputError` becomes a warning."""
    for file in files:
        try:
            yield file, read(root / file, file)
        except InputError as error:
            findings.reject(file, cause_in(error, file))
            findings.warnings.append(f"{error} The file is skipped.")


def cause_in(error: InputError, file: str) -> str:
    """Turn a message such as "a.json: is empty." into a reason for `Findings.left_out`."""
    cause = str(error).removeprefix(file).lstrip(":, ").rstrip(".")
    return f"it {cause}" if cause.startswith(("is ", "has ", "cannot ", "declares ")) else cause


def word_list(words: Iterable[Word]) -> pa.Array:
    """Make one page's entry of `Dataset.page_words`. Corners are in fractions of the page.

    A text with spaces is cut there, with every letter as wide as the next.
    """
    texts, places = [], array("f")
    for text, (left, top, right, bottom) in words:
        if not math.isfinite(left + top + right + bottom):
            continue
        if text and " " not in text:
            texts.append(text)
            places.extend((left, top, right, bottom))
            continue
        letter = (right - left) / (len(text) or 1)
        for word in re.finditer(r"\S+", text):
            texts.append(word[0])
            places.extend((left + letter * word.start(), top, left + letter * word.end(), bottom))
    offsets = np.arange(len(texts) + 1, dtype=np.int32) * 4
    corners = pa.ListArray.from_arrays(offsets, np.frombuffer(places, np.float32).clip(0, 1))
    return pa.StructArray.from_arrays([pa.array(texts, pa.string()), corners], ["text", "place"])


def _relative_to_box(corners: Box, xywh: Box) -> list[float]:
    """Give a word's corners in fractions of its box, which no change of units affects."""
    if not all(map(math.isfinite, corners)):
        return [0.0, 0.0, 1.0, 1.0]
    return [(value - xywh[k % 2]) / (xywh[2 + k % 2] or 1) for k, value in enumerate(corners)]


def default_class_names(class_ids: Iterable[str]) -> dict[str, str]:
    return {i: f"class {i}" if i.isdecimal() else i for i in sorted(class_ids)}
