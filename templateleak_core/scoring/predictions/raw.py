"""Predictions as a file gives them, before they are matched to a data set."""

from dataclasses import dataclass, field

from templateleak_core._runtime.arrays import Floats, Ints
from templateleak_core._runtime.errors import InputError
from templateleak_core.datasets.dataset import Title
from templateleak_core.datasets.formats.builder import Word
from templateleak_core.scoring.settings import PAGE_MATCHES

COCO, ULTRALYTICS, YOLO, MODEL = "COCO results", "ultralytics JSON", "YOLO text files", "a run here"


@dataclass(frozen=True, eq=False)
class Raw:
    """Pages and classes are in the file's own words, and may be unknown."""

    source: str
    """The file or folder, for messages."""
    kind: str
    page_keys: list[str]
    """What the file calls each page: an id, a name or a stem."""
    page_names: list[str | None]
    """Each page's file name, where the file gives that as well."""
    warnings: list[str] = field(default_factory=list, kw_only=True)


@dataclass(frozen=True, eq=False)
class RawPredictions(Raw):
    """A row per box."""

    box_pages: Ints
    xywh: Floats
    frames: Floats
    """(pages, 2): the page's size in the units of `xywh`; NaN where those are the data set's."""
    scores: Floats
    box_classes: Ints
    class_ids: list[str]
    class_names: dict[str, str]


@dataclass(frozen=True)
class Extracted:
    """What a model found on one page, in one of three forms."""

    where: str = ""
    """Its file or line, for messages."""
    tags: list[str] | None = None
    """One for each of the page's words, or else for each of `words`."""
    words: list[str] | None = None
    entities: list[tuple[str, list[Word]]] | None = None
    """Each one's label and words."""
    fields: dict[str, list[str | float]] | None = None


@dataclass(frozen=True, eq=False)
class RawExtractions(Raw):
    pages: list[Extracted]


@dataclass(frozen=True, eq=False)
class RawTitles(Raw):
    """A list for each PDF. Its pages are not known until the PDFs are."""

    lists: dict[str, list[Title]]
    """By the path of the PDF that each is named after, within the predictions."""


def made_here(pages: int) -> tuple[str, str, list[str], list[str | None]]:
    """The fields of a `Raw` that has an entry for every page that is scored, in order."""
    return MODEL, MODEL, [str(page) for page in range(pages)], [None] * pages


@dataclass(frozen=True)
class Choices:
    """What the user has set in place of the mapping that would be worked out."""

    pages: str | None = None
    classes: tuple[tuple[str, str | None], ...] = ()
    """A predicted id or name, and its class in the data set, or None to leave it out."""

    def __post_init__(self) -> None:
        if self.pages not in (None, *PAGE_MATCHES):
            raise InputError(f"Pages are matched by {', '.join(PAGE_MATCHES)}, not {self.pages!r}.")
