"""Divide the target split into overlap and novel pages."""

from dataclasses import dataclass, field

from templateleak_core.arrays import Flags
from templateleak_core.auditing.roles import Roles
from templateleak_core.clusters import Clusters
from templateleak_core.dataset import Dataset
from templateleak_core.matching.matches import Matches


@dataclass(frozen=True)
class Overlap:
    """Counts of the target split's annotated pages, which `test_pages` totals."""

    test_pages: int
    overlap_pages: int
    """Their cluster holds a reference page."""
    novel_pages: int
    direct_pages: int
    """Overlap pages that themselves match a reference page, with no chain between."""
    valid_only_pages: int
    """Novel pages whose cluster holds a validation page."""
    fraction: float


@dataclass(frozen=True, eq=False)
class Slices:
    """Flags over all pages. An empty target page is in neither slice."""

    overlap: Flags = field(repr=False)
    novel: Flags = field(repr=False)
    direct: Flags = field(repr=False)
    counts: Overlap


def slice_target(
    dataset: Dataset, roles: Roles, matches: Matches, clusters: Clusters, tau: float
) -> Slices | None:
    """None if the target split has no annotated page."""
    in_reference, in_target = roles.pages(dataset)
    tested = in_target & (clusters.labels >= 0)
    if not tested.any():
        return None
    overlap = tested & clusters.sharing_with(in_reference)
    novel = tested & ~overlap
    nearest = matches.nearest_similarity[:, dataset.splits.index(roles.reference)]
    direct = overlap & matches.holds(nearest, tau)
    for own, other in (clusters.merged.T, clusters.merged.T[::-1]):
        direct[own[tested[own] & in_reference[other]]] = True
    valid_only = 0
    if "valid" in dataset.splits and roles.target != "valid":
        in_valid = dataset.page_splits == dataset.splits.index("valid")
        valid_only = int((novel & clusters.sharing_with(in_valid)).sum())
    total, shared = int(tested.sum()), int(overlap.sum())
    counts = Overlap(total, shared, total - shared, int(direct.sum()), valid_only, shared / total)
    return Slices(overlap, novel, direct, counts)
