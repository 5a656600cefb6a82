"""How far reviewers agree."""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from templateleak_core._runtime.arrays import Floats, Ints
from templateleak_core.leakage.review.frame import STRATA, strata_of
from templateleak_core.similarity.matching.pairs import reaches

# MERGED: From weighted answers: how well each τ tells the pages whose nearest match is their
# MERGED: template.

MEASURES = ("precision", "recall", "f1")
WANTED_MARGIN = 0.05
FEWEST_ANSWERS = 10
"""Before a τ is recommended."""
AS_GOOD = 0.04
"""An F1 this close to the best is a tie. Only nearest pages are answered, so the links that a lower
τ adds between other pages, and the clusters that they chain, cost nothing in this F1."""
_DRAWS = 1000
_ADVERSE = 0.25
"""Each limit supposes this much of a contrary answer in each stratum, so that a run of equal
answers does not look certain."""


class Bounded(NamedTuple):
    """A share. Its value takes unsure answers to fall as the others of their stratum do."""

    value: float
    least: float
    most: float
    """Those two take every unsure answer the worse way, and the better."""
    low: float
    high: float
    """The 95% interval, which includes them."""


class _Same(NamedTuple):
    """How many pages of a group have their template in their nearest page."""

    value: float
    least: float
    most: float
    low: Floats
    high: Floats


@dataclass(frozen=True, eq=False)
class Estimates:
    answers: int
    unsure: int
    pages: int
    covered: int
    """The pages in strata that have an answer. Every figure is about these."""
    unanswered: Ints
    """The other strata."""
    overlap: Bounded
    """The direct overlap, by the answers."""
    curve: dict[float, dict[str, Bounded]]
    """Each measure at each τ. One that is undefined there is NaN."""
    usual_tau: float
    """The signal's default."""

    @cached_property
    def recommended(self) -> float | None:
        """Of the thresholds that tie for the best F1, the nearest to the signal's default."""
        f1 = np.array([row["f1"].value for row in self.curve.values()])
        ready = not len(self.unanswered) and self.answers >= min(FEWEST_ANSWERS, self.pages)
        if not ready or not (f1 > 0).any() or self.unsure == self.answers:
            return None
        tied = np.array(list(self.curve))[f1 >= np.nanmax(f1) - AS_GOOD]
        return float(tied[np.abs(tied - self.usual_tau).argmin()])

    @property
    def more_needed(self) -> int:
        """Roughly, for the sampling margin of the overlap and of the best F1 to be as wanted."""
        shown = [self.overlap] + ([self.curve[self.recommended]["f1"]] if self.recommended else [])
        margin = max((b.high - b.low - (b.most - b.least)) / 2 for b in shown)
        if margin <= WANTED_MARGIN or self.answers == self.pages:
            return len(self.unanswered)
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
    usual_tau: float,
) -> Estimates | None:
    """`similarity` is every page's. The other arrays are about the rows that were drawn."""
    rows, answers, weights = rows[weights > 0], answers[weights > 0], weights[weights > 0]
    if not len(rows):
        return None
    rng, strata = np.random.default_rng(0), strata_of(similarity)
    own, sizes = strata[rows], np.bincount(strata[rows], weights, STRATA)
    whole = {s: _same(answers[own == s], round(sizes[s]), rng) for s in np.unique(own).tolist()}
    covered = np.sort(similarity[np.isin(strata, own)])
    members = {s: covered[strata_of(covered) == s] for s in whole}
    curve = {}
    for tau in taus:
        sides: dict[bool, list[_Same]] = {True: [], False: []}
        for stratum, same in whole.items():
            above = int(reaches(members[stratum], tau).sum())
            if above in (0, len(members[stratum])):
                sides[above > 0].append(same)
                continue
            # τ cuts this stratum. A side with no answer of its own goes by the other's.
            for side, size in ((True, above), (False, len(members[stratum]) - above)):
                inside = (own == stratum) & (reaches(similarity[rows], tau) == side)
                given = answers[inside] if inside.any() else answers[own == stratum]
                sides[side].append(_same(given, size, rng, borrowed=not inside.any()))
        matched = int(reaches(covered, tau).sum())
        curve[tau] = _measures(_total(sides[True]), _total(sides[False]), matched)
    same = _total(list(whole.values()))
    overlap = _bounded(*(part / len(covered) for part in same))
    unanswered, unsure = np.setdiff1d(strata, own), int((answers == 0.5).sum())
    return Estimates(
        len(rows), unsure, len(similarity), len(covered), unanswered, overlap, curve, usual_tau
    )


def _same(answers: Floats, size: int, rng: np.random.Generator, borrowed: bool = False) -> _Same:
    count, sure = len(answers), answers[answers != 0.5]
    least, most = int((answers == 1).sum()), int((answers > 0).sum())
    adverse = 1.0 if borrowed else _ADVERSE
    rates = (
        rng.beta(least + 1e-9, count - least + adverse, _DRAWS),
        rng.beta(most + adverse, count - most + 1e-9, _DRAWS),
    )
    low, high = (
        rng.binomial(size, rate) if borrowed else seen + rng.binomial(size - count, rate)
        for seen, rate in zip((least, most), rates, strict=True)
    )
    value = float(sure.mean()) if len(sure) else 0.5
    return _Same(
        size * value,
        size * least / count,
        size * most / count,
        low.astype(float),
        high.astype(float),
    )


def _total(parts: list[_Same]) -> _Same:
    nothing = _Same(0.0, 0.0, 0.0, np.zeros(_DRAWS), np.zeros(_DRAWS))
    return _Same._make(map(sum, zip(nothing, *parts, strict=True)))


def _measures(found: _Same, missed: _Same, matched: int) -> dict[str, Bounded]:
    against = (missed.value, missed.most, missed.least, missed.high, missed.low)
    cases: list[tuple[Any, Any]] = list(zip(found, against, strict=True))
    with np.errstate(invalid="ignore"):
        return {
            "precision": _bounded(*(np.divide(right, matched) for right in found)),
            "recall": _bounded(*(np.divide(right, right + lost) for right, lost in cases)),
            "f1": _bounded(
                *(np.divide(2 * right, matched + right + lost) for right, lost in cases)
            ),
        }


def _bounded(*parts: Floats | float) -> Bounded:
    value, least, most, low, high = parts
    if np.isnan(value):
        return Bounded(*[math.nan] * 5)
    least, most = float(np.nan_to_num(least, nan=0)), float(np.nan_to_num(most, nan=1))
    tail = _DRAWS // 40
    low, high = np.sort(np.nan_to_num(low, nan=0))[tail], np.sort(np.nan_to_num(high, nan=1))[-tail]
    return Bounded(float(value), least, most, min(float(low), least), max(float(high), most))


def agreement(labels: pd.DataFrame) -> pd.DataFrame:
    """For each two reviewers: their common `pairs`, the share `agreed`, and Cohen's `kappa`.

    Each one's last answer on a pair counts, however the pair was drawn. Unsure is a third answer.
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
