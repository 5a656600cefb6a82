"""Reviews of made-up test sets whose truth is known."""

import numpy as np

from templateleak_core.leakage.review.estimates import estimate
from templateleak_core.leakage.review.sampling import (
    Sample,
    draw_batch,
    sampling_weights,
    strata_of,
)

TAU = 0.8
NO_DRAWS = Sample(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0))


def with_next_batch(strata, sample, answers, tau, rng):
    batch = draw_batch(strata, sample, answers, tau, rng)
    return Sample(*map(np.concatenate, zip(sample, batch, strict=True)))


def population(kind, rng, size=2000):
    """Return each page's similarity, and whether its nearest page has its template."""
    bands = rng.choice(4, size, p=[0.25, 0.3, 0.3, 0.15])
    choices = [np.full(size, -1.0), rng.uniform(0.1, 0.7, size), rng.uniform(0.6, 1, size), 1.0]
    similarity = np.choose(bands, choices)
    chance = {
        "right τ": 1 / (1 + np.exp((0.8 - similarity) / 0.03)),
        "τ too high": 1 / (1 + np.exp((0.45 - similarity) / 0.1)),
        "τ too low": 1 / (1 + np.exp((0.92 - similarity) / 0.03)),
        "misses below the floor": 0.25 + 0.7 * similarity.clip(0),
    }[kind]
    return similarity, rng.random(size) < chance


def truth(similarity, same, tau=TAU):
    matched = similarity >= tau
    right = (matched & same).sum()
    return {
        "overlap": same.mean(),
        "precision": right / matched.sum(),
        "recall": right / same.sum(),
        "f1": 2 * right / (matched.sum() + same.sum()),
    }


def review(similarity, same, labels, rng, taus=(TAU,), unsure=0.0):
    """As on the screen, the next batch is drawn while a few pairs still wait."""
    strata, sample, answers = strata_of(similarity), NO_DRAWS, np.empty(0)
    given = np.where(rng.random(len(same)) < unsure, 0.5, same)
    while (~np.isnan(answers)).sum() < labels:
        sample = with_next_batch(strata, sample, answers, TAU, rng)
        drawn = len(sample.rows)
        done = labels if drawn in (len(same), labels) else min(drawn - 4, labels)
        answers = np.where(np.arange(drawn) < done, given[sample.rows], np.nan)
    return estimate(
        similarity, sample.rows, answers, sampling_weights(strata, sample, answers), list(taus), TAU
    )


def bias_and_coverage(kind, labels, runs, tau=TAU):
    rng = np.random.default_rng(0)
    similarity, same = population(kind, rng)
    wanted, found = truth(similarity, same, tau), []
    for _ in range(runs):
        estimates = review(similarity, same, labels, rng, [tau])
        found.append({"overlap": estimates.overlap, **estimates.curve[tau]})
    return {
        measure: (
            np.mean([run[measure].value for run in found]) - value,
            np.mean(
                [run[measure].low - 1e-9 <= value <= run[measure].high + 1e-9 for run in found]
            ),
            np.mean([run[measure].high - run[measure].low for run in found]),
        )
        for measure, value in wanted.items()
    }
