"""Match detections to true boxes once, by COCO's rules, at all ten IoU thresholds."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from templateleak_core._runtime.arrays import Flags, Floats, Ints, offsets_of
from templateleak_core._runtime.compiled import kernel, map_threads
from templateleak_core.scoring.detection.truth import BoxTruth, Detections, box_iou

IOU_THRESHOLDS = np.linspace(0.5, 0.95, 10)
_PAGES_PER_TASK = 1024


@dataclass(frozen=True, eq=False)
class Hits:
    """Detections sorted by page, class and falling score, with the outcome of matching each.

    Matching is greedy from the highest score down, so a cap on detections only drops rows.
    """

    detections: Detections
    offsets: Ints
    ranks: Ints
    """Each detection's rank among its page's detections of the same class, from 0."""
    true: Ints
    """A bit mask: bit t is set if the detection matches a true box at `IOU_THRESHOLDS[t]`."""
    ignored: Ints
    """A like mask for lying in a crowd region, where a detection is neither true nor false."""


def match_detections(truth: BoxTruth, detections: Detections) -> Hits:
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
    """Sort each page's part of `order` in place, and fill the last three arrays in that order."""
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
                    iou = box_iou(xywh, row, true_xywh, low + box, crowd[low + box])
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
