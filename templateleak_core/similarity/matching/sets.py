"""Pages as sets of tokens, in the form that the joins need."""

from dataclasses import dataclass

import numpy as np

from templateleak_core._runtime.arrays import Floats, Ints, offsets_of
from templateleak_core._runtime.compiled import kernel

COPY_BITS = 20
"""The low bits of a token count its copies on the page, so a code must be below 2**43."""
_SHORT_ROW = 256
_MIX = 0x2545F4914F6CDD1D


@dataclass(frozen=True)
class TokenSets:
    """The distinct, non-empty sets, smallest first, as a ragged array.

    Tokens are numbered from the rarest to the commonest, and ascend within each set. Identical
    pages share one set: `page_sets` gives each page's, or -1 for an empty page.
    """

    offsets: Ints
    tokens: Ints
    page_sets: Ints
    by_larger: bool = False
    """Whether similarity is |A ∩ B| / max(|A|, |B|), and not the Jaccard index."""

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def similarity(self, first: Ints, second: Ints) -> Floats:
        """Return the similarity of each pair of sets."""
        first, second = np.asarray(first, np.int64), np.asarray(second, np.int64)
        return self.from_jaccard(first, second, _jaccard(self.offsets, self.tokens, first, second))

    def from_jaccard(self, first: Ints, second: Ints, jaccard: Floats) -> Floats:
        """Return the similarity of pairs of sets, given their Jaccard index."""
        if not self.by_larger:
            return jaccard
        a, b = (self.offsets[side + 1] - self.offsets[side] for side in (first, second))
        return np.asarray(np.rint(jaccard * (a + b) / (1 + jaccard)) / np.maximum(a, b))

    def least_jaccard(self, similarity: float) -> float:
        """Return the lowest Jaccard index that two sets with this similarity can have."""
        return similarity / (2 - similarity) if self.by_larger else similarity


def build_sets(offsets: Ints, codes: Ints) -> TokenSets:
    """Build sets from each page's multiset of codes. Each repeat of a code is a separate token."""
    codes, tokens = np.asarray(codes, np.int64), np.empty(len(codes), np.int32)
    for bits in range(len(codes).bit_length() // 2 + 8, 40, 2):
        if len(values := _number_tokens(offsets, codes, bits, tokens)) or not len(codes):
            break
    originals = _first_equal_rows(offsets, tokens, len(values))
    sizes, distinct = np.diff(offsets), np.flatnonzero(originals == np.arange(len(originals)))
    distinct = np.sort(sizes[distinct] << 32 | distinct) & 0xFFFFFFFF
    set_of = np.full(len(originals) + 1, -1, np.int64)
    set_of[distinct] = np.arange(len(distinct))

    frequencies, earliest = _count_tokens(offsets, tokens, distinct, len(values))
    ranks = np.empty(len(values), np.int32)
    ranks[np.lexsort((values, frequencies << 32 | earliest))] = np.arange(len(values))
    set_offsets = offsets_of(sizes[distinct])
    ranked = _ranked_rows(offsets, tokens, distinct, ranks, set_offsets)
    for row in np.flatnonzero(sizes[distinct] > _SHORT_ROW).tolist():
        ranked[set_offsets[row] : set_offsets[row + 1]].sort()
    return TokenSets(set_offsets, ranked, set_of[originals])


@kernel
def _number_tokens(offsets: Ints, codes: Ints, bits: int, tokens: Ints) -> Ints:
    """Fill in `tokens`. Return each token's packed code and copy, or nothing if slots run out."""
    room, made = 1 << bits - 1, 0
    slots, values = np.full(1 << bits, -1, np.int32), np.empty(room, np.int64)
    # For each token: its next copy; and for a first copy, its last page and its last copy there.
    following, pages, latest = np.full((3, room), -1, np.int32)
    for page in range(len(offsets) - 1):
        for i in range(offsets[page], offsets[page + 1]):
            if made == room:
                return values[:0]
            value, slot = codes[i] << COPY_BITS, codes[i] * _MIX >> 32 & len(slots) - 1
            while slots[slot] >= 0 and values[slots[slot]] != value:
                slot = slot + 1 & len(slots) - 1
            if slots[slot] < 0:
                slots[slot], values[made] = made, value
                made += 1
            token = first = slots[slot]
            if pages[first] == page:
                if following[latest[first]] < 0:
                    following[latest[first]], values[made] = made, values[latest[first]] + 1
                    made += 1
                token = following[latest[first]]
            tokens[i], latest[first], pages[first] = token, token, page
    return values[:made]


@kernel
def _first_equal_rows(offsets: Ints, tokens: Ints, count: int) -> Ints:
    """Return, for each row, the first row that has the same tokens, or -1 for an empty row."""
    rows = len(offsets) - 1
    slots, originals = np.full(2 * rows + 1, -1, np.int32), np.full(rows, -1, np.int64)
    hashes, last_row = np.empty(rows, np.int64), np.full(count, -1, np.int32)
    for row in range(rows):
        size, total = offsets[row + 1] - offsets[row], 0
        for token in tokens[offsets[row] : offsets[row + 1]]:
            mixed = (token + 1) * _MIX
            total, last_row[token] = total + (mixed ^ mixed >> 32) * _MIX, row
        hashes[row] = total
        slot = (total >> 16 & 0x7FFFFFFFFFFF) % len(slots)
        while size and originals[row] < 0:
            if slots[slot] < 0:
                slots[slot] = row
            other = slots[slot]
            if hashes[other] == total and offsets[other + 1] - offsets[other] == size:
                same = 0
                for token in tokens[offsets[other] : offsets[other + 1]]:
                    same += last_row[token] == row
                if same == size:
                    originals[row] = other
            slot = (slot + 1) % len(slots)
    return originals


@kernel
def _count_tokens(offsets: Ints, tokens: Ints, rows: Ints, count: int) -> tuple[Ints, Ints]:
    """Return how many of these rows have each token, and the place of the first that does."""
    frequencies, earliest = np.zeros(count, np.int64), np.zeros(count, np.int64)
    for place in range(len(rows) - 1, -1, -1):
        for token in tokens[offsets[rows[place]] : offsets[rows[place] + 1]]:
            frequencies[token] += 1
            earliest[token] = place
    return frequencies, earliest


@kernel
def _ranked_rows(offsets: Ints, tokens: Ints, rows: Ints, ranks: Ints, starts: Ints) -> Ints:
    """Replace tokens by their ranks. Sort short rows by counting lower ranks, which vectorises."""
    ranked, buffer = np.empty(starts[-1], np.int32), np.empty(_SHORT_ROW, np.int32)
    for place in range(len(rows)):
        row = tokens[offsets[rows[place]] : offsets[rows[place] + 1]]
        target = ranked[starts[place] : starts[place + 1]]
        if len(row) > _SHORT_ROW:
            for i in range(len(row)):
                target[i] = ranks[row[i]]
            continue
        padded = len(row) + 31 & -32
        buffer[len(row) : padded] = len(ranks)
        for i in range(len(row)):
            buffer[i] = ranks[row[i]]
        for i in range(len(row)):
            lower = 0
            for j in range(padded):
                lower += buffer[j] < buffer[i]
            target[lower] = buffer[i]
    return ranked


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
