"""Tell a batch in a second format from a second form of pages that are already read."""

import filecmp
import os
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from itertools import chain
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

    Two pages are one if they have one picture, or one name and the same boxes or picture
    bytes. Annotated pages in two splits never are, since that would hide a leak. An earlier page
    with no split takes its repeat's.
    """
    by_image, by_stem = (
        defaultdict[int, list[_Page]](list),
        defaultdict[Hashable, list[_Page]](list),
    )
    for page in _pages(earlier, index):
        by_image[page.image].append(page)
        for key in _keys(page, index):
            by_stem[key].append(page)

    def original_of(page: _Page) -> _Page | None:
        same_picture = by_image[page.image] if page.image >= 0 else []
        if same_picture and not len(page.boxes):  # A bare mention, as in a list that is stale.
            return same_picture[0]
        namesakes = (o for key in _keys(page, index) for o in by_stem[key][:_MOST_COMPARED])
        alike = (o for o in namesakes if _same_boxes(page, o) or _same_bytes(page, o, index))
        fitting = (
            o for o in chain(same_picture, alike) if o.split in (page.split, None) or not page.split
        )
        return next(fitting, None)

    kept, repeats = [list[int]() for _ in files], []
    given: dict[int, dict[int, str]] = defaultdict(dict)
    for page in _pages(files, index):
        if (other := original_of(page)) is None:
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


def _keys(page: _Page, index: ImageIndex) -> list[Hashable]:
    """Return the page's name with its number of boxes, and with its picture's size in bytes."""
    keys: list[Hashable] = [(page.stem, "boxes", len(page.boxes))]
    if page.image >= 0 and os.path.isfile(path := index.root / index.files[page.image]):
        keys.append((page.stem, "bytes", os.path.getsize(path)))
    return keys


def _same_bytes(first: _Page, second: _Page, index: ImageIndex) -> bool:
    if min(first.image, second.image) < 0:
        return False
    a, b = (index.root / index.files[page.image] for page in (first, second))
    return a.is_file() and b.is_file() and filecmp.cmp(a, b, shallow=False)


def _same_boxes(first: _Page, second: _Page) -> bool:
    """Compare in fractions of the page, and also in pixels, since one size may be a guess."""
    if len(first.boxes) != len(second.boxes):
        return False
    if not len(first.boxes):  # Only their pictures could tell such pages apart.
        return min(first.image, second.image) < 0
    a, b = (np.sort(page.boxes, axis=0) / np.tile(page.size, 2) for page in (first, second))
    rescaled = b * np.tile(second.size / first.size, 2)
    return any(np.allclose(a, other, rtol=0, atol=_TOLERANCE) for other in (b, rescaled))
