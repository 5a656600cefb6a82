"""The result of a resplit: the plan, and what came of writing it."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from templateleak_core._runtime.arrays import Ints
from templateleak_core._runtime.notebook import ShownInNotebook
from templateleak_core.leakage.resplitting.strategies import DROPPED, Assignment
from templateleak_core.leakage.result import Audit
from templateleak_core.leakage.settings import Splitting

SCHEMA = 1


@dataclass(frozen=True, eq=False)
class Resplit(ShownInNotebook):
    """What `resplit` returns. `out`, `audits` and `checks` are set once it has been written."""

    before: Audit = field(repr=False)
    splitting: Splitting
    assignment: Assignment = field(repr=False)
    warnings: tuple[str, ...]
    further_clusters: tuple[Ints, ...] = field(default=(), repr=False)
    """Those that are kept whole besides the audit's own, each as a number for every page, or -1."""
    out: Path | None = None
    audits: dict[str, Audit] = field(default_factory=dict, repr=False)
    """A fresh audit of each folder that was written."""
    checks: dict[str, Audit] = field(default_factory=dict, repr=False)
    """The same with the default signal at its default τ, whatever made the plan."""

    @property
    def after(self) -> Audit | None:
        """A fresh audit of the export, or of its first fold."""
        return next(iter(self.audits.values()), None)

    @property
    def check(self) -> Audit | None:
        """The audit with the default signal that finds the most overlap, of any fold."""
        return max(
            self.checks.values(),
            key=lambda own: own.overlap.fraction if own.overlap else -1,
            default=None,
        )

    def pages(self) -> pd.DataFrame:
        """A row for every page, in the data set's order, and again for each further fold."""
        return self._by_variant(self._pages)

    def splits(self) -> pd.DataFrame:
        """As splits.csv: a row for each document, or for each page if a document is divided."""
        return self._by_variant(self.table)

    def summary(self) -> pd.DataFrame:
        """For each split, its documents, pages and boxes before and after."""
        return self._by_variant(self._summary)

    def table(self, splits: Ints) -> pd.DataFrame:
        pages, documents = self._pages(splits), self.before.dataset.page_documents
        first = np.unique(documents, return_index=True)[1]
        if (splits == splits[first][documents]).all():
            pages = pages.iloc[first]
        else:
            pages = pages.assign(document=pages["page"])
        columns = [
            "document",
            "split",
            *(c for c in pages if c not in ("page", "document", "split")),
        ]
        return pages[columns].reset_index(drop=True)

    def class_shares(self, splits: Ints) -> pd.DataFrame:
        """Each class's share of each new split's boxes."""
        dataset, names = self.before.dataset, self.assignment.names
        owners = np.repeat(splits, dataset.box_counts)
        cells = (dataset.boxes.classes * len(names) + owners)[owners >= 0]
        counts = np.bincount(cells, minlength=len(dataset.classes) * len(names)).reshape(
            -1, len(names)
        )
        table = pd.DataFrame(counts, list(dataset.classes), list(names))
        return (table / table.sum()).dropna(axis="columns", how="all")

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON values, as `--json` prints them."""
        after = {folder: own.to_dict() for folder, own in self.audits.items()}
        return {
            "schema": SCHEMA,
            "splitting": asdict(self.splitting) | {"shares": self.assignment.shares},
            "out": self.out and str(self.out),
            "groups": int(self.assignment.groups.max()) + 1,
            "splits": self.summary().to_dict("records"),
            "before": self.before.to_dict(),
            "after": next(iter(after.values()), None),
            "folds": {folder: own for folder, own in after.items() if folder},
            "check": self.check.to_dict() if self.check else None,
            "warnings": list(self.warnings),
        }

    def _by_variant(self, make: Callable[[Ints], pd.DataFrame]) -> pd.DataFrame:
        variants = self.assignment.variants
        if "" in variants:
            return make(variants[""])
        tables = [make(splits).assign(fold=k) for k, splits in enumerate(variants.values(), 1)]
        return pd.concat(tables, ignore_index=True)

    def _pages(self, splits: Ints) -> pd.DataFrame:
        old = self.before.pages().rename(columns={"split": "old_split"})
        new = pd.array([*self.assignment.names, DROPPED], "str").take(splits)
        table = old[["page", "document", "old_split"]].assign(
            split=new, group=self.assignment.groups
        )
        return table.join(old["correction"]) if "correction" in old else table

    def _summary(self, splits: Ints) -> pd.DataFrame:
        dataset, names, rows = self.before.dataset, self.assignment.names, []
        for split in dict.fromkeys([*names, *dataset.splits]):
            row: dict[str, Any] = {"split": split}
            for when, own, known in (
                ("before", dataset.page_splits, dataset.splits),
                ("after", splits, names),
            ):
                pages = own == (known.index(split) if split in known else -2)
                row[f"documents_{when}"] = len(np.unique(dataset.page_documents[pages]))
                row[f"pages_{when}"] = int(pages.sum())
                row[f"boxes_{when}"] = int(dataset.box_counts[pages].sum())
            rows += [row] * bool(row["pages_before"] or row["pages_after"])
        return pd.DataFrame(rows)
