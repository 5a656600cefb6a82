"""Intervals from resampling whole groups of test pages, since pages are not independent."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from templateleak_core._runtime.arrays import Flags, Floats, Ints
from templateleak_core._runtime.compiled import map_threads
from templateleak_core._runtime.messages import Progress
from templateleak_core.similarity.matching.forest import components

RESAMPLES = 500
MIN_EFFECTIVE = 8
_CONFIDENCE = 0.95


@dataclass(frozen=True, eq=False)
class Resampling:
    """What is resampled. `unit` is `group`, `document`, or None if there are too few of both."""

    unit: str | None
    overlap_units: float
    """The effective number of units in the overlap slice, with each weighted by its items."""
    novel_units: float
    labels: Ints = field(repr=False)
    """Each page's unit, or -1 for a page in neither slice."""


def plan_resampling(
    documents: Ints, clusters: Ints, items: Ints, overlap: Flags, novel: Flags
) -> Resampling:
    """Choose the unit to resample: groups if there are enough, and otherwise documents.

    A group is pages linked by document or by template. Every argument has a value for each page.
    """
    members = overlap | novel
    pages = np.flatnonzero(members)

    def links(labels: Ints) -> Ints:
        """For each page in a slice, return the first such page that has the same label."""
        _, first, inverse = np.unique(labels[pages], return_index=True, return_inverse=True)
        return pages[first[inverse]]

    for unit, ties in (("group", [documents, clusters]), ("document", [documents])):
        ends = np.concatenate([links(labels) for labels in ties])
        labels = components(np.tile(pages, len(ties)), ends, members)
        counts = [effective_size(np.bincount(labels[p], items[p])) for p in (overlap, novel)]
        if min(counts) >= MIN_EFFECTIVE:
            return Resampling(unit, counts[0], counts[1], labels)
    return Resampling(None, counts[0], counts[1], labels)


def effective_size(weights: np.ndarray) -> float:
    """Return (Σw)² / Σw²: how many equal units carry as much information as these unequal ones."""
    return float(weights.sum() ** 2 / (weights**2).sum()) if weights.any() else 0.0


def resampled_weights(units: Ints, rng: np.random.Generator) -> Floats:
    """Draw units with replacement, and return how often each page's was drawn: 0 for unit -1."""
    count = int(units.max()) + 1
    drawn = rng.integers(count, size=count)
    return np.bincount(drawn, minlength=count + 1).astype(np.float64)[units]


def t_quantile(degrees_of_freedom: float) -> float:
    """Return the number of standard errors in half of a 95% interval, by Student's t."""
    from scipy.special import stdtrit

    return float(stdtrit(degrees_of_freedom, (1 + _CONFIDENCE) / 2))


def margins(
    plan: Resampling, statistics: Callable[[Floats], Sequence[float]], seed: int, progress: Progress
) -> Floats:
    """Return half the width of each statistic's 95% interval. `statistics` takes page weights.

    One draw weights both slices, as a group can have pages in both. The resamples' deviation is
    too small when units are few, so it is widened as for a mean of that many: by √(n / (n − 1)),
    and by Student's t in place of the normal quantile.
    """

    def resample(number: int) -> Sequence[float]:
        return statistics(resampled_weights(plan.labels, np.random.default_rng([seed, number])))

    rows = []
    for row in map_threads(resample, range(RESAMPLES)):
        rows.append(row)
        progress("Working out the intervals", len(rows) / RESAMPLES)
    count = min(plan.overlap_units, plan.novel_units)
    widening = math.sqrt(count / (count - 1)) * t_quantile(count - 1)
    deviations = np.ma.masked_invalid(rows).std(axis=0, ddof=1).filled(np.nan)
    return np.asarray(widening * deviations, np.float64)
