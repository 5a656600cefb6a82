"""The true boxes of the pages that are scored, a detector's boxes, and how far two overlap."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from templateleak_core._runtime.arrays import Flags, Floats, Ints, take_rows
from templateleak_core._runtime.compiled import kernel
from templateleak_core.datasets.dataset import Dataset
from templateleak_core.scoring.task import FIELDS_PER_PAGE, Truth

LOOSE_FIT = 0.5
"""The IoU from which a detection counts as lying on a true box."""


@dataclass(frozen=True, eq=False)
class Detections:
    """Predicted boxes, a row each, with the page numbers, units and classes of a `BoxTruth`."""

    pages: Ints
    xywh: Floats
    scores: Floats
    classes: Ints

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, rows: Ints | Flags | slice) -> "Detections":
        return Detections(self.pages[rows], self.xywh[rows], self.scores[rows], self.classes[rows])


@dataclass(frozen=True, eq=False)
class BoxTruth(Truth):
    xywh: Floats

    @staticmethod
    def of(dataset: Dataset, split: str, pages: Ints | None = None) -> "BoxTruth":
        """Gather the unclipped boxes of a split, or else of these rising rows of the data set."""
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
        return {FIELDS_PER_PAGE: counts, "Field size (share of the page)": covered / counts}

    @cached_property
    def sizes(self) -> Floats:
        return self.dataset.page_sizes[self.pages]

    @cached_property
    def tie_order(self) -> Ints:
        """Each page's rank by rising id, which is how COCO's scorer orders equal scores."""
        ids = self.dataset.page_table["id"].iloc[self.pages]
        numbers = pd.to_numeric(ids, errors="coerce")
        keys = ids if numbers.isna().any() else numbers
        return np.asarray(keys.rank(method="first", na_option="bottom") - 1, np.int64)


def closest_classes(truth: BoxTruth, found: Detections) -> Ints:
    """Return the class of the true box that each detection fits best, or -1 below `LOOSE_FIT`."""
    classes, ious = _closest(truth.offsets, truth.xywh, truth.classes, found.pages, found.xywh)
    return np.where(ious >= LOOSE_FIT, classes, -1)


def best_overlaps(truth: BoxTruth, pages: Ints, xywh: Floats) -> Floats:
    """Return each box's highest IoU with a true box of its page, of any class."""
    return _closest(truth.offsets, truth.xywh, truth.classes, pages, xywh)[1]


@kernel
def box_iou(found: Floats, row: int, true: Floats, box: int, crowd: bool) -> float:
    """Compute IoU in pycocotools' order of operations, so that both round alike at a threshold."""
    width = min(found[row, 0] + found[row, 2], true[box, 0] + true[box, 2])
    width -= max(found[row, 0], true[box, 0])
    height = min(found[row, 1] + found[row, 3], true[box, 1] + true[box, 3])
    height -= max(found[row, 1], true[box, 1])
    if width <= 0 or height <= 0:
        return 0.0
    shared, area = width * height, found[row, 2] * found[row, 3]
    union = area if crowd else area + true[box, 2] * true[box, 3] - shared
    return float(shared / union) if union > 0 else 0.0


@kernel
def _closest(
    offsets: Ints, true_xywh: Floats, classes: Ints, pages: Ints, xywh: Floats
) -> tuple[Ints, Floats]:
    found, best = np.full(len(pages), -1, np.int64), np.zeros(len(pages))
    for row in range(len(pages)):
        for box in range(offsets[pages[row]], offsets[pages[row] + 1]):
            iou = box_iou(xywh, row, true_xywh, box, False)
            if iou >= best[row]:
                best[row], found[row] = iou, classes[box]
    return found, best
