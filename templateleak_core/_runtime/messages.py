"""What code tells the user: the error that they see, progress, and the phrases used in both."""

from collections.abc import Callable, Iterable, Sequence
from itertools import islice
from numbers import Integral

Progress = Callable[[str, float], None]
"""Called with the name of the current step, and the fraction of that step that is done.

It is always called on the thread that started the work, and may raise to cancel that work.
"""
MAX_LISTED = 5
"""How many names a message lists before it says "and 12 more"."""


class InputError(ValueError):
    """A file or a setting cannot be used. The message names it and gives the cause."""


def whole_number(name: str, value: object, low: int, high: int) -> int:
    """Check that the setting called `name` is an integer from `low` to `high`, and return it."""
    if isinstance(value, Integral) and low <= int(value) <= high:
        return int(value)
    raise InputError(f"{name} must be a whole number from {low:,} to {high:,}, not {value!r}.")


def silent(step: str, fraction: float) -> None:
    """Report nothing."""


def counted(count: int, noun: str) -> str:
    """Return a count with its noun: `1 box`, `2,500 boxes`, `3 entities`."""
    if count != 1 and noun.endswith(("ty", "ly")):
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


def listed(names: Iterable[str], total: int | None = None) -> str:
    """List the first few names, and count the rest. Given their `total`, it reads only the few."""
    if total is None:
        total = len(names := list(names))
    shown = list(islice(names, MAX_LISTED))
    rest = f" and {total - len(shown):,} more" if total > len(shown) else ""
    return ", ".join(shown) + rest


def printable(text: str) -> str:
    """Return valid Unicode, even for a file name whose bytes are not UTF-8."""
    return text if text.isascii() else text.encode(errors="replace").decode()
