"""Bring along every file that a writer does not write itself.

A file belongs to the page whose name it has, and goes where that page goes: its image, its labels,
a mask, a transcript. A file of no page and no split is copied as it is. One that was a split's but
is no page's, such as a stale list, is set aside.
"""

import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Collection
from pathlib import Path
from unicodedata import normalize

from templateleak_core._runtime.files import walk
from templateleak_core._runtime.phrases import counted, listed, printable
from templateleak_core.datasets.exporting.export import EXPORT_MARK, Export
from templateleak_core.datasets.files.folders import common_tail, stem, suffix
from templateleak_core.datasets.files.images import image_path, is_image
from templateleak_core.datasets.split_names import (
    SPLIT_WORD,
    split_in,
    split_of_folders,
    split_of_path,
)

LEFT_OVER = ".left-over"
"""Hidden, so that nothing takes what is in it for data."""
_SEPARATOR = re.compile(r"[._ -]")

Rewrite = Callable[[str, list[int], Path], bool]
"""Given a file, its pages and a destination: writes it and returns True, or else it is copied."""


def carry(
    export: Export,
    *,
    written: Collection[str] = (),
    stale: Collection[str] = (),
    by_folder: bool = False,
    rewrite: Rewrite | None = None,
) -> dict[int, list[str]]:
    """Returns where each page's files went. With `by_folder`, only folders tell the splits."""
    dataset, origin = export.dataset, export.dataset.origin
    outside = dataset.image_root != dataset.root
    pictured = set() if outside else set(filter(None, export.images))
    sources = set(origin.files)
    exported = ["splits.csv"] * (dataset.root / EXPORT_MARK).exists()
    files = sorted(
        {*(walk(dataset.root) if origin.whole else ()), *sources, *pictured} - {*written, *exported}
    )
    owners, places = _Owners(export), defaultdict[int, list[str]](list)
    aside, lost = [], []
    for file in export.each("Copying files", files):
        pages = [] if file in stale else owners.of(file)
        kept = [page for page in pages if export.splits[page]]
        if pages and not kept:
            continue
        # As in loading, a link is followed to annotations, but to nothing else outside the folder.
        annotation = file in sources and not is_image(file)
        source = (
            dataset.root / file if annotation else image_path(dataset.root, file, fetch=bool(kept))
        )
        if source is None or not source.is_file():
            lost.append(file)
        elif kept:
            for page in {export.split(page): page for page in kept}.values():
                place = _place(export, page, file, by_folder)
                if not (rewrite and rewrite(file, pages, export.target(place, source))):
                    export.copy(source, place)
                for own in kept:
                    places[own] += [place] * (export.splits[own] == export.splits[page])
        elif file in stale or export.has(file) or _is_a_splits(export, file, sources):
            export.copy(source, posixpath.join(LEFT_OVER, file))
            aside.append(file)
        else:
            export.copy(source, file)
    for page in export.pages if outside else []:
        if (image := export.images[page]) and (source := export.image_file(page)):
            places[page].append(_outside_place(export, page, image, places[page]))
            export.copy(source, places[page][-1])
    for found, outcome in (
        (aside, f"of the old splits belong to no page, and are kept in {LEFT_OVER}"),
        (lost, "could not be brought along, being missing or links that lead out of the folder"),
    ):
        if found:
            count = counted(len(found), "file")
            export.warnings.append(printable(f"{count} {outcome}: {listed(found, len(found))}."))
    blank = [export.names[page] for page in export.pages if export.images[page] is None]
    if blank and len(blank) < len(export.pages) and export.moves_pages:
        export.warnings.append(
            f"The data set has no image for {counted(len(blank), 'page')}, which may now be in any "
            f"split: {listed(blank, len(blank))}."
        )
    return places


def _place(export: Export, page: int, file: str, by_folder: bool) -> str:
    place = export.reference(page, file)
    named = export.stays(page) or export.paths.has_split(posixpath.dirname(file))
    return place if named or not by_folder else f"{export.paths.word(export.split(page))}/{place}"


def _outside_place(export: Export, page: int, image: str, own_files: list[str]) -> str:
    moved = export.reference(page, image)
    if not own_files:
        return f"images/{moved}"
    folder = re.sub(
        r"(?i)(^|/)(labels|annotations)(?=/|$)", r"\1images", posixpath.dirname(own_files[0])
    )
    return posixpath.join(folder, posixpath.basename(moved))


def _is_a_splits(export: Export, file: str, sources: set[str]) -> bool:
    if file == "splits.csv" or (
        file in sources and suffix(file) not in (".txt", ".names", ".labels")
    ):
        return True
    if split_of_path(file) in export.unchanged_splits:
        return False
    named = split_of_path(file) or SPLIT_WORD.fullmatch(stem(file))
    return bool(named or export.paths.has_split(posixpath.dirname(file)))


class _Owners:
    def __init__(self, export: Export) -> None:
        self._export = export
        self._by_path, self._by_stem = defaultdict(list), defaultdict(list)
        self._by_folder = defaultdict(list)
        for page, (file, image) in enumerate(zip(export.files, export.images, strict=True)):
            if (folder := posixpath.dirname(image or "")) and not split_in(
                posixpath.basename(folder)
            ):
                self._by_folder[folder].append(page)
            for path in filter(None, (file, image)):
                self._by_path[path].append(page)
            for own in {_key(export.stem(page)), _key(stem(image or export.stem(page) + "."))}:
                self._by_stem[own].append(page)
        for document, titles in export.dataset.title_files().items():
            self._by_path[titles] = self._by_path[document]

    def of(self, file: str) -> list[int]:
        if file in self._by_path:
            return self._by_path[file]
        export, folder, name = self._export, posixpath.dirname(file), _key(stem(file))
        pages = next(filter(None, map(self._by_stem.get, _cores(name))), [])
        if not pages and len(alone := self._by_folder.get(folder, [])) == 1:
            return alone
        split, fits = split_of_folders(file), {}
        for page in pages:
            home = export.files[page]
            homes = {split_of_path(home), split_of_folders(export.images[page] or "")} - {None}
            if split is None or not homes or split in homes:
                tail = common_tail(folder.split("/"), home.split("/"))
                fits[page] = (folder or ".") == home, split in homes, tail
        best = max(fits.values(), default=None)
        return [page for page, fit in fits.items() if fit == best]


def _cores(name: str) -> list[str]:
    """The name, then less a word at its start or up to two at its end: `mask_p7_0` has `p7`."""
    cuts = [found.start() for found in _SEPARATOR.finditer(name)]
    starts, ends = [0, *(cut + 1 for cut in cuts[:1])], [len(name), *cuts[:-3:-1]]
    return [name[start:end] for start in starts for end in ends if start < end]


def _key(name: str) -> str:
    return normalize("NFC", printable(name)).casefold()


def write_page_files(export: Export) -> None:
    carry(export, by_folder=True)
