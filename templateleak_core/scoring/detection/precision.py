"""COCO's average precision from matched detections, for any weighting of the pages.

A slice is weights of 0 and 1, a resample is whole numbers, and a balanced slice is fractions.
"""

from dataclasses import dataclass

import numpy as np

from templateleak_core._runtime.arrays import Floats, Ints, offsets_of
from templateleak_core._runtime.compiled import kernel, map_threads
from templateleak_core.scoring.detection.hits import IOU_THRESHOLDS, Hits
from templateleak_core.scoring.detection.truth import BoxTruth

RECALLS = np.linspace(0, 1, 101)
_LEVELS = len(IOU_THRESHOLDS)


@dataclass(frozen=True, eq=False)
class Ranking:
    """Detections by class and falling score: all that a score depends on besides the weights."""

    truth: BoxTruth
    offsets: Ints
    pages: Ints
    ranks: Ints
    true: Ints
    ignored: Ints

    @staticmethod
    def of(truth: BoxTruth, hits: Hits) -> "Ranking":
        found = hits.detections
        order = np.argsort(truth.tie_order[found.pages], kind="stable")
        order = order[np.argsort(found.classes[order].astype(np.int16), kind="stable")]
        offsets = offsets_of(np.bincount(found.classes, minlength=len(truth.dataset.classes)))

        def sort(index: int) -> None:
            rows = order[offsets[index] : offsets[index + 1]]
            rows[:] = rows[np.argsort(-found.scores[rows], kind="stable")]

        list(map_threads(sort, np.flatnonzero(np.diff(offsets)).tolist()))
        pages = found.pages[order].astype(np.int32)
        return Ranking(
            truth, offsets, pages, hits.ranks[order], hits.true[order], hits.ignored[order]
        )

    def precision(self, weights: Floats, cap: int | None) -> Floats:
        """Return AP as (classes, IoU thresholds), with NaN for a class that has no true box.

        `cap` is COCO's limit on the detections of one class on one page.
        """
        return _by_class(
            *(self.offsets, self.pages, self.ranks, self.true, self.ignored),
            *(weights, self.truth.class_counts(weights), cap or len(self.pages)),
        )


def page_scores(truth: BoxTruth, hits: Hits) -> Floats:
    """Return the mAP of each page alone, with no cap, or NaN if the page has no true box."""
    pages, classes, counts = truth.page_class_counts
    keys = hits.detections.pages.astype(np.int64) << 32 | hits.detections.classes
    starts, ends = (np.searchsorted(keys, (pages << 32 | classes) + step) for step in (0, 1))
    zeros = np.zeros(len(keys), np.int32)
    scores = _by_page_and_class(starts, ends, counts, zeros, hits.true, hits.ignored)
    with np.errstate(invalid="ignore"):
        means = np.bincount(pages, scores, len(truth)) / np.bincount(pages, minlength=len(truth))
    return np.asarray(means, np.float64)


@kernel
def _average_precision(
    pages: Ints, ranks: Ints, true: Ints, ignored: Ints, weights: Floats, n_true: float, cap: int
) -> Floats:
    """Return one class's AP at each IoU threshold, from its detections by falling score."""
    # Precision only rises at a true detection, so only those are recorded, each under the highest
    # recall step that it reaches. A running maximum from the right is then COCO's interpolation.
    peaks = np.zeros((_LEVELS, len(RECALLS)))
    found, skipped, steps = np.zeros(_LEVELS), np.zeros(_LEVELS), np.zeros(_LEVELS, np.int64)
    seen = 0.0
    for row in range(len(pages)):
        weight = weights[pages[row]] * (ranks[row] < cap)
        seen += weight
        if not (true[row] | ignored[row]) or not weight:
            continue
        for level in range(_LEVELS):
            if true[row] >> level & 1:
                found[level] += weight
                # Sums of fractional weights can fall a hair short of the whole.
                recall = 1.0 if found[level] > n_true * (1 - 1e-11) else found[level] / n_true
                while steps[level] < len(RECALLS) - 1 and RECALLS[steps[level] + 1] <= recall:
                    steps[level] += 1
                precision = found[level] / max(seen - skipped[level], found[level])
                peaks[level, steps[level]] = max(peaks[level, steps[level]], precision)
            elif ignored[row] >> level & 1:
                skipped[level] += weight
    result = np.zeros(_LEVELS)
    for level in range(_LEVELS):
        best = 0.0
        for step in range(len(RECALLS) - 1, -1, -1):
            best = max(best, peaks[level, step])
            result[level] += best
        result[level] /= len(RECALLS)
    return result


@kernel
def _by_class(
    offsets: Ints,
    pages: Ints,
    ranks: Ints,
    true: Ints,
    ignored: Ints,
    weights: Floats,
    n_true: Floats,
    cap: int,
) -> Floats:
    result = np.full((len(n_true), _LEVELS), np.nan)
    for index in range(len(n_true)):
        if n_true[index] > 0:
            a, b = offsets[index], offsets[index + 1]
            scores = _average_precision(
                pages[a:b], ranks[a:b], true[a:b], ignored[a:b], weights, n_true[index], cap
            )
            for level in range(_LEVELS):
                result[index, level] = scores[level]
    return result


@kernel
def _by_page_and_class(
    starts: Ints, ends: Ints, counts: Ints, zeros: Ints, true: Ints, ignored: Ints
) -> Floats:
    """Return the mean AP of each range of rows. `zeros` stands in for their pages and ranks."""
    result, weights = np.empty(len(starts)), np.ones(1)
    for cell in range(len(starts)):
        a, b = starts[cell], ends[cell]
        result[cell] = _average_precision(
            zeros[a:b], zeros[a:b], true[a:b], ignored[a:b], weights, float(counts[cell]), b
        ).mean()
    return result
