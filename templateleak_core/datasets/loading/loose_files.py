"""Decide which PDFs and pictures are pages, of those that no annotation names."""

import filecmp
import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import takewhile
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import numpy as np

from templateleak_core._runtime.arrays import Floats
from templateleak_core._runtime.pool.work import Failure
from templateleak_core.datasets.dataset import REPEATED, UNLISTED, Findings
from templateleak_core.datasets.exporting.export import beside, name_key, page_stem
from templateleak_core.datasets.files.folders import stem, suffix
from templateleak_core.datasets.files.images import is_image
from templateleak_core.datasets.loading.discovery import DatasetSource
from templateleak_core.datasets.loading.image_index import ImageIndex
from templateleak_core.datasets.loading.repair import RepairedFile
from templateleak_core.datasets.page_source import Opener, PageSource
from templateleak_core.datasets.pictures import map_pages
from templateleak_core.datasets.split_names import (
    split_in,
    split_of_folders,
    split_of_path,
    split_order,
)

STRAY = "it lies beside the data set's folders, as a paper or a logo does"
_BY_PRODUCT = re.compile(
    r"(?i)(^|/)(masks?|thumb(nail)?s?|previews?|vi[sz](uali[sz]ations?)?|overlays?|crops?|runs|seg"
    r"(mentations?)?|labels?|annotations?|gt|debug|predictions?|cached)"
    r"([_ -]?(img|images?|class|object|maps?))?/"
    r"|(?<![a-z])(mask|thumb|thumbnail|overlay)s?(?![a-z])"
)
_BESIDE_THE_DATA = re.compile(r"(?i)(docs?|assets|figs?|figures|static|media)?")
_PAGE_NUMBER = re.compile(r"(\.pdf)?[-_ .]+((page|pg|p)[-_ .]?)?(?P<number>\d{1,4})$")
_COUNT = re.compile(r"\D*\d{1,5}")
"""A name such as `scan_12`, which two batches may both use for different pages."""
_MOST_STRAYS, _PAGES_PER_STRAY = 5, 10
_MOST_LOOKED_AT, _SIDE, _ALIKE = 200, 48, 0.8


class _Known(NamedTuple):
    """A page that is read, under a name that another form of it might have."""

    name: str
    split: str | None
    source: PageSource | None
    """None if it has no picture."""
    number: int | None
    """The page number that was cut from its own name to give `name`, if any."""


class LooseFiles:
    """Sorts out loose files. Each that is not a page gets its reason in the findings."""

    def __init__(self, source: DatasetSource, index: ImageIndex, findings: Findings) -> None:
        self._source, self._index, self._findings = source, index, findings
        self.repeated: set[int] = set()
        """The pictures of pages in further formats, some of which were left out as repeats."""

    def candidates(
        self, annotated: Sequence[RepairedFile], has_splits_file: bool
    ) -> tuple[list[str], list[str]]:
        """Return the loose PDFs and pictures, without a stray paper or logo beside the data."""
        source, index = self._source, self._index
        pdfs, pictures = list(source.pdfs), list(filter(is_image, source.listing))
        if annotated and index.root != source.root:
            self._leave(pictures, "the pictures are taken from another folder")
            pictures = []
        elif annotated:
            used = {index.files[image] for image in _images_of(annotated)}
            self._leave({index.files[i] for i in self.repeated if i >= 0} - used, REPEATED)
            pictures = [file for file in pictures if file not in used]
        for files, others in () if has_splits_file else ((pictures, pdfs), (pdfs, pictures)):
            if _are_strays(files, others, bool(annotated)):
                self._leave(files, STRAY)
                files.clear()
        left_out = self._findings.left_out
        pictures = sorted((file for file in pictures if file not in left_out), key=split_order)
        return [file for file in pdfs if file not in left_out], pictures

    def pages_among(
        self, files: list[str], annotated: Sequence[RepairedFile], earlier: Sequence[RepairedFile]
    ) -> list[str]:
        """Return the files, all of one kind, that are pages. `earlier` begins with `annotated`."""
        if not files or not (earlier or self._findings.unread):
            return files
        left_out = self._findings.left_out
        self._leave(filter(_BY_PRODUCT.search, files), "its path marks it as a mask or a preview")
        damaged = {_place(file) for file in self._findings.unread if suffix(file) != ".pdf"}
        orphans = [file for file in files if _place(file) in damaged]
        self._leave(orphans, "its annotation file could not be read")
        other_forms = self._other_forms([file for file in files if file not in left_out], earlier)
        self._leave(other_forms, "it is another form of a page that is read")
        if is_image(files[0]):
            named = [self._index.files[image] for image in _images_of(annotated)]
            # Where pages lack their pictures, those beside them may be the same under other names.
            lacking = (f.path for f in annotated if not f.holds_pictures and (f.images < 0).any())
            expected = {
                posixpath.dirname(beside(p, name)) for p in lacking for name in ("", "images/")
            }
        else:
            named, expected = [file.path for file in annotated if file.digest], set()
        counts = Counter(map(posixpath.dirname, named))
        own_folders = Counter(posixpath.dirname(f) for f, count in counts.items() if count == 1)
        trees = {tree for folder in counts for tree in _folders_within_split(folder)}
        for file in files:
            folder = posixpath.dirname(file)
            if counts[folder] == 1 < own_folders[folder.rpartition("/")[0]] and not _is_split(
                folder
            ):
                self._leave([file], "it lies in the folder of one page, which has its picture")
            elif (
                counts[folder]
                or folder in expected
                or not trees.isdisjoint(_folders_within_split(folder))
            ):
                self._leave([file], UNLISTED)
        return [file for file in files if file not in left_out]

    def _leave(self, files: Iterable[str], reason: str) -> None:
        for file in files:
            self._findings.left_out.setdefault(file, reason)

    def _other_forms(self, files: list[str], earlier: Sequence[RepairedFile]) -> list[str]:
        """Return the files that are named after a page, such as the pictures drawn from a PDF.

        Where the name is only a count, they have to look like that page too.
        """
        root, pages = self._source.root, defaultdict[str, list[_Known]](list)
        for known in self._known_pages(earlier) if files else ():
            pages[known.name].append(known)
        found, doubtful = [], []
        for file in files:
            if (match := _namesake(file, pages)) is None:
                continue
            if (
                match.source is None
                or not _COUNT.fullmatch(match.name)
                or _is_copy(root / file, match.source)
            ):
                found.append(file)
                continue
            own = PageSource(
                root, file, 0, root, file if is_image(file) else None, match.source.wide
            )
            picture, other = (match.source, own) if own.is_pdf else (own, match.source)
            # Pages may be numbered from 0 or from 1.
            places = {match.number, max(match.number - 1, 0)} if match.number else {other.position}
            doubtful.append((file, picture, [replace(other, position=place) for place in places]))
        sample = doubtful[:: len(doubtful) // _MOST_LOOKED_AT + 1]
        sources = [source for _, picture, others in sample for source in (picture, *others)]
        looks = dict(zip(sources, map_pages(sources, 4 * _SIDE, _look), strict=True))
        alike = [
            f for f, one, others in sample if any(_alike(looks[one], looks[o]) for o in others)
        ]
        return found + ([file for file, _, _ in doubtful] if len(alike) == len(sample) else alike)

    def _known_pages(self, files: Sequence[RepairedFile]) -> Iterator[_Known]:
        root, images = self._source.root, self._index.files
        for file in files:
            splits = file.likely_splits(images)
            for row, name in enumerate(file.names[: 1 if file.digest else None].to_pylist()):
                image = images[file.images[row]] if file.images[row] >= 0 else None
                wide, position = bool(file.sizes[row, 0] > file.sizes[row, 1]), file.positions[row]
                page = PageSource(root, file.path, int(position), self._index.root, image, wide)
                pictured = page if image or file.holds_pictures else None
                for key in {name_key(page_stem(name)), name_key(page_stem(image or name))}:
                    yield _Known(key, splits[row], pictured, None)
                    base, number = _without_page_number(key)
                    if base != key and not file.digest:
                        yield _Known(base, splits[row], pictured, number)


def _namesake(file: str, pages: dict[str, list[_Known]]) -> _Known | None:
    """Return a page of the file's split with its name. A PDF's page may have a number added."""
    name, split = name_key(stem(file)), split_of_folders(file)
    related = pages.get(name, [])[:_MOST_LOOKED_AT]
    if is_image(file):
        base, number = _without_page_number(name)
        pdfs = (k for k in pages.get(base, [])[:_MOST_LOOKED_AT] if k.source and k.source.is_pdf)
        related = [k for k in related if k.number is None]
        related += [known._replace(number=number) for known in pdfs]
    return next((k for k in related if k.split == split or None in (k.split, split)), None)


def _images_of(files: Sequence[RepairedFile]) -> list[int]:
    images = np.unique(np.concatenate([[-1], *(file.images for file in files)]))
    found: list[int] = images[1:].tolist()
    return found


def _are_strays(files: Sequence[str], others: Sequence[str], has_annotations: bool) -> bool:
    """Whether these are a few files at the top, while the data set's pages are elsewhere."""
    folders = set(map(posixpath.dirname, files)) if len(files) <= _MOST_STRAYS else {"many"}
    if not all(map(_BESIDE_THE_DATA.fullmatch, folders)) or any(map(split_of_path, files)):
        return False
    if has_annotations or any(map(split_of_folders, others)):
        return True
    apart = folders.isdisjoint(map(posixpath.dirname, others))
    return apart and len(others) > _PAGES_PER_STRAY * len(files)


def _place(file: str) -> tuple[str | None, str]:
    """Return a file's split and its name up to the first dot."""
    return split_of_folders(file), name_key(posixpath.basename(file).partition(".")[0])


def _is_split(folder: str) -> bool:
    return split_in(posixpath.basename(folder)) is not None


def _folders_within_split(folder: str) -> list[str]:
    """Return the folder and those above it, up to but not including a split's or the root."""
    above = map(str, (PurePosixPath(folder), *PurePosixPath(folder).parents))
    return list(takewhile(lambda path: path != "." and not _is_split(path), above))


def _without_page_number(name: str) -> tuple[str, int]:
    found = _PAGE_NUMBER.search(name)
    return (name[: found.start()], int(found["number"])) if found else (name, 0)


def _is_copy(path: Path, page: PageSource) -> bool:
    with suppress(OSError):
        return bool(page.image) and filecmp.cmp(
            path, page.image_root / str(page.image), shallow=False
        )
    return False


def _look(page: PageSource, opener: Opener) -> Floats:
    """Return a tiny picture as a vector of length 1, or of zeros if it is blank."""
    grey = np.asarray(opener().convert("L").resize((_SIDE, _SIDE)), np.float64).ravel()
    grey -= grey.mean()
    return grey / (np.linalg.norm(grey) or 1)


def _alike(first: Floats | Failure, second: Floats | Failure) -> bool:
    if isinstance(first, Failure) or isinstance(second, Failure):
        return False
    return bool(first @ second > _ALIKE)
