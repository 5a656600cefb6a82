"""Pair a page's boxes with a sibling's, and say what became of each box that has no partner.

Boxes are (left, top, right, bottom), in fractions of the page that is being checked.
"""

import numpy as np

from templateleak_core._runtime.arrays import Floats, Ints
from templateleak_core._runtime.compiled import kernel

PAIRED, RECLASSED, EXCUSED, ALONE = range(4)
"""A box has a partner of its class, or of another; or has moved or been divided; or has none."""
_SAME_PLACE, _COVERED, _DRAWN_TWICE = 0.5, 0.5, 0.8


@kernel
def pair_boxes(
    page_boxes: Floats, page_classes: Ints, other: Floats, other_classes: Ints
) -> tuple[Ints, Ints, Ints]:
    """Return the state of each own box, that of each other box, and each own box's partner."""
    states, other_states = np.full(len(page_boxes), ALONE), np.full(len(other), ALONE)
    partners = np.full(len(page_boxes), -1)
    sides = page_boxes, page_classes, states, other, other_classes, other_states
    _pair_in_place(*sides, partners, True)
    # Below a table that has grown, a box can land on another by chance. So boxes are called
    # reclassed at once only if nothing has moved.
    trial, other_trial = states.copy(), other_states.copy()
    _pair_in_place(
        page_boxes, page_classes, trial, other, other_classes, other_trial, partners, False
    )
    if not (trial == ALONE).any() and not (other_trial == ALONE).any():
        return trial, other_trial, partners
    _excuse_moved(*sides)
    _pair_in_place(*sides, partners, False)
    _excuse_covered(page_boxes, page_classes, states, other, other_classes)
    _excuse_covered(other, other_classes, other_states, page_boxes, page_classes)
    return states, other_states, partners


@kernel
def move_boxes(boxes: Floats, transform: Floats) -> Floats:
    """Move each box's centre by an affine map, and scale its sides. A tilt does not widen it."""
    moved = np.empty_like(boxes)
    for i in range(len(boxes)):
        x, y = (boxes[i, 0] + boxes[i, 2]) / 2, (boxes[i, 1] + boxes[i, 3]) / 2
        for axis in range(2):
            centre = transform[axis, 0] * x + transform[axis, 1] * y + transform[axis, 2]
            half = abs(transform[axis, axis]) * (boxes[i, axis + 2] - boxes[i, axis]) / 2
            moved[i, axis], moved[i, axis + 2] = centre - half, centre + half
    return moved


@kernel
def counterpart(box: Floats, label: int, others: Floats, classes: Ints) -> int:
    """Return the one of `others` that has this class and best covers the box, or -1."""
    best, chosen = 0.0, -1
    for j in range(len(others)):
        if classes[j] == label:
            union, covered = overlap(box, others[j])
            if covered >= _COVERED and union > best:
                best, chosen = union, j
    return chosen


@kernel
def overlap(a: Floats, b: Floats) -> tuple[float, float]:
    """Return two boxes' shared area over their union, and over the smaller one's area."""
    width, height = min(a[2], b[2]) - max(a[0], b[0]), min(a[3], b[3]) - max(a[1], b[1])
    if width <= 0 or height <= 0:
        return 0.0, 0.0
    shared, areas = width * height, ((a[2] - a[0]) * (a[3] - a[1]), (b[2] - b[0]) * (b[3] - b[1]))
    return shared / (areas[0] + areas[1] - shared), shared / min(areas)


@kernel
def in_one_column(a: Floats, b: Floats) -> bool:
    """Whether two boxes of about one height line up at their left or their right."""
    heights, slack = (a[3] - a[1], b[3] - b[1]), 0.012
    lined_up = abs(a[0] - b[0]) < slack or abs(a[2] - b[2]) < slack
    return bool(lined_up and max(heights) < 2 * min(heights))


@kernel
def _pair_in_place(
    page_boxes: Floats,
    page_classes: Ints,
    states: Ints,
    other: Floats,
    other_classes: Ints,
    other_states: Ints,
    partners: Ints,
    same_class: bool,
) -> None:
    for i in np.flatnonzero(states == ALONE):
        best, chosen = _SAME_PLACE, -1
        for j in range(len(other)):
            level = other[j, 1] < page_boxes[i, 3] and page_boxes[i, 1] < other[j, 3]
            if level and other_states[j] == ALONE:
                union = overlap(page_boxes[i], other[j])[0]
                if union >= best and (page_classes[i] == other_classes[j]) == same_class:
                    best, chosen = union, j
        if chosen >= 0:
            states[i] = other_states[chosen] = PAIRED if same_class else RECLASSED
            partners[i] = chosen


@kernel
def _excuse_moved(
    page_boxes: Floats,
    page_classes: Ints,
    states: Ints,
    other: Floats,
    other_classes: Ints,
    others: Ints,
) -> None:
    """Pair boxes of a class that overlap, share a column, or are each the only one of the class."""
    for i in np.flatnonzero(states == ALONE):
        label, nearest, chosen = page_classes[i], np.inf, -1
        only = (page_classes == label).sum() == 1 and (other_classes == label).sum() == 1
        for j in np.flatnonzero((others == ALONE) & (other_classes == label)):
            if (
                only
                or in_one_column(page_boxes[i], other[j])
                or overlap(page_boxes[i], other[j])[1] > 0
            ):
                distance = abs(page_boxes[i, 0] - other[j, 0]) + abs(page_boxes[i, 1] - other[j, 1])
                if distance < nearest:
                    nearest, chosen = distance, int(j)
        if chosen >= 0:
            states[i] = others[chosen] = EXCUSED


@kernel
def _excuse_covered(
    page_boxes: Floats, page_classes: Ints, states: Ints, other: Floats, other_classes: Ints
) -> None:
    """Excuse a box that the other page has drawn as part of a larger one, or as several.

    A box that is drawn twice has no such excuse.
    """
    for i in np.flatnonzero(states == ALONE):
        paired = np.flatnonzero((states == PAIRED) & (page_classes == page_classes[i]))
        if sum([overlap(page_boxes[i], page_boxes[k])[0] >= _DRAWN_TWICE for k in paired]):
            continue
        for j in np.flatnonzero(other_classes == page_classes[i]):
            if overlap(page_boxes[i], other[j])[1] >= _COVERED:
                states[i] = EXCUSED


@kernel
def ends_a_table(boxes: Floats, classes: Ints, states: Ints, box: int) -> tuple[bool, bool]:
    """Return whether a lone box may be a further row of a table, and whether that row has others.

    It may if a like box lies just above it, none that is paired lies just below it, and nothing
    else in its row is paired.
    """
    above = below = has_row = False
    top, bottom = boxes[box, 1], boxes[box, 3]
    reach = 2.5 * (bottom - top)
    for other in range(len(boxes)):
        middle = (boxes[other, 1] + boxes[other, 3]) / 2
        if other != box and top < middle < bottom:
            if states[other] == PAIRED:
                return False, True
            has_row = True
        elif classes[other] == classes[box] and in_one_column(boxes[box], boxes[other]):
            above |= top - reach < middle < top
            below |= bottom < middle < bottom + reach and states[other] == PAIRED
    return above and (has_row or not below), has_row
