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
from templateleak_core.datasets.files.archives import is_archive
from templateleak_core.datasets.files.folders import suffix
from templateleak_core.datasets.files.images import is_image, is_tiff
from templateleak_core.datasets.pictures import failures_by_cause
from templateleak_core.leakage.roles import SplitRoles
from templateleak_core.leakage.slices import Overlap
from templateleak_core.similarity.signals.base import Signal


@dataclass(frozen=True, eq=False)
class NotCompared:
    """Pages that are not blank but gave the signal nothing, and files that could not be loaded.

    The object is false if there are none. The papers' signals call a page with nothing for them
    empty, but under any signal a page or a file that could not be read is counted here.
    """

    dataset: Dataset = field(repr=False)
    roles: SplitRoles | None
    by_cause: Mapping[str, Ints] = field(repr=False)

    @staticmethod
    def of(
        dataset: Dataset, roles: SplitRoles | None, signal: Signal, unread: Ints, compared: Flags
    ) -> "NotCompared":
        """`unread` are the pages that the signal could not read. It `compared` some regardless."""
        failed = failures_by_cause(dataset, unread[~compared[unread]])
        if signal.not_compared_pages:
            found = [*signal.not_compared_pages(dataset).items(), *failed.items()]
        else:
            # Such pages are not empty: what is on them is unknown.
            lacks_all = ~dataset.pictured_pages & dataset.has_pictures & (not dataset.has_boxes)
            unknown = {
                "it has no labels": ~dataset.labelled_pages,
                "its picture is missing": lacks_all,
            }
            found = [
                *failed.items(),
                *((c, np.flatnonzero(f & ~compared)) for c, f in unknown.items()),
            ]
        by_cause, taken = dict[str, Ints](), np.zeros(len(dataset), bool)
        for cause, pages in found:
            if len(new := pages[~taken[pages]]):
                by_cause[cause], taken[new] = np.union1d(by_cause.get(cause, new), new), True
        return NotCompared(dataset, roles, by_cause)

    @property
    def files(self) -> Mapping[str, str | None]:
        """Each file whose pages are lacking, with their split, or None if that cannot be told."""
        return self.dataset.findings.unread

    def __bool__(self) -> bool:
        return bool(self.files or self.pages.any())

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
        counts = ((int(self.pages.sum()), "page"), (len(self.files), "file"))
        return joined([counted(count, noun) for count, noun in counts if count])

    @property
    def most_pages(self) -> int:
        """The most pages that can have been missed, in all splits together."""
        return sum(map(self._pages_in, self.dataset.splits))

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
        if not self:
            return ""
        table, sentences = self.table(), []
        if len(table):
            counts = table["split"].value_counts(sort=False)
            where = joined([f"{count:,} in {split}" for split, count in counts.items()])
            sentences.append(f"{counted(len(table), 'page')} could not be compared ({where}).")
            for cause, rows in table.groupby("cause", sort=False):
                names, number = listed(rows["page"], len(rows)), counted(len(rows), "page")
                sentences.append(f"For {names if with_names else number}: {cause}.")
        if self.files:
            files = counted(len(self.files), "file")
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
            "rejected_files": len(self.files),
            "highest_fraction": self.highest_fraction(overlap),
        }

    def _pages_in(self, split: str) -> int:
        """Count a split's missed pages, taking each unread file to be as long as the longest."""
        dataset = self.dataset
        files = [file for file, file_split in self.files.items() if file_split in (split, None)]
        missed = int(self.pages[dataset.split_pages(split)].sum())
        if not files:
            return missed
        document, file = (
            np.bincount(dataset.page_documents).max(),
            np.diff(dataset.file_starts).max(),
        )
        folders = {*dataset.files, *map(posixpath.dirname, dataset.side_files)}

        def most_pages(name: str) -> int:
            if is_image(name) and not is_tiff(name):
                return 1
            beside_its_like = (posixpath.dirname(name) or ".") in folders and not is_archive(name)
            return int(document if beside_its_like or suffix(name) == ".pdf" else file)

        return missed + sum(map(most_pages, files))
