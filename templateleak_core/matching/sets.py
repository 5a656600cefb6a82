"""Pages as sets of tokens, in the form that the joins need."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from templateleak_core.arrays import Floats, Ints, take_rows
from templateleak_core.compiled import kernel

COPY_BITS = 20
"""The low bits of a token count its copies on the page, so a code must be below 2**43."""


@dataclass(frozen=True)
class TokenSets:
    """The distinct, non-empty sets, smallest first, as a ragged array.

    Tokens are numbered from the rarest to the commonest, and ascend within each set. Identical
    pages share one set: `page_sets` gives each page's, or -1 for an empty page.
    """

    offsets: Ints
    tokens: Ints
    page_sets: Ints

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def similarity(self, first: Ints, second: Ints) -> Floats:
        """The Jaccard similarity of each pair of sets."""
        return _jaccard(self.offsets, self.tokens, first.astype(np.int64), second.astype(np.int64))


def build_sets(offsets: Ints, codes: Ints) -> TokenSets:
    """From a multiset of codes per page. The k-th copy of a code becomes a token of its own."""
    tokens = codes.astype(np.int64) << COPY_BITS
    _sort_rows(offsets, tokens)
    twins = _first_twins(offsets, tokens, _number_copies(offsets, tokens))
    distinct = np.flatnonzero(twins == np.arange(len(twins)))
    distinct = distinct[np.argsort(np.diff(offsets)[distinct], kind="stable")]
    set_of = np.full(len(twins) + 1, -1, np.int64)
    set_of[distinct] = np.arange(len(distinct))

    set_offsets, positions = take_rows(offsets, distinct)
    dense = pd.factorize(tokens[positions])[0]
    by_rarity = np.argsort(np.bincount(dense), kind="stable")
    rank = np.empty(len(by_rarity), np.int64)
    rank[by_rarity] = np.arange(len(by_rarity))
    ranked = rank[dense]
    _sort_rows(set_offsets, ranked)
    return TokenSets(set_offsets, ranked.astype(np.int32), set_of[twins])


def _sort_rows(offsets: Ints, values: Ints) -> None:
    _shell_sort_rows(offsets, values, np.array([40_423, 8_929, 1_750, 301, 57, 10, 4, 1]))


@kernel
def _shell_sort_rows(offsets: Ints, values: Ints, gaps: Ints) -> None:
    # On rows of a few dozen values this beats numba's own sort, which allocates on every call.
    for row in range(len(offsets) - 1):
        start, end = offsets[row], offsets[row + 1]
        for gap in gaps:
            for i in range(start + gap, end):
                value, j = values[i], i
                while j >= start + gap and values[j - gap] > value:
                    values[j] = values[j - gap]
                    j -= gap
                values[j] = value


@kernel
def _number_copies(offsets: Ints, tokens: Ints) -> Ints:
    """Number the copies in each sorted row, in place, and return a hash of each row."""
    hashes = np.zeros(len(offsets) - 1, np.int64)
    for row in range(len(hashes)):
        value = 0
        for i in range(offsets[row], offsets[row + 1]):
            if i > offsets[row] and tokens[i] >> COPY_BITS == tokens[i - 1] >> COPY_BITS:
                tokens[i] = tokens[i - 1] + 1
            value = (value ^ tokens[i]) * 0x2545F4914F6CDD1D
            value ^= value >> 32
        hashes[row] = value & 0x7FFFFFFFFFFFFFFF
    return hashes


@kernel
def _first_twins(offsets: Ints, tokens: Ints, hashes: Ints) -> Ints:
    """For each row, the first row that equals it token for token; -1 for an empty row."""
    slots = np.full(2 * len(hashes) + 1, -1, np.int64)
    twins = np.full(len(hashes), -1, np.int64)
    for row in range(len(hashes)):
        start, size = offsets[row], offsets[row + 1] - offsets[row]
        slot = hashes[row] % len(slots)
        while size and twins[row] < 0:
            if slots[slot] < 0:
                slots[slot] = row
            other = slots[slot]
            if hashes[other] == hashes[row] and offsets[other + 1] - offsets[other] == size:
                same = 0
                while same < size and tokens[start + same] == tokens[offsets[other] + same]:
                    same += 1
                if same == size:
                    twins[row] = other
            slot = (slot + 1) % len(slots)
    return twins


@kernel
def _jaccard(offsets: Ints, tokens: Ints, first: Ints, second: Ints) -> Floats:
    similarity = np.empty(len(first), np.float64)
    for pair in range(len(first)):
        i, i_end = offsets[first[pair]], offsets[first[pair] + 1]
        j, j_end = offsets[second[pair]], offsets[second[pair] + 1]
        total, shared = i_end - i + j_end - j, 0
        while i < i_end and j < j_end:
            left, right = tokens[i], tokens[j]
            shared += left == right
            i += left <= right
            j += right <= left
        similarity[pair] = shared / (total - shared)
    return similarity
