"""The pages that an audit could not compare, and how high they could take the overlap."""

import posixpath
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from templateleak_core._runtime.arrays import Flags, Ints
from templateleak_core._runtime.messages import counted, joined, listed
from templateleak_core.datasets.dataset import Dataset
from templateleak_core.datasets.split_names import split_of_path
from templateleak_core.leakage.roles import SplitRoles
from templateleak_core.leakage.slices import Overlap
from templateleak_core.similarity.signals.base import Signal


@dataclass(frozen=True, eq=False)
class NotCompared:
    """Pages that are not blank but gave the signal nothing, and files that could not be loaded.

    The object is false if there are none, as under every signal that calls such pages empty.
    """

    dataset: Dataset = field(repr=False)
    roles: SplitRoles | None
    by_cause: Mapping[str, Ints] = field(repr=False)
    file_splits: tuple[str | None, ...]
    """The split of each file that loading rejected, or None where that cannot be told."""

    @staticmethod
    def of(dataset: Dataset, roles: SplitRoles | None, signal: Signal) -> "NotCompared":
        if signal.not_compared_pages is None:
            return NotCompared(dataset, roles, {}, ())
        return NotCompared(
            dataset, roles, signal.not_compared_pages(dataset), _rejected_file_splits(dataset)
        )

    def __bool__(self) -> bool:
        return bool(self.file_splits or self.pages.any())

    @cached_property
    def pages(self) -> Flags:
        flags = np.zeros(len(self.dataset), bool)
        for pages in self.by_cause.values():
            flags[pages] = True
        return flags

    @property
    def affects_overlap(self) -> bool:
        """Whether any such page or file lies, or may lie, in the reference or the target split."""
        roles = self.roles
        return roles is not None and bool(
            self._pages_in(roles.reference) or self._pages_in(roles.target)
        )

    @property
    def subject(self) -> str:
        """The counts as the subject of a sentence, such as `3 pages and 1 file`."""
        counts = ((int(self.pages.sum()), "page"), (len(self.file_splits), "file"))
        return joined([counted(count, noun) for count, noun in counts if count])

    def highest_fraction(self, overlap: Overlap | None) -> float | None:
        """Return the overlap fraction at worst. One reference page could match every novel page."""
        if overlap is None or self.roles is None:
            return None
        if self._pages_in(self.roles.reference):
            return 1.0
        unknown = self._pages_in(self.roles.target)
        return (overlap.overlap_pages + unknown) / (overlap.test_pages + unknown)

    def table(self) -> pd.DataFrame:
        """Return each page's `page`, `split` and `cause`, with the target split's pages first."""
        dataset, causes = self.dataset, np.zeros(len(self.dataset), np.int64)
        for cause, pages in enumerate(self.by_cause.values()):
            causes[pages] = cause
        pages = np.flatnonzero(self.pages)
        if self.roles:
            in_reference, in_target = self.roles.pages(dataset)
            pages = pages[np.lexsort((~in_reference[pages], ~in_target[pages]))]
        columns = {
            "page": dataset.page_table["name"].array.take(pages),
            "split": pd.array(dataset.splits, "str").take(dataset.page_splits[pages]),
            "cause": pd.array(list(self.by_cause), "str").take(causes[pages]),
        }
        return pd.DataFrame(columns)

    def warning(self, *, with_names: bool = True) -> str:
        """Describe the pages by split and by cause. Return "" if everything was compared."""
        table, sentences = self.table(), []
        if len(table):
            counts = table["split"].value_counts(sort=False)
            where = joined([f"{count:,} in {split}" for split, count in counts.items()])
            sentences.append(f"{counted(len(table), 'page')} could not be compared ({where}).")
            for cause, rows in table.groupby("cause", sort=False):
                names, number = listed(rows["page"], len(rows)), counted(len(rows), "page")
                sentences.append(f"For {names if with_names else number}: {cause}.")
        if self.file_splits:
            files = counted(len(self.file_splits), "file")
            sentences.append(f"{files} could not be loaded, and the warnings from loading say why.")
        return " ".join(sentences)

    def to_dict(self, overlap: Overlap | None) -> dict[str, Any]:
        table, roles = self.table(), self.roles
        names = {roles.target: "target", roles.reference: "reference"} if roles else {}
        role = table["split"].map(lambda split: names.get(split, "other"))
        by_role = {name: table[role == name] for name in ("target", "reference", "other")}
        return {
            **{
                name: {"count": len(rows), "pages": rows.to_dict("records")}
                for name, rows in by_role.items()
            },
            "rejected_files": len(self.file_splits),
            "highest_fraction": self.highest_fraction(overlap),
        }

    def _pages_in(self, split: str) -> int:
        """Count a split's missed pages, taking a rejected file to be as long as the longest."""
        dataset = self.dataset
        files = sum(file_split in (split, None) for file_split in self.file_splits)
        longest = int(np.diff(dataset.file_starts).max())
        return int(self.pages[dataset.split_pages(split)].sum()) + files * longest


def _rejected_file_splits(dataset: Dataset) -> tuple[str | None, ...]:
    """Give each rejected file the split of the other files in its folder, if they all agree."""
    count = dataset.findings.rejected_files
    files = sorted(set(dataset.origin.files) - set(dataset.files)) if count else []
    if len(files) != count or dataset.origin.splits or not count:
        return (None,) * count
    folders = np.array([posixpath.dirname(file) for file in dataset.files])

    def split_of(file: str) -> str | None:
        beside = (folders == posixpath.dirname(file))[dataset.page_files]
        splits = np.unique(dataset.page_splits[beside])
        split = dataset.splits[splits[0]] if len(splits) == 1 else None
        return split if split_of_path(file) in (split, None) else None

    return tuple(map(split_of, files))
