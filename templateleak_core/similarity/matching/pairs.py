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
    def none() -> "Pairs":
        return Pairs(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0))

    def __len__(self) -> int:
        return len(self.similarity)

    def __getitem__(self, rows: Ints | Flags | slice) -> "Pairs":
        return Pairs(self.first[rows], self.second[rows], self.similarity[rows])

    def __add__(self, other: "Pairs") -> "Pairs":
        return Pairs.joined([self, other])

    @staticmethod
    def joined(parts: Sequence["Pairs"]) -> "Pairs":
        return Pairs(
            np.concatenate([part.first for part in parts]),
            np.concatenate([part.second for part in parts]),
            np.concatenate([part.similarity for part in parts]),
        )

    def strongest_first(self) -> "Pairs":
        """A total order, so that nothing depends on the order in which pairs were found."""
        return self[np.lexsort((self.first << 32 | self.second, -self.similarity))]


Sink = Callable[[Pairs], None]
"""Takes pairs in batches, from any thread, each pair once, with `first < second`."""


def reaches(similarity: Floats, tau: float) -> Flags:
    return similarity >= tau - TIE
