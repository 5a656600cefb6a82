"""Small pieces of English that messages share."""

from collections.abc import Iterable, Sequence
from itertools import islice

MAX_LISTED = 5
"""How many names a message lists before it says "and 12 more"."""


def counted(count: int, noun: str) -> str:
    """Return a count with its noun: `1 box`, `2,500 boxes`, `3 entities`."""
    if count != 1 and noun.endswith("ty"):
        return f"{count:,} {noun[:-1]}ies"
    ending = "" if count == 1 else "es" if noun.endswith(("x", "s", "tch", "rch")) else "s"
    return f"{count:,} {noun}{ending}"


def duration(seconds: float) -> str:
    """Return a time in the unit that suits it: `40 s`, `12 min`, `3.5 h`."""
    if seconds < 90:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def time_left(seconds: float) -> str:
    """Return `about 12 min left`. Under 90 s it counts in tens, so that it does not flicker."""
    return f"about {duration(seconds if seconds >= 90 else max(round(seconds, -1), 5))} left"


def joined(parts: Sequence[str]) -> str:
    """Join words as `a, b and c`."""
    return " and ".join(filter(None, (", ".join(parts[:-1]), *parts[-1:])))


def listed(names: Iterable[str], total: int) -> str:
    """List the first few of `total` names, and count the rest. `names` is read lazily."""
    shown = list(islice(names, MAX_LISTED))
    rest = f" and {total - len(shown):,} more" if total > len(shown) else ""
    return ", ".join(shown) + rest


def printable(text: str) -> str:
    """Return valid Unicode, even for a file name whose bytes are not UTF-8."""
    return text if text.isascii() else text.encode(errors="replace").decode()
