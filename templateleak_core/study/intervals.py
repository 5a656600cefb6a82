"""An interval for a mean over runs, which covers both the runs and the test groups."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from templateleak_core.arrays import Floats, Ints
from templateleak_core.scoring.resampling import MIN_EFFECTIVE, RESAMPLES
from templateleak_core.scoring.result import Estimate

_CONFIDENCE = 0.95


def mean_with_interval(
    by_run: Callable[[Floats], Sequence[float]], groups: Ints, effective: float, seed: int
) -> Estimate:
    """`by_run` gives each run's figure, or NaN, under a weight for each of the data set's pages.

    The mean's variance is that between runs, plus that from resampling the groups that are not
    -1, of which `effective` count. Welch and Satterthwaite give the degrees of freedom.
    """
    from scipy.special import stdtrit

    values = np.ma.masked_invalid(by_run(np.ones(len(groups)))).compressed()
    if len(values) < 2 or effective < MIN_EFFECTIVE:
        return Estimate(float(values.mean()) if len(values) else None)
    units, rng = int(groups.max()) + 1, np.random.default_rng(seed)
    weights = (
        np.bincount(rng.integers(units, size=units), minlength=units + 1).astype(np.float64)[groups]
        for _ in range(RESAMPLES)
    )
    means = np.ma.masked_invalid([by_run(own) for own in weights]).mean(axis=1)
    runs = float(values.var(ddof=1)) / len(values)
    pages = float(means.var(ddof=1)) * effective / (effective - 1)
    spread = runs**2 / (len(values) - 1) + pages**2 / (effective - 1)
    if not spread:
        return Estimate(float(values.mean()))
    freedom = (runs + pages) ** 2 / spread
    margin = float(stdtrit(freedom, (1 + _CONFIDENCE) / 2)) * math.sqrt(runs + pages)
    mean = float(values.mean())
    return Estimate(mean, mean - margin, mean + margin)
