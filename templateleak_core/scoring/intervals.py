"""Intervals from resampling whole groups of test pages, since pages are not independent."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from templateleak_core._runtime.arrays import Flags, Floats, Ints
from templateleak_core._runtime.compiled import map_threads
from templateleak_core._runtime.progress import Progress, silent
from templateleak_core.similarity.matching.forest import components

RESAMPLES = 500
MIN_EFFECTIVE = 8
_CONFIDENCE = 0.95


@dataclass(frozen=True, eq=False)
class Resampling:
    """What is resampled. `unit` is `group`, `document`, or None if there are too few of both."""

    unit: str | None
    overlap_units: float
    """The effective number in that slice: (Σw)² / Σw², with w in boxes."""
    novel_units: float
    labels: Ints = field(repr=False)
    """Each page's unit, or -1 for a page in neither slice."""


def plan_resampling(
    documents: Ints, clusters: Ints, boxes: Ints, overlap: Flags, novel: Flags
) -> Resampling:
    """Groups are pages linked by document or by template. All arguments are by page."""
    members = overlap | novel
    pages = np.flatnonzero(members)

    def links(labels: Ints) -> Ints:
        """For each member, the first member with its label."""
        _, first, inverse = np.unique(labels[pages], return_index=True, return_inverse=True)
        return pages[first[inverse]]

    for unit, ties in (("group", [documents, clusters]), ("document", [documents])):
        ends = np.concatenate([links(labels) for labels in ties])
        labels = components(np.tile(pages, len(ties)), ends, members)
        counts = [effective(np.bincount(labels[part], boxes[part])) for part in (overlap, novel)]
        if min(counts) >= MIN_EFFECTIVE:
            return Resampling(unit, counts[0], counts[1], labels)
    return Resampling(None, counts[0], counts[1], labels)


def effective(weights: np.ndarray) -> float:
    """How many equal units would carry as much information as these unequal ones."""
    return float(weights.sum() ** 2 / (weights**2).sum()) if weights.any() else 0.0


def margins(
    plan: Resampling,
    statistics: Callable[[Floats], Sequence[float]],
    seed: int,
    progress: Progress = silent,
) -> Floats:
    """Half the width of each statistic's 95% interval. `statistics` takes a weight for each page.

    One draw weights both slices, as a group can have pages in both. The resamples' deviation is
    too small when units are few, so it is widened as for a mean of that many: by √(n / (n − 1)),
    and by Student's t in place of the normal quantile.
    """
    from scipy.special import stdtrit

    units = int(plan.labels.max()) + 1

    def resample(number: int) -> Sequence[float]:
        drawn = np.random.default_rng([seed, number]).integers(units, size=units)
        return statistics(np.bincount(drawn, minlength=units + 1).astype(np.float64)[plan.labels])

    rows = []
    for row in map_threads(resample, range(RESAMPLES)):
        rows.append(row)
        progress("Working out the intervals", len(rows) / RESAMPLES)
    count = min(plan.overlap_units, plan.novel_units)
    widening = math.sqrt(count / (count - 1)) * stdtrit(count - 1, (1 + _CONFIDENCE) / 2)
    deviations = np.ma.masked_invalid(rows).std(axis=0, ddof=1).filled(np.nan)
    return np.asarray(widening * deviations, np.float64)
