"""The callback through which long work reports its progress."""

from collections.abc import Callable

Progress = Callable[[str, float], None]
"""Called with the name of the current step, and the fraction of that step that is done.

It is always called on the thread that started the work, and may raise to cancel that work.
"""


def silent(step: str, fraction: float) -> None:
    """Report nothing."""
