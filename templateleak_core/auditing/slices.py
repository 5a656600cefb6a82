"""Divide the target split into overlap and novel pages."""

from dataclasses import dataclass, field

import numpy as np

from templateleak_core.arrays import Flags
from templateleak_core.auditing.roles import Roles
from templateleak_core.clusters import Clusters
from templateleak_core.dataset import Dataset
from templateleak_core.matching.matches import Matches


@dataclass(frozen=True)
class Overlap:
    """Counts of the target pages that were compared, which `test_pages` totals."""

    test_pages: int
    overlap_pages: int
    """Their cluster holds a reference page, or their document does if the signal counts that."""
    novel_pages: int
    direct_pages: int
    """Overlap pages that match a reference page or share its document, with no chain between."""
    valid_only_pages: int
    """Novel pages whose cluster holds a validation page."""
    fraction: float


@dataclass(frozen=True, eq=False)
class Slices:
    """Flags over all pages. A target page that was not compared is in neither slice."""

    overlap: Flags = field(repr=False)
    novel: Flags = field(repr=False)
    direct: Flags = field(repr=False)
    matched: Flags = field(repr=False)
    """The direct pages that are alike to a reference page, and do not merely share its document."""
    by_document: Flags = field(repr=False)
    """The overlap pages whose cluster holds no reference page."""
    counts: Overlap


def slice_target(
    dataset: Dataset,
    roles: Roles,
    matches: Matches,
    clusters: Clusters,
    tau: float,
    count_documents: bool,
) -> Slices | None:
    """None if no page of the target split was compared."""
    in_reference, in_target = roles.pages(dataset)
    tested = in_target & (clusters.labels >= 0)
    if not tested.any():
        return None
    overlap = tested & overlapping(dataset, clusters, in_reference, count_documents)
    novel = tested & ~overlap
    nearest = matches.nearest_similarity[:, dataset.splits.index(roles.reference)]
    by_template = tested & clusters.sharing_with(in_reference)
    matched = by_template & matches.holds(nearest, tau)
    for own, other in (clusters.merged.T, clusters.merged.T[::-1]):
        matched[own[tested[own] & in_reference[other]]] = True
    direct = matched | (tested & _in_documents_of(dataset, in_reference) & count_documents)
    valid_only = 0
    if "valid" in dataset.splits and roles.target != "valid":
        in_valid = dataset.page_splits == dataset.splits.index("valid")
        valid_only = int((novel & overlapping(dataset, clusters, in_valid, count_documents)).sum())
    total, shared = int(tested.sum()), int(overlap.sum())
    counts = Overlap(total, shared, total - shared, int(direct.sum()), valid_only, shared / total)
    return Slices(overlap, novel, direct, matched, overlap & ~by_template, counts)


def overlapping(dataset: Dataset, clusters: Clusters, pages: Flags, count_documents: bool) -> Flags:
    """The compared pages that share a cluster, or if that counts a document, with one of these."""
    found = clusters.sharing_with(pages)
    if count_documents:
        found |= _in_documents_of(dataset, pages) & (clusters.labels >= 0)
    return found


def _in_documents_of(dataset: Dataset, pages: Flags) -> Flags:
    """These pages, and the other pages of their documents in any split."""
    if dataset.shared_documents.empty:
        return pages
    documents = dataset.document_table["identity"].to_numpy(np.int64)[dataset.page_documents]
    return np.isin(documents, documents[pages])
