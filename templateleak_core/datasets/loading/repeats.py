"""Tell a batch in a second format from a second form of pages that are already read."""

import os
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from templateleak_core._runtime.arrays import Floats, offsets_of
from templateleak_core.datasets.exporting.export import name_key, page_stem
from templateleak_core.datasets.formats.builder import strings
from templateleak_core.datasets.loading.image_index import ImageIndex
from templateleak_core.datasets.loading.repair import RepairedFile

_MOST_COMPARED, _TOLERANCE = 20, 0.01


class _Page(NamedTuple):
    file: int
    row: int
    split: str | None
    image: int
    stem: str
    boxes: Floats
    size: Floats


def without_repeats(
    files: Sequence[RepairedFile], earlier: Sequence[RepairedFile], index: ImageIndex
) -> tuple[list[RepairedFile], list[str]]:
    """Return the files without the pages that `earlier` has, and the names of those pages.

    Two pages are one if they have one picture, or one name and the same boxes or picture size in
    bytes. Annotated pages in two splits never are, since that would hide a leak. An earlier page
    with no split takes its repeat's.
    """
    known: dict[Hashable, list[_Page]] = defaultdict(list)
    for page in _pages(earlier, index):
        for key in _keys(page, index):
            known[key].append(page)
    kept, repeats = [list[int]() for _ in files], []
    given: dict[int, dict[int, str]] = defaultdict(dict)
    for page in _pages(files, index):
        matches = (
            other
            for key in _keys(page, index)
            for other in known.get(key, [])[:_MOST_COMPARED]
            if other.split in (page.split, None) or not page.split or _adds_nothing(page, key)
            if key[0] != "boxes" or _same_boxes(page, other)
        )
        if (other := next(matches, None)) is None:
            kept[page.file].append(page.row)
            continue
        repeats.append(files[page.file].names[page.row].as_py())
        if page.split and not other.split:
            given[other.file].setdefault(other.row, page.split)
    for number, splits in given.items():
        file = earlier[number]
        stated = [None] * len(file.names) if file.splits is None else file.splits.to_pylist()
        file.splits = strings(splits.get(row, split) for row, split in enumerate(stated))
    pairs = zip(files, kept, strict=True)
    return [file.take(np.array(rows, np.int64)) for file, rows in pairs], repeats


def _pages(files: Sequence[RepairedFile], index: ImageIndex) -> Iterator[_Page]:
    for number, file in enumerate(files):
        offsets, splits = offsets_of(file.box_counts).tolist(), file.likely_splits(index.files)
        for row, name in enumerate(file.names.to_pylist()):
            stem = f"{name_key(page_stem(name))} {file.positions[row] if file.digest else ''}"
            boxes, image = file.xywh[offsets[row] : offsets[row + 1]], int(file.images[row])
            yield _Page(number, row, splits[row], image, stem, boxes, file.sizes[row])


def _keys(page: _Page, index: ImageIndex) -> list[tuple[object, ...]]:
    """Return what a repeat of the page may share with it."""
    keys: list[tuple[object, ...]] = []
    if page.image >= 0:
        keys.append(("picture", page.image))
        if os.path.isfile(path := os.path.join(index.root, index.files[page.image])):
            keys.append(("bytes", page.stem, os.path.getsize(path)))
    if len(page.boxes) or page.image < 0:
        keys.append(("boxes", page.stem, len(page.boxes)))
    return keys


def _adds_nothing(page: _Page, key: tuple[object, ...]) -> bool:
    """Whether the page is a bare mention of a picture, as in a list that has gone stale."""
    return key[0] == "picture" and not len(page.boxes)


def _same_boxes(first: _Page, second: _Page) -> bool:
    """Compare in fractions of the page, and also in pixels, since one size may be a guess."""
    a, b = (np.sort(page.boxes, axis=0) / np.tile(page.size, 2) for page in (first, second))
    rescaled = b * np.tile(second.size / first.size, 2)
    return any(np.allclose(a, other, rtol=0, atol=_TOLERANCE) for other in (b, rescaled))
