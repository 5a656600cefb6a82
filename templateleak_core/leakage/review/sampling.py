"""Stratified sampling of pairs to review: at random within strata, most where answers are mixed.

The sampling frame (the statistician's list of all that can be drawn) is every target page, paired
with its nearest reference page. Its strata are bands of similarity.
"""

import hashlib
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from templateleak_core._runtime.arrays import Floats, Ints
from templateleak_core._runtime.messages import Progress
from templateleak_core.datasets.dataset import Dataset
from templateleak_core.leakage.auditor import Auditor
from templateleak_core.leakage.settings import Settings
from templateleak_core.similarity.matching.pairs import TIE
from templateleak_core.similarity.settings import Corrections, Grouping
from templateleak_core.similarity.signals.base import Signal
from templateleak_core.similarity.signals.registry import signal_named

STRATUM_EDGES = np.array([0, 0.2, 0.35, 0.5, 0.6, 0.7, 0.75, 0.8, 0.85, 0.9, 0.95, 1])
"""Where each stratum of similarity begins, from the second. The first is for pages with no match.

They do not depend on τ, so that labels keep their weight when it moves.
"""
STRATA = len(STRATUM_EDGES) + 1
_SMALL_DATASET_PAGES = 5000
_MOST_CANDIDATES, _MOST_ROBUST_CANDIDATES = 5000, 300
"""How many reference pages are scored for a page with no match. Robust signals score slowly."""
_BATCH_SIZE = 20
_STRATUM_CENTRES = np.array([0, *((STRATUM_EDGES[:-1] + STRATUM_EDGES[1:]) / 2), 1])
_SMOOTHING, _PRIOR_ANSWERS, _PRIOR_WIDTH = 0.1, 3, 0.08
_LEAST_VARIANCE = 0.05
"""No stratum is ever taken as settled, which also keeps early luck from biasing the estimates."""
_SIZE_POWER = 1.6
"""2 would be Neyman's allocation, which leaves too few answers near τ to place it."""


@dataclass(frozen=True, eq=False)
class SamplingFrame:
    """A review's sampling frame. A "row" of it is an index into `pages`."""

    dataset: Dataset
    grouping: Grouping
    floor: float
    pages: Ints
    """The comparable target pages, or the first page of each if the signal compares documents."""
    references: Ints
    partners: Ints
    """Each row's nearest page, as an index into `references`; -1 if none reaches the floor."""
    similarity: Floats
    """Each row's similarity to its partner, or -1 if it has none."""

    def __len__(self) -> int:
        return len(self.pages)

    @cached_property
    def strata(self) -> Ints:
        return strata_of(self.similarity)

    @cached_property
    def key(self) -> str:
        """A hash saved with labels. It depends on settings and pages, but not on τ or folder."""
        names, grouping = self.dataset.page_table["name"].array, self.grouping
        settings = f"{grouping.signal} {grouping.bins} {grouping.method} {grouping.field}"
        found = hashlib.sha256(settings.encode())
        for pages in (self.pages, self.references):
            found.update("\0".join(names.take(pages).tolist()).encode())
        for part in (self.partners, self.strata):
            found.update(part.astype("<i8").tobytes())
        return found.hexdigest()[:32]

    def matched_share(self, tau: float) -> float:
        """Return the share of the pages whose nearest page matches at τ, with no correction."""
        return float((self.similarity + TIE >= tau).mean())

    def partner(self, row: int) -> tuple[int, float]:
        """Return a row's partner and similarity; with no match, the best of a seeded sample."""
        if self.partners[row] >= 0:
            return int(self.partners[row]), float(self.similarity[row])
        signal = signal_named(self.grouping.signal)
        count = _MOST_ROBUST_CANDIDATES if signal.robust else _MOST_CANDIDATES
        candidates = np.random.default_rng(row).permutation(len(self.references))[:count]
        repeated = np.full(len(candidates), self.pages[row])
        scores = signal.score(self.dataset, self.grouping, repeated, self.references[candidates])
        return int(candidates[scores.argmax()]), float(scores.max())


def strata_of(similarity: Floats) -> Ints:
    return np.searchsorted(STRATUM_EDGES, similarity + TIE, side="right")


def lowest_tau(dataset: Dataset, signal: Signal) -> float:
    """Return the lowest τ to review: under the signal's floor, by less for a large data set."""
    depth = 0.4 if len(dataset) <= _SMALL_DATASET_PAGES else 0.15
    return round(max(signal.floor - depth, 0.1), 2)


def build_frame(auditor: Auditor, settings: Settings, progress: Progress) -> SamplingFrame | None:
    """Return the sampling frame, or None if there is no pair to draw. Corrections are ignored."""
    dataset = auditor.dataset
    grouping = replace(settings.grouping, linkage="single", verify=True)
    floor = lowest_tau(dataset, signal_named(grouping.signal))
    plain = replace(settings, grouping=grouping, tau=1, sweep=(floor,), corrections=Corrections())
    roles, matches, clusters, _ = auditor.partition(plain, progress)
    if roles is None:
        return None
    leading = signal_named(grouping.signal).unit_first_pages(dataset)
    references, pages = (
        np.unique(leading[in_split & (clusters.labels >= 0)]) for in_split in roles.pages(dataset)
    )
    if not len(references) or not len(pages):
        return None
    split = dataset.splits.index(roles.reference)
    nearest = matches.nearest[pages, split]
    partners = np.where(nearest >= 0, np.searchsorted(references, leading[nearest]), -1)
    similarity = np.nan_to_num(matches.nearest_similarity[pages, split], nan=-1)
    return SamplingFrame(dataset, grouping, floor, pages, references, partners, similarity)


class Sample(NamedTuple):
    """Drawn rows of a sampling frame, as parallel arrays."""

    rows: Ints
    batches: Ints
    probabilities: Floats
    """The chance of being drawn in that batch, for a row that no earlier batch had drawn."""


def draw_batch(
    strata: Ints, earlier: Sample, answers: Floats, tau: float, rng: np.random.Generator
) -> Sample:
    """Draw the next batch, in random order, so that any first part of it is a random sample too.

    `answers` has one for each earlier draw: 1 for same, 0 for different, 0.5 for unsure, or NaN.
    """
    sizes, drawn = (np.bincount(s, minlength=STRATA) for s in (strata, strata[earlier.rows]))
    priority = sizes**_SIZE_POWER * _variances(strata[earlier.rows], answers, tau)
    counts = drawn.copy()
    for _ in range(min(_BATCH_SIZE, len(strata) - len(earlier.rows))):
        gains = np.where(counts, priority / np.maximum(counts * (counts + 1), 1), np.inf)
        counts[np.where(counts < sizes, gains, -1).argmax()] += 1
    wanted, fresh = counts - drawn, np.setdiff1d(np.arange(len(strata)), earlier.rows)
    picks = [
        rng.choice(fresh[strata[fresh] == s], wanted[s], False) for s in np.flatnonzero(wanted)
    ]
    rows = rng.permutation(np.concatenate([fresh[:0], *picks]))
    # One row of each new stratum comes first, so that estimates soon cover them all.
    later = np.ones(len(rows), bool)
    later[np.unique(strata[rows], return_index=True)[1]] = False
    rows = rows[np.argsort(later | (drawn[strata[rows]] > 0), kind="stable")]
    return as_next_batch(strata, earlier, rows)


def as_next_batch(strata: Ints, earlier: Sample, rows: Ints) -> Sample:
    """Return rows that were drawn at random within their strata, as the batch after `earlier`."""
    sizes, drawn, wanted = (
        np.bincount(part, minlength=STRATA) for part in (strata, strata[earlier.rows], strata[rows])
    )
    batch = np.full(len(rows), earlier.batches.max(initial=0) + 1)
    return Sample(rows, batch, wanted[strata[rows]] / (sizes - drawn)[strata[rows]])


def sampling_weights(strata: Ints, sample: Sample, answers: Floats) -> Floats:
    """Return how many pages each draw stands for: 1 / its chance of being drawn and answered."""
    drawn, answered = strata[sample.rows], ~np.isnan(answers)
    first = np.unique(sample.batches * STRATA + drawn, return_index=True)[1]
    never_drawn = np.ones(STRATA)
    np.multiply.at(never_drawn, drawn[first], 1 - sample.probabilities[first])
    response = np.bincount(drawn, answered)[drawn] / np.bincount(drawn)[drawn]
    return np.asarray(answered / ((1 - never_drawn[drawn]) * np.where(answered, response, 1)))


def _variances(strata: Ints, answers: Floats, tau: float) -> Floats:
    """Estimate an answer's variance in each stratum from nearby answers, or else by trusting τ."""
    answered = ~np.isnan(answers)
    distances = _STRATUM_CENTRES[:, None] - _STRATUM_CENTRES[strata[answered]]
    nearness = np.exp(-0.5 * (distances / _SMOOTHING) ** 2)
    prior = 1 / (1 + np.exp((tau - _STRATUM_CENTRES) / _PRIOR_WIDTH))
    total = nearness.sum(1) + _PRIOR_ANSWERS
    same = (nearness @ answers[answered] + _PRIOR_ANSWERS * prior) / total
    return np.asarray(same * (1 - same) + _LEAST_VARIANCE)
