"""The settings of an audit and of a re-split. Each is checked once, here."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Real

from templateleak_core._runtime.messages import InputError, whole_number
from templateleak_core.datasets.split_names import STANDARD_SPLITS, split_named
from templateleak_core.similarity.settings import DEFAULT_SWEEP, Corrections, Grouping

MAX_PERMUTATIONS, DEFAULT_PERMUTATIONS = 100_000, 1000
STRATEGIES = ("resplit", "filter-test", "prune-train")
MAX_FOLDS = 20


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
    corrections: Corrections = field(default_factory=Corrections)

    def __post_init__(self) -> None:
        if isinstance(self.sweep, str) or not isinstance(self.sweep, Iterable):
            raise InputError(f"sweep must be a list of thresholds, not {self.sweep!r}.")
        checked = {
            "tau": _threshold("tau", self.tau),
            "sweep": tuple(sorted({_threshold("Each sweep value", tau) for tau in self.sweep})),
            "permutations": whole_number("permutations", self.permutations, 1, MAX_PERMUTATIONS),
            "seed": whole_number("seed", self.seed, 0, 2**63 - 1),
        }
        for name, value in checked.items():
            object.__setattr__(self, name, value)


@dataclass(frozen=True)
class Splitting:
    """How to remove a leak. Strategies other than "resplit" take only `also` and `families`."""

    strategy: str = STRATEGIES[0]
    shares: tuple[tuple[str, float], ...] = ()
    """Each split's share of all pages, as train, valid, test. Empty keeps the present shares."""
    folds: int | None = None
    validation_splits: bool = False
    by: str | None = None
    also: tuple[str, ...] = ()
    """Further signals, whose clusters at their default τ are kept whole too."""
    families: bool = False
    """Whether the editions of a form stay together."""

    @staticmethod
    def of(
        strategy: str,
        shares: Mapping[str, object] | None,
        folds: int | None,
        validation_splits: bool,
        by: str | None,
        also: str | Sequence[str] = (),
        families: bool = False,
    ) -> "Splitting":
        """Check a user's options, and return them in their standard form."""
        if strategy not in STRATEGIES:
            raise InputError(f"strategy must be one of {', '.join(STRATEGIES)}, not {strategy!r}.")
        others = shares or validation_splits or by
        if strategy != STRATEGIES[0] and (others or folds is not None):
            raise InputError(
                f"Shares, folds and a column to split by are for resplit, not for {strategy}."
            )
        if folds is not None and others:
            raise InputError(
                "Folds are all the same size, so they cannot be combined with shares, a column to "
                "split by or validation splits."
            )
        names = also.split(",") if isinstance(also, str) else also
        signals = tuple(filter(None, map(str.strip, names)))
        count = None if folds is None else whole_number("folds", folds, 2, MAX_FOLDS)
        return Splitting(
            strategy,
            _shares(shares or {}),
            count,
            bool(validation_splits),
            by or None,
            signals,
            bool(families),
        )


def _shares(given: Mapping[str, object]) -> tuple[tuple[str, float], ...]:
    """Scale the shares to add up to 1, so that fractions, percentages and counts all work."""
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


def _threshold(name: str, value: object) -> float:
    if isinstance(value, Real) and math.isfinite(value) and 0 < float(value) <= 1:
        return float(value)
    raise InputError(f"{name} must be above 0 and at most 1, not {value!r}.")
