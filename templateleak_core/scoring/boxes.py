"""A detector's boxes, scored by COCO's mAP@0.50:0.95."""

import hashlib
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from templateleak_core.arrays import Flags, Floats, Ints
from templateleak_core.phrases import counted
from templateleak_core.predictions.mapping import Predictions
from templateleak_core.predictions.truth import BoxTruth
from templateleak_core.scoring.hits import match
from templateleak_core.scoring.model import EmptyPages, ScoredModel, SliceScore
from templateleak_core.scoring.precision import Ranking, page_scores
from templateleak_core.scoring.reference import reference_precision
from templateleak_core.workspace.memory import Memory

CONFIDENT = 0.25
"""The confidence from which a detection would be shown to a user: ultralytics' default."""


@dataclass(frozen=True)
class BoxScore(SliceScore):
    boxes: int
    ap50: float | None
    uncapped: float | None
    """`score` with no limit on the detections of a page."""

    @property
    def items(self) -> int:
        return self.boxes

    def row(self) -> dict[str, float | None]:
        own = {"boxes": self.boxes, "map": self.score, "ap50": self.ap50}
        by_class = {f"ap_{label}": score for label, score in self.per_class.items()}
        return own | {"uncapped_map": self.uncapped} | by_class


class ScoredBoxes(ScoredModel):
    truth: BoxTruth
    predictions: Predictions

    def __init__(self, truth: BoxTruth, predictions: Predictions) -> None:
        self.truth, self.predictions = truth, predictions
        self.hits = match(truth, predictions.detections)
        self._ranking = Ranking.of(truth, self.hits)
        self._most = int(self.hits.ranks.max(initial=-1)) + 1
        self._precisions: Memory[Floats] = Memory(512)

    def tally(self, weights: Floats, cap: int | None) -> Floats:
        """Each class's AP under these page weights, or NaN if it has no true box."""
        return np.asarray(self._ranking.precision(weights, cap).mean(axis=1))

    def total(self, tally: Floats) -> float | None:
        return mean_or_none(tally)

    def present(self, tally: Floats) -> Flags:
        return ~np.isnan(tally)

    def score(self, pages: Flags, cap: int) -> float | None:
        return mean_or_none(self._precision(pages, cap, "fast"))

    def slice_score(self, pages: Flags, cap: int, scorer: str = "fast") -> BoxScore:
        precision = self._precision(pages, cap, scorer)
        dataset = self.truth.dataset
        used = np.flatnonzero(dataset.class_counts.any(axis=1))
        return BoxScore(
            pages=int(pages.sum()),
            boxes=int(self.truth.page_counts[pages].sum()),
            score=mean_or_none(precision),
            ap50=mean_or_none(precision[:, 0]),
            uncapped=mean_or_none(self._precision(pages, None, scorer)),
            per_class={dataset.classes[index]: mean_or_none(precision[index]) for index in used},
        )

    def on_empty(self, pages: Flags) -> EmptyPages:
        found, confident = np.diff(self.hits.offsets)[pages], self.confident_counts[pages]
        return EmptyPages(
            int(pages.sum()), int(found.sum()), int(confident.sum()), int((confident > 0).sum())
        )

    def worst_first(self, pages: Flags) -> Ints:
        """By each page's own mAP. An empty page counts as 0 if it has a confident prediction."""
        chosen = np.flatnonzero(pages)
        scores, false = self.page_scores[chosen], self.confident_counts[chosen]
        empty = np.isnan(scores)
        return chosen[np.lexsort((-false * empty, np.where(empty, false == 0, scores)))]

    def warnings(self, cap: int, scorer: str) -> list[str]:
        pages, _, counts = self.truth.cells
        dense = len(np.unique(pages[counts > cap]))
        busy = len(np.unique(self.hits.detections.pages[self.hits.ranks == cap]))
        full = self.slice_score(np.ones(len(self.truth), bool), cap, scorer)
        if not (dense or busy) or full.score is None or full.uncapped is None:
            return list(self.predictions.warnings)
        causes = [
            f"more {what} than that on {counted(count, 'page')}"
            for what, count in (("true boxes", dense), ("predictions", busy))
            if count
        ]
        return [
            *self.predictions.warnings,
            f"COCO's cap counts at most {cap:,} detections of a class on a page. There are "
            f"{' and '.join(causes)}. The full score is {full.score * 100:.1f} with the cap, and "
            f"{full.uncapped * 100:.1f} uncapped.",
        ]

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
