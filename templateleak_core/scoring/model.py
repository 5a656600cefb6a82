"""One model's predictions, matched once, and then scored on any set of pages."""

import hashlib
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from templateleak_core.arrays import Flags, Floats, Ints
from templateleak_core.predictions.mapping import Predictions
from templateleak_core.scoring.hits import match
from templateleak_core.scoring.precision import Ranking, page_scores
from templateleak_core.scoring.reference import reference_precision
from templateleak_core.scoring.truth import Truth
from templateleak_core.workspace.memory import Memory

CONFIDENT = 0.25
"""The confidence from which a detection would be shown to a user: ultralytics' default."""


@dataclass(frozen=True)
class SliceScore:
    """Scores run from 0 to 1, and are None where there is no true box."""

    pages: int
    boxes: int
    score: float | None
    """COCO's mAP@0.50:0.95."""
    ap50: float | None
    uncapped: float | None
    """`score` with no limit on the detections of a page."""
    per_class: dict[str, float | None]


class ScoredModel:
    def __init__(self, truth: Truth, predictions: Predictions) -> None:
        self.truth, self.predictions = truth, predictions
        self.hits = match(truth, predictions.detections)
        self._ranking = Ranking.of(truth, self.hits)
        self._most = int(self.hits.ranks.max(initial=-1)) + 1
        self._precisions: Memory[Floats] = Memory(512)

    def class_scores(self, weights: Floats, cap: int | None) -> Floats:
        """Each class's AP under these page weights, or NaN if it has no true box."""
        return np.asarray(self._ranking.precision(weights, cap).mean(axis=1))

    def score(self, pages: Flags, cap: int) -> float | None:
        return mean_or_none(self._precision(pages, cap, "fast"))

    def slice_score(self, pages: Flags, cap: int, scorer: str = "fast") -> SliceScore:
        precision = self._precision(pages, cap, scorer)
        dataset = self.truth.dataset
        used = np.flatnonzero(dataset.class_counts.any(axis=1))
        return SliceScore(
            pages=int(pages.sum()),
            boxes=int(self.truth.page_counts[pages].sum()),
            score=mean_or_none(precision),
            ap50=mean_or_none(precision[:, 0]),
            uncapped=mean_or_none(self._precision(pages, None, scorer)),
            per_class={dataset.classes[index]: mean_or_none(precision[index]) for index in used},
        )

    def pages_over(self, cap: int) -> int:
        """How many pages have more detections of one class than this."""
        return len(np.unique(self.hits.detections.pages[self.hits.ranks == cap]))

    @cached_property
    def confident_counts(self) -> Ints:
        found = self.hits.detections
        return np.bincount(found.pages[found.scores >= CONFIDENT], minlength=len(self.truth))

    @cached_property
    def page_scores(self) -> Floats:
        return page_scores(self.truth, self.hits)

    def _precision(self, pages: Flags, cap: int | None, scorer: str) -> Floats:
        cap = None if cap is None or cap >= self._most else cap

        def work() -> Floats:
            if scorer == "fast" or not pages.any():
                return self._ranking.precision(pages.astype(np.float64), cap)
            return reference_precision(self.truth, self.predictions.detections, pages, cap)

        return self._precisions.get((hashlib.sha1(pages.tobytes()).digest(), cap, scorer), work)


def mean_or_none(values: Floats) -> float | None:
    """The mean of those that are not NaN: COCO leaves out a class that has no true box."""
    known = values[~np.isnan(values)]
    return float(known.mean()) if len(known) else None
