"""Text as the signals compare it."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from templateleak_core.arrays import Flags, Ints
from templateleak_core.dataset import Dataset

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
