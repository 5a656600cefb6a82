"""Tell whether a file's `bbox` values are x, y, width, height, or the corners x1, y1, x2, y2.

COCO's format asks for the first. torchvision and many other detectors give the second.
"""

from dataclasses import replace

import numpy as np

from templateleak_core._runtime.arrays import Floats
from templateleak_core.scoring.detection.checks import most_confident
from templateleak_core.scoring.detection.truth import LOOSE_FIT, BoxTruth, Detections, best_overlaps

_ORDERED_SHARE = 0.99
"""Corners are possible only if this share has x2 ≥ x1 and y2 ≥ y1. A stray box may not."""
_FEWEST_VOTES, _SMALLEST_SHARE, _MAJORITY = 3, 0.1, 10
"""Corners need this many votes, this share of the sample, and this many times the other votes."""
_LARGE_LEAD, _EXACT_FIT, _SMALL_LEAD, _NOISE = 0.5, 0.95, 0.1, 0.02
"""Values of IoU, and differences in IoU between the two readings. See `_votes`."""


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
