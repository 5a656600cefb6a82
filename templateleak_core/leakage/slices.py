"""Divide the target split into overlap and novel pages."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from templateleak_core._runtime.arrays import Flags
from templateleak_core.datasets.dataset import Dataset
from templateleak_core.leakage.groups import whole_documents
from templateleak_core.leakage.roles import SplitRoles
from templateleak_core.similarity.clusters import Clusters
from templateleak_core.similarity.matching.matches import Matches


@dataclass(frozen=True)
class Overlap:
    """Counts of target pages. Only compared pages count, and `test_pages` is their total."""

    test_pages: int
    overlap_pages: int
    """Pages that share a cluster with a reference page, or a document if the signal counts that."""
    novel_pages: int
    direct_pages: int
    """Overlap pages that match a reference page or share its document, with no chain between."""
    valid_only_pages: int
    """Novel pages whose cluster holds a validation page."""
    fraction: float


@dataclass(frozen=True, eq=False)
class Slices:
    """Masks over all pages. A target page that was not compared is neither overlap nor novel."""

    overlap: Flags = field(repr=False)
    novel: Flags = field(repr=False)
    direct: Flags = field(repr=False)
    matched: Flags = field(repr=False)
    """The direct pages that match a reference page, and do not merely share its document."""
    by_document: Flags = field(repr=False)
    """The overlap pages whose cluster holds no reference page."""
    counts: Overlap


def slice_target(
    dataset: Dataset,
    roles: SplitRoles,
    matches: Matches,
    clusters: Clusters,
    tau: float,
    count_documents: bool,
) -> Slices | None:
    """Return the target split's slices, or None if none of its pages was compared."""
    in_reference, in_target = roles.pages(dataset)
    tested = in_target & (clusters.labels >= 0)
    if not tested.any():
        return None
    overlap = tested & _overlapping(dataset, clusters, in_reference, count_documents)
    novel = tested & ~overlap
    nearest = matches.nearest_similarity[:, dataset.splits.index(roles.reference)]
    by_template = tested & clusters.sharing_with(in_reference)
    matched = by_template & matches.holds(nearest, tau)
    for pages, partners in (clusters.merged.T, clusters.merged.T[::-1]):
        matched[pages[tested[pages] & in_reference[partners]]] = True
    direct = matched | (tested & _in_documents_of(dataset, in_reference) & count_documents)
    valid_only = 0
    if "valid" in dataset.splits and roles.target != "valid":
        in_valid = dataset.page_splits == dataset.splits.index("valid")
        valid_only = int((novel & _overlapping(dataset, clusters, in_valid, count_documents)).sum())
    total, shared = int(tested.sum()), int(overlap.sum())
    counts = Overlap(total, shared, total - shared, int(direct.sum()), valid_only, shared / total)
    return Slices(overlap, novel, direct, matched, overlap & ~by_template, counts)


def split_overlaps(dataset: Dataset, clusters: Clusters, count_documents: bool) -> pd.DataFrame:
    """Return the overlap for every ordered pair of splits."""
    masks = {split: dataset.page_splits == index for index, split in enumerate(dataset.splits)}
    rows = []
    for reference, in_reference in masks.items():
        shared = _overlapping(dataset, clusters, in_reference, count_documents)
        for target, in_target in masks.items():
            tested = in_target & (clusters.labels >= 0)
            if reference != target and tested.any():
                rows.append((reference, target, int(tested.sum()), int((tested & shared).sum())))
    table = pd.DataFrame(rows, columns=["reference", "target", "test_pages", "overlap_pages"])
    return table.assign(fraction=table["overlap_pages"] / table["test_pages"])


def _overlapping(dataset: Dataset, clusters: Clusters, pages: Flags, by_document: bool) -> Flags:
    """Mark the compared pages that share a cluster, or optionally a document, with `pages`."""
    found = clusters.sharing_with(pages)
    if by_document:
        found |= _in_documents_of(dataset, pages) & (clusters.labels >= 0)
    return found


def _in_documents_of(dataset: Dataset, pages: Flags) -> Flags:
    """Mark `pages`, which are whole splits, and the rest of their documents in other splits."""
    if dataset.shared_documents.empty:
        return pages
    documents = whole_documents(dataset)
    return np.isin(documents, documents[pages])
