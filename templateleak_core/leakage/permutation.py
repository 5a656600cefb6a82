"""The paper's decision rule. It judges the split, not whether the score is sound."""

from dataclasses import dataclass, field
from functools import partial
from typing import Literal

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from templateleak_core._runtime.arrays import Bits, Flags, Floats, Ints
from templateleak_core._runtime.compiled import kernel, map_threads
from templateleak_core._runtime.progress import Progress
from templateleak_core.datasets.dataset import UNASSIGNED, Dataset
from templateleak_core.leakage.roles import Roles
from templateleak_core.similarity.clusters import Clusters

# MERGED: The permutation test: would a random split of the same documents overlap as much?

_CELLS_PER_TASK = 8192
SIGMAS = 3
"""The paper's bar: the overlap is above chance if it passes the null mean by this many σ."""


@dataclass(frozen=True, eq=False)
class Permutation:
    """The observed overlap fraction against those of shuffled splits."""

    observed: float
    null: Floats = field(repr=False)
    """One overlap fraction per shuffle that had a compared target page."""
    skipped: int
    """Shuffles that had none."""
    null_mean: float
    null_std: float
    z: float | None
    """None when the null has no spread."""
    p_value: float
    """Upper tail, counting the observed split as one of the shuffles."""

    @property
    def bar(self) -> float:
        return self.null_mean + SIGMAS * self.null_std

    @property
    def above_chance(self) -> bool:
        return self.observed > self.bar


@dataclass(frozen=True, eq=False)
class Shuffles:
    """Random splits, 64 to a word: bit k of a document's row is its role in shuffle k."""

    reference: Bits
    target: Bits
    tested_pages: Ints
    """Each shuffle's compared target pages."""
    part_in_reference: Bits
    """Whether any part of the document is in the reference, if a shared document is overlap."""
    divided: Flags
    """The documents for which that can differ from `reference`."""


def draw_shuffles(
    dataset: Dataset,
    roles: Roles,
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
    weights = np.bincount(dataset.page_documents[compared], minlength=len(labels))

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
        tested_pages[shuffle] = _deal(pool, drawn, targets, bit, *bits, weights)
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
    """None if no shuffle put a compared page in the target."""
    divided = shuffles.divided[dataset.page_documents] & (clusters.labels >= 0)
    pages = np.flatnonzero(np.append(clusters.sizes > 1, False)[clusters.labels] | divided)
    cells = np.sort(clusters.labels[pages] << 32 | dataset.page_documents[pages])
    cuts = np.searchsorted(cells, cells[_CELLS_PER_TASK::_CELLS_PER_TASK] >> 32 << 32)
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


@kernel
def _deal(
    pool: Ints,
    drawn: Ints,
    targets: int,
    bit: np.uint64,
    reference: Bits,
    target: Bits,
    weights: Ints,
) -> int:
    """Take the drawn documents out of the reference, and put the first of them in the target."""
    tested = 0
    for place in range(len(drawn)):
        document = pool[drawn[place]]
        reference[document] ^= bit
        if place < targets:
            target[document] |= bit
            tested += weights[document]
    return tested


@kernel
def _count_overlap(cells: Ints, reference: Bits, target: Bits, part_in_reference: Bits) -> Ints:
    """Overlap pages per shuffle. `cells` is `cluster << 32 | document` for each page, sorted."""
    words = reference.shape[1]
    counts = np.zeros(words * 64, np.int64)
    trained = np.zeros(words, np.uint64)
    start = 0
    while start < len(cells):
        end = start
        for word in range(words):
            trained[word] = 0
        while end < len(cells) and cells[end] >> 32 == cells[start] >> 32:
            for word in range(words):
                trained[word] |= reference[cells[end] & 0xFFFFFFFF, word]
            end += 1
        for page in range(start, end):
            document = cells[page] & 0xFFFFFFFF
            for word in range(words):
                seen = trained[word] | part_in_reference[document, word]
                leaking = target[document, word] & seen
                while leaking:
                    counts[word * 64 + np.int64(trailing_zeros(leaking))] += 1
                    leaking &= leaking - np.uint64(1)
        start = end
    return counts


Verdict = Literal["refuted", "pending", "inconclusive", "confirmed"]


def verdict(
    permutation: Permutation, gap: float | None = None, scale_gap: float | None = None
) -> Verdict:
    """`gap` is the overlap score minus the novel one; `scale_gap` is G, between two model sizes."""
    if not permutation.above_chance:
        return "refuted"
    if gap is None or scale_gap is None:
        return "pending"
    return "confirmed" if gap >= scale_gap / 2 else "inconclusive"
