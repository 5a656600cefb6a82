"""Small pieces of English that messages share."""

from collections.abc import Iterable, Sequence
from itertools import islice

EXAMPLES = 5


def counted(count: int, noun: str) -> str:
    """`1 box`, `2,500 boxes`, `3 entities`."""
    if count != 1 and noun.endswith("ty"):
        return f"{count:,} {noun[:-1]}ies"
    ending = "" if count == 1 else "es" if noun.endswith(("x", "s", "tch", "rch")) else "s"
    return f"{count:,} {noun}{ending}"


def duration(seconds: float) -> str:
    """`40 s`, `12 min`, `3.5 h`."""
    if seconds < 90:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def time_left(seconds: float) -> str:
    """`about 12 min left`. Under a minute it goes by tens, so that it does not flicker."""
    return f"about {duration(seconds if seconds >= 90 else max(round(seconds, -1), 5))} left"


def joined(parts: Sequence[str]) -> str:
    """`a, b and c`."""
    return " and ".join(filter(None, (", ".join(parts[:-1]), *parts[-1:])))


def listed(names: Iterable[str], total: int) -> str:
    """The first few of `total` names, and how many are left out. `names` is read lazily."""
    shown = list(islice(names, EXAMPLES))
    rest = f" and {total - len(shown):,} more" if total > len(shown) else ""
    return ", ".join(shown) + rest


def printable(text: str) -> str:
    """Valid Unicode, even from a file name whose bytes are not UTF-8."""
    return text if text.isascii() else text.encode(errors="replace").decode()
