"""The similarity of two names that may have typos.

It is the share of letters that the names have in common, in order. That alone would join OJC
MARKETING SDN BHD with most other marketing firms. So the words that differ must be alike too, or
else the result is how alike those words are.
"""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from templateleak_core._runtime.arrays import Bits, Flags, Floats, Ints, offsets_of
from templateleak_core._runtime.compiled import vector_kernel
from templateleak_core.similarity.matching.exact import count_bits

DIFFERENT_NAMES = 0.5
"""The most that names score if they have different numbers, or one has a further first word."""
_TYPO = 0.75
"""Words that are at least this alike are one word, mistyped."""


class Names(NamedTuple):
    """Names as arrays. Text i is name i without its spaces, and the distinct words follow."""

    offsets: Ints
    letters: Ints
    """Each text's letters, numbered from 0, as a ragged array with `offsets`."""
    is_digit: Flags
    """For each letter of the alphabet, whether it is a digit."""
    word_offsets: Ints
    words: Ints
    """The text of each name's words, as a ragged array. Repeats of a word are side by side."""
    the: int
    """The text of the word "the"."""

    @staticmethod
    def of(names: Sequence[str]) -> "Names":
        """`names` are normalised: words in lower case, with spaces between them."""
        texts = {"the": len(names)}
        rows = [list(Counter(name.split()).elements()) for name in names]
        words = [texts.setdefault(word, len(names) + len(texts)) for row in rows for word in row]
        spelled = [*(name.replace(" ", "") for name in names), *texts]
        points = np.frombuffer("".join(spelled).encode("utf-32-le"), np.uint32)
        alphabet, letters = np.unique(points, return_inverse=True)
        return Names(
            offsets_of(np.array(list(map(len, spelled)))),
            letters.astype(np.int32),
            np.array([chr(point).isdecimal() for point in alphabet.tolist()]),
            offsets_of(np.array(list(map(len, rows)), np.int64)),
            np.array(words, np.int64),
            texts["the"],
        )

    def similarity(self, first: Ints, second: Ints) -> Floats:
        """Return the similarity of each pair of names."""
        return _similarities(self, np.asarray(first, np.int64), np.asarray(second, np.int64))


@vector_kernel
def _similarities(names: Names, first: Ints, second: Ints) -> Floats:
    offsets, letters, is_digit, word_offsets, words, the = names
    scores, longest = np.empty(len(first)), 1
    for pair in range(len(first)):
        a, b = first[pair], second[pair]
        longest = max(longest, offsets[a + 1] - offsets[a], offsets[b + 1] - offsets[b])
    masks, carries = np.zeros(len(is_digit), np.uint64), np.empty(longest, np.uint64)
    # Each name's unmatched words, with -1 for a matched one, and then their letters.
    left, right = np.empty(longest, np.int64), np.empty(longest, np.int64)
    joined = np.empty(2 * longest, np.int32)
    for pair in range(len(first)):
        a, b = first[pair], second[pair]
        whole = _share(
            letters, offsets[a], offsets[a + 1], offsets[b], offsets[b + 1], masks, carries
        )
        scores[pair] = whole
        if whole == 1:
            continue
        a_count, b_count = (
            word_offsets[a + 1] - word_offsets[a],
            word_offsets[b + 1] - word_offsets[b],
        )
        for j in range(b_count):
            right[j] = words[word_offsets[b] + j]
        for i in range(a_count):
            left[i] = words[word_offsets[a] + i]
            for j in range(b_count):
                if left[i] == right[j]:
                    left[i] = right[j] = -1
        middle = _spell(offsets, letters, left, a_count, is_digit, True, joined, 0)
        end = _spell(offsets, letters, right, b_count, is_digit, True, joined, middle)
        if 0 < middle < end:  # Branch 12 and branch 13, or two tax ids.
            same = end == 2 * middle
            for i in range(middle if same else 0):
                same &= joined[i] == joined[middle + i]
            if not same:
                scores[pair] = min(whole, DIFFERENT_NAMES)
                continue
        for i in range(a_count):
            for j in range(b_count):
                x, y = left[i], right[j]
                if x >= 0 and y >= 0:
                    alike = _share(
                        letters,
                        offsets[x],
                        offsets[x + 1],
                        offsets[y],
                        offsets[y + 1],
                        masks,
                        carries,
                    )
                    if alike >= _TYPO:
                        left[i] = right[j] = -1
        middle = _spell(offsets, letters, left, a_count, is_digit, False, joined, 0)
        end = _spell(offsets, letters, right, b_count, is_digit, False, joined, middle)
        if 0 < middle < end:
            alike = _share(joined, 0, middle, middle, end, masks, carries)
            scores[pair] = whole if alike >= _TYPO else min(whole, alike)
            continue
        # A further word at the front makes it another firm's name.
        front, added = words[word_offsets[a if middle else b]], False
        for i in range(a_count if middle else b_count):
            added |= (left[i] if middle else right[i]) == front
        if added and front != the:
            scores[pair] = min(whole, DIFFERENT_NAMES)
    return scores


@vector_kernel
def _spell(
    offsets: Ints,
    letters: Ints,
    words: Ints,
    count: int,
    is_digit: Flags,
    digits_only: bool,
    joined: Ints,
    end: int,
) -> int:
    """Append the letters of the first `count` words to `joined[:end]`, and return its new end."""
    for i in range(count):
        if words[i] >= 0:
            for place in range(offsets[words[i]], offsets[words[i] + 1]):
                if is_digit[letters[place]] or not digits_only:
                    joined[end], end = letters[place], end + 1
    return end


@vector_kernel
def _share(
    letters: Ints, start: int, end: int, other: int, other_end: int, masks: Bits, carries: Bits
) -> float:
    """Return 2 × the longest common subsequence / the total length, for two ranges of letters.

    This is Hyyrö's method, in which a bit stands for each of 64 letters of the first range.
    `masks` comes with zeros and is left so.
    """
    common = 0
    for block in range(start, end, 64):
        stop, state = min(block + 64, end), ~np.uint64(0)
        for i in range(block, stop):
            masks[np.uint32(letters[i])] |= np.uint64(1) << np.uint64(i - block)
        for j in range(np.uint64(other_end - other)):
            matched = state & masks[np.uint32(letters[np.uint64(other) + j])]
            added = state + matched
            carried = added + (carries[j] if block > start else np.uint64(0))
            carries[j] = np.uint64((added < state) | (carried < added))
            state = carried | (state ^ matched)
        common += int(np.int64(count_bits(~state)))
        for i in range(block, stop):
            masks[np.uint32(letters[i])] = 0
    total = end - start + other_end - other
    return 1 - (total - 2 * common) / total
