"""The scores, and the differences between slices, that get an interval."""

import math

import numpy as np

from templateleak_core.arrays import Floats
from templateleak_core.progress import Progress
from templateleak_core.scoring.model import ScoredModel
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

    def score(tally: Floats) -> float:
        total = model.total(tally)
        return math.nan if total is None else total

    def shared_gap(overlap: Floats, novel: Floats) -> float:
        both = model.present(overlap) & model.present(novel)
        return score(overlap[both]) - score(novel[both])

    def statistics(weights: Floats) -> list[float]:
        slices = slicing.overlap, slicing.novel
        tallies = [model.tally(weights * pages, cap) for pages in slices]
        overlap, novel = map(score, tallies)
        annotated = score(model.tally(weights * (slicing.overlap | slicing.novel), cap))
        balanced = math.nan
        if balance is not None:
            balanced = shared_gap(*(model.tally(weights * balance * p, cap) for p in slices))
        shared = shared_gap(*tallies)
        return [overlap - novel, annotated - novel, shared, balanced, annotated, overlap, novel]

    values = statistics(np.ones(len(slicing.truth)))
    widths = [math.nan] * len(values)
    if plan and plan.unit:
        widths = margins(plan, statistics, seed, progress).tolist()
    floors = [-1.0] * 4 + [0.0] * 3
    return list(map(_estimate, values, widths, floors))


def _estimate(value: float, margin: float, floor: float) -> Estimate:
    if math.isnan(value) or math.isnan(margin):
        return Estimate(None if math.isnan(value) else value)
    return Estimate(value, max(value - margin, floor), min(value + margin, 1.0))
