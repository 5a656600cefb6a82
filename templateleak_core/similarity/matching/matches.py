"""Collect what is kept of a join. It is never every pair: 50,000 near-copies make a billion."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from templateleak_core._runtime.arrays import Flags, Floats, Ints
from templateleak_core._runtime.cache import Entry
from templateleak_core._runtime.compiled import kernel
from templateleak_core.similarity.matching.forest import Forest, components
from templateleak_core.similarity.matching.pairs import Pairs, reaches

SAMPLE_PAIRS = 20_000


@dataclass(frozen=True)
class Matches:
    """The pairs of pages that a signal found, enough to cluster at any τ from `floor` up."""

    floor: float
    verified: bool
    """False for unverified MinHash: every pair is then a match, and τ can only be `floor`."""
    forest: Pairs
    """A maximum spanning forest, strongest edge first."""
    nearest: Ints
    """(pages, splits): the most similar other page in each split, or -1."""
    nearest_similarity: Floats
    """(pages, splits): the similarity to the page in `nearest`, or NaN."""
    sample: Pairs
    """A uniform sample of the pairs that the join gave, the same on every run."""
    pair_count: int
    """How many pairs that sample was drawn from."""

    def holds(self, similarity: Floats, tau: float) -> Flags:
        """Flag the similarities, taken from this result, that count as matches at τ."""
        return reaches(similarity, tau if self.verified else 0.0)

    def to_entry(self) -> Entry:
        arrays = {"nearest": self.nearest, "nearest_similarity": self.nearest_similarity}
        for name, pairs in (("forest", self.forest), ("sample", self.sample)):
            arrays |= {f"{name}_{column}": values for column, values in vars(pairs).items()}
        facts = {"floor": self.floor, "verified": self.verified, "pair_count": self.pair_count}
        return Entry(facts, arrays)

    @staticmethod
    def from_entry(entry: Entry) -> "Matches":
        arrays = entry.arrays
        forest, sample = (
            Pairs(arrays[f"{name}_first"], arrays[f"{name}_second"], arrays[f"{name}_similarity"])
            for name in ("forest", "sample")
        )
        return Matches(
            forest=forest,
            sample=sample,
            nearest=arrays["nearest"],
            nearest_similarity=arrays["nearest_similarity"],
            **entry.facts,
        )


class Collector:
    """Builds `Matches` from streamed pairs of groups. A group is a set of identical pages.

    `page_groups` gives each page's group, or -1. Pages that a user has split off match nothing.
    Ties go to the earliest page, so the result is the same however threads interleave. If some
    pages are flagged as `queries`, a join may leave out the pairs that hold none of those.
    """

    def __init__(
        self,
        page_groups: Ints,
        page_splits: Ints,
        split_count: int,
        split_off: Sequence[int] = (),
        queries: Flags | None = None,
    ) -> None:
        count = int(page_groups.max()) + 1
        self._groups = page_groups.copy()
        self._groups[list(split_off)] = -1
        pages = np.flatnonzero(self._groups >= 0)[::-1]
        self.representatives = np.full(count, -1)
        """Each group's first page, or -1 if all its pages were split off."""
        self.representatives[self._groups[pages]] = pages
        self.queries = None if queries is None else np.isin(np.arange(count), self._groups[queries])
        """Whether each group has a page that is a query, or None if all pairs are wanted."""
        self._has_pages = self.representatives >= 0
        self._has_empty_groups = not self._has_pages.all()
        self._earliest = _earliest_pages(self._groups, page_splits, count, split_count)
        self.first_pages = self._earliest[:, :, 0]
        """(groups, splits): the group's first page in the split, or -1."""
        self._nearest = np.full((count, split_count), -1, np.int64)
        self.similarity = np.full((count, split_count), -1.0)
        """(groups, splits): the similarity of the best match so far in another group, or -1."""
        self._forest = Forest(count)
        self._sample, self._sample_limit, self._pair_count = Pairs.empty(), np.inf, 0
        self._lock = threading.Lock()

    def components(self, tau: float) -> Ints:
        """Return each group's cluster at τ, judging by the pairs added so far."""
        with self._lock:
            edges = self._forest.edges()
        held = edges[reaches(edges.similarity, tau)]
        return components(held.first, held.second, np.ones(len(self.representatives), bool))

    def add(self, pairs: Pairs) -> None:
        if self._has_empty_groups:
            pairs = pairs[self._has_pages[pairs.first] & self._has_pages[pairs.second]]
        keys = _sampling_keys(pairs.first, pairs.second)
        with self._lock:
            self._pair_count += len(pairs)
            self._forest.add(pairs)
            _keep_nearest(
                *(pairs.first, pairs.second, pairs.similarity),
                *(self._earliest, self._nearest, self.similarity),
            )
            self._sample += pairs[keys <= self._sample_limit]
            if len(self._sample) > 4 * SAMPLE_PAIRS:
                self._trim_sample()

    def finish(self, floor: float, *, verified: bool = True) -> Matches:
        pages = np.flatnonzero(self._groups >= 0)
        groups, page_of = self._groups[pages], self.representatives
        copies = pages[pages != page_of[groups]]
        identical = Pairs(page_of[self._groups[copies]], copies, np.ones(len(copies)))

        def between_pages(pairs: Pairs) -> Pairs:
            return Pairs(page_of[pairs.first], page_of[pairs.second], pairs.similarity)

        # An identical page beats any other match; a page is never its own match.
        earliest, runner_up = self._earliest[groups, :, 0], self._earliest[groups, :, 1]
        duplicates = np.where(earliest == pages[:, None], runner_up, earliest)
        nearest = np.full((len(self._groups), self._nearest.shape[1]), -1, np.int32)
        similarity = np.full(nearest.shape, np.nan)
        nearest[pages] = np.where(duplicates >= 0, duplicates, self._nearest[groups])
        similarity[pages] = np.where(duplicates >= 0, 1.0, self.similarity[groups])
        similarity[nearest < 0] = np.nan
        self._trim_sample()
        return Matches(
            floor=floor,
            verified=verified,
            forest=identical + between_pages(self._forest.edges()),
            nearest=nearest,
            nearest_similarity=similarity,
            sample=between_pages(self._sample),
            pair_count=self._pair_count,
        )

    def _trim_sample(self) -> None:
        """Keep the pairs with the lowest keys: a uniform sample, whatever order they came in."""
        keys = _sampling_keys(self._sample.first, self._sample.second)
        lowest = np.argsort(keys)[:SAMPLE_PAIRS]
        self._sample = self._sample[lowest]
        if len(lowest) == SAMPLE_PAIRS:
            self._sample_limit = keys[lowest[-1]]


Collect = Callable[[Ints], Collector]
"""Makes a `Collector` from each page's group. Identical pages share a group, and -1 is none."""


def _sampling_keys(first: Ints, second: Ints) -> np.ndarray:
    """Return a fixed random number for each pair. The mixing is one to one, so keys never tie."""
    keys = (first << 32 | second).astype(np.uint64)
    for multiplier in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):
        keys *= np.uint64(multiplier)
        keys ^= keys >> np.uint64(31)
    return keys


@kernel
def _earliest_pages(groups: Ints, splits: Ints, group_count: int, split_count: int) -> Ints:
    """Return (groups, splits, 2): each group's first two pages in each split, or -1."""
    earliest = np.full((group_count, split_count, 2), -1, np.int64)
    for page in range(len(groups) - 1, -1, -1):
        group, split = groups[page], splits[page]
        if group >= 0:
            earliest[group, split, 1] = earliest[group, split, 0]
            earliest[group, split, 0] = page
    return earliest


@kernel
def _keep_nearest(
    first: Ints, second: Ints, scores: Floats, earliest: Ints, nearest: Ints, similarity: Floats
) -> None:
    for pair in range(len(first)):
        group, other, score = first[pair], second[pair], scores[pair]
        for _ in range(2):
            for split in range(nearest.shape[1]):
                page, best = earliest[other, split, 0], similarity[group, split]
                if page >= 0 and (score > best or (score == best and page < nearest[group, split])):
                    nearest[group, split], similarity[group, split] = page, score
            group, other = other, group
