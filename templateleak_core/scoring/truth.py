"""The ground truth of the split that is scored."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from templateleak_core.arrays import Flags, Floats, Ints, take_rows
from templateleak_core.dataset import Dataset


@dataclass(frozen=True, eq=False)
class Truth:
    """One split's boxes. In scoring, a page is its place in `pages`, not its data set row."""

    dataset: Dataset
    split: str
    pages: Ints
    offsets: Ints
    xywh: Floats
    classes: Ints
    crowd: Flags

    @staticmethod
    def of(dataset: Dataset, split: str) -> "Truth":
        pages, boxes = dataset.split_pages(split), dataset.boxes
        offsets, rows = take_rows(boxes.offsets, pages)
        xywh, here = boxes.xywh[rows], np.isin(boxes.clipped, rows)
        xywh[np.searchsorted(rows, boxes.clipped[here])] = boxes.unclipped[here]
        return Truth(dataset, split, pages, offsets, xywh, boxes.classes[rows], boxes.crowd[rows])

    def __len__(self) -> int:
        return len(self.pages)

    @cached_property
    def sizes(self) -> Floats:
        return self.dataset.page_sizes[self.pages]

    @cached_property
    def box_pages(self) -> Ints:
        return np.repeat(np.arange(len(self)), np.diff(self.offsets))

    @cached_property
    def page_counts(self) -> Ints:
        """Each page's boxes that a model has to find, which crowd regions are not."""
        return np.bincount(self.box_pages[~self.crowd], minlength=len(self))

    @cached_property
    def cells(self) -> tuple[Ints, Ints, Ints]:
        """The same by class: a page, a class and a count, for each pair that has a box."""
        keys, counts = np.unique(
            (self.box_pages << 32 | self.classes)[~self.crowd], return_counts=True
        )
        return keys >> 32, keys & 0xFFFFFFFF, counts

    @cached_property
    def tie_order(self) -> Ints:
        """Each page's place by rising id, which is how COCO's scorer orders equal scores."""
        ids = self.dataset.page_table["id"].iloc[self.pages]
        numbers = pd.to_numeric(ids, errors="coerce")
        keys = ids if numbers.isna().any() else numbers
        return np.asarray(keys.rank(method="first", na_option="bottom") - 1, np.int64)

    def class_counts(self, weights: Floats) -> Floats:
        """Boxes of each class, with each page counted as often as its weight."""
        pages, classes, counts = self.cells
        totals = np.bincount(classes, counts * weights[pages], len(self.dataset.classes))
        return np.asarray(totals, np.float64)
