"""A review's saved draws and answers: which pairs come next, and what the answers add up to."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from templateleak_core._runtime.arrays import Floats
from templateleak_core._runtime.workspace import execute, now, transaction
from templateleak_core.leakage.identity import page_id
from templateleak_core.leakage.review.estimates import Estimates, estimate
from templateleak_core.leakage.review.labels import Label, consensus, saved_labels
from templateleak_core.leakage.review.sampling import (
    Sample,
    SamplingFrame,
    as_next_batch,
    draw_batch,
    sampling_weights,
)
from templateleak_core.similarity.signals.registry import signal_named

_COLUMNS = ["row", "batch", "probability", "partner", "similarity"]


@dataclass(frozen=True, eq=False)
class Review:
    """A snapshot of the workspace's draws and labels for one sampling frame."""

    frame: SamplingFrame
    draws: pd.DataFrame
    """The drawn rows of the frame, in the order that they are asked about."""
    labels: pd.DataFrame
    """All of the data set's labels, including imported ones and those of other frames."""

    @staticmethod
    def read(frame: SamplingFrame) -> "Review":
        labels = _with_rows(frame, saved_labels(frame.dataset))
        review = Review(frame, _saved_draws(frame), labels)
        undrawn = review.frame_labels[~review.frame_labels["row"].isin(review.draws["row"])]
        if not len(undrawn):
            return review
        # A colleague's random sample of a stratum, joined to ours, is still a random sample of it.
        rows = undrawn["row"].drop_duplicates().to_numpy(np.int64)
        return review._with_batch(as_next_batch(frame.strata, review.sample, rows))

    @cached_property
    def frame_labels(self) -> pd.DataFrame:
        return self.labels[(self.labels["frame"] == self.frame.key) & self.labels["row"].notna()]

    @cached_property
    def sample(self) -> Sample:
        rows, batches = (self.draws[column].to_numpy(np.int64) for column in ("row", "batch"))
        return Sample(rows, batches, self.draws["probability"].to_numpy(np.float64))

    @cached_property
    def answers(self) -> Floats:
        """The reviewers' consensus on each draw, or NaN if nobody has answered it."""
        return consensus(self.frame_labels).reindex(self.sample.rows).to_numpy(np.float64)

    @cached_property
    def weights(self) -> Floats:
        return sampling_weights(self.frame.strata, self.sample, self.answers)

    @cached_property
    def estimates(self) -> Estimates | None:
        taus = (np.arange(round(100 * self.frame.floor), 101) / 100).tolist()
        default_tau = signal_named(self.frame.grouping.signal).default_tau
        return estimate(
            self.frame.similarity, self.sample.rows, self.answers, self.weights, taus, default_tau
        )

    def waiting(self, reviewer: str | None) -> list[int]:
        """Return the drawn rows that this reviewer has not answered; with None, that nobody has."""
        labels, rows = self.frame_labels, self.draws["row"]
        if reviewer is not None:
            labels = labels[labels["reviewer"] == reviewer]
        return [int(row) for row in rows[~rows.isin(labels["row"])]]

    def with_next_batch(self, tau: float, seed: int) -> "Review":
        """Draw and save another batch, unless another browser tab has done so meanwhile."""
        rng = np.random.default_rng([seed, len(self.draws)])
        return self._with_batch(draw_batch(self.frame.strata, self.sample, self.answers, tau, rng))

    def _with_batch(self, batch: Sample) -> "Review":
        frame = self.frame
        columns = (column.tolist() for column in batch)
        rows = [(frame.key, *draw, *frame.partner(draw[0])) for draw in zip(*columns, strict=True)]
        count = "SELECT count(*) FROM draws WHERE frame = ?"
        insert = f"INSERT INTO draws (frame, {', '.join(_COLUMNS)}) VALUES (?, ?, ?, ?, ?, ?)"
        with transaction() as database:
            if database.execute(count, (frame.key,)).fetchone()[0] == len(self.draws):
                database.executemany(insert, rows)
        return Review.read(frame)

    def pair(self, row: int) -> tuple[int, int]:
        """Return the reference page and the target page of a drawn row."""
        partner = int(self._draw(row)["partner"])
        return int(self.frame.references[partner]), int(self.frame.pages[row])

    def label(self, label_id: str, row: int, answer: str, reviewer: str, settings: str) -> Label:
        first, second = (page_id(self.frame.dataset, page) for page in self.pair(row))
        draw = self._draw(row)
        how = int(draw["batch"]), float(draw["probability"]), float(draw["similarity"])
        return Label(
            label_id, first, second, answer, reviewer, now(), settings, self.frame.key, row, *how
        )

    def _draw(self, row: int) -> pd.Series:
        return self.draws[self.draws["row"] == row].iloc[0]


def _saved_draws(frame: SamplingFrame) -> pd.DataFrame:
    query = f"SELECT {', '.join(_COLUMNS)} FROM draws WHERE frame = ? ORDER BY rowid"
    return pd.DataFrame(execute(query, frame.key), columns=_COLUMNS)


def _with_rows(frame: SamplingFrame, labels: pd.DataFrame) -> pd.DataFrame:
    """Give the imported labels of this frame their row in it, and their pair's similarity."""
    imported = (labels["frame"] == frame.key) & labels["row"].isna()
    pages = labels.loc[imported & labels["second"].isin(frame.pages), "second"]
    rows = np.searchsorted(frame.pages, pages)
    labels.loc[pages.index, "row"] = rows
    labels.loc[pages.index, "similarity"] = frame.similarity[rows].clip(0)
    return labels
