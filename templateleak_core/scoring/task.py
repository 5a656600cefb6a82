"""The `Task` protocol: all that scoring, the reports and the screens need to know of a task.

A task reads a model's predictions, and matches them once to the `Truth` of a split. The resulting
`ScoredModel` can then be scored under any weighting of the pages, which is how slices, resamples
and balanced slices are all computed without knowing the metric.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import ClassVar, NamedTuple, Protocol

import numpy as np

from templateleak_core._runtime.arrays import Flags, Floats, Ints
from templateleak_core._runtime.progress import Progress
from templateleak_core.datasets.dataset import Dataset
from templateleak_core.scoring.predictions.mapped import Mapped
from templateleak_core.scoring.predictions.raw import Choices, Raw

FIELDS_PER_PAGE = "Fields per page"


@dataclass(frozen=True, eq=False)
class Truth(ABC):
    """What a model has to find. In scoring, a page is its place in `pages`, not its data set row.

    Page i owns the items `offsets[i]:offsets[i + 1]`.
    """

    dataset: Dataset
    split: str
    pages: Ints
    offsets: Ints
    class_names: tuple[str, ...]
    classes: Ints
    crowd: Flags

    def __len__(self) -> int:
        return len(self.pages)

    @abstractmethod
    def difficulty(self) -> dict[str, Floats]:
        """Return measures of each page that may make it harder, by their titles.

        A title with " per " in it is shown as a count, and any other as a percentage.
        """

    @cached_property
    def item_pages(self) -> Ints:
        return np.repeat(np.arange(len(self)), np.diff(self.offsets))

    @cached_property
    def page_counts(self) -> Ints:
        """Each page's items that a model has to find, which crowd regions are not."""
        return np.bincount(self.item_pages[~self.crowd], minlength=len(self))

    @cached_property
    def cells(self) -> tuple[Ints, Ints, Ints]:
        """The same by class: a page, a class and a count, for each pair that has an item."""
        keys, counts = np.unique(
            (self.item_pages << 32 | self.classes)[~self.crowd], return_counts=True
        )
        return keys >> 32, keys & 0xFFFFFFFF, counts

    def class_counts(self, weights: Floats) -> Floats:
        """Items of each class, with each page counted as often as its weight."""
        pages, classes, counts = self.cells
        totals = np.bincount(classes, counts * weights[pages], len(self.class_names))
        return np.asarray(totals, np.float64)


@dataclass(frozen=True)
class SliceScore(ABC):
    """Scores run from 0 to 1, and are None where there is nothing to find."""

    class_heading: ClassVar[str]
    """The heading of the table that shows `class_figures`."""
    shown_if_different: ClassVar[tuple[str, ...]] = ()
    """The `columns` that are left out where they equal `score` on every slice."""

    pages: int
    score: float | None
    per_class: dict[str, float | None]

    @property
    @abstractmethod
    def items(self) -> int:
        """True boxes or entities."""

    @abstractmethod
    def row(self) -> dict[str, float | None]:
        """Return every figure, under its name in `Evaluation.table()`."""

    @abstractmethod
    def columns(self) -> dict[str, float | None]:
        """Return the figures of the slice table that people read, under their headings."""

    def class_figures(self) -> list[dict[str, float | None]]:
        """Return the figures that are given for each class, each as a dict by class name."""
        return [self.per_class]


@dataclass(frozen=True)
class EmptyPages:
    """False positives on the pages that have nothing to find."""

    pages: int
    false_positives: int
    confident_false_positives: int
    pages_with_confident: int


@dataclass(frozen=True, eq=False)
class PageResult:
    """How a model did on one page. Boxes are left, top, width and height, in page fractions."""

    score: float | None
    found: int
    """The number of true items that the model found."""
    false: int
    true_boxes: Floats
    right_boxes: Floats
    false_boxes: Floats
    mistakes: dict[str, list[tuple[str, str]]] = field(default_factory=dict)
    """For each kind of mistake, such as "Missed", the class and the text of each one."""


class ScoredModel(ABC):
    """`cap` limits the detections of a class on a page, and `scorer` is one of `SCORERS`.

    Both are for boxes alone.
    """

    truth: Truth
    predictions: Mapped
    legend: tuple[str, ...] = ()
    """What a `PageResult`'s true, right and false boxes stand for. Empty if it has no boxes."""

    @abstractmethod
    def tally(self, weights: Floats, cap: int | None) -> Floats:
        """Under these page weights, a row of figures for each class, from which `total` follows."""

    @abstractmethod
    def total(self, tally: Floats) -> float | None:
        """The score over these rows of a tally."""

    @abstractmethod
    def present(self, tally: Floats) -> Flags:
        """The rows whose class has a true item."""

    @abstractmethod
    def slice_score(self, pages: Flags, cap: int, scorer: str = "fast") -> SliceScore: ...

    @abstractmethod
    def on_empty(self, pages: Flags) -> EmptyPages: ...

    @abstractmethod
    def worst_first(self, pages: Flags) -> Ints: ...

    @abstractmethod
    def on_page(self, page: int, confidence: float) -> PageResult:
        """Describe one page, counting only the predictions with at least this confidence."""

    def score(self, pages: Flags, cap: int) -> float | None:
        return self.total(self.tally(pages.astype(np.float64), cap))

    def warnings(self, cap: int, scorer: str) -> list[str]:
        return list(self.predictions.warnings)


class Written(NamedTuple):
    """A file of predictions that is ready to be saved."""

    pieces: Iterator[bytes]
    contents: str
    """What the file holds, such as "1,200 boxes"."""
    warnings: tuple[str, ...] = ()


class Task(Protocol):
    """A kind of model, with its metric. Subclass it, and list an instance in `registry.TASKS`."""

    key: str
    """The value of `--metric`, and of `metric` in the JSON."""
    title: str
    """As "Detection"."""
    metric: str
    """The score's name, as "mAP"."""
    item: str
    """What a model has to find, as "box"."""
    items: str
    output: str
    """What a file of predictions holds, as "a detector's boxes"."""
    explanation: str
    """A sentence or two on the metric, for a reader who has not met it."""
    file_formats: str
    """The kinds of file that `read` takes, in a few words."""
    written_as: tuple[str, str]
    """The name and the file suffix of the format that `write` gives."""
    table_note: str = ""
    """A sentence on any further column of the slice table."""
    has_confidence: bool = False
    """Whether predictions are ranked by confidence, so that thresholds and `max_dets` apply."""
    classes_count_equally: bool = False
    """Whether the metric is a mean over classes, which a rare class can sway."""

    def applies_to(self, dataset: Dataset) -> bool:
        """Whether the data set has the labels that this task is scored against."""

    def is_main_task(self, dataset: Dataset) -> bool:
        """Whether the data set was made for this task, and not for the default one."""
        return False

    def select(self, files: Sequence[Path]) -> list[Path]:
        """Pick out of a folder's files those that hold one model's predictions for this task."""

    def one_model_each(self, files: Sequence[Path]) -> list[Path]:
        """Of files uploaded together, pick those that each hold a whole model's predictions."""
        return [file for file in files if file.suffix.lower() != ".txt"]

    def example(self, dataset: Dataset) -> str:
        """Return a few lines of JSON that show users what a file of predictions looks like."""
        return ""

    def read(self, files: Sequence[Path], name: str, progress: Progress) -> Raw:
        """Read one model's predictions. `name` is what messages call these files."""

    def write(self, raw: Raw, dataset: Dataset, split: str) -> Written:
        """Turn the predictions that a job made for a split into a file that `read` takes."""

    def truth(self, dataset: Dataset, split: str, pages: Ints | None = None) -> Truth:
        """Gather the labels of a split, or else of these rows of the data set, in rising order."""

    def score(self, raw: Raw, truth: Truth, choices: Choices) -> ScoredModel:
        """Match what `read` gave to what `truth` gave."""


CONFIDENT = 0.25
"""The confidence from which a detection would be shown to a user: ultralytics' default."""
