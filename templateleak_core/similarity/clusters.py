"""Clusters of pages: the connected components of the matches that reach a threshold τ."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from templateleak_core._runtime.arrays import Flags, Floats, Ints
from templateleak_core.similarity.matching.forest import components
from templateleak_core.similarity.matching.matches import Matches
from templateleak_core.similarity.matching.pairs import Pairs
from templateleak_core.similarity.settings import Corrections


@dataclass(frozen=True, eq=False)
class Clusters:
    """Groups of pages, numbered from 0 in order of their first page."""

    labels: Ints
    """Each page's cluster, or -1 for a page that the signal cannot compare."""
    links: Pairs
    """The forest's edges that reach τ, or another linkage's merges, strongest first."""
    merged: Ints
    """(merges, 2): the pairs of pages whose clusters a user's correction joins."""

    def __len__(self) -> int:
        return len(self.sizes)

    @cached_property
    def sizes(self) -> Ints:
        """The number of pages in each cluster, indexed by cluster."""
        return np.bincount(self.labels + 1)[1:]

    @cached_property
    def first_pages(self) -> Ints:
        """Each cluster's first page."""
        return np.flatnonzero(np.diff(np.maximum.accumulate(self.labels), prepend=-1))

    @cached_property
    def tightness(self) -> Floats:
        """The highest τ at which each cluster stays whole, or NaN for a single page."""
        weakest = np.full(len(self), np.nan)
        np.fmin.at(weakest, self.labels[self.links.first], self.links.similarity)
        return weakest

    def count(self, pages: Flags) -> Ints:
        """Count the flagged pages in each cluster."""
        return np.bincount(self.labels[pages] + 1, minlength=len(self) + 1)[1:]

    def sharing_with(self, pages: Flags) -> Flags:
        """Flag every page whose cluster holds one of the flagged pages."""
        holds = np.zeros(len(self) + 1, bool)
        holds[self.labels[pages]], holds[-1] = True, False
        return holds[self.labels]

    def is_merged(self, cluster: int) -> bool:
        return bool((self.labels[self.merged] == cluster).any())

    def members(self, cluster: int) -> Ints:
        return np.flatnonzero(self.labels == cluster)

    def weakest_link(self, cluster: int) -> Pairs:
        """Return the cluster's least similar link as one pair, or no pair for a single page."""
        return self.links[np.flatnonzero(self.labels[self.links.first] == cluster)[-1:]]


def cut_forest(matches: Matches, tau: float) -> tuple[Pairs, Pairs]:
    """Divide the forest into the edges that reach τ and the edges that do not."""
    held = int(matches.holds(matches.forest.similarity, tau).sum())
    return matches.forest[:held], matches.forest[held:]


def build_clusters(
    links: Pairs, comparable: Flags, corrections: Corrections | None = None
) -> Clusters:
    """Cluster the comparable pages by these links, and by the merges that users have made."""
    merges = corrections.merges if corrections else []
    merged = np.array([(m.page, m.other) for m in merges], np.int64).reshape(-1, 2)
    merged = merged[comparable[merged].all(axis=1)]
    first, second = np.append(links.first, merged[:, 0]), np.append(links.second, merged[:, 1])
    return Clusters(components(first, second, comparable), links, merged)
