"""A piece of per-file work, and what comes of an item that cannot be done."""

import math
import os
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Generic, TypeVar

from templateleak_core._runtime.errors import InputError

T = TypeVar("T")
R = TypeVar("R")
SECONDS_VARIABLE = "TEMPLATELEAK_FILE_SECONDS"
_SECONDS, _LONGEST = 120.0, 1e6


def file_seconds() -> float:
    """How long one file may take before it counts as hung."""
    text = os.environ.get(SECONDS_VARIABLE) or _SECONDS
    try:
        seconds = float(text)
    except ValueError:
        seconds = math.nan
    if not seconds > 0:
        raise InputError(f"{SECONDS_VARIABLE} must be a number of seconds above 0, not {text}.")
    return min(seconds, _LONGEST)


@dataclass(frozen=True)
class FileWork(Generic[T, R]):
    function: Callable[[T], R]
    """Pickled once for each process, so an object can keep what it loads between items."""
    folders: tuple[Path, ...]
    """Those that every worker must be able to see."""
    batch: int = 8
    """Items that are sent together."""
    heavy: bool = False
    """It uses every core, or a GPU, so a worker runs one process of it."""
    seconds: float = field(default_factory=file_seconds)


@dataclass(frozen=True)
class Failure:
    """In place of an item's result."""

    cause: str
    """A clause, such as "it crashed its worker"."""
    crashed: bool
    """If not, it hung."""
