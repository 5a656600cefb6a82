"""The scores, and the differences between slices, that get an interval."""

import math

import numpy as np

from templateleak_core.arrays import Floats
from templateleak_core.progress import Progress
from templateleak_core.scoring.model import ScoredModel, mean_or_none
from templateleak_core.scoring.resampling import Resampling, margins
from templateleak_core.scoring.result import Estimate
from templateleak_core.scoring.slicing import Slicing


def estimate_differences(
    model: ScoredModel,
    slicing: Slicing,
    balance: Floats | None,
    cap: int,
    plan: Resampling | None,
    seed: int,
    progress: Progress,
) -> list[Estimate]:
    """The gap, the inflation, the gap over shared classes, and the gap under `balance`.

    Then the scores of the annotated, the overlap and the novel pages.
    """

    def statistics(weights: Floats) -> list[float]:
        overlap, novel, annotated = (
            model.class_scores(weights * pages, cap)
            for pages in (slicing.overlap, slicing.novel, slicing.overlap | slicing.novel)
        )
        balanced = math.nan
        if balance is not None:
            first, second = (
                model.class_scores(weights * balance * pages, cap)
                for pages in (slicing.overlap, slicing.novel)
            )
            balanced = _mean(first - second)
        return [
            _mean(overlap) - _mean(novel),
            _mean(annotated) - _mean(novel),
            _mean(overlap - novel),
            balanced,
            *map(_mean, (annotated, overlap, novel)),
        ]

    values = statistics(np.ones(len(slicing.truth)))
    widths = [math.nan] * len(values)
    if plan and plan.unit:
        widths = margins(plan, statistics, seed, progress).tolist()
    floors = [-1.0] * 4 + [0.0] * 3
    return list(map(_estimate, values, widths, floors))


def _mean(scores: Floats) -> float:
    mean = mean_or_none(scores)
    return math.nan if mean is None else mean


def _estimate(value: float, margin: float, floor: float) -> Estimate:
    if math.isnan(value) or math.isnan(margin):
        return Estimate(None if math.isnan(value) else value)
    return Estimate(value, max(value - margin, floor), min(value + margin, 1.0))
