"""The two measures: title F1, as the FinTOC shared task scores it, and macro F1 over segments."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import astuple, dataclass, fields
from typing import Any

import msgspec
from rapidfuzz import fuzz, process

from templateleak_core.datasets.dataset import Title
from templateleak_core.titles.numbering import normalise_title

_MIN_RATIO = 85


@dataclass(frozen=True)
class Counts:
    """How many items were predicted, how many are true, and how many of those agree."""

    right: int = 0
    predicted: int = 0
    true: int = 0

    def __add__(self, other: "Counts") -> "Counts":
        return Counts(*(a + b for a, b in zip(astuple(self), astuple(other), strict=True)))

    @property
    def f1(self) -> float:
        return 2 * self.right / max(self.predicted + self.true, 1)

    @property
    def precision(self) -> float:
        return self.right / max(self.predicted, 1)

    @property
    def recall(self) -> float:
        return self.right / max(self.true, 1)


@dataclass(frozen=True)
class Tally:
    """The counts behind both measures, which add up over documents. Jobs store the fields."""

    titles: Counts = Counts()
    """Titles, compared without their leading numbering, case and punctuation."""
    as_written: Counts = Counts()
    """Titles, compared as they are written."""
    title_segments: Counts = Counts()
    segments: int = 0
    same_depth: int = 0
    """How many of the right titles also have the right depth."""

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(*(getattr(self, f.name) + getattr(other, f.name) for f in fields(self)))

    @property
    def macro_f1(self) -> float:
        """The mean F1 of the two classes of segment."""
        title, total = self.title_segments, self.segments
        right = total - title.predicted - title.true + title.right
        return (title.f1 + Counts(right, total - title.predicted, total - title.true).f1) / 2

    def to_dict(self) -> dict[str, float]:
        return {
            "titles": self.titles.true,
            "title_f1": self.titles.f1,
            "precision": self.titles.precision,
            "recall": self.titles.recall,
            "title_f1_as_written": self.as_written.f1,
            "macro_f1": self.macro_f1,
            "same_depth": self.same_depth / max(self.titles.right, 1),
        }


class Validation(msgspec.Struct, frozen=True):
    """A cross-validation. Jobs store it, so a renamed field needs a step in `jobs.MIGRATIONS`."""

    unit: str
    """What is kept within one fold: `document` or `template`."""
    units: int
    folds: int
    tallies: dict[int, Tally]
    """By file index, each document's tally under the model that was not trained on it."""

    @property
    def total(self) -> Tally:
        return sum(self.tallies.values(), Tally())

    def to_dict(self) -> dict[str, Any]:
        return {"units": self.units, "folds": self.folds, **self.total.to_dict()}


def pair_up(predicted: Sequence[str], true: Sequence[str]) -> list[tuple[int, int]]:
    """Return the indices of the most one-to-one pairs whose Levenshtein ratio is above 0.85."""
    from scipy.optimize import linear_sum_assignment

    if not predicted or not true:
        return []
    ratios = process.cdist(predicted, true, scorer=fuzz.ratio).round(3)
    close = ratios > _MIN_RATIO
    rows, columns = linear_sum_assignment(close * (1e6 + ratios.astype(float)), maximize=True)
    return [(int(a), int(b)) for a, b in zip(rows, columns, strict=True) if close[a, b]]


def match_titles(
    predicted: Sequence[Title],
    true: Sequence[Title],
    normalise: Callable[[str], str] = normalise_title,
) -> list[tuple[Title, Title]]:
    """Pair predicted with true titles page by page, comparing their normalised texts."""
    pages = defaultdict[int, tuple[list[Title], list[Title]]](lambda: ([], []))
    for side, titles in enumerate((predicted, true)):
        for title in titles:
            pages[title.page][side].append(title)
    return [
        (found[a], gold[b])
        for found, gold in pages.values()
        for a, b in pair_up([normalise(t.text) for t in found], [normalise(t.text) for t in gold])
    ]
