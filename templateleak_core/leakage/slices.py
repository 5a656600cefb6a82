"""Notice when connected components have chained unlike pages together."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from templateleak_core._runtime.arrays import Flags, Floats, Ints
from templateleak_core.datasets.dataset import Dataset
from templateleak_core.datasets.loading.pictures import source_images
from templateleak_core.leakage.roles import Roles
from templateleak_core.similarity.clusters import Clusters
from templateleak_core.similarity.matching.matches import Matches
from templateleak_core.similarity.matching.pairs import reaches

# MERGED: Divide the target split into overlap and novel pages.
# MERGED: Kinds of leak, which are told apart because each has its own cure.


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


INDIRECT_SHARE = 0.1
"""Warn when more of the overlap than this matches no reference page itself."""
GIANT_SHARE, GIANT_PAGES = 0.1, 20
"""A cluster this large is sampled, to see whether its members are alike."""
_SAMPLED_PAIRS = 400


def chaining_warning(
    clusters: Clusters, overlap: Overlap | None, tau: float, score: Callable[[Ints, Ints], Floats]
) -> str | None:
    signs = []
    if overlap:
        indirect = overlap.overlap_pages - overlap.direct_pages
        if indirect > INDIRECT_SHARE * overlap.overlap_pages:
            signs.append(
                f"the overlap rests on a chain of other pages for {indirect:,} of its "
                f"{overlap.overlap_pages:,} pages"
            )
    size, total = int(clusters.sizes.max(initial=0)), int(clusters.sizes.sum())
    if size >= max(GIANT_PAGES, GIANT_SHARE * total):
        members = clusters.members(int(clusters.sizes.argmax()))
        first, step = np.random.default_rng(0).integers([[0], [1]], size, (2, _SAMPLED_PAIRS))
        alike = reaches(score(members[first], members[(first + step) % size]), tau).mean()
        if alike < 0.5:
            signs.append(
                f"the largest cluster holds {size / total:.0%} of compared pages, though only "
                f"about {alike:.0%} of its pairs match"
            )
    if not signs:
        return None
    cure = "A higher τ, or average linkage, breaks chains."
    return f"Clusters chain at τ = {tau:g}: {', and '.join(signs)}. {cure}"
