"""One model's predictions, matched once, and then scored on any set of pages."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from templateleak_core.arrays import Flags, Floats, Ints
from templateleak_core.predictions.mapped import Mapped
from templateleak_core.predictions.truth import Truth


@dataclass(frozen=True)
class SliceScore(ABC):
    """Scores run from 0 to 1, and are None where there is nothing to find."""

    pages: int
    score: float | None
    per_class: dict[str, float | None]

    @property
    @abstractmethod
    def items(self) -> int:
        """True boxes or entities."""

    @abstractmethod
    def row(self) -> dict[str, float | None]:
        """Every figure, under its name in tables for programs."""


@dataclass(frozen=True)
class EmptyPages:
    """False positives on the pages that have nothing to find."""

    pages: int
    false_positives: int
    confident_false_positives: int
    pages_with_confident: int


class ScoredModel(ABC):
    """`cap` limits the detections of a class on a page, and `scorer` is one of `SCORERS`.

    Both are for boxes alone.
    """

    truth: Truth
    predictions: Mapped

    @abstractmethod
    def tally(self, weights: Floats, cap: int | None) -> Floats:
        """Under these page weights, a row of figures for each class, from which `total` follows."""

    @abstractmethod
    def total(self, tally: Floats) -> float | None:
        """The score over these rows of a tally."""

    @abstractmethod
    def present(self, tally: Floats) -> Flags:
        """The rows whose class has a true item."""

    @abstractmethod
    def slice_score(self, pages: Flags, cap: int, scorer: str = "fast") -> SliceScore: ...

    @abstractmethod
    def on_empty(self, pages: Flags) -> EmptyPages: ...

    @abstractmethod
    def worst_first(self, pages: Flags) -> Ints: ...

    def score(self, pages: Flags, cap: int) -> float | None:
        return self.total(self.tally(pages.astype(np.float64), cap))

    def warnings(self, cap: int, scorer: str) -> list[str]:
        return list(self.predictions.warnings)
