"""The exact Jaccard join: every pair of sets at or above a floor, and no other.

Two sets that are similar enough must share one of their rarest few tokens (prefix filtering), so
only those are indexed and looked up. A candidate is then bounded by the sizes, by where that token
lies in each set, and by a 128-bit signature, before its tokens are counted. Every bound is safe.
"""

import math
import threading
from typing import NamedTuple

import numpy as np

from templateleak_core.arrays import Bits, Flags, Floats, Ints
from templateleak_core.compiled import kernel, map_threads
from templateleak_core.matching.pairs import TIE, Pairs, Sink
from templateleak_core.matching.sets import TokenSets
from templateleak_core.progress import Progress

BATCH_PAIRS = 1 << 18
SETS_PER_TASK = 2048


class _Index(NamedTuple):
    """For each token, the sets with it in their prefix, smallest first, as a ragged array.

    Each entry repeats what the bounds need, so that rejecting it touches no other memory.
    """

    starts: Ints
    entries: Ints
    """(entries, 3): the set, its size, and the number of its tokens after this one."""
    signatures: Bits
    """(entries, 2): the set's signature."""


def exact_join(
    sets: TokenSets,
    floor: float,
    sink: Sink,
    progress: Progress,
    listed: Flags | None = None,
    probing: Flags | None = None,
) -> None:
    """With flags, only the pairs whose earlier set is `listed` and whose later one is `probing`."""
    listed, probing = (np.ones(len(sets), bool) if f is None else f for f in (listed, probing))
    if not (listed.any() and probing.any()):
        return
    floor = max(floor - TIE, floor / 2)
    sizes = np.diff(sets.offsets)
    signatures = _signatures(sets.offsets, sets.tokens)
    index = _build_index(sets, sizes, signatures, floor, listed)
    scratch, cancelled = threading.local(), threading.Event()

    def run(start: int) -> None:
        if not hasattr(scratch, "seen"):
            scratch.seen = np.full(len(sets), -1, np.int32)
            scratch.marks = np.zeros(len(index.starts) - 1, np.uint8)
            scratch.pairs = np.empty((2, BATCH_PAIRS + len(sets)), np.int64)
            scratch.scores = np.empty(BATCH_PAIRS + len(sets))
        end = min(start + SETS_PER_TASK, len(sets))
        while start < end and not cancelled.is_set():
            start, found = _probe(
                *(sets.offsets, sets.tokens, signatures, *index, floor, probing, start, end),
                *(scratch.seen, scratch.marks, scratch.pairs, scratch.scores),
            )
            first, second = scratch.pairs[:, :found].copy()
            sink(Pairs(first, second, scratch.scores[:found].copy()))

    starts = range(0, len(sets), SETS_PER_TASK)
    tasks = map_threads(run, starts)
    try:
        for done, _ in enumerate(tasks, 1):
            progress("Matching pages", done / len(starts))
    finally:
        cancelled.set()


def _build_index(
    sets: TokenSets, sizes: Ints, signatures: Bits, floor: float, listed: Flags
) -> _Index:
    # A set is only ever looked up by sets at least as large, which shortens its prefix.
    least_shared = np.ceil(2 * floor / (1 + floor) * sizes).astype(np.int64)
    prefixes = (sizes - least_shared + 1) * listed
    return _Index(
        *_list_prefixes(sets.offsets, sets.tokens, signatures, prefixes, int(sets.tokens.max()) + 1)
    )


@kernel
def _list_prefixes(
    offsets: Ints, tokens: Ints, signatures: Bits, prefixes: Ints, count: int
) -> tuple[Ints, Ints, Bits]:
    starts = np.zeros(count + 2, np.int64)
    for row in range(len(prefixes)):
        for place in range(prefixes[row]):
            starts[tokens[offsets[row] + place] + 2] += 1
    for token in range(count + 1):
        starts[token + 1] += starts[token]
    entries, own = np.empty((starts[-1], 3), np.int32), np.empty((starts[-1], 2), np.uint64)
    for row in range(len(prefixes)):
        size = offsets[row + 1] - offsets[row]
        for place in range(prefixes[row]):
            # Each list's start is kept a place further on, and moves to its end as it fills.
            token = tokens[offsets[row] + place] + 1
            k, starts[token] = starts[token], starts[token] + 1
            entries[k, 0], entries[k, 1], entries[k, 2] = row, size, size - place - 1
            own[k, 0], own[k, 1] = signatures[row, 0], signatures[row, 1]
    return starts[:-1], entries, own


@kernel
def _signatures(offsets: Ints, tokens: Ints) -> Bits:
    """Each token flips one bit, so two sets differ in at least as many tokens as bits."""
    signatures = np.zeros((len(offsets) - 1, 2), np.uint64)
    for row in range(len(signatures)):
        for i in range(offsets[row], offsets[row + 1]):
            bit = (tokens[i] * 0x9E3779B1) >> 25 & 127
            signatures[row, bit >> 6] ^= np.uint64(1) << np.uint64(bit & 63)
    return signatures


@kernel
def _count_bits(word: np.uint64) -> int:
    count = 0
    while word:  # LLVM turns this loop into one instruction.
        word &= word - np.uint64(1)
        count += 1
    return count


@kernel
def _probe(
    offsets: Ints,
    tokens: Ints,
    signatures: Bits,
    starts: Ints,
    entries: Ints,
    entry_signatures: Bits,
    floor: float,
    probing: Flags,
    start: int,
    end: int,
    seen: Ints,
    marks: Ints,
    pairs: Ints,
    scores: Floats,
) -> tuple[int, int]:
    """Match sets `start:end` with the sets before them, until the output may overflow.

    Returns the next set to match and the number of pairs written.
    """
    ratio = floor / (1 + floor)
    found = 0
    for probe in range(start, end):
        if not probing[probe]:
            continue
        if found + probe > len(scores):
            return probe, found
        base, size = offsets[probe], offsets[probe + 1] - offsets[probe]
        low, high = signatures[probe, 0], signatures[probe, 1]
        smallest = math.ceil(floor * size)
        for i in range(base, base + size):
            marks[tokens[i]] = 1
        for place in range(size - smallest + 1):
            token = tokens[base + place]
            entry, stop = starts[token], starts[token + 1]
            upper = stop
            while entry < upper:
                middle = (entry + upper) >> 1
                if entries[middle, 1] < smallest:
                    entry = middle + 1
                else:
                    upper = middle
            for k in range(entry, stop):
                other, other_size, left = entries[k, 0], entries[k, 1], entries[k, 2]
                needed = ratio * (size + other_size)
                if other >= probe or size - place < needed:
                    break
                differing = _count_bits(low ^ entry_signatures[k, 0])
                differing += _count_bits(high ^ entry_signatures[k, 1])
                if size + other_size - differing < 2 * needed or left + 1 < needed:
                    continue
                if seen[other] == probe:
                    continue
                # For a true pair this is its rarest shared token, so the count starts at one.
                seen[other] = probe
                shared, i = 1, offsets[other + 1] - left
                while left and shared + left >= needed:
                    shared += marks[tokens[i]]
                    i += 1
                    left -= 1
                if shared >= needed:
                    pairs[0, found], pairs[1, found] = other, probe
                    scores[found] = shared / (size + other_size - shared)
                    found += 1
        for i in range(base, base + size):
            marks[tokens[i]] = 0
    return end, found
