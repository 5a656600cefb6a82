"""Predictions as a file gives them, before they are matched to a data set."""

from dataclasses import dataclass, field

from templateleak_core.arrays import Floats, Ints

COCO, ULTRALYTICS, YOLO, MODEL = "COCO results", "ultralytics JSON", "YOLO text files", "a run here"


@dataclass(frozen=True, eq=False)
class RawPredictions:
    """A row per box. Pages and classes are in the file's own words, and may be unknown."""

    source: str
    """The file or folder, for messages."""
    kind: str
    page_keys: list[str]
    """What the file calls each page: an id, a name or a stem."""
    page_names: list[str | None]
    """Each page's file name, where the file gives that as well."""
    box_pages: Ints
    xywh: Floats
    frames: Floats
    """(pages, 2): the page's size in the units of `xywh`; NaN where those are the data set's."""
    scores: Floats
    box_classes: Ints
    class_ids: list[str]
    class_names: dict[str, str]
    warnings: list[str] = field(default_factory=list)
