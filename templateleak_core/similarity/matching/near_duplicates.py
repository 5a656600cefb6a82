"""Find dense groups of near-duplicate sets, and divide the exact join's work around them.

Near-duplicates share even their rarest tokens, and at a low B or τ all pages do, which defeats
prefix filtering. Pairs inside such a group go to `dense_join`, and the rest to the filtering join.
Any choice of groups gives the same clusters, in more or less time.
"""

from dataclasses import dataclass

import numpy as np

from templateleak_core._runtime.arrays import Ints, offsets_of, take_rows
from templateleak_core._runtime.compiled import kernel
from templateleak_core._runtime.messages import Progress
from templateleak_core.similarity.matching.dense import dense_join, dense_seconds
from templateleak_core.similarity.matching.exact import Prefixes, join_across_groups, list_prefixes
from templateleak_core.similarity.matching.matches import Collector
from templateleak_core.similarity.matching.sets import TokenSets

_MIN_GROUP_SIZE, _SAMPLE_SIZE = 400, 48
_TYPICAL_SHARE, _MIN_JACCARD = 0.25, 0.3
"""A template is the tokens that this share of a sample has. Sets this like it form its group."""
_FEWEST_TOKENS, _LISTS_SEARCHED = 4, 12
_CHECK_SECONDS, _SLOW_SECONDS = 0.3e-9, 1.0


@dataclass(frozen=True, eq=False)
class DenseGroups:
    labels: Ints
    """Each set's group, numbered from 1, or 0 for none."""
    seconds: float
    """Roughly what the whole join takes on two cores."""


def clustering_join(
    sets: TokenSets, floor: float, collector: Collector, progress: Progress
) -> None:
    """Give the collector every pair at or above the floor that could change its result."""
    prefixes = list_prefixes(sets, floor)
    labels = find_dense_groups(sets, prefixes, floor).labels
    if (labels != 1).any():
        join_across_groups(sets, prefixes, labels, floor, collector.add, progress)
    groups, done = _members(labels), 0
    total = sum(len(group) ** 2 for group in groups)

    def report(step: str, fraction: float) -> None:
        progress(step, (done + fraction * len(group) ** 2) / total)

    for group in groups:
        collector.add(dense_join(sets, group, floor, collector.first_pages, report))
        done += len(group) ** 2


def find_dense_groups(sets: TokenSets, prefixes: Prefixes, floor: float) -> DenseGroups:
    labels, lengths = np.zeros(len(sets), np.int32), np.diff(prefixes.starts)
    frequent = np.argsort(-lengths, kind="stable")[: int((lengths >= _MIN_GROUP_SIZE).sum())]
    if not len(frequent):
        return DenseGroups(labels, 0.0)
    checks = _label_groups(sets.offsets, sets.tokens, prefixes, frequent, labels)
    # At a low floor the bounds reject little, and more checks end in counting tokens.
    seconds = checks * _CHECK_SECONDS * min(max(0.5 / floor, 1) ** 2.5, 60)
    for group in _members(labels):
        frequencies = np.bincount(sets.tokens[take_rows(sets.offsets, group)[1]])
        seconds += dense_seconds(frequencies, len(group))
    if seconds > _SLOW_SECONDS:
        whole = dense_seconds(np.bincount(sets.tokens), len(sets))
        if whole < seconds:
            return DenseGroups(np.ones_like(labels), whole)
    return DenseGroups(labels, seconds)


def _members(labels: Ints) -> list[Ints]:
    grouped = np.flatnonzero(labels)
    ends = offsets_of(np.bincount(labels[grouped]))[2:]
    return np.split(grouped[np.argsort(labels[grouped], kind="stable")], ends)[:-1]


@kernel
def _label_groups(
    offsets: Ints, tokens: Ints, prefixes: Prefixes, frequent: Ints, labels: Ints
) -> float:
    """Look for a group in each frequent token's list. Return how many pairs the join will check."""
    starts, entries = prefixes
    counts, seen = np.zeros(len(starts), np.int32), np.full(len(labels), -1, np.int32)
    members, groups, checks = np.empty(len(labels), np.int32), 0, 0.0
    for token in frequent:
        listed = entries[starts[token] : starts[token + 1], 0]
        sample = [row for row in listed[:: len(listed) // _SAMPLE_SIZE] if not labels[row]]
        enough, template = max(int(_TYPICAL_SHARE * len(sample)), 6), []
        for row in sample:
            for item in tokens[offsets[row] : offsets[row + 1]]:
                counts[item] += 1
                if counts[item] == enough:
                    template.append(item)
        size, alike = 0, 0
        for row in sample if len(template) >= _FEWEST_TOKENS else sample[:0]:
            alike += _fits(tokens[offsets[row] : offsets[row + 1]], counts, enough, len(template))
        # A member has one of the template's rarest tokens in its prefix.
        rarest = -1
        for _ in range(min(_LISTS_SEARCHED, len(template)) if alike >= enough else 0):
            rarest = min([item for item in template if item > rarest])
            for row in entries[starts[rarest] : starts[rarest + 1], 0]:
                if not labels[row] and seen[row] != token:
                    seen[row], members[size] = token, row
                    size += _fits(
                        tokens[offsets[row] : offsets[row + 1]], counts, enough, len(template)
                    )
        groups += size >= _MIN_GROUP_SIZE
        for row in members[: size * (size >= _MIN_GROUP_SIZE)]:
            labels[row] = groups
        for row in sample:
            for item in tokens[offsets[row] : offsets[row + 1]]:
                counts[item] = 0
        checks += float(len(listed)) ** 2 / 2
    return checks


@kernel
def _fits(row: Ints, counts: Ints, enough: int, size: int) -> bool:
    """Return whether a set is like the template: the `size` tokens that have `enough` counts."""
    shared = 0
    for token in row:
        shared += counts[token] >= enough
    return bool(shared >= _MIN_JACCARD * (len(row) + size - shared))
