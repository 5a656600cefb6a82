"""Make a signal from one kind of features."""

from typing import Any

from templateleak_core.dataset import Dataset
from templateleak_core.matching.matches import Collect, Matches
from templateleak_core.progress import Progress
from templateleak_core.settings import Grouping
from templateleak_core.signals.base import Signal
from templateleak_core.signals.features import FLOOR, Features, search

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
