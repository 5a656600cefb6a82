"""What a signal provides."""

from collections.abc import Callable
from dataclasses import dataclass

from templateleak_core.arrays import Flags, Floats, Ints
from templateleak_core.dataset import Dataset
from templateleak_core.matching.matches import Matches
from templateleak_core.progress import Progress
from templateleak_core.settings import Grouping


@dataclass(frozen=True)
class Comparison:
    """Why two pages have their similarity: which boxes of each have a counterpart on the other."""

    similarity: float
    first_shared: Flags
    second_shared: Flags


@dataclass(frozen=True)
class Signal:
    """One notion of two pages sharing a template. Similarities run from 0 to 1."""

    name: str
    version: int
    """Part of the cache key. Raise it whenever the same pages would match differently."""
    default_tau: float
    floor: float
    """Pairs are found down to here, or to τ if that is lower."""
    comparable: Callable[[Dataset], Flags]
    """The pages that it can compare, which the audit calls annotated."""
    match: Callable[[Dataset, Grouping, float, Progress], Matches]
    score: Callable[[Dataset, Grouping, Ints, Ints], Floats]
    """The similarity of any pairs of comparable pages, on demand."""
    compare: Callable[[Dataset, Grouping, int, int], Comparison]
