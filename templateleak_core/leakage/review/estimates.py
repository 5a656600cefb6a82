"""Estimate from weighted answers how well each τ finds templates, and how far reviewers agree."""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from templateleak_core._runtime.arrays import Floats, Ints
from templateleak_core.leakage.review.sampling import STRATA, strata_of
from templateleak_core.similarity.matching.pairs import reaches

WANTED_MARGIN = 0.05
FEWEST_ANSWERS = 10
"""The answers that are needed before a τ is recommended."""
_F1_TIE = 0.04
"""An F1 this close to the best is a tie. Only nearest pages are answered, so the links that a lower
τ adds between other pages, and the clusters that they chain, cost nothing in this F1."""
_DRAWS = 1000
_CONTRARY_ANSWERS = 0.25
"""Each limit of an interval adds this much of a contrary answer to each stratum, so that a run of
equal answers does not look certain."""


class EstimatedShare(NamedTuple):
    """An estimated share, with its bounds.

    `value` takes unsure answers to fall like the others of their stratum. `least` and `most` take
    them all one way, then the other. `low` and `high` are the 95% interval, which includes both.
    """

    value: float
    least: float
    most: float
    low: float
    high: float


class _SameCount(NamedTuple):
    """How many pages have their nearest page's template. `low` and `high` are `_DRAWS` draws."""

    value: float
    least: float
    most: float
    low: Floats
    high: Floats


@dataclass(frozen=True, eq=False)
class Estimates:
    """What a review's answers say about the direct overlap, and about each τ."""

    answers: int
    unsure: int
    pages: int
    covered_pages: int
    """The number of pages in strata that have an answer. Every figure is about these pages."""
    unanswered_strata: Ints
    """The strata that have pages but no answer."""
    overlap: EstimatedShare
    curve: dict[float, dict[str, EstimatedShare]]
    """`precision`, `recall` and `f1` at each τ, or NaN where one is undefined."""
    default_tau: float

    @cached_property
    def recommended(self) -> float | None:
        """Of the thresholds that tie for the best F1, the nearest to the signal's default."""
        f1 = np.array([row["f1"].value for row in self.curve.values()])
        ready = not len(self.unanswered_strata) and self.answers >= min(FEWEST_ANSWERS, self.pages)
        if not ready or not (f1 > 0).any() or self.unsure == self.answers:
            return None
        tied = np.array(list(self.curve))[f1 >= np.nanmax(f1) - _F1_TIE]
        return float(tied[np.abs(tied - self.default_tau).argmin()])

    @property
    def more_needed(self) -> int:
        """Roughly how many more answers bring the overlap and best F1 within `WANTED_MARGIN`."""
        shown = [self.overlap] + ([self.curve[self.recommended]["f1"]] if self.recommended else [])
        margin = max((b.high - b.low - (b.most - b.least)) / 2 for b in shown)
        if margin <= WANTED_MARGIN or self.answers == self.pages:
            return len(self.unanswered_strata)
        # A margin's square goes as 1/n - 1/N.
        inverse = (1 / self.answers - 1 / self.pages) * (WANTED_MARGIN / margin) ** 2
        return math.ceil(1 / (inverse + 1 / self.pages) - self.answers - 1e-9)

    def table(self, measure: str) -> pd.DataFrame:
        return pd.DataFrame([row[measure] for row in self.curve.values()], index=list(self.curve))


def estimate(
    similarity: Floats,
    rows: Ints,
    answers: Floats,
    weights: Floats,
    taus: list[float],
    default_tau: float,
) -> Estimates | None:
    """Return the estimates, or None if there is no answer yet.

    `similarity` has a value for every row of the sampling frame, and the other arrays one per draw.
    """
    rows, answers, weights = rows[weights > 0], answers[weights > 0], weights[weights > 0]
    if not len(rows):
        return None
    rng, strata = np.random.default_rng(0), strata_of(similarity)
    drawn, sizes = strata[rows], np.bincount(strata[rows], weights, STRATA)
    by_stratum = {
        s: _count_same(answers[drawn == s], round(sizes[s]), rng) for s in np.unique(drawn).tolist()
    }
    covered = np.sort(similarity[np.isin(strata, drawn)])
    members = {s: covered[strata_of(covered) == s] for s in by_stratum}
    curve = {}
    for tau in taus:
        sides: dict[bool, list[_SameCount]] = {True: [], False: []}  # By whether they reach τ.
        for stratum, same in by_stratum.items():
            above = int(reaches(members[stratum], tau).sum())
            if above in (0, len(members[stratum])):
                sides[above > 0].append(same)
                continue
            # τ cuts this stratum. A side with no answer borrows the other side's answers.
            for side, size in ((True, above), (False, len(members[stratum]) - above)):
                inside = (drawn == stratum) & (reaches(similarity[rows], tau) == side)
                given = answers[inside] if inside.any() else answers[drawn == stratum]
                sides[side].append(_count_same(given, size, rng, borrowed=not inside.any()))
        matched = int(reaches(covered, tau).sum())
        curve[tau] = _measures(_total(sides[True]), _total(sides[False]), matched)
    overlap = _bounded(*(count / len(covered) for count in _total(list(by_stratum.values()))))
    unanswered, unsure = np.setdiff1d(strata, drawn), int((answers == 0.5).sum())
    return Estimates(
        len(rows), unsure, len(similarity), len(covered), unanswered, overlap, curve, default_tau
    )


def _count_same(
    answers: Floats, size: int, rng: np.random.Generator, borrowed: bool = False
) -> _SameCount:
    """Extend answers to `size` pages, beta-binomially. Borrowed answers are about other pages."""
    count, sure = len(answers), answers[answers != 0.5]
    least, most = int((answers == 1).sum()), int((answers > 0).sum())
    contrary = 1.0 if borrowed else _CONTRARY_ANSWERS
    rates = (
        rng.beta(least + 1e-9, count - least + contrary, _DRAWS),
        rng.beta(most + contrary, count - most + 1e-9, _DRAWS),
    )
    low, high = (
        rng.binomial(size, rate) if borrowed else seen + rng.binomial(size - count, rate)
        for seen, rate in zip((least, most), rates, strict=True)
    )
    value = float(sure.mean()) if len(sure) else 0.5
    bounds = size * least / count, size * most / count
    return _SameCount(size * value, *bounds, low.astype(float), high.astype(float))


def _total(counts: list[_SameCount]) -> _SameCount:
    zero = _SameCount(0.0, 0.0, 0.0, np.zeros(_DRAWS), np.zeros(_DRAWS))
    return _SameCount._make(map(sum, zip(zero, *counts, strict=True)))


def _measures(found: _SameCount, missed: _SameCount, matched: int) -> dict[str, EstimatedShare]:
    # A measure is lowest when the most pages are missed, so the bounds are paired crosswise.
    crosswise = (missed.value, missed.most, missed.least, missed.high, missed.low)
    cases: list[tuple[Any, Any]] = list(zip(found, crosswise, strict=True))
    with np.errstate(invalid="ignore"):
        return {
            "precision": _bounded(*(np.divide(tp, matched) for tp in found)),
            "recall": _bounded(*(np.divide(tp, tp + fn) for tp, fn in cases)),
            "f1": _bounded(*(np.divide(2 * tp, matched + tp + fn) for tp, fn in cases)),
        }


def _bounded(*parts: Floats | float) -> EstimatedShare:
    value, least, most, low, high = parts
    if np.isnan(value):
        return EstimatedShare(*[math.nan] * 5)
    least, most = float(np.nan_to_num(least, nan=0)), float(np.nan_to_num(most, nan=1))
    tail = _DRAWS // 40
    low, high = np.sort(np.nan_to_num(low, nan=0))[tail], np.sort(np.nan_to_num(high, nan=1))[-tail]
    return EstimatedShare(float(value), least, most, min(float(low), least), max(float(high), most))


def agreement(labels: pd.DataFrame) -> pd.DataFrame:
    """Return for each two reviewers their common `pairs`, the share `agreed`, and Cohen's `kappa`.

    A reviewer's last answer on a pair counts, however the pair was drawn. Unsure is a third answer.
    """
    sides = np.sort(labels[["first", "second"]].to_numpy(np.int64), axis=1)
    paired = labels.assign(pair=sides[:, 0] << 32 | sides[:, 1])
    last = paired.drop_duplicates(["pair", "reviewer"], keep="last")
    table, rows = last.pivot(index="pair", columns="reviewer", values="answer"), []
    for first, second in combinations(table.columns, 2):
        if len(both := table[[first, second]].dropna()):
            agreed = float((both[first] == both[second]).mean())
            shares = [both[name].value_counts(normalize=True) for name in (first, second)]
            chance = float((shares[0] * shares[1]).sum())
            kappa = (agreed - chance) / (1 - chance) if chance < 1 else np.nan
            rows.append((first, second, len(both), agreed, kappa))
    return pd.DataFrame(rows, columns=["first", "second", "pairs", "agreed", "kappa"])
