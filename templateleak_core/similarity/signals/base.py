"""`Signal`, which every signal fills in, and `Comparison`, which explains one pair's score."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from templateleak_core._runtime.arrays import Flags, Floats, Ints, Reals
from templateleak_core._runtime.cache import kept_with
from templateleak_core._runtime.messages import Progress
from templateleak_core.datasets.dataset import Dataset, Title
from templateleak_core.similarity.matching.matches import Collect, Matches
from templateleak_core.similarity.settings import DEFAULT_SWEEP, Grouping


class Heading(NamedTuple):
    """One heading of a document, and whether the other document of the pair has it too."""

    title: Title
    wording: str
    """The normalised text that is compared. A heading for which this is empty is ignored."""
    shared: bool


@dataclass(frozen=True)
class Highlights:
    """What to mark on one page of a pair, to show where it agrees with the other page."""

    shared: Flags
    """For each of the page's boxes, whether it has a counterpart on the other page."""
    differing: Flags
    """For each box, whether it counts against the pair. A box with neither flag is not compared."""
    texts: tuple[str, ...] = ()
    """Wording that only this page has."""
    outline: tuple[Heading, ...] = ()
    """The headings of the page's document, if headings are compared."""
    shared_words: Reals = field(default_factory=lambda: np.zeros((0, 4)))
    """(words, 4): the corners of the words that the other page has in the same place."""
    differing_words: Reals = field(default_factory=lambda: np.zeros((0, 4)))
    """(words, 4): the corners of the fixed words that the other page does not have."""

    @staticmethod
    def without_boxes(dataset: Dataset, page: int, **marks: Any) -> "Highlights":
        """Mark none of the page's boxes. `marks` sets the other fields."""
        unmarked = np.zeros(dataset.box_counts[page], bool)
        return Highlights(unmarked, unmarked, **marks)


@dataclass(frozen=True)
class Comparison:
    """The similarity of two pages, with what the pair view needs to explain it."""

    similarity: float
    reason: str
    """A clause, such as "12 boxes shared"."""
    first: Highlights
    second: Highlights
    texts: tuple[str, ...] = ()
    """Wording that both pages have."""


@dataclass(frozen=True)
class Signal:
    """One way of scoring whether two pages share a template. Pages are rows of the data set."""

    name: str
    """What users give to `--signal`."""
    version: int
    """Part of the cache key. Raise it whenever the same pages would match differently."""
    default_tau: float
    floor: float
    """Pairs are found down to this similarity, or to τ if lower. Any τ above it reuses them."""
    compared_noun: str
    """What is compared, as a noun that can follow "identical", such as "layouts"."""
    blind_spot: str
    """What the signal misses, with no final full stop. It warns users who see little overlap."""
    missing_input: Callable[[Dataset], str | None]
    """Returns what the data set needs and does not have, such as "PDFs", or None if it has all."""
    comparable: Callable[[Dataset, Grouping], Flags]
    """Flags the pages that the signal can compare, which the audit calls annotated."""
    match: Callable[[Dataset, Grouping, float, Collect, Progress], Matches]
    """Finds the pairs that reach a floor: it makes a collector, adds them, and finishes it."""
    score: Callable[[Dataset, Grouping, Ints, Ints], Floats]
    """Returns the similarity, from 0 to 1, of any pairs of comparable pages."""
    compare: Callable[[Dataset, Grouping, int, int], Comparison]
    """Explains one pair of pages, for the pair view."""

    sweep: tuple[float, ...] = DEFAULT_SWEEP
    """The thresholds at which an audit also reports the overlap."""
    has_bins: bool = False
    """Whether the score depends on `Grouping.bins`, the paper's B."""
    has_minhash: bool = False
    """Whether `match` follows `Grouping.method`, and so can use MinHash."""
    field_choices: Callable[[Dataset], list[str]] | None = None
    """Lists the choices for `Grouping.field`, the likeliest first, if the signal takes one."""
    prepare: Callable[[Dataset, bool, Progress], Ints] | None = None
    """Does the slow work that the other calls share, using the disk cache if the flag is set.

    Returns the pages whose files could not be read. `pictures.failures` has the causes.
    """
    estimate_seconds: Callable[[Dataset, Grouping, float], float] = (
        lambda dataset, grouping, floor: 0.0
    )
    """Estimates how long `match` takes on two cores for a floor, or gives 0 if it is quick."""
    align: Callable[[Dataset, int, int], Floats | None] = lambda dataset, first, second: None
    """Returns a 3 × 3 map from fractions of the second page to the first's, or None for no move."""
    pages_phrase: str = "annotated {}"
    """What to call the comparable pages. The braces take a noun such as "test pages"."""
    robust: bool = False
    """Whether the signal works on scans. Such a signal scores candidates, so it can miss a pair."""
    coverage_warnings: Callable[[Dataset], list[str]] = lambda dataset: []
    """Returns sentences on what the signal skipped, or compared only in part."""
    not_compared_pages: Callable[[Dataset], dict[str, Ints]] | None = None
    """Returns the pages that could not be compared though they are not blank, by cause.

    A cause is a clause, such as "its picture is missing". If this field is None, every page that
    is not comparable is called empty, as in the papers.
    """
    reads_words: bool = False
    """Whether the signal reads the pages' words, so that they can then be searched at no cost."""
    counts_shared_documents: bool = False
    """Whether a target page is overlap when its document also lies in the reference split."""
    given_digest: Callable[[Dataset], str] | None = None
    """For a signal that compares values from the user, hashes them for the cache key."""
    unit: str = "page"
    """What one score is about: a "page", or a "document", which is all the pages of a file."""

    def unit_first_pages(self, dataset: Dataset) -> Ints:
        """Return, for each page, the first page of its unit in its split."""
        if self.unit == "page":
            return np.arange(len(dataset))
        units = dataset.page_files << 32 | dataset.page_splits
        _, first, inverse = np.unique(units, return_index=True, return_inverse=True)
        return first[inverse]


def known_matches(dataset: Dataset) -> dict[tuple[Grouping, float], Matches]:
    """Return the matches that one signal has had to find for another, by grouping and floor.

    They are of all pages, with none split off. An audit uses them and does not match again.
    """
    return kept_with(dataset, known_matches, dict)
