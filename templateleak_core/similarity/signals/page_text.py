"""The text that signals are given: which boxes are questions or values, and what is unread."""

import numpy as np

from templateleak_core._runtime.arrays import Flags, Ints
from templateleak_core.datasets.dataset import Dataset
from templateleak_core.datasets.words.page import Source
from templateleak_core.datasets.words.reading import can_have_words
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


def pages_of(dataset: Dataset, boxes: Ints) -> Ints:
    return np.searchsorted(dataset.boxes.offsets, boxes, side="right") - 1


def missing_words(dataset: Dataset) -> str | None:
    return None if can_have_words(dataset) else "boxes with text, or page images"


def unread_causes(sources: Ints) -> dict[Source, str]:
    """Map each source that means "the page's words could not be read" to a clause for users."""
    causes = {
        Source.FAILED: "its picture or file cannot be read",
        Source.ILLEGIBLE: "OCR could not make out its text",
        Source.LEFT_OUT: "its picture was left out",
    }
    # Where no page has a picture, the annotations are all there is, and a page without is empty.
    if np.isin(sources, [Source.NONE, Source.ANNOTATIONS], invert=True).any():
        causes[Source.NONE] = "its picture is missing"
    return causes


def pages_by_cause(sources: Ints, pages: Flags) -> dict[str, Ints]:
    """Group the flagged pages by why their words could not be read. Other pages are dropped."""
    causes = unread_causes(sources).items()
    found = {cause: np.flatnonzero(pages & (sources == source)) for source, cause in causes}
    return {cause: rows for cause, rows in found.items() if len(rows)}
