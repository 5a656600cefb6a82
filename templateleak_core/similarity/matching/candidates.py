"""The join for similarities that no filter can bound: score each page against a few candidates.

Candidates are the pages that share most keys with it, rare keys counting most. The work per page
is fixed, however many copies a template has. So that tight groups do not spend all of it on each
other, later rounds look only outside the clusters found so far.

In a large data set, pages that share only a few keys are not candidates, and the later rounds are
only for the pages that had more candidates than the first round could take. Queries into a large
index are treated so too, and only they search.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

from templateleak_core._runtime.arrays import Flags, Ints, offsets_of
from templateleak_core._runtime.compiled import kernel, map_threads, vector_kernel
from templateleak_core._runtime.messages import Progress
from templateleak_core.similarity.matching.matches import Collector
from templateleak_core.similarity.matching.pairs import Pairs, Score, reaches

_ROUND_TAUS = (0.9, 0.75, 0.55)
"""Each later round looks outside the clusters that hold at one of these thresholds."""
_MIN_COUNT, _MAX_COUNT, _SPARE_PAIRS = 5, 20, 40_000
"""Candidates per page and round. A small data set can afford more."""
_LARGE_DATASET, _FEWEST_KEYS, _SEARCHERS = 20_000, 5, 8
"""In a large data set: the keys that candidates must share, and a cluster's pages that search."""
_SAMPLED_KEYS = 128
_WINDOW = 24
"""Of the pages that have a key, this many on either side are looked at."""
_PER_SPLIT = 3
_ROWS_PER_TASK, _PAIRS_PER_TASK = 2048, 1024


@dataclass(frozen=True)
class Keys:
    """A ragged array of each page's keys, from 0 to 2**31."""

    offsets: Ints
    values: Ints
    rising: bool = False
    """Whether each page's keys are hashes in rising order, so its first few are a fair sample."""


class Index:
    """An inverted index from keys to some pages. Its rows are positions in `pages`."""

    def __init__(self, keys: Keys, pages: Ints, most_keys: int | None = None) -> None:
        self._offsets = offsets_of(np.diff(keys.offsets)[pages].clip(0, most_keys))
        entries = _entries(keys.offsets, keys.values, pages, self._offsets)
        entries.sort()
        self._tables = _invert(self._offsets, entries)

    def best(
        self,
        labels: Ints,
        count: int,
        *,
        outside: bool = True,
        report: Callable[[], None] = lambda: None,
        rows: Ints | None = None,
        fewest_keys: int = 1,
    ) -> Ints:
        """Return (rows, count): each row's best candidates, at most one per label, padded with -1.

        If `outside`, none has the row's label. If `rows` are given, the other rows get none.
        """
        rows = np.arange(len(labels)) if rows is None else rows
        batches = np.array_split(rows, len(rows) // _ROWS_PER_TASK + 1)
        run = partial(_best, self._offsets, *self._tables, labels, outside, count, fewest_keys)
        found = np.full((len(labels), count), -1, np.int64)
        for batch, part in zip(batches, map_threads(run, batches), strict=True):
            found[batch] = part
            report()
        return found


def candidate_join(
    collector: Collector,
    keys: Sequence[Keys],
    score: Score,
    floor: float,
    progress: Progress,
    known: Ints | None = None,
) -> None:
    """Give the collector every candidate pair of its groups that reaches the floor.

    `known` is (2, pairs): pairs of groups to score whatever their keys. Any with -1 is skipped.
    """
    progress("Matching pages", 0.0)
    groups = np.flatnonzero(collector.representatives >= 0)
    pages, rows = collector.representatives[groups], np.arange(len(groups))
    if len(groups) < 2:
        return
    queries = None if collector.queries is None else collector.queries[groups]
    large = len(rows) > _LARGE_DATASET or queries is not None
    most_keys = _SAMPLED_KEYS if large else None
    indexes = [Index(kind, pages, most_keys if kind.rising else None) for kind in keys]
    count = _MIN_COUNT if large else int(np.clip(_SPARE_PAIRS // len(rows), _MIN_COUNT, _MAX_COUNT))
    tried, done, rounds = np.empty(0, np.int64), 0, len(_ROUND_TAUS) + 3 + (known is not None)
    active_rows = [rows if queries is None else rows[queries]] * len(indexes)

    def find(
        labels: Ints, count: int, among: Flags | None = None, outside: bool = True
    ) -> list[Ints]:
        return [
            index.best(
                labels,
                count,
                outside=outside,
                report=lambda: progress("Matching pages", done / rounds),
                rows=active[among[active]] if large and among is not None else active,
                fewest_keys=_FEWEST_KEYS if large else 1,
            )
            for index, active in zip(indexes, active_rows, strict=True)
        ]

    def score_rows(codes: Ints) -> None:
        first, second = codes >> 32, codes & 0xFFFFFFFF
        pairs = Pairs(groups[first], groups[second], score(pages[first], pages[second]))
        collector.add(pairs[reaches(pairs.similarity, floor)])

    def verify(tables: list[Ints]) -> None:
        candidates = np.hstack([np.empty((len(rows), 0), np.int64), *tables])
        verify_pairs(np.repeat(rows, candidates.shape[1]), candidates.ravel())

    def verify_pairs(first: Ints, second: Ints) -> None:
        nonlocal tried, done
        found = (np.minimum(first, second) >= 0) & (first != second)
        if queries is not None:
            found &= queries[first] | queries[second]
        first, second = first[found], second[found]
        codes = np.unique(np.minimum(first, second) << 32 | np.maximum(first, second))
        codes = np.setdiff1d(codes, tried, assume_unique=True)
        tried = np.concatenate([tried, codes])
        batches = np.array_split(codes, len(codes) // _PAIRS_PER_TASK + 1)
        for batch, _ in enumerate(map_threads(score_rows, batches), 1):
            progress("Matching pages", (done + batch / len(batches)) / rounds)
        done += 1

    if known is not None:
        row_of = np.full(len(collector.representatives) + 1, -1)
        row_of[groups] = rows
        verify_pairs(*row_of[known])
    verify(first_round := find(rows, count))
    if large:
        active_rows = [np.flatnonzero(table[:, -1] >= 0) for table in first_round]
    for tau in _ROUND_TAUS:
        labels = collector.components(tau)[groups]
        verify(find(labels, count, among=_searchers(labels)))
    # The last two rounds find each page's nearest match in each split, however small the split.
    splits = (collector.first_pages[groups] >= 0).argmax(axis=1)
    labels = splits * _PER_SPLIT + rows % _PER_SPLIT
    in_smaller_split = splits != np.bincount(splits).argmax()
    verify(find(labels, (splits.max() + 1) * _PER_SPLIT, in_smaller_split, outside=False))
    verify([_cluster_mates(collector, groups)])


def _searchers(labels: Ints) -> Flags:
    """Flag the first few rows of each cluster that has several. They search for all of it."""
    order, sizes = np.argsort(labels, kind="stable"), np.bincount(labels)
    places = np.empty_like(order)
    places[order] = np.arange(len(order)) - offsets_of(sizes)[labels[order]]
    return np.asarray((places < _SEARCHERS) & (sizes[labels] > 1))


def _cluster_mates(collector: Collector, groups: Ints) -> Ints:
    """Return (rows, splits): a row of the same cluster in each split with no match yet, or -1."""
    labels = collector.components(_ROUND_TAUS[-1])[groups]
    rows, splits = np.nonzero(collector.first_pages[groups] >= 0)
    mates = np.full((int(labels.max()) + 1, collector.first_pages.shape[1]), -1)
    mates[labels[rows], splits] = rows
    return np.where(collector.similarity[groups] < _ROUND_TAUS[-1], mates[labels], -1)


@kernel
def _entries(key_offsets: Ints, keys: Ints, pages: Ints, offsets: Ints) -> Ints:
    """Pack each key of these pages into the high bits, and its position into the low bits."""
    entries = np.empty(offsets[-1], np.int64)
    for row, page in enumerate(pages):
        for position in range(offsets[row], offsets[row + 1]):
            key = keys[key_offsets[page] + position - offsets[row]]
            entries[position] = np.int64(key) << 32 | position
    return entries


@kernel
def _invert(offsets: Ints, entries: Ints) -> tuple[Ints, Ints]:
    """Return the row of each sorted entry, and a (positions, 3) array of windows on the entries.

    A window is its first entry, its number of entries, and how many rows have its key.
    """
    owners = np.repeat(np.arange(len(offsets) - 1).astype(np.int32), offsets[1:] - offsets[:-1])
    holders, windows = np.empty(len(entries), np.int32), np.empty((len(entries), 3), np.int32)
    start = 0
    for end in range(1, len(entries) + 1):
        if end < len(entries) and entries[end] >> 32 == entries[start] >> 32:
            continue
        width = min(end - start, 2 * _WINDOW + 1)
        for entry in range(start, end):
            position = entries[entry] & 0xFFFFFFFF
            holders[entry] = owners[position]
            windows[position, 0] = min(max(entry - _WINDOW, start), end - width)
            windows[position, 1], windows[position, 2] = width, end - start
        start = end
    return holders, windows


@intrinsic  # type: ignore[untyped-decorator]
def prefetch(context: Any, array: Any, index: Any) -> Any:
    """Ask the processor for an element of a flat array ahead of its use, in a kernel."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        data = context.make_array(array)(context, builder, values[0]).data
        address = builder.bitcast(builder.gep(data, [values[1]]), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [address.type, *[cgutils.int32_t] * 3])
        function = builder.module.declare_intrinsic("llvm.prefetch", [address.type], kind)
        builder.call(function, [address, *map(cgutils.int32_t, (0, 3, 1))])

    return types.void(array, index), generate


@vector_kernel
def _best(
    offsets: Ints,
    holders: Ints,
    windows: Ints,
    labels: Ints,
    outside: bool,
    count: int,
    fewest_keys: int,
    rows: Ints,
) -> Ints:
    best, voted = np.full((len(rows), count), -1, np.int64), np.empty(len(labels) + 1, np.uint32)
    # Each row's votes and its number of shared keys lie side by side, to be fetched together.
    votes, tallies = np.zeros((len(labels), 2), np.float32), np.empty(count, np.float32)
    for index, row in enumerate(rows):
        seen, chosen = np.uint64(0), best[index]
        for position in range(offsets[row], offsets[row + 1]):
            prefetch(holders, windows[position, 0])
            prefetch(holders, windows[position, 0] + windows[position, 1] - 1)
        for position in range(offsets[row], offsets[row + 1]):
            first, width = np.uint64(windows[position, 0]), np.uint64(windows[position, 1])
            if width > 1:
                weight = np.float32(1 / np.sqrt(np.float64(windows[position, 2])))
                for entry in range(first, first + width):
                    holder = np.uint32(holders[entry])
                    voted[seen], keys = holder, votes[holder, 1]
                    seen += np.uint64(keys == 0)
                    votes[holder, 0] += weight
                    votes[holder, 1] = keys + np.float32(1)
        tallies[:] = 0
        for other in voted[:seen]:
            tally = votes[other, 0] * (votes[other, 1] >= fewest_keys)
            votes[other, 0], votes[other, 1] = 0, 0
            if tally <= tallies[-1] or other == row or (outside and labels[other] == labels[row]):
                continue
            place = 0
            while place < count - 1 and tallies[place] and labels[chosen[place]] != labels[other]:
                place += 1
            if tally > tallies[place]:
                while place and tallies[place - 1] < tally:
                    chosen[place], tallies[place] = chosen[place - 1], tallies[place - 1]
                    place -= 1
                chosen[place], tallies[place] = other, tally
    return best
