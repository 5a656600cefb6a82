"""The settings of an audit, checked once, here."""

import math
from dataclasses import dataclass
from numbers import Integral, Real

from templateleak_core.errors import InputError

DEFAULT_SIGNAL = "layout"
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


@dataclass(frozen=True)
class Grouping:
    """How pages are compared. τ is not part of it, since one comparison serves many thresholds."""

    signal: str = DEFAULT_SIGNAL
    bins: int = DEFAULT_BINS
    method: str = "exact"
    verify: bool = True

    def __post_init__(self) -> None:
        object.__setattr__(self, "bins", _whole("bins", self.bins, MIN_BINS, MAX_BINS))
        if self.method not in METHODS:
            raise InputError(f"method must be {' or '.join(METHODS)}, not {self.method!r}.")
        if self.method == "exact" and not self.verify:
            raise InputError("Verification can only be switched off for the minhash method.")


@dataclass(frozen=True)
class Settings:
    """Everything that decides an audit's figures. Splits left as None are chosen from the data."""

    grouping: Grouping
    tau: float
    sweep: tuple[float, ...] = DEFAULT_SWEEP
    permutations: int = DEFAULT_PERMUTATIONS
    seed: int = 0
    reference: str | None = None
    target: str | None = None

    def __post_init__(self) -> None:
        checked = {
            "tau": _threshold("tau", self.tau),
            "sweep": tuple(sorted({_threshold("Each sweep value", tau) for tau in self.sweep})),
            "permutations": _whole("permutations", self.permutations, 1, MAX_PERMUTATIONS),
            "seed": _whole("seed", self.seed, 0, 2**63 - 1),
        }
        for name, value in checked.items():
            object.__setattr__(self, name, value)


def _whole(name: str, value: object, low: int, high: int) -> int:
    if isinstance(value, Integral) and low <= int(value) <= high:
        return int(value)
    raise InputError(f"{name} must be a whole number from {low:,} to {high:,}, not {value!r}.")


def _threshold(name: str, value: object) -> float:
    if isinstance(value, Real) and math.isfinite(value) and 0 < float(value) <= 1:
        return float(value)
    raise InputError(f"{name} must be above 0 and at most 1, not {value!r}.")
