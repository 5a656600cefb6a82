"""The ground truth of the pages that are scored."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
import pandas as pd

from templateleak_core.arrays import Flags, Floats, Ints, offsets_of, take_rows
from templateleak_core.dataset import Dataset
from templateleak_core.extraction.task import FIELDS as FIELD_TASK
from templateleak_core.extraction.task import TITLES as TITLE_TASK
from templateleak_core.extraction.task import Entity, Task, task_of
from templateleak_core.extraction.words import box_words
from templateleak_core.metric import F1, MAP, Metric

FIELDS, SIZE, WORDS = "Fields per page", "Field size (share of the page)", "Words per page"
TITLES, LETTERS = "Titles per page", "Letters per title"


@dataclass(frozen=True, eq=False)
class Truth(ABC):
    """What a model has to find. In scoring, a page is its place in `pages`, not its data set row.

    Page i owns the items `offsets[i]:offsets[i + 1]`.
    """

    metric: ClassVar[Metric]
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
        """Measures of each page that may make it harder."""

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


@dataclass(frozen=True, eq=False)
class BoxTruth(Truth):
    metric = MAP
    xywh: Floats

    @staticmethod
    def of(dataset: Dataset, split: str, pages: Ints | None = None) -> "BoxTruth":
        """`pages` are rising rows of the data set, in place of the split's own."""
        pages, boxes = dataset.split_pages(split) if pages is None else pages, dataset.boxes
        offsets, rows = take_rows(boxes.offsets, pages)
        xywh, here = boxes.xywh[rows], np.isin(boxes.clipped, rows)
        xywh[np.searchsorted(rows, boxes.clipped[here])] = boxes.unclipped[here]
        classes = dataset.classes, boxes.classes[rows]
        return BoxTruth(dataset, split, pages, offsets, *classes, boxes.crowd[rows], xywh)

    def difficulty(self) -> dict[str, Floats]:
        counts = np.maximum(self.page_counts, 1).astype(np.float64)
        areas = self.xywh[:, 2] * self.xywh[:, 3] * ~self.crowd
        covered = np.bincount(self.item_pages, areas, len(self)) / self.sizes.prod(axis=1)
        return {FIELDS: counts, SIZE: covered / counts}

    @cached_property
    def sizes(self) -> Floats:
        return self.dataset.page_sizes[self.pages]

    @cached_property
    def tie_order(self) -> Ints:
        """Each page's place by rising id, which is how COCO's scorer orders equal scores."""
        ids = self.dataset.page_table["id"].iloc[self.pages]
        numbers = pd.to_numeric(ids, errors="coerce")
        keys = ids if numbers.isna().any() else numbers
        return np.asarray(keys.rank(method="first", na_option="bottom") - 1, np.int64)


@dataclass(frozen=True, eq=False)
class EntityTruth(Truth):
    metric = F1
    task: Task
    entities: list[list[Entity]]

    @staticmethod
    def of(dataset: Dataset, split: str, pages: Ints | None = None) -> "EntityTruth":
        pages, task = dataset.split_pages(split) if pages is None else pages, task_of(dataset)
        entities = list(map(task.entities, pages.tolist()))
        offsets = offsets_of(np.array([len(own) for own in entities], np.int64))
        classes = np.array([task.labels.index(e.label) for own in entities for e in own], np.int64)
        none = np.zeros(len(classes), bool)
        return EntityTruth(
            dataset, split, pages, offsets, task.labels, classes, none, task, entities
        )

    def difficulty(self) -> dict[str, Floats]:
        counts = self.page_counts.astype(np.float64)
        if self.task.kind == TITLE_TASK:
            letters = np.array([sum(len(e.text) for e in own) for own in self.entities])
            return {TITLES: counts, LETTERS: letters / np.maximum(counts, 1)}
        return {FIELDS: counts, WORDS: self._word_counts}

    @cached_property
    def _word_counts(self) -> Floats:
        if self.dataset.boxes.texts is None:  # Scoring alone is no reason to run OCR.
            return np.zeros(len(self.pages))
        return np.array(
            [
                len(box_words(self.dataset, page, fine=self.task.kind == FIELD_TASK))
                for page in self.pages.tolist()
            ],
            np.float64,
        )


def truth_of(dataset: Dataset, split: str, metric: Metric, pages: Ints | None = None) -> Truth:
    return (BoxTruth if metric is MAP else EntityTruth).of(dataset, split, pages)
