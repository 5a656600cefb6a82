"""Look for signs that predictions would get a wrong score through no fault of the model.

One is a `bbox` that holds corners, as torchvision's do, where COCO asks for x, y, width, height.
In this module a detection's class is its index among the predicted classes, not the data set's.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from templateleak_core._runtime.arrays import Floats
from templateleak_core._runtime.messages import counted, listed
from templateleak_core.scoring.detection.truth import (
    LOOSE_FIT,
    BoxTruth,
    Detections,
    best_overlaps,
    closest_classes,
)
from templateleak_core.scoring.predictions.mapping import LEFT_OUT, ClassMatch, unpredicted_warning

_HIGH_THRESHOLD = 0.1
_MAX_SAMPLE, _MIN_SAMPLE = 20_000, 10
Votes = list[Counter[int]]
_ORDERED_SHARE = 0.99
"""Corners are possible only if this share has x2 ≥ x1 and y2 ≥ y1. A stray box may not."""
_FEWEST_VOTES, _SMALLEST_SHARE, _MAJORITY = 3, 0.1, 10
"""Corners need this many votes, this share of the sample, and this many times the other votes."""
_LARGE_LEAD, _EXACT_FIT, _SMALL_LEAD, _NOISE = 0.5, 0.95, 0.1, 0.02
"""Values of IoU, and differences in IoU between the two readings. See `_votes`."""


def class_warnings(found: Detections, classes: Sequence[ClassMatch], truth: BoxTruth) -> list[str]:
    warnings = []
    boxes = np.bincount(found.classes, minlength=len(classes))
    lost = [i for i, match in enumerate(classes) if match.method == "none" and boxes[i]]
    if lost:
        names = listed((classes[i].name or f"id {classes[i].id}" for i in lost), len(lost))
        warnings.append(
            f"Left out {counted(int(boxes[lost].sum()), 'box')} whose class the data set does not "
            f"have: {names}."
        )
    guessed = [match.name for match in classes if match.name and match.method in ("id", "position")]
    if guessed:
        warnings.append(
            f"The data set has no class named {listed(guessed)}, so numbers were "
            "matched instead. Check the mapping."
        )
    if misnumbered := _mapping_warning(found, classes, truth):
        warnings.append(misnumbered)
    return warnings


def box_warnings(found: Detections, truth: BoxTruth, *, imported: bool) -> list[str]:
    """Warn of odd boxes. Only `imported` ones, from a file and not a job, can be misread."""
    if not len(found):
        return ["There are no predictions, so every score is 0."]
    if not imported:
        return []
    warnings = []
    if (lowest := found.scores.min()) >= _HIGH_THRESHOLD:
        warnings.append(
            f"The lowest confidence is {lowest:.2f}, so the predictions look cut at a high "
            "threshold, which lowers mAP. Predict again with a threshold of 0.001."
        )
    per_page = np.bincount(found.pages, minlength=len(truth))
    if len(unpredicted := np.flatnonzero((per_page == 0) & (truth.page_counts > 0))):
        warnings.append(unpredicted_warning(truth.dataset, truth.pages[unpredicted], "boxes"))
    sample = most_confident(found, truth)
    if len(sample) >= _MIN_SAMPLE and (closest_classes(truth, sample) >= 0).mean() < 0.02:
        warnings.append(
            f"Almost no prediction lies on a true box. Check that they are for the {truth.split} "
            "split, and that each bbox is x, y, width, height in the data set's own units."
        )
    return warnings


def most_confident(found: Detections, truth: BoxTruth) -> Detections:
    """Return the highest-scoring detections, no more of them than there are true boxes."""
    count = min(len(found), len(truth.classes), _MAX_SAMPLE)
    return found[np.argpartition(-found.scores, count - 1)[:count]] if count else found[:0]


def class_votes(found: Detections, predicted_classes: int, truth: BoxTruth) -> Votes:
    """For each predicted class, count its confident boxes that lie on each true class's boxes."""
    sample = most_confident(found, truth)
    lying_on = closest_classes(truth, sample)
    votes: Votes = [Counter() for _ in range(predicted_classes)]
    for predicted, true in zip(sample.classes.tolist(), lying_on.tolist(), strict=True):
        if true >= 0:
            votes[predicted][true] += 1
    return votes


def agreeing(votes: Votes, indices: Sequence[int]) -> int:
    return sum(counts[index] for counts, index in zip(votes, indices, strict=True))


def _mapping_warning(
    found: Detections, classes: Sequence[ClassMatch], truth: BoxTruth
) -> str | None:
    """Suggest another class mapping, if the boxes that lie on true ones clearly fit it better."""
    if any(m.method in ("name", "choice") or not m.id.isdecimal() for m in classes):
        return None
    votes, numbering = class_votes(found, len(classes), truth), truth.dataset.class_ids[truth.split]
    current = [match.index for match in classes]
    shifts = [
        [numbering.get(str(int(match.id) + shift), LEFT_OUT) for match in classes]
        for shift in (0, -1, 1, -2)
    ]
    voted = [max(v, key=v.__getitem__, default=i) for v, i in zip(votes, current, strict=True)]
    winners = [index for index, counts in zip(voted, votes, strict=True) if counts]
    # A weak model confuses classes too, but it does not swap them one for one.
    options = [*shifts, voted] if len(set(winners)) == len(winners) else shifts
    best = max(options, key=lambda option: agreeing(votes, option))
    changed = [v if a != b else Counter() for v, a, b in zip(votes, current, best, strict=True)]
    total = sum(counts.total() for counts in changed)
    if agreeing(changed, best) <= max(2 * agreeing(changed, current), total / 2):
        return None
    names = (*truth.dataset.classes, "")
    pairs = ",".join(sorted(f"{m.id}={names[i]}" for m, i in zip(classes, best, strict=True)))
    return (
        f"Class ids look {'off by one' if best in shifts else 'to be in another order'}: the boxes "
        f"fit the mapping {pairs} better. They are scored as they stand until you change it."
    )


def read_corners(found: Detections, truth: BoxTruth) -> tuple[Detections, list[str]]:
    """Return the boxes as x, y, width, height, and a warning if they were or may be corners.

    They are converted only if the true boxes clearly show it. A weak model's boxes fit badly
    either way, and so stay as they are.
    """
    ordered = (found.xywh[:, 2:] >= found.xywh[:, :2]).all(axis=1)
    if not len(found) or ordered.mean() < _ORDERED_SHARE:
        return found, []
    if not len(sample := most_confident(found, truth)):
        return found, []
    as_sizes = best_overlaps(truth, sample.pages, sample.xywh)
    as_corners = best_overlaps(truth, sample.pages, _from_corners(sample.xywh))
    sizes_fit, corners_fit = (int((ious >= LOOSE_FIT).sum()) for ious in (as_sizes, as_corners))
    evidence = (
        f"Of the {len(sample):,} most confident boxes, {corners_fit:,} lie on a true box when read "
        f"as corners, and {sizes_fit:,} when read as x, y, width, height."
    )
    needed = max(
        _FEWEST_VOTES, _SMALLEST_SHARE * len(sample), _MAJORITY * _votes(as_sizes, as_corners)
    )
    if _votes(as_corners, as_sizes) >= needed:
        converted = replace(found, xywh=_from_corners(found.xywh))
        return converted, [f"Each bbox was read as corners (x1, y1, x2, y2). {evidence}"]
    if sizes_fit and corners_fit <= sizes_fit and (as_corners - as_sizes).mean() <= _NOISE:
        return found, []
    return found, [
        "Each bbox may hold corners (x1, y1, x2, y2), but the pages do not show that clearly, so "
        f"it is scored as x, y, width, height. {evidence} If they are corners, write x1, y1, "
        "x2 − x1, y2 − y1 in their place."
    ]


def _from_corners(corners: Floats) -> Floats:
    return np.hstack([corners[:, :2], corners[:, 2:] - corners[:, :2]])


def _votes(ious: Floats, other_ious: Floats) -> int:
    """Count the boxes that fit far better by the first reading than by the other.

    Read as corners, a box shrinks. So a small lead, unless the fit is exact, could only mean that
    the model draws its boxes too large.
    """
    lead = ious - other_ious
    return int(((lead >= _LARGE_LEAD) | ((ious >= _EXACT_FIT) & (lead >= _SMALL_LEAD))).sum())
