"""Tell which of a data set's boxes have text, which are questions, and which are values."""

import numpy as np

from templateleak_core._runtime.arrays import Flags, Floats, Ints, Reals
from templateleak_core.datasets.dataset import Dataset
from templateleak_core.datasets.words.table import WordTable

QUESTION_CLASSES, _VALUE_CLASSES = ("question", "questions", "key"), ("answer", "answers", "value")


def classes_named(dataset: Dataset, names: tuple[str, ...]) -> list[int]:
    return [index for index, name in enumerate(dataset.classes) if name.casefold() in names]


def value_boxes(dataset: Dataset, rows: slice = slice(None)) -> Flags:
    """Flag the boxes that hold filled-in values, if the data set also marks its questions."""
    has_questions = classes_named(dataset, QUESTION_CLASSES)
    values = classes_named(dataset, _VALUE_CLASSES) if has_questions else []
    return np.isin(dataset.boxes.classes[rows], values)


def printed_words(dataset: Dataset, table: WordTable) -> Flags:
    """Flag the words that are not in a value's box."""
    return ~np.append(value_boxes(dataset), False)[table.boxes]


def boxes_with_text(dataset: Dataset) -> Flags:
    texts = dataset.boxes.texts
    if texts is None:
        return np.zeros(len(dataset.boxes.classes), bool)
    return np.asarray(texts.is_valid().to_numpy(zero_copy_only=False))


def transcribes(dataset: Dataset) -> bool:
    """Whether the boxes have text and one class, and so only transcribe each page line by line."""
    return dataset.boxes.texts is not None and int(dataset.class_counts.any(axis=1).sum()) == 1


def contained(points: Reals, boxes: Floats) -> Flags:
    """Flag the (x, y) points that lie in one of the (left, top, width, height) boxes."""
    within = points[:, None] - boxes[:, :2]
    return np.asarray(np.any(np.all((within > 0) & (within < boxes[:, 2:]), axis=2), axis=1))


def pages_of(dataset: Dataset, boxes: Ints) -> Ints:
    return np.searchsorted(dataset.boxes.offsets, boxes, side="right") - 1
