"""Make a signal from one kind of features."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self, cast
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from templateleak_core._runtime import cache as disk
from templateleak_core._runtime.arrays import Flags, Floats, Ints
from templateleak_core._runtime.cache import Memory
from templateleak_core._runtime.progress import Progress, silent
from templateleak_core.datasets.dataset import Dataset
from templateleak_core.similarity.matching.candidates import Index, Keys, candidate_join
from templateleak_core.similarity.matching.matches import Collect, Matches
from templateleak_core.similarity.matching.minhash import SCHEME
from templateleak_core.similarity.settings import Grouping
from templateleak_core.similarity.signals.base import Signal

# MERGED: What the robust signals share: features that are extracted once, and a search by their
# MERGED: keys.

FLOOR = 0.1
"""Every candidate is scored anyway, so keeping the weak ones costs nothing."""
Score = Callable[[Ints, Ints], Floats]
"""The similarity of each pair of pages."""
_HELD: WeakKeyDictionary[Dataset, Memory["Features"]] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class Features(ABC):
    """Every field is an array, so that they can be cached as they are."""

    VERSION: ClassVar[int]
    PAGE_SECONDS: ClassVar[float]
    """Roughly, on two cores, for extracting and searching."""
    KEYS_RISE: ClassVar[bool] = False

    comparable: Flags
    digests: Ints
    """Equal for pages whose features are."""
    key_offsets: Ints
    keys: Ints
    unread: Ints = field(default_factory=lambda: np.zeros(0, np.int64), kw_only=True)
    """Pages whose files crashed or hung their reader."""

    @property
    def page_keys(self) -> Keys:
        return Keys(self.key_offsets, self.keys, self.KEYS_RISE)

    @property
    def telling(self) -> Flags:
        """The comparable pages that have enough on them for a low score to mean something."""
        return self.comparable

    def matches_of(self, pages: Flags, splits: Ints, tau: float) -> tuple[Ints, Ints]:
        """Pairs in which one of these pages matches a likely candidate, of any split or of each."""
        known = np.flatnonzero(self.comparable)
        index, wanted = (
            Index(self.page_keys, known),
            np.flatnonzero(pages[known]),
        )
        tables = (
            index.best(own, 4, apart=True, rows=wanted)
            for own in (np.arange(len(known)), splits[known])
        )
        candidates = np.hstack(list(tables))
        first, second = known[np.nonzero(candidates >= 0)[0]], known[candidates[candidates >= 0]]
        matched = self.score(first, second) >= tau
        return first[matched], second[matched]

    @classmethod
    @abstractmethod
    def extract(cls, dataset: Dataset, cache: bool, progress: Progress) -> Self: ...

    @abstractmethod
    def score(self, first: Ints, second: Ints) -> Floats:
        """The same in either order, and 0 for a page that is not comparable."""

    @classmethod
    def seconds(cls, dataset: Dataset) -> float:
        return cls.PAGE_SECONDS * len(dataset)

    @classmethod
    def of(cls, dataset: Dataset, cache: bool = False, progress: Progress = silent) -> Self:
        """Held for as long as the data set is."""

        def work() -> Features:
            key = disk.key(dataset.fingerprint, cls.__name__, cls.VERSION, SCHEME)
            if cache and (entry := disk.read("features", key)):
                return cls(**entry.arrays)
            features = cls.extract(dataset, cache, progress)
            if cache:
                disk.write("features", key, disk.Entry({}, vars(features)))
            return features

        return cast("Self", _HELD.setdefault(dataset, Memory(8)).get(cls, work))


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
    digests = combine(digests[pages])
    _, first, kinds, counts = np.unique(
        digests, return_index=True, return_inverse=True, return_counts=True
    )
    # Equal pages with too little on them to match stay apart.
    alike, repeated = np.ones(len(first), bool), pages[first[counts > 1]]
    alike[counts > 1] = score(repeated, repeated) == 1
    groups = np.full(len(comparable), -1)
    groups[pages] = np.unique(kinds << 32 | np.where(alike[kinds], 0, pages), return_inverse=True)[
        1
    ]
    collector = collect(groups)
    candidate_join(
        collector, keys, score, floor, progress, None if known is None else groups[known]
    )
    return collector.finish(floor)


def combine(*columns: np.ndarray) -> Ints:
    """A hash of each row."""
    table = pd.DataFrame(dict(enumerate(columns)), copy=False)
    return pd.util.hash_pandas_object(table, index=False).to_numpy().view(np.int64)


def sum_rows(offsets: Ints, hashes: Ints) -> Ints:
    """A hash of each row of a ragged array, whatever the order within it."""
    return np.diff(np.concatenate([[0], np.cumsum(hashes)])[offsets])


SWEEP = (0.6, 0.7, 0.8, 0.9)


def searched_signal(kind: type[Features], sweep: tuple[float, ...] = SWEEP, **own: Any) -> Signal:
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
        seconds=lambda dataset, grouping, floor: kind.seconds(dataset),
        sweep=sweep,
        robust=True,
        **own,
    )
