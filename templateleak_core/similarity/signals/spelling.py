"""Mend OCR errors from a data set's own vocabulary."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from templateleak_core._runtime.arrays import Flags, Ints, offsets_of
from templateleak_core._runtime.compiled import kernel
from templateleak_core.datasets.dataset import Dataset

# MERGED: Text as the signals compare it.

QUESTION_CLASSES, _VALUE_CLASSES = ("question", "questions", "key"), ("answer", "answers", "value")


def classes_named(dataset: Dataset, names: Sequence[str]) -> list[int]:
    return [index for index, name in enumerate(dataset.classes) if name.casefold() in names]


def value_boxes(dataset: Dataset, rows: slice = slice(None)) -> Flags:
    """The boxes that hold what was filled in, where a data set tells those from its questions."""
    told_apart = classes_named(dataset, QUESTION_CLASSES)
    values = classes_named(dataset, _VALUE_CLASSES) if told_apart else []
    return np.isin(dataset.boxes.classes[rows], values)


def plain_words(texts: pa.Array) -> pa.Array:
    """In lower case, with punctuation turned to single spaces. Null becomes empty."""
    lower = pc.utf8_lower(pc.utf8_normalize(texts.fill_null(""), "NFKC"))
    return pc.utf8_trim(pc.replace_substring_regex(lower, r"[^\pL\pN\pM]+", " "), " ")


def worded_boxes(dataset: Dataset) -> Flags:
    texts = dataset.boxes.texts
    if texts is None:
        return np.zeros(len(dataset.boxes.classes), bool)
    return np.asarray(texts.is_valid().to_numpy(zero_copy_only=False))


def pages_of(dataset: Dataset, boxes: Ints) -> Ints:
    return np.searchsorted(dataset.boxes.offsets, boxes, side="right") - 1


_SHORTEST, _LONGEST = 3, 24
_COMMONER = 4
"""A word that occurs more than once gives way only to one that is this many times as common."""


def mend(lines: pa.Array) -> pa.Array:
    """Replace each rare word by the commonest that is a letter away, in lines of plain words."""
    split = pc.split_pattern(lines, " ")
    encoded = split.flatten().dictionary_encode()
    words, uses = encoded.dictionary, encoded.indices.to_numpy()
    chosen = mend_words(words, np.bincount(uses, minlength=len(words)))
    mended = type(split).from_arrays(split.offsets, words.take(chosen[uses]))
    return pc.binary_join(mended, pa.scalar(" ", lines.type))


def mend_words(words: pa.Array, counts: Ints) -> Ints:
    """For each of these distinct words, the index of the one that it stands for."""
    alphabetical = pc.sort_indices(words).to_numpy().astype(np.int64)
    order = alphabetical[np.argsort(-counts[alphabetical], kind="stable")]
    keys, ranks = _shortenings(*code_points(words.take(order).to_pylist()))
    _, first, kinds = np.unique(keys, return_index=True, return_inverse=True)
    best = np.arange(len(words))
    np.minimum.at(best, ranks, ranks[first][kinds])
    own = counts[order]
    chosen = np.empty_like(order)
    chosen[order] = np.where((own == 1) | (own[best] >= _COMMONER * own), order[best], order)
    return np.asarray(chosen)


def code_points(texts: list[str]) -> tuple[Ints, Ints]:
    """As a ragged array."""
    lengths = np.fromiter(map(len, texts), np.int64, len(texts))
    return offsets_of(lengths), np.frombuffer("".join(texts).encode("utf-32-le"), np.int32)


@kernel
def _shortenings(offsets: Ints, codes: Ints) -> tuple[Ints, Ints]:
    """Hashes of each word, whole and less any one letter, and the word of each.

    Two words have one in common if a letter was changed, added or dropped.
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
