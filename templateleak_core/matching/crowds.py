"""Choose which sets the filtering join is kept from comparing with each other.

Near-copies of one template share even their rarest tokens, and at a low B or τ all pages do. Such a
crowd goes to the dense join. Any choice of crowds gives the same clusters, in more or less time.
"""

from dataclasses import dataclass

import numpy as np

from templateleak_core.arrays import Flags, Ints, take_rows
from templateleak_core.compiled import kernel
from templateleak_core.matching.dense import dense_join, dense_seconds
from templateleak_core.matching.exact import exact_join
from templateleak_core.matching.matches import Collector
from templateleak_core.matching.sets import TokenSets
from templateleak_core.progress import Progress

SMALLEST = 600
"""Sets that share one of their rarest tokens."""
_MOST, _SAMPLED = 24, 200
_TYPICAL, _ALIKE = 0.4, 0.3
"""A template is the tokens that this share of the sample has, and its crowd is this like it."""
_LOOK_SECONDS, _WORTH_SECONDS = 1.5e-9, 0.5


@dataclass(frozen=True, eq=False)
class Crowds:
    labels: Ints
    """Each set's crowd, from 1; or 0."""
    seconds: float
    """Roughly what the whole join takes on two cores."""


def clustering_join(
    sets: TokenSets, floor: float, collector: Collector, progress: Progress
) -> None:
    """Gives the collector every pair at or above the floor that could change its result."""
    labels = find_crowds(sets, floor).labels
    for crowd in np.unique(labels).tolist():
        members = labels == crowd
        exact_join(sets, floor, collector.add, progress, members, ~members | (crowd == 0))
        if crowd:
            pages = collector.first_pages
            collector.add(dense_join(sets, np.flatnonzero(members), floor, pages, progress))


def find_crowds(sets: TokenSets, floor: float) -> Crowds:
    labels, seconds = np.zeros(len(sets), np.int64), 0.0
    if len(sets) < SMALLEST:
        return Crowds(labels, seconds)
    offsets, tokens, sizes = sets.offsets, sets.tokens, np.diff(sets.offsets)
    tried = np.zeros(int(tokens.max()) + 1, bool)
    listed, sought = _prefix_counts(offsets, tokens, labels, floor, len(tried))
    for _ in range(_MOST):
        token = int(np.where(tried, 0, listed).argmax())
        if tried[token] or listed[token] < SMALLEST:
            break
        tried[token] = True
        sample = _holders(offsets, tokens, labels, token)
        sample = sample[:: len(sample) // _SAMPLED + 1]
        template = _token_counts(sets, sample, len(tried)) >= _TYPICAL * len(sample)
        if template.sum() < _TYPICAL * np.median(sizes[sample]):
            continue
        shared = _shared(offsets, tokens, template)
        alike = shared >= _ALIKE * (sizes + template.sum() - shared)
        if len(crowd := np.flatnonzero(alike & (labels == 0))) >= SMALLEST:
            labels[crowd] = labels.max() + 1
            seconds += dense_seconds(_token_counts(sets, crowd, 0), len(crowd))
            listed, sought = _prefix_counts(offsets, tokens, labels, floor, len(tried))
    # At a low floor the bounds reject little, and more looks end in counting tokens.
    seconds += (
        _LOOK_SECONDS * min(max(0.5 / floor, 1) ** 2.4, 22) * float(listed.astype(float) @ sought)
    )
    if (
        seconds > _WORTH_SECONDS
        and (whole := dense_seconds(np.bincount(tokens), len(sets))) < seconds
    ):
        return Crowds(np.ones_like(labels), whole)
    return Crowds(labels, seconds)


def _token_counts(sets: TokenSets, members: Ints, length: int) -> Ints:
    return np.bincount(sets.tokens[take_rows(sets.offsets, members)[1]], minlength=length)


@kernel
def _prefix_counts(offsets: Ints, tokens: Ints, labels: Ints, floor: float, count: int) -> Ints:
    """For each token, how many sets outside a crowd are listed under it, and how many seek it."""
    counts = np.zeros((2, count), np.int64)
    for row in range(len(labels)):
        if not labels[row]:
            size = offsets[row + 1] - offsets[row]
            for kind, share in enumerate((2 * floor / (1 + floor), floor)):
                for place in range(min(int(size * (1 - share)) + 1, size)):
                    counts[kind, tokens[offsets[row] + place]] += 1
    return counts


@kernel
def _holders(offsets: Ints, tokens: Ints, labels: Ints, token: int) -> Ints:
    """The sets outside a crowd that have it."""
    held = np.zeros(len(labels), np.bool_)
    for row in range(len(labels)):
        place = offsets[row]
        while place < offsets[row + 1] - 1 and tokens[place] < token:
            place += 1
        held[row] = tokens[place] == token and not labels[row]
    return np.flatnonzero(held)


@kernel
def _shared(offsets: Ints, tokens: Ints, template: Flags) -> Ints:
    shared = np.zeros(len(offsets) - 1, np.int64)
    for row in range(len(shared)):
        for place in range(offsets[row], offsets[row + 1]):
            shared[row] += template[tokens[place]]
    return shared
