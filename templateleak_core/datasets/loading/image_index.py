"""Find a page's image, or an OCR file's page, among many files with like names."""

import posixpath
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from itertools import product
from pathlib import Path

import numpy as np
import pyarrow as pa

from templateleak_core._runtime.arrays import Ints
from templateleak_core._runtime.messages import counted, listed, printable
from templateleak_core.datasets.files.folders import common_tail
from templateleak_core.datasets.files.images import without_image_suffix
from templateleak_core.datasets.findings import Findings
from templateleak_core.datasets.formats.base import Reading
from templateleak_core.datasets.split_names import outer_split, split_of_folders, split_of_path

_NOT_FOUND, _AMBIGUOUS = -1, -2
_MOST_RANKED = 32
"""Of more files with one name, only the nearest are ranked, so that time stays linear."""
_Place = tuple[tuple[str, ...], str | None, tuple[str, ...]]
"""The last folders of a path, its split or None for any, and its first folders."""


class ImageIndex:
    """Image files by name. Only these can match, so no page's name can lead outside `root`."""

    def __init__(self, root: Path, files: Sequence[str]) -> None:
        self.root, self.files = root, files
        self._paths = [_normalised(file) for file in files]
        self._by_stem: dict[str, list[int]] = {}
        for index, path in enumerate(self._paths):
            self._by_stem.setdefault(_stem(path), []).append(index)
        self._by_place: dict[str, dict[_Place, list[int]]] = {}

    def match_pages(self, readings: Sequence[Reading], findings: Findings) -> list[Ints]:
        """Return each page's index into `files`, or -1, for each of one format's readings.

        A page with a stated path does not take an image that another page's path fits better: its
        own is missing. If a reading is `named_by_image`, its pages are renamed after their images.
        """
        found = [self._match(reading, findings) for reading in readings]
        if not self.files:
            return found
        fits = [self._path_fits(*pair) for pair in zip(readings, found, strict=True)]
        best = np.zeros(len(self.files) + 1, np.int64)
        for images, fit in zip(found, fits, strict=True):
            np.maximum.at(best, images, fit)
        for images, fit in zip(found, fits, strict=True):
            images[(fit >= 0) & (fit < best[images])] = _NOT_FOUND
        return found

    def _path_fits(self, reading: Reading, images: Ints) -> Ints:
        """Count the folders that each stated path shares with its image's, or -1 if it has none."""
        fits, hints = np.full(len(images), -1), reading.image_names or [None] * len(images)
        rows = zip(reading.names.to_pylist(), hints, images.tolist(), strict=True)
        for page, (name, hint, image) in enumerate(rows):
            if image >= 0 and "/" in (path := str(hint if "/" in (hint or "") else name)):
                fits[page] = common_tail(_folders(_normalised(path)), _folders(self._paths[image]))
        return fits

    def _match(self, reading: Reading, findings: Findings) -> Ints:
        found = np.full(len(reading.names), _NOT_FOUND)
        if not self.files or reading.digest:  # A PDF's pages are drawn from the PDF.
            return found
        names, near = reading.names.to_pylist(), _normalised(reading.file)
        hints = reading.image_names or [None] * len(names)
        stated = [None] * len(names) if reading.splits is None else reading.splits.to_pylist()
        by_path = {split_of_path(reading.file), outer_split(reading.file)} - {None}
        repeats = Counter(names)
        for page, (name, hint, split) in enumerate(zip(names, hints, stated, strict=True)):
            # A stated split may cut across the image folders, unless names restart in each split.
            splits, strict = ({split}, repeats[name] > 1) if split else (by_path, bool(by_path))
            # A hint with folders is the image's stated path. A bare one may be stale.
            for wanted in filter(None, (hint, name) if "/" in (hint or "") else (name, hint)):
                if found[page] == _NOT_FOUND:
                    found[page] = self._find(_normalised(wanted), near, splits, strict)
            if (
                (index := found[page]) >= 0
                and reading.named_by_image
                and _stem(_normalised(name or "")) == _stem(self._paths[index])
            ):
                names[page] = printable(posixpath.basename(self.files[index]))
        if ambiguous := [str(names[page]) for page in np.flatnonzero(found == _AMBIGUOUS)]:
            findings.warnings.append(
                f"{reading.file}: {counted(len(ambiguous), 'page')} left with no image, since "
                f"several images have that name: {listed(ambiguous)}."
            )
        if reading.named_by_image:
            reading.names = pa.array(names, pa.string())
        return found.clip(_NOT_FOUND)

    def find_near(self, name: str, file: str) -> int | None:
        """Return the index of the file with this name that is nearest to `file`, if one is."""
        splits = {split_of_folders(file)} - {None}
        found = self._find(_normalised(name), _normalised(file), splits, bool(splits))
        return found if found >= 0 else None

    def _find(self, name: str, near: str, splits: Collection[str | None], strict: bool) -> int:
        """Return the image that fits the name best, `_NOT_FOUND` or `_AMBIGUOUS`.

        If `strict`, an image in another split's folder counts only if the name has that folder.
        """
        ranks, folders = {}, name.split("/")[:-1]
        for index in self._candidates(name, near, splits):
            path, image_split = self._paths[index], split_of_folders(self.files[index])
            tail = common_tail(folders, path.split("/")[:-1])
            if tail or not (strict and image_split and image_split not in splits):
                closeness = len(posixpath.commonprefix([path, near + "/"]).rpartition("/")[0])
                exact = posixpath.basename(path) == posixpath.basename(name)
                ranks[index] = tail, image_split in splits, closeness, exact, -path.count("/")
        top = max(ranks.values(), default=None)
        best = [index for index, rank in ranks.items() if rank == top]
        one_folder = len({self._paths[index].rpartition("/")[0] for index in best}) == 1
        return best[0] if one_folder else _AMBIGUOUS if best else _NOT_FOUND

    def _candidates(self, name: str, near: str, splits: Collection[str | None]) -> list[int]:
        if len(group := self._by_stem.get(stem := _stem(name), [])) <= _MOST_RANKED:
            return group
        if stem not in self._by_place:
            self._by_place[stem] = {}
            for index in group:
                path, split = self._paths[index], split_of_folders(self.files[index])
                for place in _places(path, {split} - {None}, path):
                    self._by_place[stem].setdefault(place, []).append(index)
        nearest = map(self._by_place[stem].get, _places(name, splits, near + "/"))
        return next(filter(None, nearest))[:_MOST_RANKED]


def _places(end: str, splits: Collection[str | None], start: str) -> Iterator[_Place]:
    """Combine the ends of one path's folders with the starts of another's, the longest first."""
    last, first = tuple(end.split("/")[:-1]), tuple(start.split("/")[:-1])
    ends = [last[cut:] for cut in range(len(last) + 1)]
    return product(ends, (*splits, None), [first[:cut] for cut in range(len(first), -1, -1)])


def _normalised(path: str) -> str:
    return unicodedata.normalize("NFC", printable(path)).replace("\\", "/").casefold()


def _folders(path: str) -> list[str]:
    return path.split("/")[:-1]


def _stem(path: str) -> str:
    return without_image_suffix(path.rpartition("/")[2]).removesuffix(".pdf")
