"""COCO's average precision: match detections once, then score any weighting of the pages.

A slice is weights of 0 and 1, a resample is whole numbers, and a balanced slice is fractions.
`reference_precision` has pycocotools compute the same, as a check.
"""

import contextlib
import io
import threading
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np

from templateleak_core._runtime.arrays import Flags, Floats, Ints, offsets_of
from templateleak_core._runtime.cache import MemoryCache
from templateleak_core._runtime.compiled import kernel, map_threads
from templateleak_core.scoring.detection.curves import LEVELS, Curves
from templateleak_core.scoring.detection.truth import BoxTruth, Detections, box_iou

IOU_THRESHOLDS = np.linspace(0.5, 0.95, LEVELS)
_PAGES_PER_TASK = 1024
_QUIET = threading.Lock()
"""pycocotools prints, and standard output belongs to the whole process."""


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


@dataclass(frozen=True, eq=False)
class Ranking:
    """Detections by class and falling score: all that a score depends on besides the weights."""

    truth: BoxTruth
    offsets: Ints
    pages: Ints
    ranks: Ints
    masks: Ints
    """The bits of `Hits.true`, and above them those of `Hits.ignored`."""
    _curves: MemoryCache[Curves] = field(default_factory=lambda: MemoryCache(2), repr=False)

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
        masks = hits.true | hits.ignored.astype(np.int32) << LEVELS
        return Ranking(truth, offsets, pages, hits.ranks[order], masks[order])

    def precision(self, weights: Floats, cap: int | None) -> Floats:
        """Return AP as (classes, IoU thresholds), with NaN for a class that has no true box.

        `cap` is COCO's limit on the detections of one class on one page.
        """
        curves = self._curves.get(cap, lambda: self.curves(np.ones(len(self.truth), bool), cap))
        return curves.precision(weights, self.truth.class_counts(weights))

    def curves(self, pages: Flags, cap: int | None) -> Curves:
        """Return a curve for each class, of the detections on these pages that the cap keeps."""
        kept = np.flatnonzero(pages[self.pages] & (self.ranks < (cap or len(self.pages))))
        return Curves.of(np.searchsorted(kept, self.offsets), self.pages[kept], self.masks[kept])

    def group_scores(self, groups: Ints, cap: int | None) -> Floats:
        """Return the mAP of each group of pages alone, or NaN if it has no true box.

        `groups` has a number from 0 for each page, or -1.
        """
        pages, classes, counts = self.truth.page_class_counts
        count = int(groups.max(initial=-1)) + 1
        totals, present = np.zeros(count + 1), np.zeros(count + 1)
        for index, (start, end) in enumerate(pairwise(self.offsets.tolist())):
            of_class = classes == index
            n_true = np.bincount(groups[pages[of_class]] + 1, counts[of_class], count + 1)
            rows = start + np.flatnonzero(self.ranks[start:end] < (cap or len(self.pages)))
            owners = groups[self.pages[rows]] + 1
            rows = rows[np.argsort(owners, kind="stable")]
            offsets = offsets_of(np.bincount(owners, minlength=count + 1))
            curves = Curves.of(offsets, self.pages[rows], self.masks[rows])
            scores = curves.precision(np.ones(len(self.truth)), n_true.astype(np.float64))
            totals += np.nan_to_num(scores.mean(axis=1))
            present += n_true > 0
        return np.where(present > 0, totals / present.clip(1), np.nan)[1:]


def reference_precision(
    truth: BoxTruth, found: Detections, chosen: Flags, cap: int | None
) -> Floats:
    """Return what `Ranking.precision` does for the chosen pages, as pycocotools computes it."""
    from pycocotools.coco import COCO
    from pycocotools.cocoeval import COCOeval

    classes = list(range(len(truth.dataset.classes)))
    images = truth.tie_order[chosen].tolist()

    def index(pages: Ints, xywh: Floats, labels: Ints, key: str, values: Any) -> Any:
        keep = chosen[pages]
        columns = (truth.tie_order[pages], xywh, xywh[:, 2] * xywh[:, 3], labels, values)
        rows = zip(*(column[keep].tolist() for column in columns), strict=True)
        names = ("image_id", "bbox", "area", "category_id", key)
        coco: Any = COCO()
        coco.dataset = {
            "images": [{"id": image} for image in images],
            "categories": [{"id": label} for label in classes],
            # Numbered from 1, since pycocotools takes a match with id 0 for no match.
            "annotations": [
                dict(zip(names, row, strict=True), id=number) for number, row in enumerate(rows, 1)
            ],
        }
        coco.createIndex()
        return coco

    with _QUIET, contextlib.redirect_stdout(io.StringIO()):
        scorer: Any = COCOeval(
            index(truth.item_pages, truth.xywh, truth.classes, "iscrowd", truth.crowd),
            index(found.pages, found.xywh, found.classes, "score", found.scores),
            "bbox",
        )
        scorer.params.maxDets = [cap or len(found) + 1]
        scorer.params.areaRng, scorer.params.areaRngLbl = [[0, np.inf]], ["all"]
        scorer.evaluate()
        scorer.accumulate()
    # `scorer.stats` is only right for a cap of 100.
    precision = scorer.eval["precision"][..., 0, 0].mean(axis=1).T
    return np.asarray(np.where(precision < 0, np.nan, precision), np.float64)
