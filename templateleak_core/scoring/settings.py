"""The settings of an evaluation. Each is checked once, here."""

from dataclasses import dataclass
from numbers import Real

from templateleak_core._runtime.messages import InputError, whole_number

SCORERS = ("fast", "pycocotools")
PAGE_MATCHES = ("id", "name", "stem")
MAX_DETS, DEFAULT_MAX_DETS = 1_000_000, 100


@dataclass(frozen=True)
class Scoring:
    """The options that decide an evaluation's figures, besides the audit's settings."""

    max_dets: int = DEFAULT_MAX_DETS
    scorer: str = SCORERS[0]
    scale_gap: float | None = None
    unseen_share: float | None = None
    scale_pair: tuple[str, ...] = ()
    """The names of the two models whose difference is the paper's G, if `scale_gap` is None."""
    allowed_drop: float = 0.0
    """How far a template's score may fall from the first model to the second, and not regress."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "max_dets", whole_number("max_dets", self.max_dets, 1, MAX_DETS))
        if self.scorer not in SCORERS:
            raise InputError(f"scorer must be {' or '.join(SCORERS)}, not {self.scorer!r}.")
        for name in ("scale_gap", "unseen_share", "allowed_drop"):
            if (value := getattr(self, name)) is not None:
                object.__setattr__(self, name, fraction(name, value))


def fraction(name: str, value: object) -> float:
    """Check that the setting called `name` is a number from 0 to 1, and return it."""
    if isinstance(value, Real) and 0 <= float(value) <= 1:
        return float(value)
    example = "0.3 for 30%" if name in ("unseen_share", "--fail-above") else "0.087 for 8.7 points"
    raise InputError(f"{name} must be from 0 to 1 ({example}), not {value!r}.")
