"""Decide which PDFs and pictures are pages, of those that no annotation names."""

import posixpath
import re
from collections.abc import Iterable, Sequence
from itertools import takewhile
from pathlib import PurePosixPath

import numpy as np

from templateleak_core.datasets.exporting.export import beside, name_key
from templateleak_core.datasets.files.folders import by_folder, suffix
from templateleak_core.datasets.files.images import is_image
from templateleak_core.datasets.findings import REPEATED, UNLISTED, Findings
from templateleak_core.datasets.loading.discovery import DatasetSource
from templateleak_core.datasets.loading.image_index import ImageIndex
from templateleak_core.datasets.loading.other_forms import KnownPages
from templateleak_core.datasets.loading.repair import RepairedFile
from templateleak_core.datasets.split_names import (
    split_in,
    split_of_folders,
    split_of_path,
    split_order,
)

STRAY = "it lies beside the data set's folders, as a paper or a logo does"
_BESIDE_THE_DATA = re.compile(r"(?i)(docs?|assets|figs?|figures|static|media)?")
_MOST_STRAYS, _PAGES_PER_STRAY = 5, 10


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
        left_out, unread = self._findings.left_out, self._findings.unread
        if files and unread:
            damaged = {_place(file) for file in unread if suffix(file) != ".pdf"}
            orphans = [file for file in files if _place(file) in damaged]
            self._leave(orphans, "its annotation file could not be read")
        if not files:
            return []
        known = KnownPages(self._source.root, earlier, self._index)
        if is_image(files[0]):
            self._leave(known.by_products(files), "it is marked as a mask or a preview")
        if earlier:
            other_forms = known.other_forms([file for file in files if file not in left_out])
            self._leave(other_forms, "it is another form of a page that is read")
            self._leave(self._among_annotated(files, annotated), UNLISTED)
        return [file for file in files if file not in left_out]

    def _among_annotated(self, files: list[str], annotated: Sequence[RepairedFile]) -> list[str]:
        """Return the files that lie where annotated pages keep their own files of that kind."""
        if is_image(files[0]):
            named = [self._index.files[image] for image in _images_of(annotated)]
            # Where pages lack their pictures, those beside them may be the same under other names.
            lacking = (f.path for f in annotated if not f.holds_pictures and (f.images < 0).any())
            expected = [beside(path, name) for path in lacking for name in ("", "images/")]
        else:
            named, expected = [file.path for file in annotated if file.digest], []
        if not any(len(file.xywh) for file in annotated):  # A list may name only some of a split.
            named = [file for file in named if not split_of_folders(file)]
        folders = set(map(posixpath.dirname, named))
        trees = {tree for folder in folders for tree in _folders_within_split(folder)}
        folders.update(map(posixpath.dirname, expected))
        return [
            file
            for folder, group in by_folder(files).items()
            if folder.removesuffix(".") in folders or trees & set(_folders_within_split(folder))
            for file in group
        ]

    def _leave(self, files: Iterable[str], reason: str) -> None:
        for file in files:
            self._findings.left_out.setdefault(file, reason)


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
