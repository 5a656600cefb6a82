"""The two measures: title F1, as the shared task scores it, and macro F1 over segments."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import astuple, dataclass, fields
from typing import Any

import msgspec
from rapidfuzz import fuzz, process

from templateleak_core.datasets.dataset import Title
from templateleak_core.titles.numbering import bare

_RATIO = 85


@dataclass(frozen=True)
class Counts:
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
    titles: Counts = Counts()
    """With leading numbering, case and punctuation ignored."""
    as_written: Counts = Counts()
    title_segments: Counts = Counts()
    segments: int = 0
    same_depth: int = 0
    """Of the titles that are right."""

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(*(getattr(self, f.name) + getattr(other, f.name) for f in fields(self)))

    @property
    def macro_f1(self) -> float:
        """The mean F1 of the two classes of segment."""
        own, total = self.title_segments, self.segments
        right = total - own.predicted - own.true + own.right
        return (own.f1 + Counts(right, total - own.predicted, total - own.true).f1) / 2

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
    """Stored with jobs: to rename or remove a field, add a step to `jobs.MIGRATIONS`."""

    unit: str
    """What is kept whole: `document` or `template`."""
    units: int
    folds: int
    tallies: dict[int, Tally]
    """Each document's, from the model that did not see it."""

    @property
    def total(self) -> Tally:
        return sum(self.tallies.values(), Tally())

    def to_dict(self) -> dict[str, Any]:
        return {"units": self.units, "folds": self.folds, **self.total.to_dict()}


def pair_up(predicted: Sequence[str], true: Sequence[str]) -> list[tuple[int, int]]:
    """The most one-to-one pairs whose Levenshtein ratio is above 0.85."""
    from scipy.optimize import linear_sum_assignment

    if not predicted or not true:
        return []
    ratios = process.cdist(predicted, true, scorer=fuzz.ratio).round(3)
    close = ratios > _RATIO
    rows, columns = linear_sum_assignment(close * (1e6 + ratios.astype(float)), maximize=True)
    return [(int(a), int(b)) for a, b in zip(rows, columns, strict=True) if close[a, b]]


def matched(
    predicted: Sequence[Title], true: Sequence[Title], form: Callable[[str], str] = bare
) -> list[tuple[Title, Title]]:
    """Within each page. By default, leading numbering, case and punctuation are ignored."""
    pages = defaultdict[int, tuple[list[Title], list[Title]]](lambda: ([], []))
    for side, titles in enumerate((predicted, true)):
        for title in titles:
            pages[title.page][side].append(title)
    return [
        (own[a], gold[b])
        for own, gold in pages.values()
        for a, b in pair_up([form(t.text) for t in own], [form(t.text) for t in gold])
    ]
