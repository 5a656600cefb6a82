"""The settings of an audit, checked once, here."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Integral, Real

from templateleak_core.errors import InputError
from templateleak_core.metric import METRICS
from templateleak_core.split_names import STANDARD_SPLITS, split_named

DEFAULT_SIGNAL = "combined"
LINKAGES = ("single", "average", "complete")
METHODS = ("exact", "minhash")
METHOD_CHOICES = {
    "Exact": ("exact", True),
    "MinHash, verified": ("minhash", True),
    "MinHash, unverified": ("minhash", False),
}
"""Every valid (method, verify), by its title."""
MIN_BINS, MAX_BINS, DEFAULT_BINS = 4, 128, 32
MAX_PERMUTATIONS, DEFAULT_PERMUTATIONS = 100_000, 1000
DEFAULT_SWEEP = (0.5, 0.6, 0.8, 0.95)
STRATEGIES = ("resplit", "filter-test", "prune-train")
MAX_FOLDS = 20
SCORERS = ("fast", "pycocotools")
PAGE_MATCHES = ("id", "name", "stem")
MAX_DETS, DEFAULT_MAX_DETS = 1_000_000, 100
EXPERIMENTS = ("resampled", "withheld")
MIN_RUNS, MAX_RUNS, MIN_DRAWS, MAX_DRAWS = 2, 4, 3, 50


@dataclass(frozen=True)
class Grouping:
    """How pages are compared. τ is not part of it, since one comparison serves many thresholds."""

    signal: str = "layout"
    bins: int = DEFAULT_BINS
    method: str = "exact"
    verify: bool = True
    field: str | None = None
    """The key field or column that is compared, for a signal that takes one."""
    linkage: str = LINKAGES[0]

    def __post_init__(self) -> None:
        object.__setattr__(self, "bins", _whole("bins", self.bins, MIN_BINS, MAX_BINS))
        if self.method not in METHODS:
            raise InputError(f"method must be {' or '.join(METHODS)}, not {self.method!r}.")
        if self.linkage not in LINKAGES:
            raise InputError(f"linkage must be one of {', '.join(LINKAGES)}, not {self.linkage!r}.")
        if self.method == "exact" and not self.verify:
            raise InputError("Verification can only be switched off for the minhash method.")


@dataclass(frozen=True)
class Correction:
    """A person's word that two pages' clusters are one; with no other page, that it is alone."""

    id: int
    page: int
    other: int | None
    reviewer: str
    made: str

    @property
    def pages(self) -> tuple[int, ...]:
        return (self.page,) if self.other is None else (self.page, self.other)


@dataclass(frozen=True)
class Corrections:
    entries: tuple[Correction, ...] = ()
    """Oldest first."""
    problem: str | None = None
    """Why the saved ones could not be read."""

    @property
    def alone(self) -> tuple[int, ...]:
        """The pages that are split off. A later merge can give one a new cluster."""
        return tuple(sorted({entry.page for entry in self.entries if entry.other is None}))

    @property
    def merges(self) -> list[Correction]:
        """Those that stand: splitting a page off ends the earlier merges that name it."""
        last = {entry.page: entry.id for entry in self.entries if entry.other is None}
        return [
            entry
            for entry in self.entries
            if entry.other is not None
            and entry.id > max(last.get(entry.page, -1), last.get(entry.other, -1))
        ]

    def widened(self, with_page: Callable[[int], Sequence[int]]) -> "Corrections":
        """A page that is split off takes these pages with it, as a cluster of their own."""
        entries = []
        for entry in self.entries:
            pages = [entry.page] if entry.other is not None else with_page(entry.page)
            entries += [replace(entry, id=2 * entry.id, page=page) for page in pages]
            entries += [
                replace(entry, id=2 * entry.id + 1, page=page, other=pages[0]) for page in pages[1:]
            ]
        return replace(self, entries=tuple(entries))


@dataclass(frozen=True)
class Settings:
    """Everything that decides an audit's figures. Splits left as None are chosen from the data."""

    grouping: Grouping
    tau: float
    sweep: Sequence[float] = DEFAULT_SWEEP
    permutations: int = DEFAULT_PERMUTATIONS
    seed: int = 0
    reference: str | None = None
    target: str | None = None
    corrections: Corrections = Corrections()

    def __post_init__(self) -> None:
        if isinstance(self.sweep, str) or not isinstance(self.sweep, Iterable):
            raise InputError(f"sweep must be a list of thresholds, not {self.sweep!r}.")
        checked = {
            "tau": _threshold("tau", self.tau),
            "sweep": tuple(sorted({_threshold("Each sweep value", tau) for tau in self.sweep})),
            "permutations": _whole("permutations", self.permutations, 1, MAX_PERMUTATIONS),
            "seed": _whole("seed", self.seed, 0, 2**63 - 1),
        }
        for name, value in checked.items():
            object.__setattr__(self, name, value)


@dataclass(frozen=True)
class Scoring:
    """What decides an evaluation's figures, besides the audit's settings."""

    max_dets: int = DEFAULT_MAX_DETS
    scorer: str = SCORERS[0]
    scale_gap: float | None = None
    unseen_share: float | None = None
    scale_pair: tuple[str, ...] = ()
    """The two models whose difference is G, if it is not given."""
    metric: str | None = None
    """Without one, the predictions show which is meant."""

    def __post_init__(self) -> None:
        if self.metric not in (None, *METRICS):
            raise InputError(f"metric must be {' or '.join(METRICS)}, not {self.metric!r}.")
        object.__setattr__(self, "max_dets", _whole("max_dets", self.max_dets, 1, MAX_DETS))
        if self.scorer not in SCORERS:
            raise InputError(f"scorer must be {' or '.join(SCORERS)}, not {self.scorer!r}.")
        for name, example in (
            ("scale_gap", "0.087 for 8.7 points"),
            ("unseen_share", "0.3 for 30%"),
        ):
            if (value := getattr(self, name)) is not None:
                if not isinstance(value, Real) or not 0 <= float(value) <= 1:
                    raise InputError(f"{name} must be from 0 to 1 ({example}), not {value!r}.")
                object.__setattr__(self, name, float(value))


@dataclass(frozen=True)
class Splitting:
    """How a leak is removed. All but the strategy and `also` is for `resplit` alone."""

    strategy: str = STRATEGIES[0]
    shares: tuple[tuple[str, float], ...] = ()
    """Of all pages, in the order train, valid, test. None given keeps the present ones."""
    folds: int | None = None
    validation_splits: bool = False
    by: str | None = None
    also: tuple[str, ...] = ()
    """Further signals, whose clusters at their default τ are kept whole too."""

    @staticmethod
    def of(
        strategy: str,
        shares: Mapping[str, object] | None,
        folds: int | None,
        validation_splits: bool,
        by: str | None,
        also: str | Sequence[str] = (),
    ) -> "Splitting":
        if strategy not in STRATEGIES:
            raise InputError(f"strategy must be one of {', '.join(STRATEGIES)}, not {strategy!r}.")
        others = shares or validation_splits or by
        if strategy != STRATEGIES[0] and (others or folds is not None):
            raise InputError(f"Shares, folds and a column are for resplit, and not for {strategy}.")
        if folds is not None and others:
            raise InputError(
                "Folds are equal, so they take no shares, column or validation splits."
            )
        signals = tuple(
            filter(None, map(str.strip, also.split(",") if isinstance(also, str) else also))
        )
        count = None if folds is None else _whole("folds", folds, 2, MAX_FOLDS)
        return Splitting(
            strategy, _shares(shares or {}), count, bool(validation_splits), by or None, signals
        )


@dataclass(frozen=True)
class Studying:
    """How often each experiment of a retraining study trains each of its two arms."""

    runs: int = MAX_RUNS
    draws: int = MIN_DRAWS

    def __post_init__(self) -> None:
        _whole("runs", self.runs, MIN_RUNS, MAX_RUNS)
        _whole("draws", self.draws, MIN_DRAWS, MAX_DRAWS)


def _shares(given: Mapping[str, object]) -> tuple[tuple[str, float], ...]:
    """Fractions, percentages or counts alike."""
    if not isinstance(given, Mapping):
        raise InputError("shares must be a dict, such as {'train': 0.8, 'test': 0.2}.")
    amounts = {}
    for name, value in given.items():
        if (split := split_named(str(name))) is None:
            raise InputError(f"Shares are for train, valid and test, and not for {name}.")
        if not isinstance(value, Real) or not 0 <= float(value) < math.inf:
            raise InputError(f"The share of {name} must be a number from 0 up, not {value!r}.")
        amounts[split] = float(value)
    splits = [split for split in STANDARD_SPLITS if amounts.get(split)]
    if given and len(splits) < 2:
        raise InputError("At least two splits need a share, as in train=0.8,test=0.2.")
    return tuple((split, amounts[split] / sum(amounts.values())) for split in splits)


def _whole(name: str, value: object, low: int, high: int) -> int:
    if isinstance(value, Integral) and low <= int(value) <= high:
        return int(value)
    raise InputError(f"{name} must be a whole number from {low:,} to {high:,}, not {value!r}.")


def _threshold(name: str, value: object) -> float:
    if isinstance(value, Real) and math.isfinite(value) and 0 < float(value) <= 1:
        return float(value)
    raise InputError(f"{name} must be above 0 and at most 1, not {value!r}.")
