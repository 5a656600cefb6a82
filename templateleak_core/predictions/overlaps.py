"""How far a predicted box lies on a true one."""

import numpy as np

from templateleak_core.arrays import Floats, Ints
from templateleak_core.compiled import kernel
from templateleak_core.predictions.truth import BoxTruth

LOOSE_FIT = 0.5


def closest_classes(truth: BoxTruth, pages: Ints, xywh: Floats) -> Ints:
    """The class of the true box that each of these covers best, or -1 below an IoU of 0.5."""
    classes, ious = _closest(truth.offsets, truth.xywh, truth.classes, pages, xywh)
    return np.where(ious >= LOOSE_FIT, classes, -1)


def best_overlaps(truth: BoxTruth, pages: Ints, xywh: Floats) -> Floats:
    """Each box's highest IoU with a true box of its page, of any class."""
    return _closest(truth.offsets, truth.xywh, truth.classes, pages, xywh)[1]


@kernel
def box_iou(found: Floats, row: int, true: Floats, box: int, crowd: bool) -> float:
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
