"""What every writer works with: each page's new split and name, and the folder being filled."""

import posixpath
import re
import shutil
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path

from templateleak_core._runtime.errors import InputError
from templateleak_core._runtime.progress import Progress
from templateleak_core.datasets.dataset import UNASSIGNED, Dataset
from templateleak_core.datasets.files.images import (
    image_path,
    without_image_suffix,
)
from templateleak_core.datasets.split_names import (
    SPLIT_WORD,
    STANDARD_SPLITS,
    split_in,
    split_named,
)

# MERGED: Turn a path of one split into the same path of another, spelled as the data set spells
# MERGED: it.

_STYLES = {"training": {"valid": "validation", "test": "testing"}}


class SplitPaths:
    def __init__(self, dataset: Dataset, whole_files: Iterable[str], valid: str = "valid") -> None:
        """`whole_files` hold many pages each. `valid` is that split's word if it has none yet."""
        parts = dataset.findings.parts.items()
        self._mapped = {n for n, split in parts if n not in STANDARD_SPLITS and split != UNASSIGNED}
        paths = (*dataset.origin.files, *dataset.images)
        folders = {
            p for d in set(map(posixpath.dirname, paths)) for p in self._telling(d.split("/"))
        }
        words, self._folders = defaultdict[str, Counter[str]](Counter), defaultdict(set)
        for name in sorted({*folders, *map(posixpath.basename, whole_files)}):
            if (split := split_in(name)) and (word := SPLIT_WORD.search(name)):
                words[split][word[0]] += 1
                if name in folders:
                    self._folders[split].add(name)
        known = {split: counts.most_common(1)[0][0] for split, counts in words.items()}
        self._words = {"valid": valid} | _STYLES.get(known.get("train", ""), {}) | known

    def word(self, split: str) -> str:
        return self._words.get(split, split)

    def has_split(self, folder: str) -> bool:
        return bool(self._telling(folder.split("/")))

    def folder(self, folder: str, split: str) -> str:
        """As it is, if it names no split."""
        parts = folder.split("/")
        telling = self._telling(parts)
        return "/".join(self._swapped(p, split, True) if p in telling else p for p in parts)

    def page_file(self, file: str, split: str) -> str:
        """A page's own name is never read as a split's."""
        folder, name = posixpath.split(file)
        return posixpath.join(self.folder(folder, split), name)

    def whole_file(self, file: str, split: str, *, telling: bool = True) -> str:
        """If `telling`, a path that names no split gains one."""
        folder, name = posixpath.split(file)
        if split_in(name) or name in self._mapped or SPLIT_WORD.fullmatch(name.partition(".")[0]):
            name = self._swapped(name, split, False)
        elif telling and not self.has_split(folder):
            stem, dot, rest = name.partition(".")
            name = f"{stem}_{self.word(split)}{dot}{rest}"
        return posixpath.join(self.folder(folder, split), name)

    def _telling(self, parts: list[str]) -> list[str]:
        """The folders that give the split: those that say nothing else, or else the innermost."""
        plain = [p for p in parts if split_named(p) or p in self._mapped or SPLIT_WORD.fullmatch(p)]
        return plain or [part for part in parts if split_in(part)][-1:]

    def _swapped(self, name: str, split: str, is_folder: bool) -> str:
        if split_in(name) == split and name not in self._mapped:
            return name
        if is_folder and len(self._folders[split]) == 1 == max(map(len, self._folders.values())):
            return min(self._folders[split])
        if SPLIT_WORD.search(name):
            return SPLIT_WORD.sub(lambda _: self.word(split), name)
        return self.word(split) + ("" if is_folder else posixpath.splitext(name)[1])


_PAGE_NUMBER = re.compile(r"(?i)(\.pdf)?#\d+$")


class Export:
    """`splits` has each page's new split, or None for one that is left out."""

    def __init__(
        self, dataset: Dataset, splits: Sequence[str | None], out: Path, progress: Progress
    ) -> None:
        self.dataset, self.splits, self.out, self.progress = dataset, list(splits), out, progress
        self.warnings: list[str] = []
        table = dataset.page_table
        self.names: list[str] = table["name"].tolist()
        self.files = [dataset.files[file] for file in table["file"].tolist()]
        self.images = [dataset.images[i] if i >= 0 else None for i in table["image"].tolist()]
        self.old_splits = [dataset.splits[split] for split in dataset.page_splits.tolist()]
        self._of_pdfs = dataset.is_pdf
        self.whole_files = [] if self._of_pdfs else self._existing(dataset.files)
        self.paths = SplitPaths(dataset, self.whole_files)
        self._written: dict[str, Path | None] = {}

    @property
    def pages(self) -> list[int]:
        return [page for page, split in enumerate(self.splits) if split]

    @cached_property
    def unchanged_splits(self) -> set[str]:
        pairs = set(zip(self.splits, self.old_splits, strict=True))
        return set(self.old_splits) - {
            split for pair in pairs if pair[0] != pair[1] for split in pair
        }

    @cached_property
    def moves_pages(self) -> bool:
        pairs = zip(self.splits, self.old_splits, strict=True)
        return any(new not in (None, old) for new, old in pairs)

    def split(self, page: int) -> str:
        split = self.splits[page]
        assert split is not None
        return split

    def stays(self, page: int) -> bool:
        """Whether it is in a split of the user's own naming, whose files keep their paths."""
        own = (
            self.splits[page] == self.old_splits[page] and self.splits[page] not in STANDARD_SPLITS
        )
        return own and not self.dataset.origin.splits

    def stem(self, page: int) -> str:
        return page_stem(self.names[page])

    @cached_property
    def prefixes(self) -> dict[int, str]:
        """For pages that would take another's name in their new split."""
        owners, prefixes = dict[tuple[str, str], str](), {}
        for page in sorted(self.pages, key=lambda p: self.splits[p] != self.old_splits[p]):
            path = self.files[page] if self._of_pdfs else self.images[page]
            split, old = self.split(page), self.old_splits[page]
            wanted = without_image_suffix(self.paths.page_file(path or self.names[page], split))
            origin = path or f"{old} {self.files[page]}"
            if owners.setdefault((split, wanted.casefold()), origin) != origin:
                prefixes[page] = re.sub(r"\W", "", old) + "_"
        return prefixes

    def reference(self, page: int, text: str) -> str:
        """A page's path or name as an annotation writes it, once the page has moved."""
        if self.stays(page):
            return text
        folder, slash, name = text.replace("\\", "/").rpartition("/")
        new = (
            self.paths.folder(folder, self.split(page)) + slash + self.prefixes.get(page, "") + name
        )
        return text if new == text.replace("\\", "/") else new

    def by_destination(self, *, telling: bool = True) -> dict[str, list[int]]:
        """For formats whose files hold many pages: the pages of each file that is to be written."""
        homes = defaultdict[str, set[str]](set)
        for old, file in set(zip(self.old_splits, self.files, strict=True)):
            homes[old].add(file)
        # With one file for each split, there is still one afterwards, whatever each was called.
        simple = all(len(files) == 1 for files in homes.values())
        found, places = defaultdict(list), {}
        for page in self.pages:
            split = self.split(page)
            file = min(homes.get(split) or homes[min(homes)]) if simple else self.files[page]
            if (file, split) not in places:
                moved = self.paths.whole_file(file, split, telling=telling)
                places[file, split] = file if self.stays(page) else moved
            found[places[file, split]].append(page)
        return found

    def each(self, step: str, items: Collection[str]) -> Iterator[str]:
        for done, item in enumerate(items):
            self.progress(step, done / len(items))
            yield item

    def target(self, file: str, source: Path | None = None) -> Path:
        """Where to write a file. Nothing is written twice, except from the same source."""
        key = file.casefold()
        if key in self._written and (source is None or self._written[key] != source):
            raise InputError(f"{file}: two of the data set's files would get this name.")
        self._written[key] = source
        path = self.out / file
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def has(self, file: str) -> bool:
        return file.casefold() in self._written

    def write(self, file: str, text: str) -> None:
        self.target(file).write_bytes(text.encode(errors="surrogateescape"))

    def copy(self, source: Path, file: str) -> None:
        shutil.copyfile(source, self.target(file, source))

    def image_file(self, page: int) -> Path | None:
        return image_path(self.dataset.image_root, self.images[page])

    def _existing(self, files: Sequence[str]) -> list[str]:
        return [file for file in dict.fromkeys(files) if (self.dataset.root / file).is_file()]


def page_stem(name: str) -> str:
    """A page's name without its folders, its file's suffix or its number in a PDF."""
    return without_image_suffix(_PAGE_NUMBER.sub("", name).rpartition("/")[2])


def beside(file: str, name: str) -> str:
    return posixpath.join(posixpath.dirname(file), name)


EXPORT_MARK = ".templateleak-export"
"""In a folder that `split` wrote. Its files give the splits, and its splits.csv is a record."""


def without_repeats(export: Export) -> list[int]:
    """A page that two lists named, and that now has one split, is written once."""
    seen = set()
    for page in export.pages:
        key = export.files[page], export.names[page], export.splits[page]
        if key in seen:
            export.splits[page] = None
        seen.add(key)
    return export.pages
