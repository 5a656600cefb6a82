"""Choose which sets the filtering join is kept from comparing with each other.

Near-copies of one template share even their rarest tokens, and at a low B or τ all pages do. Such a
crowd goes to the dense join. Any choice of crowds gives the same clusters, in more or less time.
"""

from dataclasses import dataclass

import numpy as np

from templateleak_core._runtime.arrays import Ints, offsets_of, take_rows
from templateleak_core._runtime.compiled import kernel
from templateleak_core._runtime.progress import Progress
from templateleak_core.similarity.matching.dense import dense_join, dense_seconds
from templateleak_core.similarity.matching.exact import Prefixes, join_across, list_prefixes
from templateleak_core.similarity.matching.matches import Collector
from templateleak_core.similarity.matching.sets import TokenSets

_SMALLEST, _SAMPLED = 400, 48
_TYPICAL, _ALIKE = 0.25, 0.3
"""A template is the tokens that this share of a sample has, and its crowd is this like it."""
_FEWEST_TOKENS, _LISTS = 4, 12
_LOOK_SECONDS, _WORTH_SECONDS = 0.3e-9, 1.0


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
    prefixes = list_prefixes(sets, floor)
    labels = find_crowds(sets, prefixes, floor).labels
    if (labels != 1).any():
        join_across(sets, prefixes, labels, floor, collector.add, progress)
    crowds, done = _members(labels), 0
    total = sum(len(crowd) ** 2 for crowd in crowds)

    def report(step: str, fraction: float) -> None:
        progress(step, (done + fraction * len(crowd) ** 2) / total)

    for crowd in crowds:
        collector.add(dense_join(sets, crowd, floor, collector.first_pages, report))
        done += len(crowd) ** 2


def find_crowds(sets: TokenSets, prefixes: Prefixes, floor: float) -> Crowds:
    labels, lengths = np.zeros(len(sets), np.int32), np.diff(prefixes.starts)
    busy = np.argsort(-lengths, kind="stable")[: int((lengths >= _SMALLEST).sum())]
    if not len(busy):
        return Crowds(labels, 0.0)
    looks = _gather(sets.offsets, sets.tokens, prefixes, busy, labels)
    # At a low floor the bounds reject little, and more looks end in counting tokens.
    seconds = looks * _LOOK_SECONDS * min(max(0.5 / floor, 1) ** 2.5, 60)
    for crowd in _members(labels):
        holders = np.bincount(sets.tokens[take_rows(sets.offsets, crowd)[1]])
        seconds += dense_seconds(holders, len(crowd))
    if seconds > _WORTH_SECONDS:
        whole = dense_seconds(np.bincount(sets.tokens), len(sets))
        if whole < seconds:
            return Crowds(np.ones_like(labels), whole)
    return Crowds(labels, seconds)


def _members(labels: Ints) -> list[Ints]:
    crowded = np.flatnonzero(labels)
    ends = offsets_of(np.bincount(labels[crowded]))[2:]
    return np.split(crowded[np.argsort(labels[crowded], kind="stable")], ends)[:-1]


@kernel
def _gather(offsets: Ints, tokens: Ints, prefixes: Prefixes, busy: Ints, labels: Ints) -> float:
    """Label a crowd for each of these tokens whose list shows one. Returns the join's looks."""
    starts, entries = prefixes
    counts, seen = np.zeros(len(starts), np.int32), np.full(len(labels), -1, np.int32)
    members, crowds, looks = np.empty(len(labels), np.int32), 0, 0.0
    for token in busy:
        listed = entries[starts[token] : starts[token + 1], 0]
        sample = [row for row in listed[:: len(listed) // _SAMPLED] if not labels[row]]
        enough, template = max(int(_TYPICAL * len(sample)), 6), []
        for row in sample:
            for own in tokens[offsets[row] : offsets[row + 1]]:
                counts[own] += 1
                if counts[own] == enough:
                    template.append(own)
        size, alike = 0, 0
        for row in sample if len(template) >= _FEWEST_TOKENS else sample[:0]:
            alike += _alike(tokens[offsets[row] : offsets[row + 1]], counts, enough, len(template))
        # A member has one of the template's rarest tokens in its prefix.
        rarest = -1
        for _ in range(min(_LISTS, len(template)) if alike >= enough else 0):
            rarest = min([own for own in template if own > rarest])
            for row in entries[starts[rarest] : starts[rarest + 1], 0]:
                if not labels[row] and seen[row] != token:
                    seen[row], members[size] = token, row
                    size += _alike(
                        tokens[offsets[row] : offsets[row + 1]], counts, enough, len(template)
                    )
        crowds += size >= _SMALLEST
        for row in members[: size * (size >= _SMALLEST)]:
            labels[row] = crowds
        for row in sample:
            for own in tokens[offsets[row] : offsets[row + 1]]:
                counts[own] = 0
        looks += float(len(listed)) ** 2 / 2
    return looks


@kernel
def _alike(row: Ints, counts: Ints, enough: int, size: int) -> bool:
    """Whether a set is like the template of this size: the tokens with enough counts."""
    shared = 0
    for token in row:
        shared += counts[token] >= enough
    return bool(shared >= _ALIKE * (len(row) + size - shared))
