"""The result of a resplit: the plan, and what came of writing it."""

from collections.abc import Callable
from dataclasses import asdict, astuple, dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from templateleak_core._runtime.arrays import Ints
from templateleak_core._runtime.messages import InputError, Progress, listed, silent, whole_number
from templateleak_core._runtime.notebook import ShownInNotebook
from templateleak_core.leakage.resplitting.strategies import DROPPED, Assignment
from templateleak_core.leakage.result import Audit
from templateleak_core.leakage.settings import Splitting

SCHEMA = 1


class FamilyOverlap(NamedTuple):
    """How many of a new target split's compared pages have their family in its reference split."""

    reference: str
    target: str
    overlap_pages: int
    test_pages: int


@dataclass(frozen=True, eq=False)
class Resplit(ShownInNotebook):
    """What `resplit` returns. `out`, `audits` and `checks` are set once it has been written."""

    before: Audit = field(repr=False)
    splitting: Splitting
    assignment: Assignment = field(repr=False)
    warnings: tuple[str, ...]
    further_clusters: tuple[Ints, ...] = field(default=(), repr=False)
    """Clusterings kept whole besides the audit's, each as a cluster number per page, or -1."""
    out: Path | None = None
    audits: dict[str, Audit] = field(default_factory=dict, repr=False)
    """A fresh audit of each fold that was written, by folder; the key is "" without folds."""
    checks: dict[str, Audit] = field(default_factory=dict, repr=False)
    """As `audits`, but with the default signal at its default τ, whatever made the plan."""

    @property
    def after(self) -> Audit | None:
        """A fresh audit of the export, or of its first fold."""
        return next(iter(self.audits.values()), None)

    @property
    def check(self) -> Audit | None:
        """The export's audit with the default signal; with folds, the one with the most overlap."""
        return max(
            self.checks.values(),
            key=lambda audit: audit.overlap.fraction if audit.overlap else -1,
            default=None,
        )

    def family_overlap(self, progress: Progress = silent) -> FamilyOverlap | None:
        """Count the planned test pages with another edition in training, in the fold with most.

        Return None if the plan has no two splits with pages to compare.
        """
        families = self.before.templates.prepare(progress).page_families
        names, found = self.assignment.names, []
        for splits in self.assignment.by_fold.values():
            if self.splitting.strategy == "resplit" or self.before.roles is None:
                # The splits are in the order train, valid, test, and one of them may be empty.
                reference, target = int(splits.min()), int(splits.max())
            else:
                reference, target = map(names.index, astuple(self.before.roles))
            tested = families[(splits == target) & (families >= 0)]
            if reference != target and len(tested):
                pages = int(np.isin(tested, families[splits == reference]).sum())
                found.append(FamilyOverlap(names[reference], names[target], pages, len(tested)))
        return max(found, key=lambda fold: fold.overlap_pages / fold.test_pages, default=None)

    def pages(self) -> pd.DataFrame:
        """Return a row for every page, in the data set's order, for each fold in turn."""
        return self._for_each_fold(self._pages)

    def indices(self, fold: int | None = None, *, within: str | None = None) -> dict[str, Ints]:
        """Return each new split's row numbers, for `DataFrame.iloc` or `Dataset.select`.

        They count the rows of the table that was loaded, or of a dict's tables joined in its
        order. For files, they count the rows of `dataset.pages()`. Dropped rows are in no split.

        Parameters
        ----------
        fold : int, optional
            Which fold, counting from 1. A plan with folds needs it.
        within : str, optional
            A key of the dict that was loaded. Only that table's rows are given, counted from 0.

        Returns
        -------
        dict
            From each split that has pages to its rows, rising.

        Examples
        --------
        >>> from templateleak_core import load, resplit
        >>> dataset = load("invoices")
        >>> rows = resplit(dataset, strategy="filter-test").indices()
        >>> dataset.pages().iloc[rows["test"]]["page"].tolist()
        ['stark-4.png', 'wayne-4.png']
        """
        folds, given = list(self.assignment.by_fold.values()), self.before.dataset.given_rows
        if fold is None and len(folds) > 1:
            raise InputError(f"There are {len(folds)} folds. Name one, as in indices(fold=1).")
        splits = folds[whole_number("fold", 1 if fold is None else fold, 1, len(folds)) - 1]
        of_rows = splits[given.pages] if given else splits
        if within is not None:
            if not given or within not in given.tables:
                keys = f" Its keys are {listed(given.tables)}." if given and given.tables else ""
                raise InputError(f"within must be a key of a dict that was loaded.{keys}")
            of_rows = of_rows[given.tables[within]]
        names = enumerate(self.assignment.names)
        return {name: np.flatnonzero(of_rows == k) for k, name in names if (splits == k).any()}

    def splits(self) -> pd.DataFrame:
        """Return splits.csv: a row for each document, or for each page if a document is divided."""
        return self._for_each_fold(self.fold_splits)

    def summary(self) -> pd.DataFrame:
        """Return each split's documents, pages and boxes, before and after."""
        return self._for_each_fold(self._summary)

    def fold_splits(self, splits: Ints) -> pd.DataFrame:
        """Return one fold's splits.csv, given each page's split in that fold."""
        pages, documents = self._pages(splits), self.before.dataset.page_documents
        first = np.unique(documents, return_index=True)[1]
        if (splits == splits[first][documents]).all():
            pages = pages.iloc[first]
        else:
            pages = pages.assign(document=pages["page"])
        others = [column for column in pages if column not in ("page", "document", "split")]
        return pages[["document", "split", *others]].reset_index(drop=True)

    def class_shares(self, splits: Ints) -> pd.DataFrame:
        """Return each class's share of the boxes in each new split, given each page's split."""
        dataset, names = self.before.dataset, self.assignment.names
        box_splits = np.repeat(splits, dataset.box_counts)
        cells = (dataset.boxes.classes * len(names) + box_splits)[box_splits >= 0]
        counts = np.bincount(cells, minlength=len(dataset.classes) * len(names))
        table = pd.DataFrame(counts.reshape(-1, len(names)), list(dataset.classes), list(names))
        return (table / table.sum()).dropna(axis="columns", how="all")

    def to_dict(self) -> dict[str, Any]:
        """Return the result as plain JSON values, as `--json` prints it."""
        after = {folder: audit.to_dict() for folder, audit in self.audits.items()}
        by_family = self.family_overlap()
        return {
            "schema": SCHEMA,
            "splitting": asdict(self.splitting) | {"shares": self.assignment.shares},
            "out": self.out and str(self.out),
            "groups": int(self.assignment.groups.max()) + 1,
            "splits": self.summary().to_dict("records"),
            "family_overlap": by_family and by_family._asdict(),
            "before": self.before.to_dict(),
            "after": next(iter(after.values()), None),
            "folds": {folder: audit for folder, audit in after.items() if folder},
            "check": self.check.to_dict() if self.check else None,
            "warnings": list(self.warnings),
        }

    def _for_each_fold(self, make: Callable[[Ints], pd.DataFrame]) -> pd.DataFrame:
        by_fold = self.assignment.by_fold
        if "" in by_fold:
            return make(by_fold[""])
        tables = [make(splits).assign(fold=k) for k, splits in enumerate(by_fold.values(), 1)]
        return pd.concat(tables, ignore_index=True)

    def _pages(self, splits: Ints) -> pd.DataFrame:
        before, groups = self.before, self.assignment.groups
        old = pd.DataFrame(before.dataset.page_columns(np.arange(len(groups))))
        new = pd.array([*self.assignment.names, DROPPED], "str").take(splits)
        table = old[["page", "document"]].assign(old_split=old["split"], split=new, group=groups)
        corrected = before.settings.corrections.entries
        return table.assign(correction=before.correction_notes()) if corrected else table

    def _summary(self, splits: Ints) -> pd.DataFrame:
        dataset, names, rows = self.before.dataset, self.assignment.names, []
        for split in dict.fromkeys([*names, *dataset.splits]):
            row: dict[str, Any] = {"split": split}
            for when, page_splits, known in (
                ("before", dataset.page_splits, dataset.splits),
                ("after", splits, names),
            ):
                pages = page_splits == (known.index(split) if split in known else -2)
                row[f"documents_{when}"] = len(np.unique(dataset.page_documents[pages]))
                row[f"pages_{when}"] = int(pages.sum())
                row[f"boxes_{when}"] = int(dataset.box_counts[pages].sum())
            if row["pages_before"] or row["pages_after"]:
                rows.append(row)
        return pd.DataFrame(rows)
