"""Copy into an export every file that the format's writer does not write itself.

A file belongs to the page whose name it has, and goes where that page goes: its image, its labels,
a mask, a transcript. A file of no page and no split is copied as it is. A file of an old split that
belongs to no page, such as a stale list, is set aside in `LEFT_OVER`. A conversion to another
format takes only the pictures and the notes.
"""

import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from itertools import groupby
from pathlib import Path, PurePosixPath

import numpy as np

from templateleak_core._runtime.compiled import map_ahead
from templateleak_core._runtime.files import walk
from templateleak_core._runtime.messages import counted, listed, printable
from templateleak_core.datasets.exporting.export import EXPORT_MARK, Export, name_key
from templateleak_core.datasets.files.folders import common_tail, stem, suffix
from templateleak_core.datasets.files.images import image_path, is_image
from templateleak_core.datasets.findings import REPEATED
from templateleak_core.datasets.opening import openers, picture_or_none
from templateleak_core.datasets.page_source import Opener
from templateleak_core.datasets.split_names import (
    SPLIT_WORD,
    split_in,
    split_of_folders,
    split_of_path,
)

LEFT_OVER = ".left-over"
"""A hidden folder, so that no loader takes its files for data."""
_UNLABELLED, _MOST_NAMESAKES = "unlabelled/", 32
_SEPARATOR = re.compile(r"[._ -]")
_LABELS_FOLDER = re.compile(r"(?i)(^|/)(labels|annotations)(?=/|$)")

Rewrite = Callable[[str, list[int], Path], bool]
"""Takes a file, its pages and a destination. Returns True if it wrote it, or False for a copy."""
_PDF_PIXELS, _MAX_PIXELS = 1600, 1 << 16
"""The long side at which a PDF's page is rendered, and the limit for any other picture."""
_COMMON_PICTURES = (".png", ".jpg", ".jpeg", ".jfif", ".tif", ".tiff", ".webp", ".bmp")
_NOTES = re.compile(r"(?i)(readme|licen[cs]e|terms|citation)[^/]*")


def copy_files(
    export: Export,
    *,
    written: Collection[str] = (),
    stale: Collection[str] = (),
    by_folder: bool = False,
    rewrite: Rewrite | None = None,
) -> dict[int, list[str]]:
    """Copy the data set's files, and return the new paths of each page's files.

    The `written` files are skipped and the `stale` ones set aside. Pass `by_folder` if only folders
    give the format's splits: a page's file that lies in no split's folder is then put in one.
    """
    dataset, origin = export.dataset, export.dataset.origin
    external = dataset.image_root != dataset.root
    images = () if external else filter(None, export.images)
    sources = {*export.sources, *(dataset.side_files.keys() - export.foreign)}
    old_record = ["splits.csv"] if (dataset.root / EXPORT_MARK).exists() else []
    files = {*(walk(dataset.root) if origin.whole else ()), *sources, *images}
    finder, new_paths = _PageFinder(export), defaultdict[int, list[str]](list)
    set_aside, lost, skipped = [], [], {*written, *old_record, *export.foreign}
    for file in export.with_progress("Copying files", sorted(files - skipped)):
        pages = [] if file in stale else finder.pages_of(file)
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
            for split, page in {export.split(page): page for page in kept}.items():
                path = destination(export, page, file, by_folder=by_folder)
                if not (rewrite and rewrite(file, pages, export.target(path, source))):
                    export.copy(source, path)
                for member in kept:
                    if export.splits[member] == split:
                        new_paths[member].append(path)
        elif file in stale or export.has_written(file) or _is_outdated(export, file, sources):
            export.copy(source, posixpath.join(LEFT_OVER, file))
            set_aside.append(file)
        else:
            export.copy(source, file)
    for page in export.pages if external else []:
        if (image := export.images[page]) and (source := export.image_file(page)):
            new_paths[page].append(_external_image_path(export, page, image, new_paths[page]))
            export.copy(source, new_paths[page][-1])
    _add_warnings(export, set_aside, lost)
    return new_paths


def destination(export: Export, page: int, file: str, *, by_folder: bool) -> str:
    """Return where one of a page's files goes. `by_folder` is as in `copy_files`."""
    path, word = export.new_path(page, file), export.paths.word(export.split(page))
    if export.keeps_paths(page):
        return path
    if export.part.unlabelled and export.moves_pages:
        # In a folder of annotated pictures, it would be taken for one that was never listed.
        return f"{word}/{_UNLABELLED}{export.paths.without_split(path).removeprefix(_UNLABELLED)}"
    return f"{word}/{path}" if by_folder and not export.paths.in_split_folder(file) else path


def write_parts(export: Export, writers: Sequence[Callable[[Export], None]]) -> None:
    """Have each format write its own part of the data set. `writers` has one for each part."""
    dataset, frames = export.dataset, export.dataset.page_table["frame"].to_numpy()
    owners = _owners(export) if len(writers) > 1 else {}
    for number, (part, write) in enumerate(zip(dataset.parts, writers, strict=True)):
        narrow = export.of_part(part, {file for file, owner in owners.items() if owner != number})
        write(narrow)
        for row, split in zip(narrow.rows, narrow.splits, strict=True):
            if split is None:  # The writer may have dropped a page that was listed twice.
                export.splits[row] = None
                while (row := row + 1) < len(frames) and frames[row]:
                    export.splits[row] = None


def _owners(export: Export) -> dict[str, int]:
    """Give each file to one part: its page's, or else the one that selected it, or the first."""
    dataset, finder = export.dataset, _PageFinder(export)
    selected = {f: k for k, part in reversed(list(enumerate(dataset.parts))) for f in part.sources}
    page_parts = np.searchsorted([part.end for part in dataset.parts], dataset.page_files, "right")
    files = {*(walk(dataset.root) if dataset.origin.whole else ()), *filter(None, export.images)}
    owners = {}
    for file in {*files, *selected, *dataset.side_files}:
        parts = page_parts[finder.pages_of(file)].tolist()
        fits = file in selected and (not parts or selected[file] in parts)
        owners[file] = selected[file] if fits else parts[0] if parts else 0
    return owners


def _add_warnings(export: Export, set_aside: list[str], lost: list[str]) -> None:
    for files, outcome in (
        (set_aside, f"of the old splits belong to no page, and are kept in {LEFT_OVER}"),
        (lost, "could not be copied, being missing or links that lead out of the folder"),
    ):
        if files:
            count = counted(len(files), "file")
            export.warnings.append(printable(f"{count} {outcome}: {listed(files)}."))
    blank = [export.names[page] for page in export.pages if export.images[page] is None]
    if blank and len(blank) < len(export.pages) and export.moves_pages:
        export.warnings.append(
            f"The data set has no image for {counted(len(blank), 'page')}, which may now be in any "
            f"split: {listed(blank)}."
        )


def _external_image_path(export: Export, page: int, image: str, page_files: list[str]) -> str:
    """Choose a path for an image from outside the data set: near its page's labels, if any."""
    moved = export.new_path(page, image)
    if not page_files:
        return f"images/{moved}"
    folder = _LABELS_FOLDER.sub(r"\1images", posixpath.dirname(page_files[0]))
    return posixpath.join(folder, posixpath.basename(moved))


def _is_outdated(export: Export, file: str, sources: set[str]) -> bool:
    """Whether a file that belongs to no page describes the old splits, or lies in a changed one."""
    class_list = suffix(file) in (".txt", ".names", ".labels")
    repeated = export.dataset.findings.left_out.get(file) == REPEATED
    if file == "splits.csv" or ((file in sources or repeated) and not class_list):
        return True
    if (split := split_of_path(file)) in export.unchanged_splits:
        return False
    return bool(split or SPLIT_WORD.fullmatch(stem(file)) or export.paths.in_split_folder(file))


class _PageFinder:
    """Finds the pages that a file belongs to: by its path, then its name, then its folder."""

    def __init__(self, export: Export) -> None:
        self._export = export
        self._by_path, self._by_stem = defaultdict(list), defaultdict(list)
        self._by_folder = defaultdict(list)
        self._by_tree: dict[str, dict[PurePosixPath, list[int]]] = {}
        for page, (file, image) in enumerate(zip(export.files, export.images, strict=True)):
            folder = posixpath.dirname(image or "")
            if folder and not split_in(posixpath.basename(folder)):
                self._by_folder[folder].append(page)
            for path in filter(None, (file, image)):
                self._by_path[path].append(page)
            for key in {
                name_key(export.stem(page)),
                name_key(stem(image or export.stem(page) + ".")),
            }:
                self._by_stem[key].append(page)
        for document, titles in (export.dataset.title_files or {}).items():
            self._by_path[titles] = self._by_path[document]
        pages = {row: page for page, row in enumerate(export.rows)}
        for file, row in export.dataset.side_files.items():
            if (page := pages.get(row, -1)) >= 0:
                is_pdf = suffix(export.files[page]) == ".pdf"
                owner = export.files[page] if is_pdf else export.images[page]
                self._by_path[file] = self._by_path[owner] if owner else [page]

    def _nearest(self, key: str, folder: str) -> list[int]:
        """Return the pages of this name. Of many, only those nearest the folder, to save time."""
        if len(pages := self._by_stem.get(key, [])) <= _MOST_NAMESAKES:
            return pages
        if key not in self._by_tree:
            self._by_tree[key] = defaultdict(list)
            for page in pages:
                path = PurePosixPath(self._export.images[page] or self._export.files[page] + "/_")
                for tree in path.parents:
                    self._by_tree[key][tree].append(page)
        above = PurePosixPath(folder, "_").parents
        return next(filter(None, map(self._by_tree[key].get, above)))

    def pages_of(self, file: str) -> list[int]:
        if file in self._by_path:
            return self._by_path[file]
        export, folder, name = self._export, posixpath.dirname(file), name_key(stem(file))
        key = next((key for key in _candidate_stems(name) if key in self._by_stem), "")
        pages = self._nearest(key, folder)
        if not pages and len(in_folder := self._by_folder.get(folder, [])) == 1:
            return in_folder
        split, fits = split_of_folders(file), {}
        for page in pages:
            source = export.files[page]
            splits = {split_of_path(source), split_of_folders(export.images[page] or "")} - {None}
            if split is None or not splits or split in splits:
                tail = common_tail(folder.split("/"), source.split("/"))
                fits[page] = (folder or ".") == source, split in splits, tail
        best = max(fits.values(), default=None)
        return [page for page, fit in fits.items() if fit == best]


def _candidate_stems(name: str) -> list[str]:
    """Return the name, then without its first word or up to two last: `mask_p7_0` gives `p7`."""
    cuts = [found.start() for found in _SEPARATOR.finditer(name)]
    starts, ends = [0, *(cut + 1 for cut in cuts[:1])], [len(name), *cuts[:-3:-1]]
    return [name[start:end] for start in starts for end in ends if start < end]


def write_page_files(export: Export) -> None:
    """Write a format that has a file for each page, by moving the files into split folders."""
    copy_files(export, by_folder=True)


def write_pictures(
    export: Export, subfolder: str = ""
) -> tuple[dict[int, str], dict[int, tuple[int, int]]]:
    """Copy or render each picture into `<split>/<subfolder>`. Return file names and page sizes."""
    dataset, pages, names, taken = export.dataset, export.pages, {}, set()
    frames, suffixes = dataset.page_table["frame"].to_numpy(), map(suffix, map(str, export.images))
    # A TIFF of several pages, or a HEIC photograph, is no use to a trainer as it is.
    copied = np.isin(list(suffixes), _COMMON_PICTURES) & (frames + np.append(frames[1:], 0) == 0)
    for page in pages:
        number = re.search(r"#(\d+)$", export.names[page])
        stem = re.sub(r'[\\/:*?"<>|\x00-\x1f]', "_", export.stem(page)).lstrip(".")[:150]
        stem += f"_page_{number[1]}" if number else ""
        while (export.splits[page], stem.casefold()) in taken:
            stem = f"{page}_{stem}"
        taken.add((export.splits[page], stem.casefold()))
        names[page] = stem + suffix(export.images[page] or "") if copied[page] else f"{stem}.png"
    paths = {page: posixpath.join(export.split(page), subfolder, names[page]) for page in pages}
    sizes = {p: tuple(np.ceil(dataset.page_sizes[p] - 1e-6).astype(int).tolist()) for p in pages}

    def save(job: tuple[int, Opener]) -> None:
        page, open_picture = job
        if copied[page] and (source := export.image_file(page)):
            export.copy(source, paths[page])
        elif image := picture_or_none(open_picture):
            image.save(export.target(paths[page]), "PNG", compress_level=3)
            sizes[page] = image.size

    runs = groupby(dataset.page_sources(np.array(pages)), lambda source: source.is_pdf)
    calls = (
        c for is_pdf, run in runs for c in openers(run, _PDF_PIXELS if is_pdf else _MAX_PIXELS)
    )
    for done, _ in enumerate(map_ahead(save, zip(pages, calls, strict=True), 8)):
        export.progress("Writing images", done / len(pages))
    if missing := sum(not export.has_written(path) for path in paths.values()):
        export.warnings.append(f"The data set has no image for {counted(missing, 'page')}.")
    return names, sizes


def finish_conversion(export: Export, kept: str) -> None:
    """Copy the README and licence, and warn that only `kept` and the images were converted."""
    root = export.dataset.root
    for note in root.iterdir() if export.dataset.origin.whole else []:
        if _NOTES.fullmatch(note.name) and (source := image_path(root, note.name, fetch=False)):
            export.copy(source, note.name)
    export.warnings.append(f"A conversion keeps {kept} and images, but no other data about a page.")
