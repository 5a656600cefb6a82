"""How long work reports on itself."""

from collections.abc import Callable

Progress = Callable[[str, float], None]
"""Takes the step's name and the fraction of it that is done.

It is always called on the thread that started the work, and may raise to cancel that work.
"""


def silent(step: str, fraction: float) -> None:
    """Report nothing."""
