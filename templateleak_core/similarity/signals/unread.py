"""Say why a data set, or some of its pages, gave the signals no words."""

import numpy as np

from templateleak_core._runtime.arrays import Flags, Ints
from templateleak_core.datasets.dataset import Dataset
from templateleak_core.datasets.words.page import Source
from templateleak_core.datasets.words.reading import can_have_words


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
