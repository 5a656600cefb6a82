"""Draw batches of pages: at random within each stratum, and most where answers are in doubt."""

from dataclasses import dataclass

import numpy as np

from templateleak_core.arrays import Floats, Ints
from templateleak_core.review.frame import EDGES, STRATA

BATCH = 20
_MIDDLES = np.array([0, *((EDGES[:-1] + EDGES[1:]) / 2), 1])
_SMOOTHING, _PRIOR_ANSWERS, _PRIOR_WIDTH = 0.1, 3, 0.08
_LEAST_VARIANCE = 0.05
"""No stratum is ever taken as settled, which also keeps early luck from biasing the estimates."""
_SIZE_POWER = 1.6
"""2 would be Neyman's allocation, which leaves too few answers near τ to place it."""


@dataclass(frozen=True, eq=False)
class Sample:
    """Drawn rows of a frame, as parallel arrays."""

    rows: Ints
    batches: Ints
    probabilities: Floats
    """The chance of being drawn in that batch, for a row that no earlier batch had drawn."""

    @staticmethod
    def none() -> "Sample":
        return Sample(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0))

    def __len__(self) -> int:
        return len(self.rows)

    def __add__(self, other: "Sample") -> "Sample":
        return Sample(
            *map(np.concatenate, zip(vars(self).values(), vars(other).values(), strict=True))
        )


def draw_batch(
    strata: Ints, earlier: Sample, answers: Floats, tau: float, rng: np.random.Generator
) -> Sample:
    """In random order, so that any first part of it is a random sample too.

    `answers` has one for each earlier draw: 1 for same, 0 for different, 0.5 for unsure, or NaN.
    """
    sizes, drawn = (np.bincount(s, minlength=STRATA) for s in (strata, strata[earlier.rows]))
    worth = sizes**_SIZE_POWER * _variances(strata[earlier.rows], answers, tau)
    counts = drawn.copy()
    for _ in range(min(BATCH, len(strata) - len(earlier))):
        gains = np.where(counts, worth / np.maximum(counts * (counts + 1), 1), np.inf)
        counts[np.where(counts < sizes, gains, -1).argmax()] += 1
    wanted, fresh = counts - drawn, np.setdiff1d(np.arange(len(strata)), earlier.rows)
    picks = [
        rng.choice(fresh[strata[fresh] == s], wanted[s], False) for s in np.flatnonzero(wanted)
    ]
    rows = rng.permutation(np.concatenate([fresh[:0], *picks]))
    # One of each new stratum comes first, so that estimates soon cover them all.
    later = np.ones(len(rows), bool)
    later[np.unique(strata[rows], return_index=True)[1]] = False
    rows = rows[np.argsort(later | (drawn[strata[rows]] > 0), kind="stable")]
    batch = np.full(len(rows), earlier.batches.max(initial=0) + 1)
    return Sample(rows, batch, wanted[strata[rows]] / (sizes - drawn)[strata[rows]])


def weights(strata: Ints, sample: Sample, answers: Floats) -> Floats:
    """How many pages each draw stands for: 1 / its chance of having been drawn and answered."""
    own, answered = strata[sample.rows], ~np.isnan(answers)
    first = np.unique(sample.batches * STRATA + own, return_index=True)[1]
    missed = np.ones(STRATA)
    np.multiply.at(missed, own[first], 1 - sample.probabilities[first])
    response = np.bincount(own, answered, STRATA)[own] / np.bincount(own, minlength=STRATA)[own]
    return np.asarray(answered / ((1 - missed[own]) * np.where(answered, response, 1)))


def _variances(strata: Ints, answers: Floats, tau: float) -> Floats:
    """Of an answer in each stratum, from those near it. Until they come, τ is taken to be right."""
    answered = ~np.isnan(answers)
    nearness = np.exp(-0.5 * ((_MIDDLES[:, None] - _MIDDLES[strata[answered]]) / _SMOOTHING) ** 2)
    prior = 1 / (1 + np.exp((tau - _MIDDLES) / _PRIOR_WIDTH))
    same = (nearness @ answers[answered] + _PRIOR_ANSWERS * prior) / (
        nearness.sum(1) + _PRIOR_ANSWERS
    )
    return np.asarray(same * (1 - same) + _LEAST_VARIANCE)
