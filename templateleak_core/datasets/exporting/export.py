"""What every writer works with: each page's new split and path, and the folder being filled."""

import posixpath
import re
import shutil
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from copy import copy
from functools import cached_property
from pathlib import Path
from unicodedata import normalize

import numpy as np

from templateleak_core._runtime.messages import InputError, Progress, printable
from templateleak_core.datasets.dataset import UNASSIGNED, Dataset, Part
from templateleak_core.datasets.files.folders import suffix
from templateleak_core.datasets.files.images import image_path, without_image_suffix
from templateleak_core.datasets.split_names import (
    SPLIT_WORD,
    STANDARD_SPLITS,
    split_in,
    split_named,
)

EXPORT_MARK = ".templateleak-export"
"""A file that marks a folder written by `split`. Its splits.csv is only a record, not an input."""
_PAGE_NUMBER = re.compile(r"(?i)(\.pdf)?#\d+$")
_LONG_WORDS = {"valid": "validation", "test": "testing"}


class SplitPaths:
    """Turns a path in one split into the same path in another, in the data set's spelling."""

    def __init__(
        self,
        dataset: Dataset,
        files: Iterable[str],
        valid: str = "valid",
        unsplit: str | None = None,
    ) -> None:
        """Learn the spelling from the folders and these multi-page files. `valid` is a default.

        `unsplit` is a folder that stands where a split's would, for pages that are in none.
        """
        parts = dataset.findings.parts.items()
        self._custom = {n for n, split in parts if n not in STANDARD_SPLITS and split != UNASSIGNED}
        self._custom.update([unsplit] if unsplit else [])
        parents = set(map(posixpath.dirname, (*dataset.origin.files, *dataset.images)))
        folders = {name for parent in parents for name in self._split_folders(parent)}
        words, self._folders = defaultdict[str, Counter[str]](Counter), defaultdict(set)
        for name in sorted({*folders, *map(posixpath.basename, files)}):
            if (split := split_in(name)) and (word := SPLIT_WORD.search(name)):
                words[split][word[0]] += 1
                if name in folders:
                    self._folders[split].add(name)
        known = {split: counts.most_common(1)[0][0] for split, counts in words.items()}
        defaults = _LONG_WORDS if known.get("train") == "training" else {"valid": valid}
        self._words = defaults | known

    def word(self, split: str) -> str:
        """Return the split's name as the data set spells it, such as `val` or `Testing`."""
        return self._words.get(split, split)

    def without_split(self, file: str) -> str:
        """Return a file's path without its split's folders."""
        *folders, name = file.split("/")
        old = self._split_folders("/".join(folders))
        return "/".join([*(folder for folder in folders if folder not in old), name])

    def in_split_folder(self, file: str) -> bool:
        return self.names_split(posixpath.dirname(file))

    def names_split(self, folder: str) -> bool:
        return bool(self._split_folders(folder))

    def folder(self, folder: str, split: str) -> str:
        """Move a folder's path to this split. A path that names no split is returned unchanged."""
        old = self._split_folders(folder)
        return "/".join(self._renamed(p, split, True) if p in old else p for p in folder.split("/"))

    def page_file(self, file: str, split: str) -> str:
        """Move a page's file to this split. Its name is kept, even if it holds a split's word."""
        folder, name = posixpath.split(file)
        return posixpath.join(self.folder(folder, split), name)

    def multi_page_file(self, file: str, split: str, *, add_split: bool = True) -> str:
        """Move a multi-page file to this split. With `add_split`, a path naming none gains it."""
        folder, name = posixpath.split(file)
        if split_in(name) or name in self._custom or SPLIT_WORD.fullmatch(name.partition(".")[0]):
            name = self._renamed(name, split, False)
        elif add_split and not self.names_split(folder):
            stem, dot, rest = name.partition(".")
            name = f"{stem}_{self.word(split)}{dot}{rest}"
        return posixpath.join(self.folder(folder, split), name)

    def _split_folders(self, folder: str) -> list[str]:
        """Return the parts that are only a split's name, or else the innermost that holds one."""
        parts = folder.split("/")
        plain = [p for p in parts if split_named(p) or p in self._custom or SPLIT_WORD.fullmatch(p)]
        return plain or [part for part in parts if split_in(part)][-1:]

    def _renamed(self, name: str, split: str, is_folder: bool) -> str:
        if split_in(name) == split and name not in self._custom:
            return name
        if is_folder and len(self._folders[split]) == 1 == max(map(len, self._folders.values())):
            return min(self._folders[split])
        if SPLIT_WORD.search(name):
            return SPLIT_WORD.sub(lambda _: self.word(split), name)
        return self.word(split) + ("" if is_folder else posixpath.splitext(name)[1])


class Export:
    """A data set being written to the folder `out` with new splits.

    `splits` (the new one, or None for a page that is left out), `old_splits`, `names`, `files`,
    `positions` and `images` are indexed by page. Paths are POSIX strings, relative to the data
    set's root or to `out`. A format's writer is given the export `of_part`, with only its pages.
    """

    def __init__(
        self, dataset: Dataset, splits: Sequence[str | None], out: Path, progress: Progress
    ) -> None:
        self.dataset, self.splits, self.out, self.progress = dataset, list(splits), out, progress
        self.warnings: list[str] = []
        table = dataset.page_table
        self.names: list[str] = table["name"].tolist()
        self.files = [dataset.files[file] for file in table["file"].tolist()]
        self.positions: list[int] = table["position"].tolist()
        self.images = [dataset.images[i] if i >= 0 else None for i in table["image"].tolist()]
        self.old_splits = [dataset.splits[split] for split in dataset.page_splits.tolist()]
        self.rows = list(range(len(dataset)))
        """Each page's row in the data set."""
        self.part = dataset.parts[0]
        self.foreign: Collection[str] = ()
        """The files that another format's writer takes care of."""
        self.multi_page_files = _multi_page_files(dataset, dataset.files)
        self.paths = SplitPaths(dataset, self.multi_page_files)
        self._written: dict[str, Path | None] = {}

    def of_part(self, part: Part, foreign: Collection[str]) -> "Export":
        """Narrow the export to one format's pages. A TIFF's first page stands for all of it."""
        dataset = self.dataset
        start, end = dataset.file_starts[[part.start, part.end]].tolist()
        rows = (start + np.flatnonzero(dataset.page_table["frame"][start:end] == 0)).tolist()
        prefixes, narrow = self.prefixes, copy(self)
        for column in ("splits", "old_splits", "names", "files", "positions", "images", "rows"):
            values = getattr(self, column)
            setattr(narrow, column, [values[row] for row in rows])
        narrow.prefixes = {page: prefixes[row] for page, row in enumerate(rows) if row in prefixes}
        narrow.unchanged_splits, narrow.moves_pages = self.unchanged_splits, self.moves_pages
        narrow.part, narrow.foreign = part, foreign
        narrow.multi_page_files = _multi_page_files(dataset, dataset.files[part.start : part.end])
        return narrow

    @property
    def sources(self) -> tuple[str, ...]:
        """The files that the format selected."""
        return self.part.sources

    @property
    def pages(self) -> list[int]:
        """The pages that are written, which are all but those left out."""
        return [page for page, split in enumerate(self.splits) if split]

    @cached_property
    def unchanged_splits(self) -> set[str]:
        moves = set(zip(self.splits, self.old_splits, strict=True))
        changed = {split for new, old in moves if new != old for split in (new, old)}
        return set(self.old_splits) - changed

    @cached_property
    def moves_pages(self) -> bool:
        pairs = zip(self.splits, self.old_splits, strict=True)
        return any(new not in (None, old) for new, old in pairs)

    def split(self, page: int) -> str:
        split = self.splits[page]
        assert split is not None
        return split

    def keeps_paths(self, page: int) -> bool:
        """Whether the page stays in a split with a custom name, so that its files do not move."""
        split = self.splits[page]
        custom = split not in STANDARD_SPLITS and not self.dataset.origin.splits
        return custom and split == self.old_splits[page]

    def stem(self, page: int) -> str:
        return page_stem(self.names[page])

    @cached_property
    def prefixes(self) -> dict[int, str]:
        """A prefix, such as `test_`, for each page whose name is taken in its new split."""
        owners, prefixes = dict[tuple[str, str], str](), {}
        for page in sorted(self.pages, key=lambda p: self.splits[p] != self.old_splits[p]):
            path = self.files[page] if suffix(self.files[page]) == ".pdf" else self.images[page]
            split, old = self.split(page), self.old_splits[page]
            wanted = _without_suffix(self.paths.page_file(path or self.names[page], split))
            origin = path or f"{old} {self.files[page]}"
            if owners.setdefault((split, wanted.casefold()), origin) != origin:
                prefixes[page] = re.sub(r"\W", "", old) + "_"
        return prefixes

    def new_path(self, page: int, path: str) -> str:
        """Return the new form of one of a page's paths or names, as on disk or in an annotation."""
        if self.keeps_paths(page):
            return path
        folder, slash, name = path.replace("\\", "/").rpartition("/")
        folder = self.paths.folder(folder, self.split(page))
        moved = folder + slash + self.prefixes.get(page, "") + name
        return path if moved == path.replace("\\", "/") else moved

    def pages_by_split(self) -> dict[str, list[int]]:
        pages = defaultdict(list)
        for page in self.pages:
            pages[self.split(page)].append(page)
        return pages

    def pages_by_folder(self) -> dict[str, list[int]]:
        """As `pages_by_file`, but a file whose path names no split goes in its split's folder."""
        pages = defaultdict(list)
        for path, file_pages in self.pages_by_file(add_split=False).items():
            named = split_in(posixpath.basename(path)) or self.paths.in_split_folder(path)
            for page in file_pages:
                stays = named or self.keeps_paths(page)
                pages[path if stays else f"{self.paths.word(self.split(page))}/{path}"].append(page)
        return pages

    def pages_by_file(self, *, add_split: bool = True) -> dict[str, list[int]]:
        """Return each multi-page file to be written, with its pages. See `multi_page_file`."""
        sources = defaultdict[str, set[str]](set)
        for old, file in set(zip(self.old_splits, self.files, strict=True)):
            sources[old].add(file)
        # With one file for each split, there is still one afterwards, whatever each was called.
        one_each = all(len(files) == 1 for files in sources.values())
        pages, targets = defaultdict(list), {}
        for page in self.pages:
            split, file = self.split(page), self.files[page]
            if one_each:
                file = min(sources.get(split) or sources[min(sources)])
            if (file, split) not in targets:
                moved = self.paths.multi_page_file(file, split, add_split=add_split)
                targets[file, split] = file if self.keeps_paths(page) else moved
            pages[targets[file, split]].append(page)
        return pages

    def drop_repeats(self) -> None:
        """Leave out the second copy of a page that two lists named and that ends in one split."""
        seen = set()
        for page in self.pages:
            key = self.files[page], self.names[page], self.images[page], self.splits[page]
            if key in seen:
                self.splits[page] = None
            seen.add(key)

    def with_progress(self, step: str, items: Collection[str]) -> Iterator[str]:
        for done, item in enumerate(items):
            self.progress(step, done / len(items))
            yield item

    def target(self, file: str, source: Path | None = None) -> Path:
        """Claim a path in the export and make its folder. Only one `source` may claim a path."""
        key = file.casefold()
        if key in self._written and (source is None or self._written[key] != source):
            raise InputError(f"{file}: two of the data set's files would get this name.")
        self._written[key] = source
        path = self.out / file
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def has_written(self, file: str) -> bool:
        return file.casefold() in self._written

    def write(self, file: str, text: str) -> None:
        self.target(file).write_bytes(text.encode(errors="surrogateescape"))

    def copy(self, source: Path, file: str) -> None:
        shutil.copyfile(source, self.target(file, source))

    def image_file(self, page: int) -> Path | None:
        return image_path(self.dataset.image_root, self.images[page])


def page_stem(name: str) -> str:
    """Return a page's name without its folders, its file's suffix or its number in a PDF."""
    return without_image_suffix(_PAGE_NUMBER.sub("", name).rpartition("/")[2])


def name_key(name: str) -> str:
    """Return a name in a form that ignores case and Unicode composition."""
    return normalize("NFC", printable(name)).casefold()


def _without_suffix(path: str) -> str:
    return path[:-4] if suffix(path) == ".pdf" else without_image_suffix(path)


def _multi_page_files(dataset: Dataset, files: Iterable[str]) -> list[str]:
    """Return the files that describe many pages. The others are PDFs, or stand for folders."""
    others = (
        f for f in dict.fromkeys(files) if suffix(f) != ".pdf" and f not in dataset.side_files
    )
    return [file for file in others if (dataset.root / file).is_file()]


def beside(file: str, name: str) -> str:
    """Return the path of `name` in the folder of `file`."""
    return posixpath.join(posixpath.dirname(file), name)
