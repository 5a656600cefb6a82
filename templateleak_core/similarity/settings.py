"""How pages are grouped into clusters, and the corrections that users make to those clusters."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from templateleak_core._runtime.messages import InputError, whole_number

DEFAULT_SIGNAL = "combined"
LINKAGES = ("single", "average", "complete")
METHODS = ("exact", "minhash")
METHOD_CHOICES = {
    "Exact": ("exact", True),
    "MinHash, verified": ("minhash", True),
    "MinHash, unverified": ("minhash", False),
}
"""Every valid pair of `method` and `verify`, by the title that users see."""
MIN_BINS, MAX_BINS, DEFAULT_BINS = 4, 128, 32
DEFAULT_SWEEP = (0.5, 0.6, 0.8, 0.95)


@dataclass(frozen=True)
class Grouping:
    """How pages are compared. τ is not part of it, since one comparison serves many thresholds."""

    signal: str = "layout"
    bins: int = DEFAULT_BINS
    method: str = "exact"
    verify: bool = True
    """Whether the pairs that MinHash proposes are checked against their exact similarity."""
    field: str | None = None
    """The key field or column that is compared, for a signal that takes one."""
    linkage: str = LINKAGES[0]

    def __post_init__(self) -> None:
        object.__setattr__(self, "bins", whole_number("bins", self.bins, MIN_BINS, MAX_BINS))
        if self.method not in METHODS:
            raise InputError(f"method must be {' or '.join(METHODS)}, not {self.method!r}.")
        if self.linkage not in LINKAGES:
            raise InputError(f"linkage must be one of {', '.join(LINKAGES)}, not {self.linkage!r}.")
        if self.method == "exact" and not self.verify:
            raise InputError("Verification can only be switched off for the minhash method.")


@dataclass(frozen=True)
class Correction:
    """A user's choice to merge two pages' clusters or, if `other` is None, to split a page off."""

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
    """The corrections that apply to one data set, oldest first."""

    entries: tuple[Correction, ...] = ()
    problem: str | None = None
    """A warning, if the saved corrections could not be read."""

    @property
    def split_off(self) -> tuple[int, ...]:
        """The pages that are split off. A later merge can give one a new cluster."""
        return tuple(sorted({entry.page for entry in self.entries if entry.other is None}))

    @property
    def merges(self) -> list[Correction]:
        """The merges in force. Splitting a page off cancels the earlier merges that name it."""
        last_split = {e.page: place for place, e in enumerate(self.entries) if e.other is None}
        return [
            entry
            for place, entry in enumerate(self.entries)
            if entry.other is not None
            and place > max(last_split.get(entry.page, -1), last_split.get(entry.other, -1))
        ]

    def extended_to(self, unit_pages: Callable[[int], Sequence[int]]) -> "Corrections":
        """Make each split-off page take `unit_pages(page)` with it, as one new cluster."""
        entries = []
        for entry in self.entries:
            pages = [entry.page] if entry.other is not None else unit_pages(entry.page)
            entries += [replace(entry, page=page) for page in pages]
            entries += [replace(entry, page=page, other=pages[0]) for page in pages[1:]]
        return replace(self, entries=tuple(entries))
