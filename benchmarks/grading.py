"""Grade a grouping of each public data set against what is known of it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from templateleak_core._runtime.arrays import Flags, Ints
from templateleak_core.datasets.dataset import Dataset

FUNSD_EIGHT = (
    "82253362_3364 82254765 82837252 83996357 86075409_5410 87093315_87093318 87147607 87428306"
)
FUNSD_COPIES = "83641919_1921 89856243 87086073"
FUNSD_FAX_COVERS = "83594639 92298125", "83624198 0001129658", "83635935 92298125"
"""The copies that the questions rule misses, and these different covers, are model-labelled."""


@dataclass(frozen=True)
class Grade:
    text: str
    passed: bool


Grader = Callable[[Dataset, Ints], Grade]
"""Takes the data set and each page's cluster, or -1."""


def overlapping(dataset: Dataset, clusters: Ints) -> Flags:
    trained = np.isin(clusters, clusters[dataset.split_pages("train")]) & (clusters >= 0)
    return np.asarray(trained & (dataset.page_splits == dataset.splits.index("test")))


def by_templates(
    min_f1: float, min_found: int, max_flagged: int, dataset: Dataset, clusters: Ints
) -> Grade:
    """Grade against `templates.csv`, taking a PDF by its first page.

    Closely related templates count neither for nor against. In the advertising sets, those are the
    templates whose names agree up to a hyphen.
    """
    truth = pd.read_csv(dataset.root / "templates.csv", dtype=str).set_index("page")["template"]
    named = dataset.page_table["name"].str.removesuffix("#1").map(truth).dropna()
    pages, templates = named.index.to_numpy(), named.to_numpy()
    related = dataset.root.name.startswith("ad-")
    families = named.str.split("-").str[0].to_numpy() if related else templates
    same, different = templates == templates[:, None], families != families[:, None]
    together = (clusters[pages] == clusters[pages, None]) & (clusters[pages] >= 0)
    right, wrong, wanted = (
        np.triu(pairs, 1).sum() for pairs in (together & same, together & different, same)
    )
    f1 = 2 * right / (right + wrong + wanted)
    train, test = (np.isin(pages, dataset.split_pages(split)) for split in ("train", "test"))
    leaked, novel = test & same[:, train].any(axis=1), test & different[:, train].all(axis=1)
    found, flagged = (
        int(overlapping(dataset, clusters)[pages][subset].sum()) for subset in (leaked, novel)
    )
    return Grade(
        f"F1 {f1:.3f}, found {found} of {leaked.sum()}, flagged {flagged} of {novel.sum()}",
        f1 >= min_f1 and found >= min_found and flagged <= max_flagged,
    )


def funsd(dataset: Dataset, clusters: Ints) -> Grade:
    stems = dataset.page_table["name"].str.removesuffix(".png")
    overlap, cluster = pd.Series(overlapping(dataset, clusters), stems), pd.Series(clusters, stems)
    eight, copies = (int(overlap[names.split()].sum()) for names in (FUNSD_EIGHT, FUNSD_COPIES))
    joined = sum(cluster[pair.split()].nunique() == 1 for pair in FUNSD_FAX_COVERS)
    return Grade(
        f"{overlap.sum()} of 50: {eight} of the 8, {copies} of 3 copies; {joined} covers joined",
        eight == 8 and copies >= 2 and not joined,
    )


def sroie(dataset: Dataset, clusters: Ints) -> Grade:
    found = int(overlapping(dataset, clusters).sum())
    return Grade(f"{found} of 347", found >= 245)


def irs_forms(dataset: Dataset, clusters: Ints) -> Grade:
    """Grade the pages that have fields. A Spanish edition counts as the same form."""
    has_fields = (dataset.box_counts > 0) & (clusters >= 0)
    forms = dataset.page_table["name"].str.replace(r"(-sp)?-\d{4}.*", "", regex=True)[has_fields]
    mixed = int((forms.groupby(clusters[has_fields]).nunique() > 1).sum())
    found = int(overlapping(dataset, clusters)[has_fields].sum())
    return Grade(f"{found} of 167; {mixed} clusters with two forms", found >= 51 and not mixed)


GRADERS: dict[str, Grader] = {
    "ad-invoices": partial(by_templates, 0.90, 25, 2),
    "ad-scans": partial(by_templates, 0.85, 24, 2),
    "receipt-photos": partial(by_templates, 0.90, 28, 2),
    "hidden-text": partial(by_templates, 0.0, 3, 1),
    "naf-scans": partial(by_templates, 0.90, 80, 1),
    "funsd": funsd,
    "sroie": sroie,
    "irs-forms": irs_forms,
}
"""The grader of each public data set, which holds the target that it must meet."""
