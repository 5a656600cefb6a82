"""Kinds of leak, which are told apart because each has its own cure."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from templateleak_core.arrays import Flags, Ints
from templateleak_core.auditing.roles import Roles
from templateleak_core.auditing.slices import overlapping
from templateleak_core.clusters import Clusters
from templateleak_core.dataset import Dataset
from templateleak_core.loading.copies import source_images

_EXAMPLES = 10


@dataclass(frozen=True)
class Leak:
    """The target pages that share one kind of thing with a reference page."""

    pages: int
    examples: tuple[tuple[int, int], ...]
    """A reference page and a target page."""


def find_leaks(dataset: Dataset, roles: Roles, clusters: Clusters) -> dict[str, Leak]:
    """A page counts under every kind that it has."""
    kinds = {
        "same_file": dataset.page_table["copy"].to_numpy(np.int64),
        "same_document": dataset.document_table["identity"].to_numpy(np.int64)[
            dataset.page_documents
        ],
        "same_source_image": source_images(dataset.page_table["name"]),
        "same_template": clusters.labels,
    }
    return {kind: _leak(groups, *roles.pages(dataset)) for kind, groups in kinds.items()}


def split_overlaps(dataset: Dataset, clusters: Clusters, count_documents: bool) -> pd.DataFrame:
    """The overlap for every ordered pair of splits."""
    pages = {split: dataset.page_splits == index for index, split in enumerate(dataset.splits)}
    rows = []
    for reference, trained in pages.items():
        shared = overlapping(dataset, clusters, trained, count_documents)
        for target, own in pages.items():
            tested = own & (clusters.labels >= 0)
            if reference != target and tested.any():
                rows.append((reference, target, int(tested.sum()), int((tested & shared).sum())))
    table = pd.DataFrame(rows, columns=["reference", "target", "test_pages", "overlap_pages"])
    return table.assign(fraction=table["overlap_pages"] / table["test_pages"])


def _leak(groups: Ints, in_reference: Flags, in_target: Flags) -> Leak:
    holders = np.full(int(groups.max()) + 2, -1)
    trained = np.flatnonzero(in_reference & (groups >= 0))[::-1]
    holders[groups[trained]] = trained
    pages = np.flatnonzero(in_target & (holders[groups] >= 0))
    shown = pages[:_EXAMPLES]
    return Leak(
        len(pages), tuple(zip(holders[groups[shown]].tolist(), shown.tolist(), strict=True))
    )
