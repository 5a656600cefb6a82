"""What the robust signals share: features that are extracted once, and a search by their keys."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self, cast

import numpy as np
import pandas as pd

from templateleak_core._runtime import cache as disk
from templateleak_core._runtime.arrays import Flags, Floats, Ints
from templateleak_core._runtime.cache import kept_with
from templateleak_core._runtime.compiled import map_threads
from templateleak_core._runtime.messages import Progress, silent
from templateleak_core.datasets.dataset import Dataset
from templateleak_core.datasets.words import reading
from templateleak_core.similarity.matching.candidates import Index, Keys, candidate_join
from templateleak_core.similarity.matching.matches import Collect, Matches
from templateleak_core.similarity.matching.minhash import SCHEME
from templateleak_core.similarity.matching.pairs import Score, partner_pairs
from templateleak_core.similarity.settings import Grouping
from templateleak_core.similarity.signals.base import Signal

FLOOR = 0.1
"""Every candidate is scored anyway, so keeping the weak ones costs nothing."""
_SWEEP = (0.6, 0.7, 0.8, 0.9)


@dataclass(frozen=True, eq=False)
class Features(ABC):
    """What a signal extracts from every page. A subclass adds fields, `extract` and `score`.

    Every field has to be an array. The class's name and its fields' names are stored in the cache.
    """

    VERSION: ClassVar[int]
    PAGE_SECONDS: ClassVar[float]
    """Roughly how long one page takes to extract and search, on two cores."""
    KEYS_RISE: ClassVar[bool] = False
    """Whether each page's keys are sorted, which lets a large data set use a sample of them."""

    comparable: Flags
    digests: Ints
    """A hash of each page's features, equal for identical pages."""
    key_offsets: Ints
    keys: Ints
    """With `key_offsets`, each page's hashes, from 0 to 2**31. Pages that share some are scored."""
    unread: Ints = field(default_factory=lambda: np.zeros(0, np.int64), kw_only=True)
    """Pages whose files could not be read."""

    @property
    def page_keys(self) -> Keys:
        return Keys(self.key_offsets, self.keys, self.KEYS_RISE)

    def matches_of(self, pages: Flags, splits: Ints, tau: float) -> tuple[Ints, Ints]:
        """Return the flagged pages' matches among their best candidates, overall and by split."""
        known = np.flatnonzero(self.comparable)
        index, rows = Index(self.page_keys, known), np.flatnonzero(pages[known])
        tables = [index.best(labels, 4, rows=rows) for labels in (known, splits[known])]
        first, second = (known[side] for side in partner_pairs(np.hstack(tables)))
        matched = self.score(first, second) >= tau
        return first[matched], second[matched]

    def score_pair(self, first: int, second: int) -> float:
        return float(self.score(np.array([first]), np.array([second]))[0])

    def by_digest(self, first: Ints, second: Ints) -> Ints:
        """Return (2, pairs) with the lower digest first, so that a score is symmetric."""
        swap = self.digests[first] > self.digests[second]
        return np.where(swap, [second, first], [first, second]).astype(np.int64)

    @classmethod
    @abstractmethod
    def extract(cls, dataset: Dataset, cache: bool, progress: Progress) -> Self: ...

    @abstractmethod
    def score(self, first: Ints, second: Ints) -> Floats:
        """Score pairs of pages: the same in either order, and 0 if a page is not comparable."""

    @classmethod
    def estimate_seconds(cls, dataset: Dataset) -> float:
        return cls.PAGE_SECONDS * len(dataset)

    @classmethod
    def still_fail(cls, dataset: Dataset, pages: Ints, cache: bool, progress: Progress) -> bool:
        """Try again the pages that were `unread`, and return whether none can be read yet."""
        return reading.still_fail(dataset, pages, cache, progress)

    @classmethod
    def of(cls, dataset: Dataset, cache: bool = False, progress: Progress = silent) -> Self:
        """Return the features, which are extracted once and kept for as long as the data set."""

        def work() -> Features:
            key = disk.key(dataset.fingerprint, cls.__name__, cls.VERSION, SCHEME)
            if cache and (entry := disk.read("features", key)):
                known = cls(**entry.arrays)
                if not len(known.unread) or cls.still_fail(dataset, known.unread, cache, progress):
                    return known
            features = cls.extract(dataset, cache, progress)
            if cache:
                disk.write("features", key, disk.Entry({}, vars(features)))
            return features

        return cast("Self", kept_with(dataset, cls, work))


def search(
    comparable: Flags,
    digests: Ints,
    keys: Sequence[Keys],
    score: Score,
    collect: Collect,
    floor: float,
    progress: Progress,
    known: Ints | None = None,
) -> Matches:
    """Match each page with those that share its keys, and score the `known` (2, pairs) as well.

    Pages are taken in the order of their digests, so that the order of files changes nothing.
    """
    pages = np.flatnonzero(comparable)
    _, first, kinds, counts = np.unique(
        hash_rows(digests[pages]), return_index=True, return_inverse=True, return_counts=True
    )
    # Equal pages with too little on them to match stay apart.
    alike, repeated = np.ones(len(first), bool), pages[first[counts > 1]]
    alike[counts > 1] = score(repeated, repeated) == 1
    groups = np.full(len(comparable), -1)
    codes = kinds << 32 | np.where(alike[kinds], 0, pages)
    groups[pages] = np.unique(codes, return_inverse=True)[1]
    collector, known_groups = collect(groups), None if known is None else groups[known]
    candidate_join(collector, keys, score, floor, progress, known_groups)
    return collector.finish(floor)


def score_in_batches(
    score: Score, first: Ints, second: Ints, report: Callable[[float], None]
) -> Floats:
    """Score pairs on every core, and report the fraction that is done."""
    batches, scores = np.array_split(np.arange(len(first)), len(first) // 1024 + 1), []
    for batch in map_threads(lambda pairs: score(first[pairs], second[pairs]), batches):
        scores.append(batch)
        report(len(scores) / len(batches))
    return np.concatenate(scores)


def hash_rows(*columns: np.ndarray) -> Ints:
    """Return a 64-bit hash of each row of these columns."""
    table = pd.DataFrame(dict(enumerate(columns)), copy=False)
    return pd.util.hash_pandas_object(table, index=False).to_numpy().view(np.int64)


def sum_rows(offsets: Ints, values: np.ndarray) -> np.ndarray:
    """Sum each row of a ragged array. Summing hashes gives a hash that ignores their order."""
    return np.diff(np.concatenate([[0], np.cumsum(values)])[offsets])


def features_signal(
    kind: type[Features], sweep: tuple[float, ...] = _SWEEP, **fields: Any
) -> Signal:
    """Make a robust signal from a `Features` class. `fields` fill in the rest of `Signal`."""

    def match(
        dataset: Dataset, grouping: Grouping, floor: float, collect: Collect, progress: Progress
    ) -> Matches:
        features = kind.of(dataset)
        keys = [features.page_keys]
        return search(
            features.comparable, features.digests, keys, features.score, collect, floor, progress
        )

    return Signal(
        version=kind.VERSION,
        floor=FLOOR,
        prepare=lambda dataset, cache, progress: kind.of(dataset, cache, progress).unread,
        comparable=lambda dataset, grouping: kind.of(dataset).comparable,
        match=match,
        score=lambda dataset, grouping, first, second: kind.of(dataset).score(first, second),
        estimate_seconds=lambda dataset, grouping, floor: kind.estimate_seconds(dataset),
        sweep=sweep,
        robust=True,
        **fields,
    )
