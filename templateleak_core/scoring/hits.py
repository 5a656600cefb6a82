"""Match detections to true boxes once, by COCO's rules, at all ten IoU thresholds."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from templateleak_core.arrays import Flags, Floats, Ints, offsets_of
from templateleak_core.compiled import kernel, map_threads
from templateleak_core.scoring.truth import BoxTruth

IOU_THRESHOLDS = np.linspace(0.5, 0.95, 10)
_PAGES_PER_TASK = 1024


@dataclass(frozen=True, eq=False)
class Detections:
    """Predicted boxes in the terms of a `BoxTruth`: its pages, its units and its classes."""

    pages: Ints
    xywh: Floats
    scores: Floats
    classes: Ints

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, rows: Ints | Flags | slice) -> "Detections":
        return Detections(self.pages[rows], self.xywh[rows], self.scores[rows], self.classes[rows])


@dataclass(frozen=True, eq=False)
class Hits:
    """Detections by page, class and falling score, with bit t of a mask for IoU threshold t.

    Matching is greedy from the highest score down, so a cap on detections only drops rows.
    """

    detections: Detections
    offsets: Ints
    ranks: Ints
    """The place among its page's detections of the same class, from 0."""
    true: Ints
    ignored: Ints
    """Where it lies in a crowd region, and so is neither true nor false."""


def match(truth: BoxTruth, detections: Detections) -> Hits:
    by_page = np.argsort(detections.pages, kind="stable")
    offsets = offsets_of(np.bincount(detections.pages, minlength=len(truth)))
    ranks = np.zeros(len(detections), np.int32)
    true, ignored = np.zeros((2, len(detections)), np.int16)

    def work(pages: tuple[int, int]) -> None:
        first, last = pages
        _match_pages(
            first, last, truth.offsets, truth.xywh, truth.classes, truth.crowd,
            offsets, by_page, detections.xywh, detections.scores, detections.classes,
            ranks, true, ignored,
        )  # fmt: skip

    list(map_threads(work, list(pairwise([*range(0, len(truth), _PAGES_PER_TASK), len(truth)]))))
    return Hits(detections[by_page], offsets, ranks, true, ignored)


def closest_classes(truth: BoxTruth, pages: Ints, xywh: Floats) -> Ints:
    """The class of the true box that each of these covers best, or -1 below an IoU of 0.5."""
    return _closest(truth.offsets, truth.xywh, truth.classes, pages, xywh)


@kernel
def _iou(found: Floats, row: int, true: Floats, box: int, crowd: bool) -> float:
    """In pycocotools' order of operations, so that a value on a threshold falls on its side."""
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
def _match_pages(
    first: int,
    last: int,
    true_offsets: Ints,
    true_xywh: Floats,
    true_classes: Ints,
    crowd: Flags,
    offsets: Ints,
    order: Ints,
    xywh: Floats,
    scores: Floats,
    classes: Ints,
    ranks: Ints,
    true: Ints,
    ignored: Ints,
) -> None:
    """Sorts each page's part of `order`, and fills the last three arrays in that order."""
    for page in range(first, last):
        start, low = offsets[page], true_offsets[page]
        rows = order[start : offsets[page + 1]].copy()
        rows = rows[np.argsort(-scores[rows], kind="mergesort")]
        rows = rows[np.argsort(classes[rows].astype(np.float64), kind="mergesort")]
        count = true_offsets[page + 1] - low
        taken, near, ious = np.zeros(count, np.int64), np.empty(count, np.int64), np.empty(count)
        for place in range(len(rows)):
            row, out = rows[place], start + place
            order[out] = row
            if place and classes[rows[place - 1]] == classes[row]:
                ranks[out] = ranks[out - 1] + 1
            nearby, in_crowd = 0, 0.0
            for box in range(count):
                if true_classes[low + box] == classes[row]:
                    iou = _iou(xywh, row, true_xywh, low + box, crowd[low + box])
                    if crowd[low + box]:
                        in_crowd = max(in_crowd, iou)
                    elif iou >= IOU_THRESHOLDS[0]:
                        near[nearby], ious[nearby] = box, iou
                        nearby += 1
            for level in range(len(IOU_THRESHOLDS) if nearby or in_crowd else 0):
                bit, best, chosen = 1 << level, IOU_THRESHOLDS[level], -1
                for candidate in range(nearby):
                    if not taken[near[candidate]] & bit and ious[candidate] >= best:
                        best, chosen = ious[candidate], near[candidate]
                if chosen >= 0:
                    taken[chosen] |= bit
                    true[out] |= bit
                elif in_crowd >= best:
                    ignored[out] |= bit


@kernel
def _closest(offsets: Ints, true_xywh: Floats, classes: Ints, pages: Ints, xywh: Floats) -> Ints:
    found = np.full(len(pages), -1, np.int64)
    for row in range(len(pages)):
        best = IOU_THRESHOLDS[0]
        for box in range(offsets[pages[row]], offsets[pages[row] + 1]):
            iou = _iou(xywh, row, true_xywh, box, False)
            if iou >= best:
                best, found[row] = iou, classes[box]
    return found
