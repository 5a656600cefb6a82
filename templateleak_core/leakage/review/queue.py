"""A frame's saved draws and answers: which pairs come next, and what the answers add up to."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from templateleak_core._runtime.arrays import Floats, Ints
from templateleak_core._runtime.workspace import now, transaction
from templateleak_core.leakage.identity import page_id
from templateleak_core.leakage.review.estimates import Estimates, estimate
from templateleak_core.leakage.review.frame import EDGES, STRATA, Frame
from templateleak_core.leakage.review.labels import Label, consensus, saved_labels
from templateleak_core.similarity.signals.registry import signal_named

# MERGED: Draw batches of pages: at random within each stratum, and most where answers are in
# MERGED: doubt.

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


_COLUMNS = ["row", "batch", "probability", "partner", "similarity"]


@dataclass(frozen=True, eq=False)
class Review:
    frame: Frame
    draws: pd.DataFrame
    """In the order that they are asked."""
    labels: pd.DataFrame
    """All of the data set's, whatever their frame."""

    @staticmethod
    def read(frame: Frame) -> "Review":
        with transaction() as database:
            query = f"SELECT {', '.join(_COLUMNS)} FROM draws WHERE frame = ? ORDER BY rowid"
            draws = pd.DataFrame(database.execute(query, (frame.key,)).fetchall(), columns=_COLUMNS)
        return Review(frame, draws, saved_labels(frame.dataset))

    @cached_property
    def own_labels(self) -> pd.DataFrame:
        return self.labels[self.labels["frame"] == self.frame.key]

    @cached_property
    def sample(self) -> Sample:
        rows, batches = (self.draws[column].to_numpy(np.int64) for column in ("row", "batch"))
        return Sample(rows, batches, self.draws["probability"].to_numpy(np.float64))

    @cached_property
    def answers(self) -> Floats:
        return consensus(self.own_labels).reindex(self.sample.rows).to_numpy(np.float64)

    @cached_property
    def weights(self) -> Floats:
        return weights(self.frame.strata, self.sample, self.answers)

    @cached_property
    def estimates(self) -> Estimates | None:
        taus = (np.arange(round(100 * self.frame.floor), 101) / 100).tolist()
        usual = signal_named(self.frame.grouping.signal).default_tau
        return estimate(
            self.frame.similarity, self.sample.rows, self.answers, self.weights, taus, usual
        )

    def waiting(self, reviewer: str | None) -> list[int]:
        """The drawn rows that this reviewer has not answered; with None, that nobody has."""
        labels = self.own_labels
        answered = (
            labels["row"] if reviewer is None else labels["row"][labels["reviewer"] == reviewer]
        )
        return [int(row) for row in self.draws["row"][~self.draws["row"].isin(answered)]]

    def with_next_batch(self, tau: float, seed: int) -> "Review":
        """If another tab has drawn it meanwhile, that one stands."""
        frame, rng = self.frame, np.random.default_rng([seed, len(self.draws)])
        batch = draw_batch(frame.strata, self.sample, self.answers, tau, rng)
        columns = (batch.rows.tolist(), batch.batches.tolist(), batch.probabilities.tolist())
        rows = [(frame.key, *draw, *frame.partner(draw[0])) for draw in zip(*columns, strict=True)]
        with transaction() as database:
            count = "SELECT count(*) FROM draws WHERE frame = ?"
            if database.execute(count, (frame.key,)).fetchone()[0] == len(self.draws):
                insert = (
                    f"INSERT INTO draws (frame, {', '.join(_COLUMNS)}) VALUES (?, ?, ?, ?, ?, ?)"
                )
                database.executemany(insert, rows)
        return Review.read(frame)

    def pair(self, row: int) -> tuple[int, int]:
        """The reference page and the target page."""
        return int(self.frame.references[int(self._draw(row)["partner"])]), int(
            self.frame.pages[row]
        )

    def label(self, label_id: str, row: int, answer: str, reviewer: str, settings: str) -> Label:
        first, second = (page_id(self.frame.dataset, page) for page in self.pair(row))
        draw = self._draw(row)
        how = int(draw["batch"]), float(draw["probability"]), float(draw["similarity"])
        return Label(
            label_id, first, second, answer, reviewer, now(), settings, self.frame.key, row, *how
        )

    def _draw(self, row: int) -> pd.Series:
        return self.draws[self.draws["row"] == row].iloc[0]
