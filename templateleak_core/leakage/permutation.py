"""The permutation test: would a random split of the same documents overlap as much?

The paper's verdict follows from it. That judges the split, not whether the score is sound.
"""

from dataclasses import dataclass, field
from functools import partial
from typing import Literal

import numpy as np

from templateleak_core._runtime.arrays import Bits, Flags, Floats, Ints
from templateleak_core._runtime.compiled import kernel, map_threads
from templateleak_core._runtime.messages import Progress
from templateleak_core.datasets.dataset import UNASSIGNED, Dataset
from templateleak_core.leakage.roles import SplitRoles
from templateleak_core.similarity.clusters import Clusters

Verdict = Literal["refuted", "pending", "inconclusive", "confirmed"]
SIGMAS = 3
"""By the paper's rule, an overlap is above chance if it passes the null mean by this many σ."""
_PAGES_PER_TASK = 8192
_LOW_BITS = np.uint64(0x0101010101010101)


@dataclass(frozen=True, eq=False)
class Permutation:
    """The observed overlap fraction against those of shuffled splits."""

    observed: float
    null: Floats = field(repr=False)
    """One overlap fraction per shuffle that had a compared target page."""
    skipped: int
    """The number of shuffles that had no compared target page."""
    null_mean: float
    null_std: float
    z: float | None
    """None when the null has no spread."""
    p_value: float
    """Upper tail, counting the observed split as one of the shuffles."""

    @property
    def chance_limit(self) -> float:
        return self.null_mean + SIGMAS * self.null_std

    @property
    def above_chance(self) -> bool:
        return self.observed > self.chance_limit


@dataclass(frozen=True, eq=False)
class Shuffles:
    """Random splits as (documents, words) bit sets: bit k of a document's row is for shuffle k."""

    reference: Bits
    target: Bits
    tested_pages: Ints
    """The number of compared target pages in each shuffle."""
    part_in_reference: Bits
    """As `reference`, but a divided document's bit is set if any of its parts is there."""
    divided: Flags
    """The documents that lie in several splits, if the signal counts that as overlap."""


def draw_shuffles(
    dataset: Dataset,
    roles: SplitRoles,
    compared: Flags,
    count_documents: bool,
    count: int,
    seed: int,
    progress: Progress,
) -> Shuffles:
    """Shuffle the split labels of whole documents. Documents in no split stay out of it."""
    labels = dataset.document_table["split"].to_numpy()
    reference, target = (dataset.splits.index(name) for name in (roles.reference, roles.target))
    moving = [
        split
        for split, name in enumerate(dataset.splits)
        if name != UNASSIGNED or split in (reference, target)
    ]
    pool = np.flatnonzero(np.isin(labels, moving))
    targets, references = int((labels == target).sum()), int((labels == reference).sum())
    # The reference is usually most of the pool, so it is cheaper to draw everything else.
    outside = len(pool) - references
    page_counts = np.bincount(dataset.page_documents[compared], minlength=len(labels))

    rng = np.random.default_rng(seed)
    words = -(-count // 64)
    reference_bits = np.zeros((words, len(labels)), np.uint64)
    target_bits = np.zeros_like(reference_bits)
    reference_bits[:, pool] = ~np.uint64(0)
    tested_pages = np.empty(count, np.int64)
    for shuffle in range(count):
        if shuffle % 256 == 0:
            progress("Shuffling documents", shuffle / count)
        drawn = rng.choice(len(pool), outside, replace=False)
        word, bit = shuffle // 64, np.uint64(1 << shuffle % 64)
        bits = reference_bits[word], target_bits[word]
        tested_pages[shuffle] = _record_shuffle(pool, drawn, targets, bit, *bits, page_counts)
    in_reference = any_part = reference_bits.T.copy()
    divided = np.zeros(len(labels), bool)
    if count_documents and len(parts := dataset.shared_documents):
        _, starts, whole = np.unique(parts["identity"], return_index=True, return_inverse=True)
        any_part, rows = in_reference.copy(), parts.index.to_numpy()
        any_part[rows] = np.bitwise_or.reduceat(in_reference[rows], starts)[whole]
        divided[rows] = True
    return Shuffles(in_reference, target_bits.T.copy(), tested_pages, any_part, divided)


def permutation_test(
    dataset: Dataset, clusters: Clusters, shuffles: Shuffles, observed: float
) -> Permutation | None:
    """Test the observed fraction. Return None if no shuffle has a compared target page."""
    divided = shuffles.divided[dataset.page_documents] & (clusters.labels >= 0)
    pages = np.flatnonzero(np.append(clusters.sizes > 1, False)[clusters.labels] | divided)
    cells = np.sort(clusters.labels[pages] << 32 | dataset.page_documents[pages])
    # Each thread's task starts at the first page of a cluster.
    cuts = np.searchsorted(cells, cells[_PAGES_PER_TASK::_PAGES_PER_TASK] >> 32 << 32)
    count = partial(
        _count_overlap,
        reference=shuffles.reference,
        target=shuffles.target,
        part_in_reference=shuffles.part_in_reference,
    )
    overlapping = np.sum([*map_threads(count, np.split(cells, cuts))], axis=0)
    usable = np.flatnonzero(shuffles.tested_pages)
    if not len(usable):
        return None
    # Equal fractions divide to equal floats, so ties with the observed value are exact.
    null = overlapping[usable] / shuffles.tested_pages[usable]
    flat = null.min() == null.max()
    mean, std = (float(null[0]), 0.0) if flat else (float(null.mean()), float(null.std()))
    return Permutation(
        observed=observed,
        null=null,
        skipped=len(shuffles.tested_pages) - len(usable),
        null_mean=mean,
        null_std=std,
        z=None if flat else (observed - mean) / std,
        p_value=(1 + int((null >= observed).sum())) / (len(null) + 1),
    )


def verdict(
    permutation: Permutation, gap: float | None = None, scale_gap: float | None = None
) -> Verdict:
    """Apply the paper's rule. `gap` is overlap score minus novel score, and `scale_gap` is G."""
    if not permutation.above_chance:
        return "refuted"
    if gap is None or scale_gap is None:
        return "pending"
    return "confirmed" if gap >= scale_gap / 2 else "inconclusive"


@kernel
def _record_shuffle(
    pool: Ints,
    drawn: Ints,
    targets: int,
    bit: np.uint64,
    reference: Bits,
    target: Bits,
    page_counts: Ints,
) -> int:
    """Take the drawn documents out of the reference, and put the first `targets` in the target.

    Return how many compared pages the target then has.
    """
    tested = 0
    for index in range(len(drawn)):
        document = pool[drawn[index]]
        reference[document] ^= bit
        if index < targets:
            target[document] |= bit
            tested += page_counts[document]
    return tested


@kernel
def _count_overlap(cells: Ints, reference: Bits, target: Bits, part_in_reference: Bits) -> Ints:
    """Count each shuffle's overlap pages. `cells` is `cluster << 32 | document` by page, sorted."""
    words = reference.shape[1]
    counts, trained = np.zeros(words * 64, np.int64), np.zeros(words, np.uint64)
    # Each byte of `tallies[bit, word]` counts that bit of the same byte of the word, up to 255.
    leaking, tallies = np.empty(words, np.uint64), np.zeros((8, words), np.uint64)
    end = 0
    for page in range(len(cells)):
        if page == end:
            for word in range(words):
                trained[word] = 0
            while end < len(cells) and cells[end] >> 32 == cells[page] >> 32:
                document = cells[end] & 0xFFFFFFFF
                for word in range(words):
                    trained[word] |= reference[document, word]
                end += 1
        document = cells[page] & 0xFFFFFFFF
        for word in range(words):
            seen = trained[word] | part_in_reference[document, word]
            leaking[word] = target[document, word] & seen
        for bit in range(8):
            for word in range(words):
                tallies[bit, word] += leaking[word] >> np.uint64(bit) & _LOW_BITS
        if page % 255 == 254 or page == len(cells) - 1:
            for shuffle in range(len(counts)):
                tally = tallies[shuffle & 7, shuffle >> 6] >> np.uint64(shuffle & 56)
                counts[shuffle] += np.int64(tally) & 255
            tallies[:] = 0
    return counts
