"""The two measures: title F1, as the shared task scores it, and macro F1 over segments."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import astuple, dataclass

from rapidfuzz import fuzz, process

from templateleak_core.titles.numbering import bare
from templateleak_core.titles.title import Title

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


def macro_f1(titles: Counts, segments: int) -> float:
    """The mean over the two classes, from the counts of title segments and the number of all."""
    right = segments - titles.predicted - titles.true + titles.right
    others = Counts(right, segments - titles.predicted, segments - titles.true)
    return (titles.f1 + others.f1) / 2
