"""The exact Jaccard join: every pair of sets at or above a floor, and no other.

Two sets that are similar enough must share one of their rarest few tokens (prefix filtering), so
only the sets listed under one token are compared, a list at a time. A pair is bounded by the sizes,
by where that token lies in each set, and by a 256-bit signature, before its tokens are counted.
Every bound is safe. A pair is reported under the rarest token that it shares.
"""

import threading
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from numba.extending import intrinsic
from numpy.typing import NDArray

from templateleak_core._runtime.arrays import Bits, Floats, Ints
from templateleak_core._runtime.compiled import kernel, map_threads, vector_kernel
from templateleak_core._runtime.messages import Progress
from templateleak_core.similarity.matching.pairs import TIE, Pairs, Sink, reaches
from templateleak_core.similarity.matching.sets import TokenSets

BATCH_PAIRS = 1 << 18
ENTRIES_PER_TASK = 1 << 15
LONG_LIST = 200
_ROUNDING = 0.3
"""Slack in the bounds, in tokens, for float32's rounding on sets of up to a million tokens."""


class Prefixes(NamedTuple):
    """For each token, the sets with it in their prefix, smallest first, as a ragged array."""

    starts: Ints
    entries: Ints
    """(entries, 2): the set, and the token's place in it."""


class _Scratch(NamedTuple):
    """One thread's buffers. The first three hold a token's list as columns, so bounds vectorise."""

    signatures: Bits
    facts: Ints
    """Four rows: the set, its size, the token's place in it, and its dense group."""
    bounds: NDArray[np.float32]
    passed: NDArray[np.uint8]
    marks: NDArray[np.uint8]
    pairs: Ints
    scores: Floats


@intrinsic  # type: ignore[untyped-decorator]
def count_bits(context: Any, word: Any) -> Any:
    """Count the set bits of a word, in a kernel. It is one instruction, also for a vector."""
    return word(word), lambda context, builder, signature, words: builder.ctpop(words[0])


def list_prefixes(sets: TokenSets, floor: float) -> Prefixes:
    sizes = np.diff(sets.offsets)
    lengths = sizes - np.ceil(_least_jaccard(sets, floor) * sizes).astype(np.int64) + 1
    token_count = int(sets.tokens.max(initial=0)) + 1
    return Prefixes(*_invert_prefixes(sets.offsets, sets.tokens, lengths, token_count))


def exact_join(sets: TokenSets, floor: float, sink: Sink, progress: Progress) -> None:
    """Give the sink every pair of sets whose similarity reaches the floor."""
    groups = np.zeros(len(sets), np.int32)
    join_across_groups(sets, list_prefixes(sets, floor), groups, floor, sink, progress)


def join_across_groups(
    sets: TokenSets, prefixes: Prefixes, groups: Ints, floor: float, sink: Sink, progress: Progress
) -> None:
    """Run the exact join without the pairs inside a dense group. Group 0 stands for no group."""
    signatures = _signatures(sets.offsets, sets.tokens)
    longest, total = int(np.diff(prefixes.starts).max()) + 8, len(prefixes.entries)
    local, cancelled = threading.local(), threading.Event()

    least, main_groups = _least_jaccard(sets, floor), _main_groups(prefixes, groups, LONG_LIST)

    def run(task: tuple[int, bool]) -> None:
        start, lists_main = task
        if not hasattr(local, "scratch"):
            local.scratch = _Scratch(
                np.empty((4, longest), np.uint64),
                np.empty((4, longest), np.int32),
                np.empty((2, longest), np.float32),
                np.zeros(longest // 8 * 8, np.uint8),
                np.zeros(len(prefixes.starts), np.uint8),
                np.empty((2, BATCH_PAIRS + longest), np.int64),
                np.empty(BATCH_PAIRS + longest),
            )
        end, scratch = min(start + ENTRIES_PER_TASK, total), local.scratch
        while start < end and not cancelled.is_set():
            token = int(np.searchsorted(prefixes.starts, start, side="right")) - 1
            start, found = _join(
                *(sets.offsets, sets.tokens, signatures, groups, prefixes, least),
                *(main_groups, lists_main, token, start, end, scratch),
            )
            first, second = scratch.pairs[:, :found].copy()
            scores = sets.from_jaccard(first, second, scratch.scores[:found].copy())
            pairs = Pairs(first, second, scores)
            sink(pairs[reaches(scores, floor)] if sets.by_larger else pairs)

    passes = (False, True) if main_groups.any() else (False,)
    starts = list(product(range(0, total, ENTRIES_PER_TASK), passes))
    tasks = map_threads(run, starts)
    try:
        for done, _ in enumerate(tasks, 1):
            progress("Matching pages", done / len(starts))
    finally:
        cancelled.set()


def _least_jaccard(sets: TokenSets, floor: float) -> float:
    least = sets.least_jaccard(floor)
    return max(least - TIE, least / 2)


@kernel
def _main_groups(prefixes: Prefixes, groups: Ints, long: int) -> Ints:
    """Return, for each token, the dense group that has most of its list, or 0 for a short list."""
    starts, entries = prefixes
    found, counts = np.zeros(len(starts), np.int32), np.zeros(len(groups) + 1, np.int64)
    for token in range(len(starts) - 1):
        if starts[token + 1] - starts[token] > long:
            most = long
            for entry in range(starts[token], starts[token + 1]):
                group = groups[entries[entry, 0]]
                counts[group] += 1
                if group and counts[group] > most:
                    found[token], most = group, counts[group]
            for entry in range(starts[token], starts[token + 1]):
                counts[groups[entries[entry, 0]]] = 0
    return found


@kernel
def _invert_prefixes(offsets: Ints, tokens: Ints, lengths: Ints, count: int) -> tuple[Ints, Ints]:
    starts = np.zeros(count + 2, np.int64)
    for row in range(len(lengths)):
        for place in range(lengths[row]):
            starts[tokens[offsets[row] + place] + 2] += 1
    for token in range(count + 1):
        starts[token + 1] += starts[token]
    entries = np.empty((starts[-1], 2), np.int32)
    for row in range(len(lengths)):
        for place in range(lengths[row]):
            # Each list's start is kept a place further on, and moves to its end as it fills.
            token = tokens[offsets[row] + place] + 1
            entries[starts[token], 0], entries[starts[token], 1] = row, place
            starts[token] += 1
    return starts[:-1], entries


@kernel
def _signatures(offsets: Ints, tokens: Ints) -> Bits:
    """Flip one of 256 bits per token, so two sets differ in at least as many tokens as bits."""
    signatures = np.zeros((len(offsets) - 1, 4), np.uint64)
    for row in range(len(signatures)):
        for i in range(offsets[row], offsets[row + 1]):
            bit = (tokens[i] * 0x9E3779B1) >> 24 & 255
            signatures[row, bit >> 6] ^= np.uint64(1) << np.uint64(bit & 63)
    return signatures


@vector_kernel
def _join(
    offsets: Ints,
    tokens: Ints,
    signatures: Bits,
    groups: Ints,
    prefixes: Prefixes,
    floor: float,
    main_groups: Ints,
    lists_main: bool,
    token: int,
    start: int,
    end: int,
    scratch: _Scratch,
) -> tuple[int, int]:
    """Match entries `start:end` with those before them in their lists, until the output is full.

    So that the pairs inside a list's main group cost nothing, there are two passes. One matches
    every entry with those outside that group. With `lists_main`, those outside are matched with
    those inside. Returns the next entry to match and the number of pairs written.
    """
    ratio, found = floor / (1 + floor), 0
    listed, facts, bounds, passed, marks, pairs, scores = scratch
    words = passed.view(np.uint64)
    while start < end:
        low, count, main = 0, 0, main_groups[token]
        last = min(prefixes.starts[token + 1], end) if main or not lists_main else 0
        for entry in range(prefixes.starts[token], last):
            row, place = prefixes.entries[entry, 0], prefixes.entries[entry, 1]
            in_main = main > 0 and groups[row] == main
            base, size = offsets[row], offsets[row + 1] - offsets[row]
            while low < count and facts[1, low] < floor * size:
                low += 1
            wanted = entry >= start and not (lists_main and in_main)
            if wanted and low < count and size - place >= ratio * (size + facts[1, low]):
                if found + count > len(scores):
                    return entry, found
                # The row has too few tokens left to match any listed set from `high` on.
                high, upper = low, count
                while high < upper:
                    middle = (high + upper) >> 1
                    if size - place >= ratio * (size + facts[1, middle]):
                        high = middle + 1
                    else:
                        upper = middle
                slack, need = (1 - 2 * ratio) * size + _ROUNDING, ratio * size - _ROUNDING
                group = groups[row] if groups[row] else -1
                if _bound(
                    listed, facts, bounds, low, high, signatures, row, slack, need, group, passed
                ):
                    for i in range(base, base + size):
                        marks[tokens[i]] = 1
                    for word in range((high - low + 7) >> 3):
                        for k in range(
                            8 * word, min(8 * word + 8, high - low) if words[word] else 0
                        ):
                            if passed[k]:
                                other, total = facts[0, low + k], size + facts[1, low + k]
                                ends = offsets[other], offsets[other + 1]
                                shared = _count_shared(tokens, *ends, facts[2, low + k], marks)
                                if shared >= ratio * total:
                                    pairs[0, found], pairs[1, found] = other, row
                                    scores[found] = shared / (total - shared)
                                    found += 1
                    for i in range(base, base + size):
                        marks[tokens[i]] = 0
            # Only sets at least as large are still to come, which shortens the row's prefix.
            if in_main == lists_main and size - place >= 2 * ratio * size:
                for word in range(4):
                    listed[word, count] = signatures[row, word]
                facts[0, count], facts[1, count] = row, size
                facts[2, count], facts[3, count] = place, groups[row]
                bounds[0, count] = (1 - 2 * ratio) * size
                bounds[1, count] = size - place - ratio * size
                count += 1
        token += 1
        start = max(start, prefixes.starts[token])
    return end, found


@vector_kernel
def _bound(
    listed: Bits,
    facts: Ints,
    bounds: NDArray[np.float32],
    low: int,
    high: int,
    signatures: Bits,
    row: int,
    slack: float,
    need: float,
    group: int,
    passed: NDArray[np.uint8],
) -> bool:
    """Mark which of the list's sets `low:high` may match the row, and say whether any may."""
    a, b, c, d = signatures[row, 0], signatures[row, 1], signatures[row, 2], signatures[row, 3]
    spare, needed, start, hits = np.float32(slack), np.float32(need), np.uint64(low), False
    for i in range(np.uint64(high - low)):
        k = start + i
        differing = count_bits(a ^ listed[0, k]) + count_bits(b ^ listed[1, k])
        differing += count_bits(c ^ listed[2, k]) + count_bits(d ^ listed[3, k])
        near = np.float32(np.int32(differing)) <= spare + bounds[0, k]
        may = near & (bounds[1, k] >= needed) & (facts[3, k] != np.int32(group))
        passed[i], hits = may, hits | may
    return hits


@vector_kernel
def _count_shared(tokens: Ints, start: int, end: int, place: int, marks: NDArray[np.uint8]) -> int:
    """Count a set's marked tokens. Return 0 if one before `place` is, as that reports the pair."""
    for i in range(start, start + place):
        if marks[tokens[i]]:
            return 0
    shared = 0
    for i in range(np.uint64(start + place), np.uint64(end)):
        shared += marks[np.uint32(tokens[i])]
    return shared
