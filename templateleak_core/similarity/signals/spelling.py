"""Normalise text for comparison, and correct OCR errors from a data set's vocabulary."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from templateleak_core._runtime.arrays import Ints, offsets_of
from templateleak_core._runtime.compiled import kernel

_SHORTEST, _LONGEST = 3, 24
_COMMONER = 4
"""A word that occurs more than once gives way only to one that is this many times as common."""


def plain_words(texts: pa.Array) -> pa.Array:
    """Lower the case and turn punctuation into single spaces. A null becomes empty."""
    lower = pc.utf8_lower(pc.utf8_normalize(texts.fill_null(""), "NFKC"))
    return pc.utf8_trim(pc.replace_substring_regex(lower, r"[^\pL\pN\pM]+", " "), " ")


def correct_lines(lines: pa.Array) -> pa.Array:
    """Replace each rare word by the commonest that is a letter away, in lines of plain words."""
    split = pc.split_pattern(lines, " ")
    encoded = split.flatten().dictionary_encode()
    words, uses = encoded.dictionary, encoded.indices.to_numpy()
    chosen = correct_words(words, np.bincount(uses, minlength=len(words)))
    corrected = type(split).from_arrays(split.offsets, words.take(chosen[uses]))
    return pc.binary_join(corrected, pa.scalar(" ", lines.type))


def correct_words(words: pa.Array, counts: Ints) -> Ints:
    """Return the index of each distinct word's correction, which may be the word itself."""
    alphabetical = pc.sort_indices(words).to_numpy().astype(np.int64)
    order = alphabetical[np.argsort(-counts[alphabetical], kind="stable")]
    keys, ranks = _deletion_hashes(*code_points(words.take(order).to_pylist()))
    _, first, kinds = np.unique(keys, return_index=True, return_inverse=True)
    best = np.arange(len(words))
    np.minimum.at(best, ranks, ranks[first][kinds])
    uses, chosen = counts[order], np.empty_like(order)
    chosen[order] = np.where((uses == 1) | (uses[best] >= _COMMONER * uses), order[best], order)
    return np.asarray(chosen)


def code_points(texts: list[str]) -> tuple[Ints, Ints]:
    """Return the texts' Unicode code points as a ragged array: offsets, then values."""
    lengths = np.fromiter(map(len, texts), np.int64, len(texts))
    return offsets_of(lengths), np.frombuffer("".join(texts).encode("utf-32-le"), np.int32)


@kernel
def _deletion_hashes(offsets: Ints, codes: Ints) -> tuple[Ints, Ints]:
    """Hash each word whole and without each letter in turn. Return the hashes and their words.

    Two words share a hash if a letter was changed, added or dropped.
    """
    keys, made = np.empty(len(codes) + len(offsets), np.int64), 0
    words = np.empty_like(keys)
    for word in range(len(offsets) - 1):
        start, end = offsets[word], offsets[word + 1]
        if _SHORTEST <= end - start <= _LONGEST:
            for dropped in range(start, end + 1):
                value = 0
                for place in range(start, end):
                    if place != dropped:
                        value = (value + codes[place]) * 0x2545F4914F6CDD1D
                keys[made], words[made] = value, word
                made += 1
    return keys[:made], words[:made]
