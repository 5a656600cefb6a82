"""Scored pairs, and what it means for one to reach a threshold."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from templateleak_core._runtime.arrays import Flags, Floats, Ints

TIE = 1e-9
"""Similarities this close to a threshold reach it, so that rounding never decides a tie."""


@dataclass(frozen=True)
class Pairs:
    """Parallel arrays: `first[i]` and `second[i]` have `similarity[i]`."""

    first: Ints
    second: Ints
    similarity: Floats

    @staticmethod
    def empty() -> "Pairs":
        return Pairs(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0))

    def __len__(self) -> int:
        return len(self.similarity)

    def __getitem__(self, rows: Ints | Flags | slice) -> "Pairs":
        return Pairs(self.first[rows], self.second[rows], self.similarity[rows])

    def __add__(self, other: "Pairs") -> "Pairs":
        return Pairs.concatenate([self, other])

    @staticmethod
    def concatenate(parts: Sequence["Pairs"]) -> "Pairs":
        return Pairs(
            np.concatenate([part.first for part in parts]),
            np.concatenate([part.second for part in parts]),
            np.concatenate([part.similarity for part in parts]),
        )

    def distinct(self) -> "Pairs":
        """Return each pair once, with `first < second`."""
        low, high = np.minimum(self.first, self.second), np.maximum(self.first, self.second)
        return Pairs(low, high, self.similarity)[np.unique(low << 32 | high, return_index=True)[1]]

    def strongest_first(self) -> "Pairs":
        """Sort by falling similarity, then by position, so that the input order never matters."""
        return self[np.lexsort((self.first << 32 | self.second, -self.similarity))]


Sink = Callable[[Pairs], None]
"""Receives a join's pairs in batches, from any thread, each pair once, with `first < second`."""
Score = Callable[[Ints, Ints], Floats]
"""Returns the similarity of each pair of pages, given as two parallel arrays."""


def reaches(similarity: Floats, tau: float) -> Flags:
    return similarity >= tau - TIE


def partner_pairs(partners: Ints) -> tuple[Ints, Ints]:
    """Turn a table with a row of partners for each page, padded with -1, into (pages, partners)."""
    return np.nonzero(partners >= 0)[0], partners[partners >= 0]
