"""Score each signal's clusters against groups that the user knows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from unicodedata import normalize

import numpy as np
import pandas as pd

from templateleak_core._runtime.arrays import Floats, Ints
from templateleak_core._runtime.messages import InputError, Progress
from templateleak_core.datasets.dataset import Dataset
from templateleak_core.leakage.auditor import Auditor
from templateleak_core.leakage.options import with_signal
from templateleak_core.leakage.review.sampling import lowest_tau
from templateleak_core.leakage.review.spreadsheet import PageNames, read_columns, unmatched_warning
from templateleak_core.leakage.settings import Settings
from templateleak_core.similarity.matching.linkage import ComponentTooLarge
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
    """The template number of each page in `pages`."""
    warnings: tuple[str, ...]


def read_groups(path: Path, dataset: Dataset) -> KnownGroups:
    """Read a `page,template` table. A document's name stands for all its pages."""
    names, chosen, unmatched = PageNames(dataset), dict[int, tuple[int, str]](), []
    rows = read_columns(path, _COLUMNS, {"split": ("split",)})
    rows = [row for row in rows if row["template"].casefold() not in _UNKNOWN]
    for row in rows:
        named = names.page(row, "page", "split")
        pages = names.document_pages(row["page"], row["split"]) if named is None else [named]
        if not pages:
            unmatched.append(f"{row['page']} (line {row.line})")
        for page in pages:
            line, template = chosen.setdefault(page, (row.line, row["template"]))
            if template != row["template"]:
                raise row.error(
                    f"{row['page']} has the template {row['template']}, but line {line} gives it "
                    f"{template}."
                )
    if not chosen:
        example = f" It names {rows[0]['page']}, and the" if rows else " The"
        raise InputError(
            f"{path.name}: gives a template for no page of the data set.{example} data set has "
            f"names such as {dataset.page_name(0)}."
        )
    templates = pd.factorize(pd.Series([normalize("NFKC", name) for _, name in chosen.values()]))[0]
    if not _count_pairs(templates):
        raise InputError(
            f"{path.name}: no two pages share a template, so there is no pair to find."
        )
    warnings = (f"{path.name}: {unmatched_warning(unmatched)}",) if unmatched else ()
    return KnownGroups(path.resolve(), np.array(list(chosen)), templates, warnings)


def pair_scores(clusters: Ints, templates: Ints) -> tuple[float, float, float]:
    """Return pairwise precision, recall and F1. Precision is NaN if no pair is clustered."""
    clustered = clusters >= 0
    found, true = _count_pairs(clusters[clustered]), _count_pairs(templates)
    right = _count_pairs((clusters.astype(np.int64) << 32 | templates)[clustered])
    return right / found if found else np.nan, right / true, 2 * right / (found + true)


def score_signals(
    auditor: Auditor,
    settings: Settings,
    signals: Sequence[Signal],
    groups: KnownGroups,
    progress: Progress,
) -> pd.DataFrame:
    """Return the pairwise scores, with a row for each signal and τ. Corrections are ignored."""
    rows, dataset = [], auditor.dataset
    for done, signal in enumerate(signals):
        lowest = lowest_tau(dataset, signal)
        plain = replace(with_signal(settings, dataset, signal), corrections=Corrections())
        for tau in np.arange(round(100 * lowest), 101) / 100:
            progress(f"Scoring {signal.name}", done / len(signals))
            try:
                found = auditor.partition(replace(plain, tau=tau, sweep=(lowest,)), progress)
            except ComponentTooLarge:
                continue
            scores = pair_scores(found.clusters.labels[groups.pages], groups.templates)
            rows.append((signal.name, tau, *scores))
    return pd.DataFrame(rows, columns=["signal", "tau", "precision", "recall", "f1"])


def best_rows(scores: pd.DataFrame) -> pd.DataFrame:
    """Return each signal's row with the highest F1."""
    by_signal = (rows for _, rows in scores.groupby("signal", sort=False))
    return scores.loc[[rows.index[_middle_of_best(rows["f1"].to_numpy())] for rows in by_signal]]


def _middle_of_best(scores: Floats) -> int:
    """Return the middle of the longest run of best scores, which is safer than its edge."""
    best = np.flatnonzero(scores >= np.nanmax(scores) - 1e-9)
    run = max(np.split(best, np.flatnonzero(np.diff(best) > 1) + 1), key=len)
    return int(run[len(run) // 2])


def _count_pairs(labels: Ints) -> int:
    sizes = np.unique(labels, return_counts=True)[1]
    return int((sizes * (sizes - 1) // 2).sum())
