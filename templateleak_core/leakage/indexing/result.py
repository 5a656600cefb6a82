"""An index as users see it, and the result of checking a batch against one."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pandas as pd

from templateleak_core._runtime.arrays import Flags, Floats, Ints
from templateleak_core._runtime.messages import printable, whole_number
from templateleak_core._runtime.notebook import ShownInNotebook
from templateleak_core._runtime.workspace import upload_name
from templateleak_core.datasets.dataset import Dataset
from templateleak_core.leakage.indexing.forecast import Forecast, Scores, forecast, read_evaluation
from templateleak_core.leakage.indexing.new_templates import NewTemplates
from templateleak_core.leakage.indexing.picking import pick_pages
from templateleak_core.leakage.indexing.records import Header, PageRecord
from templateleak_core.leakage.not_compared import NotCompared
from templateleak_core.similarity.matching.pairs import Score
from templateleak_core.similarity.signals.registry import signal_named

SCHEMA = 1


def batch_name(batch: Dataset) -> str:
    path = Path(batch.origin.path)
    return printable(upload_name(path) or path.name or batch.root.name)


@dataclass(frozen=True, eq=False)
class Index(ShownInNotebook):
    """What `index` returns."""

    path: Path
    header: Header = field(repr=False)
    warnings: tuple[str, ...] = ()

    @property
    def tau(self) -> float:
        return self.header.tau or signal_named(self.header.grouping.signal).default_tau

    @property
    def settings(self) -> dict[str, Any]:
        """The settings that it was made with, by their names in an audit's JSON."""
        reference = {"reference": name} if (name := self.header.reference) else {}
        return asdict(self.header.grouping) | {"tau": self.tau} | reference

    @cached_property
    def page_templates(self) -> Ints:
        return np.array(self.header.page_templates, np.int64)

    @cached_property
    def page_counts(self) -> Ints:
        """The number of pages that each template has."""
        return np.bincount(self.page_templates, minlength=len(self.header.names))

    def templates(self) -> pd.DataFrame:
        """Return a row for each template, in the order of their lasting `template_id`."""
        header = self.header
        columns = {"template": header.names, "family": header.families, "pages": self.page_counts}
        table = pd.DataFrame(columns | {"note": header.notes})
        return table.rename_axis("template_id").reset_index()

    def batches(self) -> pd.DataFrame:
        """Return a row for the data set that was indexed, and one for each batch added since."""
        table = pd.DataFrame(map(msgspec.structs.asdict, self.header.batches))
        return table.drop(columns="digest")

    def to_dict(self) -> dict[str, Any]:
        """Return plain JSON values, as `--json` prints them."""
        header = self.header
        return {
            "schema": SCHEMA,
            "private": header.is_private,
            "pages": len(header.page_templates),
            "templates": len(header.names),
            "families": len(set(header.families)),
            "settings": self.settings,
            "batches": self.batches().to_dict("records"),
            "warnings": list(self.warnings),
        }


@dataclass(frozen=True, eq=False)
class Check(ShownInNotebook):
    """What `check` returns. Arrays have an entry for each page of the batch."""

    dataset: Dataset
    index: Index
    templates: Ints = field(repr=False)
    """Each page's template, or -1. New templates are numbered after the index's."""
    similarity: Floats = field(repr=False)
    nearest: Sequence[str | None] = field(repr=False)
    """The name of the most similar known page."""
    new: NewTemplates = field(repr=False)
    not_compared: NotCompared = field(repr=False)
    """The pages that could not be compared, other than blank ones."""
    warnings: tuple[str, ...]
    records: Sequence[PageRecord] = field(repr=False)
    score: Score = field(repr=False)
    """Scores any pairs of the batch's pages."""

    @property
    def is_new(self) -> Flags:
        return self.new.clusters.labels >= 0

    @property
    def new_pages(self) -> int:
        return int(self.is_new.sum())

    @property
    def compared_pages(self) -> int:
        return int((self.templates >= 0).sum())

    @property
    def new_share(self) -> float | None:
        """The share of the compared pages that are new, or None if none could be compared."""
        return self.new_pages / self.compared_pages if self.compared_pages else None

    @property
    def highest_share(self) -> float | None:
        """The share of new pages at worst, if all that could not be compared were new too."""
        missed = self.not_compared.most_pages
        total = self.compared_pages + missed
        return (self.new_pages + missed) / total if total else None

    @cached_property
    def names(self) -> list[str]:
        """The names of the index's templates, and then of the new ones."""
        return [*self.index.header.names, *self.new.names]

    def pages(self) -> pd.DataFrame:
        """Return a row for every page of the batch, as `--pages` writes it."""
        header, templates, missing = self.index.header, self.templates, self.templates < 0
        columns = self.dataset.page_columns(np.arange(len(templates)))
        names = pd.array(self.names, "str")
        families = np.array([*header.families, *self.new.families])[templates]
        relatives = np.append(np.array(self.new.edition_of, np.int64), -1)[self.new.clusters.labels]
        status = np.select([missing, self.is_new], ["not_compared", "new"], "known")
        causes = np.full(len(templates), None, object)
        causes[missing] = "it has nothing to compare, as a blank page has"
        for cause, pages in self.not_compared.by_cause.items():
            causes[pages] = cause
        return pd.DataFrame(
            {
                "page": columns["page"],
                "document": columns["document"],
                "status": pd.array(status, "str"),
                "template": names.take(templates, allow_fill=True),
                "similarity": self.similarity,
                "nearest_known_page": pd.array(list(self.nearest), "str"),
                "template_id": pd.arrays.IntegerArray(templates, missing),
                "family": pd.arrays.IntegerArray(families, missing),
                "edition_of": names.take(relatives, allow_fill=True),
                "cause": pd.array(causes, "str"),
            }
        )

    def new_templates(self) -> pd.DataFrame:
        """Return a row for each new template, the largest first."""
        pages = self.pages()[self.is_new].groupby("template_id", as_index=False)
        table = pages.agg(
            template=("template", "first"),
            family=("family", "first"),
            edition_of=("edition_of", "first"),
            pages=("page", "size"),
            documents=("document", "nunique"),
            example_page=("page", "first"),
        )
        return table.sort_values("pages", ascending=False, kind="stable", ignore_index=True)

    def pick(self, count: int) -> pd.DataFrame:
        """Choose the pages to label first.

        Each new template gets its most typical page, the largest template first. Further pages
        come from templates that have many pages in the batch, and few examples.

        Parameters
        ----------
        count : int
            How many pages to choose.

        Returns
        -------
        pandas.DataFrame
            Their rows of `pages()`, the most useful first. The index is the row in the batch.

        Examples
        --------
        >>> from templateleak_core import check, index, load
        >>> known = index(load("invoices/train"), "invoices.index")
        >>> check(load("invoices/test"), known).pick(2)["page"].tolist()
        ['stark-4.png', 'wayne-4.png']
        """
        examples = np.append(self.index.page_counts, np.zeros(len(self.new.names), np.int64))
        count = whole_number("pick", count, 0, 2**31)
        return self.pages().iloc[pick_pages(self.templates, examples, count, self.score)]

    @property
    def unseen_share(self) -> float | None:
        """The share of compared pages whose template is not in the indexed training split."""
        trained = np.append(self.index.header.trained, np.zeros(len(self.new.names), bool))
        compared = self.templates[self.templates >= 0]
        return float(1 - trained[compared].mean()) if len(compared) else None

    def expected_scores(self, evaluation: Scores) -> list[Forecast]:
        """Return each model's `score` on this batch, between `low` and `high`.

        `evaluation` is what `evaluate` returned for the indexed data set with the index's
        settings, or a file of its JSON.
        """
        return forecast(read_evaluation(evaluation, self.index.settings), self.unseen_share)

    def to_dict(self, pick: int = 0, evaluation: Scores | None = None) -> dict[str, Any]:
        """Return plain JSON values, as `--json` prints them."""

        def rows(table: pd.DataFrame) -> list[Any]:
            return table.astype(object).where(table.notna(), None).to_dict("records")

        expected = None if evaluation is None else self.expected_scores(evaluation)
        return {
            "schema": SCHEMA,
            "pages": len(self.dataset),
            "known": self.compared_pages - self.new_pages,
            "new": self.new_pages,
            "not_compared": len(self.dataset) - self.compared_pages,
            "new_share": self.new_share,
            "highest_share": self.highest_share,
            "new_templates": rows(self.new_templates()),
            "picked": rows(self.pick(pick)),
            "expected": expected and list(map(asdict, expected)),
            "index": self.index.to_dict(),
            "warnings": [*self.dataset.warnings, *self.warnings],
        }
