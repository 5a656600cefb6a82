"""Score each signal's clusters against groups that the user knows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from unicodedata import normalize

import numpy as np
import pandas as pd

from templateleak_core._runtime.arrays import Floats, Ints
from templateleak_core._runtime.errors import InputError
from templateleak_core._runtime.phrases import counted, listed
from templateleak_core._runtime.progress import Progress
from templateleak_core.datasets.dataset import Dataset
from templateleak_core.leakage.auditor import Auditor
from templateleak_core.leakage.options import with_signal
from templateleak_core.leakage.review.frame import lowest_tau
from templateleak_core.leakage.review.spreadsheet import PageNames, read_columns
from templateleak_core.leakage.settings import Settings
from templateleak_core.similarity.matching.linkage import TooLarge
from templateleak_core.similarity.settings import Corrections
from templateleak_core.similarity.signals.base import Signal

_COLUMNS = {
    "page": ("page", "pagename", "filename", "file", "image", "document", "name"),
    "template": (
        "template",
        "templateid",
        "group",
        "groupid",
        "cluster",
        "formtype",
        "form",
        "family",
    ),
}
_UNKNOWN = ("", "-", "?", "n/a", "#n/a", "na", "nan", "none", "null", "unknown")


@dataclass(frozen=True, eq=False)
class KnownGroups:
    path: Path
    pages: Ints
    templates: Ints
    """A number for each of those pages."""
    warnings: tuple[str, ...]


def read_groups(path: Path, dataset: Dataset) -> KnownGroups:
    """A `page,template` table. A document's name stands for all its pages."""
    names, chosen, strays = PageNames(dataset), dict[int, tuple[int, str]](), []
    rows = read_columns(path, _COLUMNS, {"split": ("split",)})
    rows = [row for row in rows if row["template"].casefold() not in _UNKNOWN]
    for row in rows:
        pages = names.pages(row["page"], row["split"])
        if len(pages) > 1:
            raise InputError(
                f"{path.name}, line {row.line}: {len(pages)} pages are named {row['page']}. Add a "
                "column split to tell them apart."
            )
        pages = pages or names.document_pages(row["page"], row["split"])
        if not pages:
            strays.append(f"{row['page']} (line {row.line})")
        for page in pages:
            line, template = chosen.setdefault(page, (row.line, row["template"]))
            if template != row["template"]:
                raise InputError(
                    f"{path.name}, line {row.line}: {row['page']} has the template "
                    f"{row['template']}, but line {line} gives it {template}."
                )
    if not chosen:
        example = f" It names {rows[0]['page']}, and the" if rows else " The"
        raise InputError(
            f"{path.name}: gives a template for no page of the data set.{example} data set has "
            f"names such as {dataset.page_name(0)}."
        )
    templates = pd.factorize(pd.Series([normalize("NFKC", name) for _, name in chosen.values()]))[0]
    if not _pairs(templates):
        raise InputError(
            f"{path.name}: no two pages share a template, so there is no pair to find."
        )
    warnings = []
    if strays:
        count, examples = counted(len(strays), "row"), listed(strays, len(strays))
        warnings.append(f"{path.name}: {count} matched no page: {examples}.")
    return KnownGroups(path.resolve(), np.array(list(chosen)), templates, tuple(warnings))


def pair_scores(clusters: Ints, templates: Ints) -> tuple[float, float, float]:
    """Precision, recall and F1 over pairs of pages. Precision is NaN if no pair is found."""
    clustered = clusters >= 0
    found, true = _pairs(clusters[clustered]), _pairs(templates)
    right = _pairs((clusters.astype(np.int64) << 32 | templates)[clustered])
    return right / found if found else np.nan, right / true, 2 * right / (found + true)


def score_signals(
    auditor: Auditor,
    settings: Settings,
    signals: Sequence[Signal],
    groups: KnownGroups,
    progress: Progress,
) -> pd.DataFrame:
    """A row for each signal and τ: signal, tau, precision, recall, f1. Corrections are left out."""
    rows, dataset = [], auditor.dataset
    for done, signal in enumerate(signals):
        lowest = lowest_tau(dataset, signal)
        own = replace(with_signal(settings, dataset, signal), corrections=Corrections())
        for tau in np.arange(round(100 * lowest), 101) / 100:
            progress(f"Scoring {signal.name}", done / len(signals))
            try:
                found = auditor.partition(replace(own, tau=tau, sweep=(lowest,)), progress)
            except TooLarge:
                continue
            scores = pair_scores(found.clusters.labels[groups.pages], groups.templates)
            rows.append((signal.name, tau, *scores))
    return pd.DataFrame(rows, columns=["signal", "tau", "precision", "recall", "f1"])


def best_rows(scores: pd.DataFrame) -> pd.DataFrame:
    """Each signal's row with the highest F1."""
    parts = (rows for _, rows in scores.groupby("signal", sort=False))
    return scores.loc[[rows.index[middle_of_best(rows["f1"].to_numpy())] for rows in parts]]


def middle_of_best(scores: Floats) -> int:
    """The middle of the longest run of best scores, which is safer than its edge."""
    best = np.flatnonzero(scores >= np.nanmax(scores) - 1e-9)
    run = max(np.split(best, np.flatnonzero(np.diff(best) > 1) + 1), key=len)
    return int(run[len(run) // 2])


def _pairs(labels: Ints) -> int:
    sizes = np.unique(labels, return_counts=True)[1]
    return int((sizes * (sizes - 1) // 2).sum())
