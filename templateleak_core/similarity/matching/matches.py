"""What is kept of a join: never every pair, since 50,000 near-copies make a billion."""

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
    """A signal's result over pages, good for any τ from `floor` up."""

    floor: float
    verified: bool
    """If not, every pair counts whatever its similarity, and only at τ = `floor`."""
    forest: Pairs
    """A maximum spanning forest, strongest edge first."""
    nearest: Ints
    """(pages, splits): the most similar other page in each split, or -1."""
    nearest_similarity: Floats
    """(pages, splits): its similarity, or NaN."""
    sample: Pairs
    """A uniform sample of the pairs that the join gave, the same on every run."""
    pair_count: int
    """How many pairs that sample was drawn from."""

    def holds(self, similarity: Floats, tau: float) -> Flags:
        """Which of these similarities, taken from this result, are matches at τ."""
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
    """Folds streamed pairs of groups into Matches. A group is a set of identical pages.

    `page_groups` gives each page's group, or -1. The pages in `alone` match nothing. Ties go to the
    earliest page, so the result is the same however threads interleave.
    """

    def __init__(
        self, page_groups: Ints, page_splits: Ints, split_count: int, alone: Sequence[int] = ()
    ) -> None:
        count = int(page_groups.max()) + 1
        self._groups = page_groups.copy()
        self._groups[list(alone)] = -1
        pages = np.flatnonzero(self._groups >= 0)[::-1]
        self.leaders = np.full(count, -1)
        """Each group's first page, or -1 if it has none left."""
        self.leaders[self._groups[pages]] = pages
        self._thinned = bool((self.leaders < 0).any())
        self._residents = _earliest_pages(self._groups, page_splits, count, split_count)
        self._nearest = np.full((count, split_count), -1, np.int64)
        self.similarity = np.full((count, split_count), -1.0)
        """(groups, splits): the best match so far in another group, or -1."""
        self._forest = Forest(count)
        self._sample, self._sample_limit, self._pair_count = Pairs.none(), np.inf, 0
        self._lock = threading.Lock()

    @property
    def residents(self) -> Flags:
        """(groups, splits): whether the group has a page in the split."""
        return self.first_pages >= 0

    @property
    def first_pages(self) -> Ints:
        """(groups, splits): the group's first page in the split, or -1."""
        return self._residents[:, :, 0]

    def components(self, tau: float) -> Ints:
        """Each group's cluster at τ, by the pairs so far."""
        with self._lock:
            edges = self._forest.edges()
        held = edges[reaches(edges.similarity, tau)]
        return components(held.first, held.second, np.ones(len(self.leaders), bool))

    def add(self, pairs: Pairs) -> None:
        if self._thinned:
            pairs = pairs[np.minimum(self.leaders[pairs.first], self.leaders[pairs.second]) >= 0]
        draws = _draws(pairs.first, pairs.second)
        with self._lock:
            self._pair_count += len(pairs)
            self._forest.add(pairs)
            _keep_nearest(
                *(pairs.first, pairs.second, pairs.similarity),
                *(self._residents, self._nearest, self.similarity),
            )
            self._sample += pairs[draws <= self._sample_limit]
            if len(self._sample) > 4 * SAMPLE_PAIRS:
                self._trim_sample()

    def finish(self, floor: float, *, verified: bool = True) -> Matches:
        pages = np.flatnonzero(self._groups >= 0)
        groups, leaders = self._groups[pages], self.leaders
        copies = pages[pages != leaders[groups]]
        identical = Pairs(leaders[self._groups[copies]], copies, np.ones(len(copies)))

        def between_pages(pairs: Pairs) -> Pairs:
            return Pairs(leaders[pairs.first], leaders[pairs.second], pairs.similarity)

        # An identical page beats any other match; a page is never its own match.
        earliest, runner_up = self._residents[groups, :, 0], self._residents[groups, :, 1]
        twins = np.where(earliest == pages[:, None], runner_up, earliest)
        nearest = np.full((len(self._groups), self._nearest.shape[1]), -1, np.int32)
        similarity = np.full(nearest.shape, np.nan)
        nearest[pages] = np.where(twins >= 0, twins, self._nearest[groups])
        similarity[pages] = np.where(twins >= 0, 1.0, self.similarity[groups])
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
        """Keep the pairs with the lowest draws: a uniform sample, whatever order they came in."""
        draws = _draws(self._sample.first, self._sample.second)
        lowest = np.argsort(draws)[:SAMPLE_PAIRS]
        self._sample = self._sample[lowest]
        if len(lowest) == SAMPLE_PAIRS:
            self._sample_limit = draws[lowest[-1]]


Collect = Callable[[Ints], Collector]
"""Starts a Collector, given each page's group."""


def _draws(first: Ints, second: Ints) -> np.ndarray:
    """A fixed random number for each pair. The mixing is one to one, so draws never tie."""
    draws = (first << 32 | second).astype(np.uint64)
    for multiplier in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):
        draws *= np.uint64(multiplier)
        draws ^= draws >> np.uint64(31)
    return draws


@kernel
def _earliest_pages(groups: Ints, splits: Ints, group_count: int, split_count: int) -> Ints:
    """(groups, splits, 2): each group's first two pages in each split, or -1."""
    residents = np.full((group_count, split_count, 2), -1, np.int64)
    for page in range(len(groups) - 1, -1, -1):
        group, split = groups[page], splits[page]
        if group >= 0:
            residents[group, split, 1] = residents[group, split, 0]
            residents[group, split, 0] = page
    return residents


@kernel
def _keep_nearest(
    first: Ints, second: Ints, scores: Floats, residents: Ints, nearest: Ints, similarity: Floats
) -> None:
    for pair in range(len(first)):
        group, other, score = first[pair], second[pair], scores[pair]
        for _ in range(2):
            for split in range(nearest.shape[1]):
                page, best = residents[other, split, 0], similarity[group, split]
                if page >= 0 and (score > best or (score == best and page < nearest[group, split])):
                    nearest[group, split], similarity[group, split] = page, score
            group, other = other, group
