"""A frame's saved draws and answers: which pairs come next, and what the answers add up to."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from templateleak_core.arrays import Floats
from templateleak_core.auditing.identity import page_id
from templateleak_core.review.estimates import Estimates, estimate
from templateleak_core.review.frame import Frame
from templateleak_core.review.labels import Label, consensus, saved_labels
from templateleak_core.review.sampling import Sample, draw_batch, weights
from templateleak_core.signals.registry import signal_named
from templateleak_core.workspace.database import now, transaction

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
