"""Find a data set's label conflicts, and list them with the decisions that users have made."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from templateleak_core._runtime.cache import kept_with
from templateleak_core._runtime.messages import InputError, Progress, printable, silent
from templateleak_core._runtime.notebook import ShownInNotebook
from templateleak_core.datasets.dataset import Dataset
from templateleak_core.leakage.auditor import audit
from templateleak_core.leakage.conflicts.boxes import box_conflicts
from templateleak_core.leakage.conflicts.conflict import Conflict
from templateleak_core.leakage.conflicts.decisions import DISMISSED, saved_decisions
from templateleak_core.leakage.conflicts.fields import field_conflicts
from templateleak_core.leakage.given_values import PerPage
from templateleak_core.leakage.options import documents_audit_options
from templateleak_core.leakage.result import Audit
from templateleak_core.similarity.signals.copies import copies, same_file

SCHEMA = 1
_BOX_COLUMNS = ["left", "top", "width", "height"]


@documents_audit_options
def conflicts(
    dataset: Dataset,
    *,
    signal: str | None = None,
    embeddings: PerPage | None = None,
    templates: PerPage | None = None,
    tau: float | None = None,
    bins: int | None = None,
    method: str | None = None,
    verify: bool | None = None,
    field: str | None = None,
    linkage: str = "single",
    seed: int = 0,
    reference: str | None = None,
    target: str | None = None,
    corrections: bool = True,
    cache: bool = True,
    scheduler: str | None = None,
) -> "Conflicts":
    """Find the pages whose labels disagree with those of other pages of their template.

    Parameters
    ----------
    dataset : Dataset
        What `load` returns. It needs boxes or key fields.
    %(audit)s

    Returns
    -------
    Conflicts
        `table()` has a row for each conflict, the most certain first.

    Raises
    ------
    InputError
        If an option is invalid, or the data set has no labels.

    Examples
    --------
    >>> from templateleak_core import conflicts, load
    >>> conflicts(load("invoices")).table()["page"].tolist()
    []
    """
    options = dict(locals())
    if not isinstance(dataset, Dataset):
        raise InputError("conflicts takes a Dataset: call conflicts(load(path)).")
    require_labels(dataset)
    return find_conflicts(audit(**options, sweep=(), permutations=1))


def has_labels(dataset: Dataset) -> bool:
    return dataset.has_boxes or not dataset.fields.columns.empty


def require_labels(dataset: Dataset) -> None:
    if not has_labels(dataset):
        raise InputError(
            f"{dataset.root.name}: has no boxes or key fields, so no labels to compare."
        )


def find_conflicts(result: Audit, progress: Progress = silent) -> "Conflicts":
    def work() -> tuple[tuple[Conflict, ...], int]:
        dataset, clusters = result.dataset, result.clusters
        has_siblings = np.append(clusters.count(dataset.labelled_pages) > 1, False)[clusters.labels]
        labels = np.where(has_siblings & dataset.labelled_pages, clusters.labels, -1)
        # Copies are found by their pictures and words, which only such a signal has read.
        reads = result.signal.reads_words
        alike = copies(dataset, result.cached, progress) if reads else same_file(dataset)
        found: list[Conflict] = []
        if dataset.has_boxes and has_siblings.any():
            found += box_conflicts(result, labels, alike, progress)
        found += field_conflicts(result, labels, alike, progress)
        found.sort(key=lambda conflict: (-round(conflict.certainty, 3), conflict.page))
        return tuple(found), int((labels >= 0).sum())

    result.templates.prepare(progress)
    return Conflicts(result, *kept_with(result.clusters, "conflicts", work))


@dataclass(frozen=True, eq=False)
class Conflicts(ShownInNotebook):
    """What `conflicts` returns."""

    audit: Audit = field(repr=False)
    found: tuple[Conflict, ...] = field(repr=False)
    """Every conflict, dismissed or not, the most certain first."""
    checked_pages: int
    """The number of labelled pages that have a sibling. No other page can be checked."""

    @property
    def warnings(self) -> tuple[str, ...]:
        return self.audit.omissions

    def decisions(self) -> list[str]:
        """Return what is saved for each of `found`: "confirmed", "dismissed" or ""."""
        return saved_decisions(self.audit.dataset, self.found)

    def table(self, *, dismissed: bool = False) -> pd.DataFrame:
        """Return a row for each conflict, the most certain first.

        Parameters
        ----------
        dismissed : bool, default False
            Also list the conflicts that were dismissed in the dashboard.

        Returns
        -------
        pandas.DataFrame
            The columns that `templateleak conflicts --out` writes, with `siblings` as lists.

        Examples
        --------
        >>> from templateleak_core import conflicts, load
        >>> conflicts(load("invoices")).table().columns[:3].tolist()
        ['page', 'document', 'split']
        """
        dataset, found = self.audit.dataset, self.found
        pages = np.array([conflict.page for conflict in found], np.int64)
        names = dataset.page_table["name"].tolist()
        boxes = np.array([c.box or [np.nan] * 4 for c in found]).reshape(-1, 4)
        table = pd.DataFrame(dataset.page_columns(pages))
        for column in ("kind", "label", "found", "expected"):
            table[column] = pd.array([getattr(c, column) or None for c in found], "str")
        table[_BOX_COLUMNS] = (boxes * np.tile(dataset.page_sizes[pages], 2)).round(3)
        table["certainty"] = [round(conflict.certainty, 3) for conflict in found]
        table["decision"] = pd.array([decision or None for decision in self.decisions()], "str")
        table["siblings"] = pd.Series([[names[p] for p in c.siblings] for c in found], dtype=object)
        labels = self.audit.clusters.labels[pages]
        table["template"] = self.audit.templates.names().array.take(labels, allow_fill=True)
        table["file"] = [printable(dataset.files[file]) for file in dataset.page_files[pages]]
        table["id"] = dataset.page_table["id"].array.take(pages)
        return table if dismissed else table[table["decision"] != DISMISSED].reset_index(drop=True)

    def spreadsheet(self, *, dismissed: bool = False) -> pd.DataFrame:
        """Return the table as the CSV has it."""
        table = self.table(dismissed=dismissed)
        return table.assign(siblings=table["siblings"].map("; ".join))

    def to_dict(self, *, dismissed: bool = False) -> dict[str, Any]:
        """Return plain JSON values, as `--json` prints them."""
        table = self.table(dismissed=dismissed).astype(object)
        return {
            "schema": SCHEMA,
            "checked_pages": self.checked_pages,
            "dismissed": self.decisions().count(DISMISSED),
            "conflicts": table.where(table.notna(), None).to_dict("records"),
            "warnings": list(self.warnings),
        }
