"""What a review samples from: every target page, with its nearest reference page."""

import hashlib
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from templateleak_core._runtime.arrays import Floats, Ints
from templateleak_core._runtime.progress import Progress
from templateleak_core.datasets.dataset import Dataset
from templateleak_core.leakage.auditor import Auditor
from templateleak_core.leakage.settings import Settings
from templateleak_core.similarity.matching.pairs import TIE
from templateleak_core.similarity.settings import Corrections, Grouping
from templateleak_core.similarity.signals.base import Signal
from templateleak_core.similarity.signals.registry import signal_named

EDGES = np.array([0, 0.2, 0.35, 0.5, 0.6, 0.7, 0.75, 0.8, 0.85, 0.9, 0.95, 1])
"""Where each stratum of similarity begins, from the second. The first is for pages with no match.

They do not depend on τ, so that labels keep their weight when it moves.
"""
STRATA = len(EDGES) + 1
_SMALL = 5000
_LOOKED_THROUGH, _LOOKED_THROUGH_SLOWLY = 5000, 300


@dataclass(frozen=True, eq=False)
class Frame:
    dataset: Dataset
    grouping: Grouping
    floor: float
    pages: Ints
    """The comparable target pages, or each document's first. A row is a place in this."""
    references: Ints
    partners: Ints
    """Each row's place in `references`, or -1 if it has no match down to the floor."""
    similarity: Floats
    """-1 with no match."""

    def __len__(self) -> int:
        return len(self.pages)

    @cached_property
    def strata(self) -> Ints:
        return strata_of(self.similarity)

    @cached_property
    def key(self) -> str:
        """Changes with the settings and the pages, but not with their folder or with τ."""
        names, own = self.dataset.page_table["name"].array, self.grouping
        found = hashlib.sha256(f"{own.signal} {own.bins} {own.method} {own.field}".encode())
        for pages in (self.pages, self.references):
            found.update("\0".join(names.take(pages).tolist()).encode())
        for part in (self.partners, self.strata):
            found.update(part.astype("<i8").tobytes())
        return found.hexdigest()[:32]

    def partner(self, row: int) -> tuple[int, float]:
        """With its similarity. A page with no match gets the best of a seeded part of the split."""
        if self.partners[row] >= 0:
            return int(self.partners[row]), float(self.similarity[row])
        signal = signal_named(self.grouping.signal)
        count = _LOOKED_THROUGH_SLOWLY if signal.robust else _LOOKED_THROUGH
        places = np.random.default_rng(row).permutation(len(self.references))[:count]
        own = np.full(len(places), self.pages[row])
        scores = signal.score(self.dataset, self.grouping, own, self.references[places])
        return int(places[scores.argmax()]), float(scores.max())


def strata_of(similarity: Floats) -> Ints:
    return np.searchsorted(EDGES, similarity + TIE, side="right")


def lowest_tau(dataset: Dataset, signal: Signal) -> float:
    """How far below its usual floor a signal is followed. A large data set can afford less."""
    return round(max(signal.floor - (0.4 if len(dataset) <= _SMALL else 0.15), 0.1), 2)


def build_frame(auditor: Auditor, settings: Settings, progress: Progress) -> Frame | None:
    """Of the signal alone, with no corrections. None if there is no pair to draw."""
    dataset = auditor.dataset
    grouping = replace(settings.grouping, linkage="single", verify=True)
    floor = lowest_tau(dataset, signal_named(grouping.signal))
    plain = replace(settings, grouping=grouping, tau=1, sweep=(floor,), corrections=Corrections())
    roles, matches, clusters, _ = auditor.partition(plain, progress)
    if roles is None:
        return None
    leading = signal_named(grouping.signal).leading_pages(dataset)
    references, pages = (
        np.unique(leading[own & (clusters.labels >= 0)]) for own in roles.pages(dataset)
    )
    if not len(references) or not len(pages):
        return None
    split = dataset.splits.index(roles.reference)
    nearest = matches.nearest[pages, split]
    return Frame(
        dataset,
        grouping,
        floor,
        pages,
        references,
        np.where(nearest >= 0, np.searchsorted(references, leading[nearest]), -1),
        np.nan_to_num(matches.nearest_similarity[pages, split], nan=-1),
    )
