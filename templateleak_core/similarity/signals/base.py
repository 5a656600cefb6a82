"""What a signal provides."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from templateleak_core._runtime.arrays import Flags, Floats, Ints, Reals
from templateleak_core._runtime.progress import Progress
from templateleak_core.datasets.dataset import Dataset, Title
from templateleak_core.similarity.matching.matches import Collect, Matches
from templateleak_core.similarity.settings import DEFAULT_SWEEP, Grouping


class Heading(NamedTuple):
    title: Title
    wording: str
    """What is compared. One with none is ignored."""
    shared: bool


@dataclass(frozen=True)
class Evidence:
    """What one page of a pair brings to their similarity."""

    shared: Flags
    """Its boxes that have a counterpart on the other page."""
    differing: Flags
    """Those that count against the pair. Any other box is not compared."""
    texts: tuple[str, ...] = ()
    """Wording that only this page has."""
    outline: tuple[Heading, ...] = ()
    """Its document's, if that is what is compared."""
    shared_words: Reals = field(default_factory=lambda: np.zeros((0, 4)))
    """(words, 4): the corners of the words that the other page has in the same place."""
    differing_words: Reals = field(default_factory=lambda: np.zeros((0, 4)))
    """Likewise for its fixed wording that the other page lacks."""


@dataclass(frozen=True)
class Comparison:
    """Why two pages have their similarity."""

    similarity: float
    reason: str
    """A clause, such as "12 boxes shared"."""
    first: Evidence
    second: Evidence
    texts: tuple[str, ...] = ()
    """Wording that both pages have."""


@dataclass(frozen=True)
class Signal:
    """One notion of two pages sharing a template. Similarities run from 0 to 1."""

    name: str
    version: int
    """Part of the cache key. Raise it whenever the same pages would match differently."""
    default_tau: float
    floor: float
    """Pairs are found down to here, or to τ if that is lower."""
    subject: str
    """What is compared, to fit "identical …": layouts."""
    blind_spot: str
    """What it misses, for a reader who might take little overlap for a clean split."""
    lacks: Callable[[Dataset], str | None]
    """What a data set would need for it, or None if it has that."""
    comparable: Callable[[Dataset, Grouping], Flags]
    """The pages that it can compare, which the audit calls annotated."""
    match: Callable[[Dataset, Grouping, float, Collect, Progress], Matches]
    score: Callable[[Dataset, Grouping, Ints, Ints], Floats]
    """The similarity of any pairs of comparable pages, on demand."""
    compare: Callable[[Dataset, Grouping, int, int], Comparison]
    sweep: tuple[float, ...] = DEFAULT_SWEEP
    has_bins: bool = False
    has_methods: bool = False
    """Whether it can be estimated with MinHash as well."""
    fields: Callable[[Dataset], list[str]] | None = None
    """The fields that it can compare, the likeliest first, if it takes one."""
    prepare: Callable[[Dataset, bool, Progress], Ints] | None = None
    """Does the slow work that the other calls share, through the cache or not.

    Returns the pages whose files crashed or hung their reader.
    """
    seconds: Callable[[Dataset, Grouping, float], float] = lambda dataset, grouping, floor: 0.0
    """Roughly how long matching down to a floor takes on two cores. 0 if it is surely quick."""
    align: Callable[[Dataset, int, int], Floats | None] = lambda dataset, first, second: None
    """A 3 × 3 map from fractions of the second page to the first's, if it has to be moved."""
    pages: str = "annotated {}"
    """What the pages that it can compare are called, around a phrase such as "test pages"."""
    robust: bool = False
    """Whether it holds on scans. Such a signal scores candidates, and so can miss a pair."""
    left_out: Callable[[Dataset], list[str]] = lambda dataset: []
    """Warnings about what it could not compare."""
    missed: Callable[[Dataset], dict[str, Ints]] | None = None
    """The pages that it could not compare though they are not blank, by cause.

    A cause is a clause, such as "its picture is missing". Where this is None, as in the papers,
    every page that is not comparable is called empty.
    """
    reads_words: bool = False
    """Whether it has had the pages' words read, so that they can be searched at no cost."""
    counts_shared_documents: bool = False
    """Whether a target page is overlap when its document also lies in the reference split."""
    unit: str = "page"
    """What it compares: a `page`, or a `document`, which is all the pages of a file."""

    def leading_pages(self, dataset: Dataset) -> Ints:
        """For each page, the first of its unit in its split, which stands for them all."""
        if self.unit == "page":
            return np.arange(len(dataset))
        parts = dataset.page_files << 32 | dataset.page_splits
        _, first, own = np.unique(parts, return_index=True, return_inverse=True)
        return first[own]
