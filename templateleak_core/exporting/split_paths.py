"""Turn a path of one split into the same path of another, spelled as the data set spells it."""

import posixpath
from collections import Counter, defaultdict
from collections.abc import Iterable

from templateleak_core.dataset import UNASSIGNED, Dataset
from templateleak_core.split_names import (
    SPLIT_WORD,
    STANDARD_SPLITS,
    split_in,
    split_named,
)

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
