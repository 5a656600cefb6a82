"""The description of per-file work, and the result of an item that crashed or hung."""

import math
import os
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Generic, TypeVar

from templateleak_core._runtime.messages import InputError

T = TypeVar("T")
R = TypeVar("R")
SECONDS_VARIABLE = "TEMPLATELEAK_FILE_SECONDS"
_DEFAULT_SECONDS, _MAX_SECONDS = 120.0, 1e6


def file_seconds() -> float:
    """Return how many seconds one file may take before it counts as hung."""
    text = os.environ.get(SECONDS_VARIABLE) or _DEFAULT_SECONDS
    try:
        seconds = float(text)
    except ValueError:
        seconds = math.nan
    if not seconds > 0:
        raise InputError(f"{SECONDS_VARIABLE} must be a number of seconds above 0, not {text}.")
    return min(seconds, _MAX_SECONDS)


@dataclass(frozen=True)
class FileWork(Generic[T, R]):
    """A function to call on each item in a child process, and how to run it."""

    function: Callable[[T], R]
    """Pickled once for each process, so an object can keep what it loads between items."""
    folders: tuple[Path, ...]
    """The folders that every worker must be able to see."""
    batch: int = 8
    """How many items are sent to a worker together."""
    heavy: bool = False
    """Whether the function uses every core, or a GPU, so that a worker runs only one process."""
    seconds: float = field(default_factory=file_seconds)
    """The time limit for one item."""


@dataclass(frozen=True)
class Failure:
    """What an item gives in place of a result when its process crashes or runs out of time."""

    cause: str
    """A clause to follow "because", such as "it crashed the process that read it"."""
    crashed: bool
    """False if the item ran out of time."""
