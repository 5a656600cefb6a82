"""The exact join for names: every pair at or above a floor that could change the result.

Names are taken in rounds, from the commonest on, and each is matched with all the rarer ones. The
first rounds tie misspellings to their right spelling. Two of those then need scoring only if they
could beat the matches that they have. A pair is bounded by a 64-bit signature of its letters, many
pairs in one instruction, and then by its letters in order, before its words are looked at.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from templateleak_core._runtime.arrays import Bits, Floats, Ints
from templateleak_core._runtime.compiled import kernel, map_threads, vector_kernel
from templateleak_core._runtime.messages import Progress
from templateleak_core.similarity.matching.exact import count_bits
from templateleak_core.similarity.matching.matches import Collector
from templateleak_core.similarity.matching.names import DIFFERENT_NAMES, Names
from templateleak_core.similarity.matching.pairs import TIE, Pairs, reaches
from templateleak_core.similarity.matching.sets import build_sets

FIRST_ROUND, _GROWTH = 32, 4
_PAIRS_PER_TASK, _STEPS = 1 << 22, 21
_ROUNDING = 0.01
"""Slack in the bounds, in letters, for float32's rounding."""


class _Columns(NamedTuple):
    """What bounds a pair, with a row for each name in the order of the rounds."""

    names: Ints
    signatures: Bits
    lengths: NDArray[np.float32]
    numbers: Ints
    """Names cannot match if these differ, and neither is 0."""
    clusters: Ints
    slack: NDArray[np.float32]
    """Inside a cluster, a pair matters only if 1 − similarity is within one name's slack."""


def name_join(
    names: Names, page_counts: Ints, floor: float, collector: Collector, progress: Progress
) -> None:
    """Give the collector its pairs. `page_counts` is the number of pages that have each name."""
    count, order = len(page_counts), np.argsort(-page_counts, kind="stable")
    if count < 2:
        return
    offsets = names.offsets[: count + 1]
    bags = build_sets(offsets, names.letters[: offsets[-1]])
    signatures = _signatures(bags.offsets, bags.tokens)[bags.page_sets[order]]
    lengths = np.diff(offsets)[order].astype(np.float32)
    numbers = _lone_numbers(names, count)[order] * np.int32(floor > DIFFERENT_NAMES + TIE)

    def match(rows: range) -> int:
        first, second = _candidates(names, columns, rows.start, rows.stop, 1 - floor)
        pairs = Pairs(first, second, names.similarity(first, second))
        collector.add(pairs[reaches(pairs.similarity, floor)])
        return rows.stop

    start, end, step = 0, FIRST_ROUND, _PAIRS_PER_TASK // count + 1
    while start < count:
        clusters, settled = _settled(collector, order, floor)
        slack = (1 - settled).astype(np.float32)
        columns, end = (
            _Columns(order, signatures, lengths, numbers, clusters, slack),
            min(end, count),
        )
        tasks = [range(row, min(row + step, end)) for row in range(start, end, step)]
        for done in map_threads(match, tasks):
            progress("Matching names", 1 - (1 - done / count) ** 2)
        start, end = end, end * _GROWTH


def _settled(collector: Collector, order: Ints, floor: float) -> tuple[Ints, Floats]:
    """Return each name's cluster so far, and a similarity below which no pair in it matters to it.

    At that similarity the name is connected to the cluster's commonest name, and has a match in
    each split that the cluster has pages in. Both arrays are in the given order.
    """
    clusters = collector.components(floor)[order]
    hubs = np.unique(clusters, return_index=True)[1][clusters]
    settled = np.full(len(order), floor)
    for tau in np.linspace(floor, 1, _STEPS)[1:]:
        labels = collector.components(tau)[order]
        settled[labels == labels[hubs]] = tau
    for pages, nearest in zip(
        collector.first_pages[order].T, collector.similarity[order].T, strict=True
    ):
        in_split = (np.bincount(clusters, pages >= 0) > 0)[clusters]
        settled[in_split] = np.minimum(settled, nearest)[in_split]
    return clusters.astype(np.int32), np.maximum(settled, floor)


@kernel
def _signatures(offsets: Ints, tokens: Ints) -> Bits:
    """Flip a bit for each letter, so that two names differ in at least as many letters as bits."""
    signatures = np.zeros(len(offsets) - 1, np.uint64)
    for row in range(len(signatures)):
        for token in tokens[offsets[row] : offsets[row + 1]]:
            signatures[row] ^= np.uint64(1) << np.uint64(token & 63)
    return signatures


@kernel
def _lone_numbers(names: Names, count: int) -> Ints:
    """Return a hash of the digits of each name that has them in just one word, and 0 otherwise."""
    offsets, letters, is_digit, word_offsets, words, _ = names
    numbers = np.zeros(count, np.int32)
    for name in range(count):
        number, numbered = 0, 0
        for word in words[word_offsets[name] : word_offsets[name + 1]]:
            has_digit = False
            for letter in letters[offsets[word] : offsets[word + 1]]:
                if is_digit[letter]:
                    number, has_digit = (number * 1009 + letter + 1) % 0x7FFFFFFF, True
            numbered += has_digit
        numbers[name] = number * (numbered == 1)
    return numbers


@vector_kernel
def _candidates(
    names: Names, columns: _Columns, start: int, end: int, most_slack: float
) -> tuple[Ints, Ints]:
    """Pair rows `start:end` with the later rows that pass every bound. The lower name is first."""
    order, signatures, lengths, numbers, clusters, slack = columns
    offsets, letters = names.offsets, names.letters
    masks, passed = (
        np.zeros(len(names.is_digit), np.uint64),
        np.zeros(len(order) + 8 & -8, np.uint8),
    )
    pairs, found = np.empty((2, (end - start) * (len(order) - start)), np.int64), 0
    words, widest, rounding = passed.view(np.uint64), np.float32(most_slack), np.float32(_ROUNDING)
    for row in range(start, end):
        signature, length, number = signatures[row], lengths[row], numbers[row]
        cluster, own, name = clusters[row], slack[row], order[row]
        passed[row & -8 : row + 1] = 0
        for k in range(np.uint64(row + 1), np.uint64(len(order))):
            theirs = slack[k] if slack[k] > own else own
            allowed = (theirs if clusters[k] == cluster else widest) * (length + lengths[k])
            differing = np.float32(np.int32(count_bits(signature ^ signatures[k])))
            same_number = (number == 0) | (numbers[k] == 0) | (numbers[k] == number)
            passed[k] = (differing <= allowed + rounding) & same_number
        # The longest common subsequence with the name's first 64 letters. Any others may all match.
        head = letters[offsets[name] : offsets[name + 1]][:64]
        for i in range(len(head)):
            masks[head[i]] |= np.uint64(1) << np.uint64(i)
        for word in range(row >> 3, len(words)):
            for place in range(8 * word, 8 * word + 8 if words[word] else 0):
                if passed[place]:
                    other, state = order[place], ~np.uint64(0)
                    for j in range(np.uint64(offsets[other]), np.uint64(offsets[other + 1])):
                        matched = state & masks[np.uint32(letters[j])]
                        state = (state + matched) | (state ^ matched)
                    total = length + lengths[place]
                    common = np.int64(count_bits(~state)) + length - len(head)
                    share = max(own, slack[place]) if clusters[place] == cluster else widest
                    pairs[0, found], pairs[1, found] = min(name, other), max(name, other)
                    found += total - 2 * common <= share * total + rounding
        for i in range(len(head)):
            masks[head[i]] = 0
    return pairs[0, :found].copy(), pairs[1, :found].copy()
