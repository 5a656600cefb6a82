"""How pages are grouped into clusters, and the corrections that users make to those clusters."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from templateleak_core._runtime.errors import InputError, whole_number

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
DEFAULT_SWEEP = (0.5, 0.6, 0.8, 0.95)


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
        object.__setattr__(self, "bins", whole_number("bins", self.bins, MIN_BINS, MAX_BINS))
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
