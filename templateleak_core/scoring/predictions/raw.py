"""Predictions as a file or a job gives them, before they are mapped to a data set."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from templateleak_core._runtime.arrays import Floats, Ints
from templateleak_core._runtime.messages import InputError
from templateleak_core.datasets.dataset import Title
from templateleak_core.datasets.formats.builder import Word
from templateleak_core.scoring.settings import PAGE_MATCHES

COCO, ULTRALYTICS, YOLO, JOB = "COCO results", "ultralytics JSON", "YOLO text files", "a run here"
"""Values of `RawPredictions.kind`. Users see them as the format of their predictions."""


@dataclass(frozen=True, eq=False)
class RawPredictions:
    """One model's predictions, which name pages and classes in ways that the data set may not."""

    source: str
    """The file or folder, for messages."""
    kind: str
    """The format. With `JOB`, the page keys are the numbers of the pages that are scored."""
    page_keys: list[str]
    """What the file calls each page: an id, a name or a stem."""
    page_names: list[str | None]
    """Each page's file name, where the file gives that as well."""
    warnings: list[str] = field(default_factory=list, kw_only=True)


@dataclass(frozen=True, eq=False)
class RawDetections(RawPredictions):
    """A detector's boxes. Every array but `frames` has a row for each box."""

    box_pages: Ints
    """Indices into `page_keys`."""
    xywh: Floats
    frames: Floats
    """(pages, 2): each page's size in the units of `xywh`; NaN if those are the data set's."""
    scores: Floats
    box_classes: Ints
    """Indices into `class_ids`."""
    class_ids: list[str]
    class_names: dict[str, str]
    """By class id, where the file gives a name."""

    @staticmethod
    def from_job(pages: Iterable[int], classes: Sequence[str], **arrays: Any) -> "RawDetections":
        """Wrap a job's five arrays. `pages` are the numbers of the scored pages that it covered."""
        names = {str(index): name for index, name in enumerate(classes)}
        return RawDetections(*_job_fields(pages), **arrays, class_ids=[*names], class_names=names)


@dataclass(frozen=True)
class PageExtraction:
    """What an extractor found on one page: tags, entities or fields. Jobs store these as JSON."""

    where: str = ""
    """The file or line that it came from, for messages."""
    tags: list[str] | None = None
    """An IOB tag for each of `words`, or if that is None, for each of the page's words."""
    words: list[str] | None = None
    entities: list[tuple[str, list[Word]]] | None = None
    """Each entity's label and words."""
    fields: dict[str, list[str | float]] | None = None


@dataclass(frozen=True, eq=False)
class RawExtractions(RawPredictions):
    pages: list[PageExtraction]
    """One for each of `page_keys`."""

    @staticmethod
    def from_job(pages: list[PageExtraction]) -> "RawExtractions":
        """Wrap a job's answers, which cover every page that is scored, in order."""
        return RawExtractions(*_job_fields(range(len(pages))), pages)


@dataclass(frozen=True, eq=False)
class RawTitles(RawPredictions):
    """A list of titles for each PDF. It has no page keys until the PDFs have been found."""

    lists: dict[str, list[Title]]
    """By the path of the PDF that each list is named after, within the predictions' folder."""


@dataclass(frozen=True)
class MappingChoices:
    """The user's overrides of the automatic mapping: `--match-pages` and `--class-map`."""

    pages: str | None = None
    classes: tuple[tuple[str, str | None], ...] = ()
    """A predicted id or name, and its class in the data set, or None to leave it out."""

    def __post_init__(self) -> None:
        if self.pages not in (None, *PAGE_MATCHES):
            raise InputError(f"Pages are matched by {', '.join(PAGE_MATCHES)}, not {self.pages!r}.")


def _job_fields(pages: Iterable[int]) -> tuple[str, str, list[str], list[str | None]]:
    keys = [str(page) for page in pages]
    return JOB, JOB, keys, [None] * len(keys)
