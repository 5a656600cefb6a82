"""Notice when connected components have chained unlike pages together."""

from collections.abc import Callable

import numpy as np

from templateleak_core.arrays import Floats, Ints
from templateleak_core.auditing.slices import Overlap
from templateleak_core.clusters import Clusters
from templateleak_core.matching.pairs import reaches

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
