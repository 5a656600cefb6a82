"""Find the files that only show a page again: a picture drawn from a PDF, a copy, or a mask.

A name only suggests that. The file has to look like the page too, or a leak could hide behind it.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from templateleak_core._runtime.arrays import Floats
from templateleak_core._runtime.pool.work import Failure
from templateleak_core.datasets.exporting.export import name_key, page_stem
from templateleak_core.datasets.files.folders import stem
from templateleak_core.datasets.files.images import is_image
from templateleak_core.datasets.loading.image_index import ImageIndex
from templateleak_core.datasets.loading.repair import RepairedFile
from templateleak_core.datasets.page_source import Opener, PageSource
from templateleak_core.datasets.pictures import map_pages
from templateleak_core.datasets.split_names import split_of_folders

_PAGE_NUMBER = re.compile(r"(\.pdf)?[-_ .]+((page|pg|p)[-_ .]?)?(?P<number>\d{1,4})$")
_ENDING = r"([_ -]?(img|images?|class|object|maps?))?/"
_TOOL_FOLDER = re.compile(r"(?i)(^|/)(runs|cached_images)/")
_MASK_FOLDER = re.compile(rf"(?i)(^|/)(masks?|thumb(nail)?s?|previews?|overlays?|crops?){_ENDING}")
_RESULT_FOLDER = re.compile(
    r"(?i)(^|/)(vi[sz](uali[sz]ations?)?|seg(mentations?)?|labels?|annotations?|gt|debug"
    rf"|predictions?){_ENDING}"
)
"""These may also be the names of classes, so they count only beside pages of another kind."""
_MARK = re.compile(r"[-_ .]*(?<![a-z])(mask|thumb|thumbnail|overlay|crop)s?(?![a-z])")
_MOST_NAMESAKES, _SAMPLED_FILES = 200, 200
_SIDE, _ALIKE = 48, 0.8
"""Two pictures are alike if, at this many pixels a side, they correlate by more than this."""


class _Known(NamedTuple):
    """A page that is read, as it is filed under a name that another form of it might have."""

    split: str | None
    source: PageSource | None
    """None if it has no picture."""
    number: int | None
    """The page number that was cut from its own name, if any."""


class _Suspect(NamedTuple):
    """A file that is another form of a page if `picture` looks like any of the `others`."""

    file: str
    picture: PageSource
    others: list[PageSource]


class KnownPages:
    """The pages that have been read, by name."""

    def __init__(self, root: Path, files: Sequence[RepairedFile], index: ImageIndex) -> None:
        self._root, self._by_name = root, defaultdict[str, list[_Known]](list)
        for file in files:
            for name, known in _filed_pages(root, file, index):
                self._by_name[name].append(known)

    def by_products(self, pictures: Sequence[str]) -> list[str]:
        """Return the masks, previews and the like: marked as such, and named after a page."""
        marked = {f for f in pictures if _MASK_FOLDER.search(f) or _MARK.search(name_key(stem(f)))}
        plain = (
            {name_key(stem(file)) for file in pictures if file not in marked} if marked else set()
        )
        found = []
        for file in pictures:
            if _TOOL_FOLDER.search(file) and self._by_name:
                found.append(file)
            elif file in marked or _RESULT_FOLDER.search(file):
                name = _MARK.sub("", name_key(stem(file))).strip("-_ .")
                names = {name, _without_page_number(name)[0], name.rpartition("_")[0] or name}
                if not name or any(
                    n in self._by_name or (file in marked and n in plain) for n in names
                ):
                    found.append(file)
        return found

    def other_forms(self, files: Sequence[str]) -> list[str]:
        """Return the files that are named after a page, and look like it if it has a picture."""
        found, suspects = [], []
        for file in files:
            if (known := self._namesake(file)) and known.source:
                suspects.append(self._suspect(file, known.source, known.number))
            elif known:
                found.append(file)
        sample = suspects[:: len(suspects) // _SAMPLED_FILES + 1]
        if len(alike := _alike(sample)) == len(sample):
            return found + [suspect.file for suspect in suspects]
        return found + (alike if len(sample) == len(suspects) else _alike(suspects))

    def _namesake(self, file: str) -> _Known | None:
        """Return a page of the file's split with its name. A PDF's page may have a number added."""
        name, split = name_key(stem(file)), split_of_folders(file)
        related = self._by_name.get(name, [])[:_MOST_NAMESAKES]
        if is_image(file):
            base, number = _without_page_number(name)
            related = [known for known in related if known.number is None] + [
                known._replace(number=number)
                for known in self._by_name.get(base, [])[:_MOST_NAMESAKES]
                if known.source and known.source.is_pdf
            ]
        return next((known for known in related if split in (known.split, None)), None)

    def _suspect(self, file: str, page: PageSource, number: int | None) -> _Suspect:
        root = self._root
        own = PageSource(root, file, 0, root, file if is_image(file) else None, page.wide)
        picture, other = (page, own) if own.is_pdf else (own, page)
        places = {number, number - 1} if number else {other.position}  # From 0, or from 1.
        return _Suspect(file, picture, [replace(other, position=place) for place in places])


def _filed_pages(root: Path, file: RepairedFile, index: ImageIndex) -> Iterator[tuple[str, _Known]]:
    """Yield each page under its names, with and without a page number. A PDF counts once."""
    splits = file.likely_splits(index.files)
    for row, name in enumerate(file.names[: 1 if file.digest else None].to_pylist()):
        image = index.files[file.images[row]] if file.images[row] >= 0 else None
        wide, position = bool(file.sizes[row, 0] > file.sizes[row, 1]), int(file.positions[row])
        page = PageSource(root, file.path, position, index.root, image, wide)
        source = page if image or file.holds_pictures else None
        for key in {name_key(page_stem(name)), name_key(page_stem(image or name))}:
            yield key, _Known(splits[row], source, None)
            base, number = _without_page_number(key)
            if base != key and not file.digest:
                yield base, _Known(splits[row], source, number)


def _without_page_number(name: str) -> tuple[str, int]:
    found = _PAGE_NUMBER.search(name)
    return (name[: found.start()], int(found["number"])) if found else (name, 0)


def _alike(suspects: Sequence[_Suspect]) -> list[str]:
    # A shard is read in one pass, so its pages have to be asked for in its order.
    sources = {source for _, picture, others in suspects for source in (picture, *others)}
    ordered = sorted(sources, key=lambda source: (source.file, source.position))
    results = zip(ordered, map_pages(ordered, 4 * _SIDE, _look), strict=True)
    looks = {source: look for source, look in results if not isinstance(look, Failure)}
    return [
        file
        for file, picture, others in suspects
        if picture in looks
        and any(looks[picture] @ looks[o] > _ALIKE for o in others if o in looks)
    ]


def _look(page: PageSource, opener: Opener) -> Floats:
    """Return a tiny picture as a vector of length 1. All blank pictures give the same one."""
    grey = np.asarray(opener().convert("L").resize((_SIDE, _SIDE)), np.float64).ravel()
    grey = grey - grey.mean() if np.ptp(grey) else np.ones_like(grey)
    return grey / np.linalg.norm(grey)
