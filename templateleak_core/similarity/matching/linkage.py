"""Average and complete linkage, which break up components that chain unlike pages together."""

import numpy as np

from templateleak_core._runtime.arrays import Floats, Ints, offsets_of
from templateleak_core._runtime.compiled import kernel
from templateleak_core._runtime.messages import InputError, Progress
from templateleak_core.similarity.matching.forest import components
from templateleak_core.similarity.matching.pairs import TIE, Pairs, Score, reaches

MAX_DISTINCT = 5000
"""The most distinct pages that a component may have, since every pair of them is scored."""
_PAIRS_AT_ONCE = 1_000_000


class ComponentTooLarge(InputError):
    """A component has too many pages for its pairs to be scored."""


def merges(
    links: Pairs, page_count: int, score: Score, tau: float, linkage: str, progress: Progress
) -> Pairs:
    """Cluster each component again. Return its merges that reach τ, as a page from each side."""
    identical = links[reaches(links.similarity, 1.0)]
    everything = np.ones(page_count, bool)
    groups = components(identical.first, identical.second, everything)
    _, pages, counts = np.unique(groups, return_index=True, return_counts=True)
    labels = components(links.first, links.second, everything)[pages]
    order = np.argsort(labels, kind="stable")
    order = order[np.bincount(labels)[labels[order]] > 1]
    pages, weights = pages[order], counts[order].astype(np.float64)
    sizes = np.unique(labels[order], return_counts=True)[1]
    if sizes.max(initial=0) > MAX_DISTINCT:
        raise ComponentTooLarge(
            f"At τ = {tau:g} one component has {sizes.max():,} different pages, and {linkage} "
            f"linkage takes at most {MAX_DISTINCT:,}. Raise τ, or use single linkage."
        )
    offsets, found = offsets_of(sizes), identical
    batches = np.cumsum(sizes * (sizes - 1) // 2) // _PAIRS_AT_ONCE
    for batch in np.unique(batches):
        first, last = np.searchsorted(batches, [batch, batch + 1])
        progress(f"Applying {linkage} linkage", first / len(sizes))
        part = offsets[first : last + 1]
        a, b = _all_pairs(part)
        a, b, heights = _agglomerate(
            part, score(pages[a], pages[b]), weights, linkage == "complete", tau - TIE
        )
        found += Pairs(pages[a], pages[b], heights)
    return found.strongest_first()


@kernel
def _all_pairs(offsets: Ints) -> tuple[Ints, Ints]:
    sizes = offsets[1:] - offsets[:-1]
    pairs, count = np.empty((2, (sizes * (sizes - 1) // 2).sum()), np.int64), 0
    for component in range(len(sizes)):
        for i in range(offsets[component], offsets[component + 1]):
            for j in range(i + 1, offsets[component + 1]):
                pairs[0, count], pairs[1, count] = i, j
                count += 1
    return pairs[0], pairs[1]


@kernel
def _agglomerate(
    offsets: Ints, scores: Floats, page_weights: Floats, complete: bool, least: float
) -> tuple[Ints, Ints, Floats]:
    """Merge clusters by nearest-neighbour chains. `scores` is in the order of `_all_pairs`."""
    room = offsets[-1] - offsets[0]
    firsts, seconds, heights = np.empty(room, np.int64), np.empty(room, np.int64), np.empty(room)
    read, made = 0, 0
    for component in range(len(offsets) - 1):
        start, size = offsets[component], offsets[component + 1] - offsets[component]
        weights, table = page_weights[start : start + size].copy(), np.empty((size, size))
        for i in range(size):
            for j in range(i + 1, size):
                table[i, j] = table[j, i] = scores[read]
                read += 1
        chain, length = np.empty(size, np.int64), 0
        for seed in range(size):  # A weight of 0 marks a cluster that is merged away or finished.
            while length or weights[seed]:
                if not length:
                    chain[0], length = seed, 1
                top = chain[length - 1]
                nearest = chain[length - 2] if length > 1 else -1
                for other in range(size):
                    if (
                        weights[other]
                        and other != top
                        and (nearest < 0 or table[top, other] > table[top, nearest])
                    ):
                        nearest = other
                if nearest < 0 or table[top, nearest] < least:
                    weights[top], length = 0, length - 1
                elif length == 1 or nearest != chain[length - 2]:
                    chain[length], length = nearest, length + 1
                else:
                    kept, gone = min(top, nearest), max(top, nearest)
                    firsts[made], seconds[made] = start + kept, start + gone
                    heights[made], made = table[kept, gone], made + 1
                    share = weights[gone] / (weights[kept] + weights[gone])
                    for other in range(size):
                        x, y = table[kept, other], table[gone, other]
                        table[kept, other] = min(x, y) if complete else x + (y - x) * share
                        table[other, kept] = table[kept, other]
                    weights[kept] += weights[gone]
                    weights[gone], length = 0, length - 2
    return firsts[:made], seconds[:made], heights[:made]
