"""The catalogue: a data set's templates or families, with their names and their pages by split."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from templateleak_core._runtime.arrays import Flags, Ints
from templateleak_core._runtime.messages import InputError
from templateleak_core._runtime.notebook import ShownInNotebook
from templateleak_core.datasets.dataset import Dataset
from templateleak_core.leakage.auditor import audit
from templateleak_core.leakage.browsing import affected_pages
from templateleak_core.leakage.given_values import PerPage
from templateleak_core.leakage.options import documents_audit_options
from templateleak_core.leakage.result import Audit

SCHEMA = 1


@documents_audit_options
def templates(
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
) -> "Catalogue":
    """List a data set's templates by name, with their families and their pages in each split.

    Parameters
    ----------
    dataset : Dataset
        What `load` returns.
    %(audit)s

    Returns
    -------
    Catalogue
        `table()` has a row for each template, and `families()` one for each family.

    Raises
    ------
    InputError
        If an option is invalid, or the data set lacks what the signal compares.

    Examples
    --------
    >>> from templateleak_core import load, templates
    >>> templates(load("invoices")).table()["pages"].tolist()[:2]
    [4, 4]
    """
    options = dict(locals())
    if not isinstance(dataset, Dataset):
        raise InputError("templates takes a Dataset: call templates(load(path)).")
    return Catalogue(audit(**options, sweep=(), permutations=1))


@dataclass(frozen=True, eq=False)
class Catalogue(ShownInNotebook):
    """What `templates` returns."""

    audit: Audit = field(repr=False)

    def __len__(self) -> int:
        return len(self.audit.clusters)

    @property
    def warnings(self) -> tuple[str, ...]:
        return self.audit.warnings

    @cached_property
    def largest_first(self) -> Ints:
        return np.argsort(-self.audit.clusters.sizes, kind="stable")

    @property
    def family_count(self) -> int:
        return int(self.audit.templates.families.max(initial=-1)) + 1

    @property
    def templates_in_half(self) -> int:
        """The fewest templates that hold half of the compared pages."""
        totals = np.cumsum(self.audit.clusters.sizes[self.largest_first])
        return int(np.searchsorted(totals, totals[-1] / 2)) + 1 if len(totals) else 0

    @cached_property
    def missing_from(self) -> dict[str, Flags]:
        """For the reference and the target split, flag the templates that only the other has."""
        if (roles := self.audit.roles) is None:
            return {}
        trained, tested = (
            self.audit.clusters.count(p) > 0 for p in roles.pages(self.audit.dataset)
        )
        return {roles.reference: tested & ~trained, roles.target: trained & ~tested}

    def table(self) -> pd.DataFrame:
        """Return a row for each template, the largest first, as `--out` writes it."""
        return self.rows(self.largest_first)

    def rows(self, chosen: Ints) -> pd.DataFrame:
        """Return the rows of `table()` for these clusters."""
        audit = self.audit
        dataset, clusters, named = audit.dataset, audit.clusters, audit.templates
        pages = np.flatnonzero(clusters.labels >= 0)
        cells = np.unique(clusters.labels[pages] << 32 | dataset.page_documents[pages])
        table = pd.DataFrame(
            {
                "cluster": np.arange(len(clusters)),
                "template": named.names(),
                "family": named.families,
                "example_page": dataset.page_table["name"].array.take(clusters.first_pages),
                "pages": clusters.sizes,
                "documents": np.bincount(cells >> 32, minlength=len(clusters)),
                "overlap_pages": affected_pages(audit),
                "weakest_link": clusters.tightness,
            }
        )
        for index, split in enumerate(dataset.splits):
            table[f"pages_in_{split}"] = clusters.count(dataset.page_splits == index)
        table["note"] = pd.Series(named.saved("note"), dtype="str")
        return table.iloc[chosen].reset_index(drop=True)

    def families(self) -> pd.DataFrame:
        """Return a row for each family, the largest first."""
        table, named = self.table(), self.audit.templates
        table["overlap_pages"] = self.audit.clusters.count(self.audit.family_overlap)[
            table["cluster"]
        ]
        counts = [column for column in table if str(column).startswith("pages")]
        families = table.groupby("family")[[*counts, "overlap_pages"]].sum()
        families.insert(0, "templates", table.groupby("family").size())
        families.insert(0, "name", named.family_names())
        return families.sort_values("pages", ascending=False, kind="stable").reset_index()

    def to_dict(self) -> dict[str, Any]:
        """Return plain JSON values, as `--json` prints them."""
        audit, table = self.audit.to_dict(), self.table().astype(object)
        overlap, by_family = self.audit.overlap, int(self.audit.family_overlap.sum())
        return {
            "schema": SCHEMA,
            "templates": table.where(table.notna(), None).to_dict("records"),
            "families": self.families().to_dict("records"),
            "templates_in_half": self.templates_in_half,
            "missing_from": {s: np.flatnonzero(f).tolist() for s, f in self.missing_from.items()},
            "family_overlap": overlap
            and {"overlap_pages": by_family, "fraction": by_family / overlap.test_pages},
            **{key: audit[key] for key in ("overlap", "not_compared", "settings", "warnings")},
        }
