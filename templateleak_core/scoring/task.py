"""The `Task` protocol: all that scoring, the reports and the screens need to know of a task.

An *item* is one thing that a model has to find, such as a box or an entity. A `ScoredModel` matches
predictions to the `Truth` once. It can then be scored under any weighting of the pages, which gives
slices, resamples and balanced slices for every metric.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import ClassVar, NamedTuple, Protocol

import numpy as np

from templateleak_core._runtime.arrays import Flags, Floats, Ints
from templateleak_core._runtime.messages import Progress
from templateleak_core.datasets.dataset import Dataset
from templateleak_core.scoring.predictions.mapping import MappedPredictions
from templateleak_core.scoring.predictions.raw import MappingChoices, RawPredictions

FIELDS_PER_PAGE = "Fields per page"
CONFIDENT = 0.25
"""The lowest confidence at which a detection would be shown to a user: ultralytics' default."""


@dataclass(frozen=True, eq=False)
class Truth(ABC):
    """The items that a model has to find on the pages that are scored.

    Throughout scoring, a page's number is its index in `pages`, and not its row in the data set.
    """

    dataset: Dataset
    split: str
    pages: Ints
    """Each page's row in the data set, in rising order."""
    offsets: Ints
    """Page i has the items `offsets[i]:offsets[i + 1]`."""
    class_names: tuple[str, ...]
    classes: Ints
    """Each item's index in `class_names`."""
    crowd: Flags
    """Whether each item is a COCO crowd region, which counts neither for nor against a model."""

    def __len__(self) -> int:
        return len(self.pages)

    @abstractmethod
    def difficulty(self) -> dict[str, Floats]:
        """Return measures that may make a page harder: a value for each page, by title.

        A title with " per " in it is shown as a count, and any other as a percentage.
        """

    @cached_property
    def item_pages(self) -> Ints:
        return np.repeat(np.arange(len(self)), np.diff(self.offsets))

    @cached_property
    def page_counts(self) -> Ints:
        """The number of items on each page, without crowd regions."""
        return np.bincount(self.item_pages[~self.crowd], minlength=len(self))

    @cached_property
    def page_class_counts(self) -> tuple[Ints, Ints, Ints]:
        """Parallel arrays of page, class and item count, for each such pair that has an item."""
        keys, counts = np.unique(
            (self.item_pages << 32 | self.classes)[~self.crowd], return_counts=True
        )
        return keys >> 32, keys & 0xFFFFFFFF, counts

    def class_counts(self, weights: Floats) -> Floats:
        """Count the items of each class, with each page counted as often as its weight."""
        pages, classes, counts = self.page_class_counts
        totals = np.bincount(classes, counts * weights[pages], len(self.class_names))
        return np.asarray(totals, np.float64)


@dataclass(frozen=True)
class SliceScore(ABC):
    """A model's figures on one slice. Every dataclass field is a key of `evaluate --json`.

    Scores run from 0 to 1, higher is better, and they are None where there is nothing to find.
    """

    class_heading: ClassVar[str]
    """The heading of the table that shows `class_figures`."""
    shown_if_different: ClassVar[tuple[str, ...]] = ()
    """The `columns` that are left out where they equal `score` on every slice."""

    pages: int
    """The number of pages in the slice."""
    score: float | None
    per_class: dict[str, float | None]

    def __post_init__(self) -> None:
        if self.score is not None and not 0 <= round(self.score, 9) <= 1:
            raise ValueError(f"A task must score from 0 (worst) to 1 (best), not {self.score}.")

    @property
    @abstractmethod
    def items(self) -> int:
        """The number of true items in the slice."""

    @abstractmethod
    def row(self) -> dict[str, float | None]:
        """Return every figure, under its column name in `Evaluation.table()`."""

    @abstractmethod
    def columns(self) -> dict[str, float | None]:
        """Return the figures for the terminal, the Evaluate screen and the paper's Table 1."""

    def class_figures(self) -> list[dict[str, float | None]]:
        """Return the figures that are given for each class, each as a dict by class name."""
        return [self.per_class]


@dataclass(frozen=True)
class EmptyPages:
    """Counts of the false positives on the pages that have nothing to find."""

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
    missed_values: Sequence[tuple[str, str]] = ()
    """The class and the text of each true item that was missed, if items have text."""
    false_values: Sequence[tuple[str, str]] = ()


class ScoredModel(ABC):
    """One model's predictions, matched to the truth.

    `weights` has a number for each page of the truth, and `pages` a flag. `cap` is COCO's limit on
    the detections of a class on a page, and `scorer` is one of `settings.SCORERS`; a task with no
    ranked predictions ignores both.
    """

    truth: Truth
    predictions: MappedPredictions
    legend: tuple[str, ...] = ()
    """What a `PageResult`'s true, right and false boxes stand for. Empty if it has no boxes."""

    @abstractmethod
    def class_statistics(self, weights: Floats, cap: int | None) -> Floats:
        """Return a row for each class, such as its AP or its counts, under these page weights.

        An interval calls this thousands of times, on several threads, so it must be quick.
        """

    @abstractmethod
    def score_from(self, statistics: Floats) -> float | None:
        """Combine any rows of `class_statistics` into a score; None if they hold no true item."""

    @abstractmethod
    def classes_present(self, statistics: Floats) -> Flags:
        """Flag the rows of `class_statistics` whose class has a true item."""

    @abstractmethod
    def slice_score(self, pages: Flags, cap: int, scorer: str = "fast") -> SliceScore:
        """Return every figure that is reported for these pages."""

    @abstractmethod
    def score_empty_pages(self, pages: Flags) -> EmptyPages:
        """Count the predictions on these pages, which have no true item."""

    @abstractmethod
    def worst_first(self, pages: Flags) -> Ints:
        """Return the numbers of these pages, from the model's worst result to its best."""

    @abstractmethod
    def on_page(self, page: int, confidence: float) -> PageResult:
        """Describe one page, counting only the predictions with at least this confidence."""

    def statistics_on(self, pages: Flags, cap: int) -> Callable[[Floats], Floats]:
        """Return `class_statistics` as a function of the weights, in which only these pages count.

        Override this if leaving out the other pages once makes each call quicker.
        """
        return lambda weights: self.class_statistics(weights * pages, cap)

    def weighted_score(self, weights: Floats, cap: int) -> float | None:
        return self.score_from(self.class_statistics(weights, cap))

    def score(self, pages: Flags, cap: int) -> float | None:
        return self.weighted_score(pages.astype(np.float64), cap)

    def group_scores(self, groups: Ints, cap: int) -> Floats:
        """Score each group of pages alone, with NaN for one that has no true item.

        `groups` has a number from 0 for each page, or -1. Override this to do it in one pass.
        """
        scores = (self.score(groups == group, cap) for group in range(groups.max(initial=-1) + 1))
        return np.array([np.nan if score is None else score for score in scores], np.float64)

    def warnings(self, cap: int, scorer: str) -> list[str]:
        return list(self.predictions.warnings)


class PredictionFile(NamedTuple):
    """A file of predictions that is ready to be saved, as consecutive pieces of bytes."""

    pieces: Iterator[bytes]
    contents: str
    """What the file holds, such as "1,200 boxes"."""
    warnings: tuple[str, ...] = ()


class Task(Protocol):
    """A kind of model, with its metric. Subclass it, and list an instance in `registry.TASKS`."""

    key: str
    """The value of `--metric`, and of `metric` in the JSON."""
    title: str
    """The task's name on screen, such as "Detection"."""
    metric: str
    """The score's name, such as "mAP"."""
    item: str
    """What a model has to find, such as "box". `items` is its plural."""
    items: str
    output: str
    """What a file of predictions holds, such as "a detector's boxes"."""
    explanation: str
    """A sentence or two on the metric, for a reader who has not met it."""
    file_formats: str
    """The kinds of file that `read` takes, in a few words."""
    export_format: tuple[str, str]
    """The name and the file suffix of the format that `write` gives."""
    table_note: str = ""
    """A sentence that explains any further column of `SliceScore.columns`."""
    has_confidence: bool = False
    """Whether predictions are ranked by confidence, so that thresholds and `max_dets` apply."""
    classes_count_equally: bool = False
    """Whether the metric is a mean over classes, which a rare class can sway."""

    def applies_to(self, dataset: Dataset) -> bool:
        """Whether the data set has the labels that this task is scored against."""

    def is_main_task(self, dataset: Dataset) -> bool:
        """Whether the data set was made for this task, and not for the default one."""
        return False

    def select_files(self, files: Sequence[Path]) -> list[Path]:
        """Return the files that hold one model's predictions for this task, or none.

        This is also how the task of a file is recognised: see `registry.TASKS`.
        """

    def whole_model_files(self, files: Sequence[Path]) -> list[Path]:
        """Of files uploaded together, pick those that each hold a whole model's predictions."""
        return [file for file in files if file.suffix.lower() != ".txt"]

    def example(self, dataset: Dataset) -> str:
        """Return a few lines of JSON that show users what a file of predictions looks like."""
        return ""

    def read(self, files: Sequence[Path], name: str, progress: Progress) -> RawPredictions:
        """Read the files that `select_files` picked. `name` is what messages call them."""

    def write(self, raw: RawPredictions, dataset: Dataset, split: str) -> PredictionFile:
        """Turn a job's predictions into a file that `read` takes. Optional if no job predicts."""

    def truth(self, dataset: Dataset, split: str, pages: Ints | None = None) -> Truth:
        """Gather the labels of a split, or else of these rows of the data set, in rising order."""

    def match(self, raw: RawPredictions, truth: Truth, choices: MappingChoices) -> ScoredModel:
        """Match the predictions from `read` to the labels from `truth`.

        `predictions.mapping.find_pages` finds the page that each prediction is for.
        """
