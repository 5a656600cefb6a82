"""MinHash sketches and banded LSH, on datasketch: the paper's join, and keys for candidates."""

import threading
from collections.abc import Iterable
from itertools import pairwise

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from templateleak_core._runtime.arrays import Flags, Ints, offsets_of
from templateleak_core._runtime.compiled import kernel, map_threads
from templateleak_core._runtime.messages import Progress
from templateleak_core.similarity.matching.candidates import Keys
from templateleak_core.similarity.matching.dense import (
    group_members,
    label_near_copies,
    with_progress,
)
from templateleak_core.similarity.matching.exact import list_prefixes
from templateleak_core.similarity.matching.near_copies import near_copy_join
from templateleak_core.similarity.matching.pairs import Pairs, Sink, reaches
from templateleak_core.similarity.matching.sets import TokenSets

PERMUTATIONS = 128
SCHEME = "affine32"
"""datasketch's family of hash permutations. It is part of the cache keys."""
RECALL_WEIGHTS = (0.05, 0.95)
"""The costs of a false and of a missed pair. Equal costs miss most pairs at the threshold."""

_HIGHEST_THRESHOLD = 0.95
"""datasketch cannot build an index near 1, where a single band would be best."""
LARGE_BUCKET = 128
_BATCH_PAIRS = 1 << 18
_SETS_PER_REPORT = 2048


def minhash_join(
    sets: TokenSets,
    floor: float,
    sink: Sink,
    progress: Progress,
    *,
    verify: bool,
    first_pages: Ints | None = None,
) -> None:
    """Stream LSH candidates, with their exact similarity.

    Verified, the bands are tuned for recall and candidates below the floor are dropped. Unverified,
    they are datasketch's defaults and every candidate is a match, as in the paper. Given a
    collector's `first_pages`, pairs of near-copies that cannot change its result are left out.
    """
    buckets = _buckets(sets, sets.least_jaccard(floor), verify, progress)
    labels, least = np.zeros(len(sets), np.int32), floor if verify else 0.0
    if first_pages is not None and verify:
        labels = label_near_copies(sets, list_prefixes(sets, floor))
        for group, report in with_progress(group_members(labels), progress):
            sink(near_copy_join(sets, group, floor, first_pages, report, buckets))
    elif first_pages is not None:
        # All the pairs in a bucket match, so a large one is searched as a group of its own.
        found = [Pairs.empty()]
        for group, report in with_progress(_set_large_buckets_apart(buckets), progress):
            found.append(near_copy_join(sets, group, least, first_pages, report))
        sink(Pairs.concatenate(found).distinct())

    def join_band(band: int) -> None:
        order = np.argsort(buckets[:, band].astype(np.int64) << 32 | labels)
        batch, start = np.empty((2, _BATCH_PAIRS + len(sets)), np.int64), 0
        while start < len(order) and not cancelled.is_set():
            start, count = _bucket_pairs(buckets, band, labels, order, start, batch)
            first, second = batch[:, :count].copy()
            pairs = Pairs(first, second, sets.similarity(first, second))
            sink(pairs[reaches(pairs.similarity, least)])

    cancelled, bands = threading.Event(), range(buckets.shape[1])
    tasks = map_threads(join_band, bands)
    try:
        for done, _ in enumerate(tasks, 1):
            progress("Matching pages with MinHash", done / len(bands))
    finally:
        cancelled.set()


def minhash_seconds(count: int, exact_seconds: float) -> float:
    """Estimate the join's time for `count` sets. Its candidates grow with the exact join's time."""
    return count * 5e-5 + 20 * exact_seconds


def band_keys(offsets: Ints, tokens: Ints, useful: Flags, progress: Progress) -> Keys:
    """Return the LSH buckets of each row's useful tokens, in bands of two hash values."""
    rows = (tokens[start:end] for start, end in pairwise(offsets))
    sketches = _sketches((row[useful[row]] for row in rows), len(offsets) - 1, progress)
    filled = (sketches != np.iinfo(np.uint32).max).any(axis=1)
    left, right = (sketches[filled, side::2].astype(np.int64) for side in (0, 1))
    bands = (left * 0x2545F491 + right) % (2**31 - 1)
    return Keys(offsets_of(filled * bands.shape[1]), bands.astype(np.int32).ravel())


def _sketches(rows: Iterable[Ints], count: int, progress: Progress) -> NDArray[np.uint32]:
    from datasketch import MinHash

    sketches, lists = np.empty((count, PERMUTATIONS), np.uint32), (row.tolist() for row in rows)
    generator = MinHash.generator(lists, num_perm=PERMUTATIONS, hashfunc=int, scheme=SCHEME)
    for row, sketch in enumerate(generator):
        sketches[row] = sketch.hashvalues
        if row % _SETS_PER_REPORT == 0:
            progress("Sketching with MinHash", row / count)
    return sketches


def _buckets(sets: TokenSets, threshold: float, verify: bool, progress: Progress) -> Ints:
    """Return (sets, bands): the number of each set's bucket in each of datasketch's bands.

    The sets are not put into its `MinHashLSH`, whose queries return whole buckets, and so take
    quadratic time on a template with thousands of pages.
    """
    from datasketch import MinHashLSH

    index = MinHashLSH(
        threshold=min(threshold, _HIGHEST_THRESHOLD),
        num_perm=PERMUTATIONS,
        weights=RECALL_WEIGHTS if verify else (0.5, 0.5),
    )
    rows = (sets.tokens[start:end] for start, end in pairwise(sets.offsets))
    sketches = _sketches(rows, len(sets), progress)
    buckets = np.zeros((len(sets), len(index.hashranges)), np.int32)
    for band, (start, end) in enumerate(index.hashranges):
        for values in sketches.T[start:end]:
            buckets[:, band] = pd.factorize(buckets[:, band].astype(np.int64) << 32 | values)[0]
    return buckets


def _set_large_buckets_apart(buckets: Ints) -> list[Ints]:
    """Return the sets in each large bucket, and make the numbers of those buckets negative."""
    groups = []
    for band in buckets.T:
        large = np.bincount(band) >= LARGE_BUCKET
        groups += group_members((np.cumsum(large) * large)[band])
        band[large[band]] = ~band[large[band]]
    return groups


@kernel
def _bucket_pairs(
    buckets: Ints, band: int, labels: Ints, order: Ints, start: int, pairs: Ints
) -> tuple[int, int]:
    """List the pairs that first share a bucket in this band, until `pairs` is nearly full.

    `order` sorts the sets by bucket and then by label. Left out are the pairs with one label other
    than 0, and those that share a negative bucket. Returns where to go on, and the pairs' number.
    """
    count, bucket_start, label_start = 0, 0, 0
    for place in range(len(order)):
        row = order[place]
        if buckets[row, band] != buckets[order[bucket_start], band]:
            bucket_start = label_start = place
        if not labels[row] or labels[row] != labels[order[label_start]]:
            label_start = place
        if place < start or buckets[row, band] < 0:
            continue
        if count + place > pairs.shape[1]:
            return place, count
        for other in order[bucket_start:label_start]:
            elsewhere = False
            for k in range(buckets.shape[1]):
                bucket = buckets[row, k]
                elsewhere |= (bucket == buckets[other, k]) & ((k < band) | (bucket < 0))
            pairs[0, count], pairs[1, count] = min(row, other), max(row, other)
            count += not elsewhere
    return len(order), count
