"""Save a job's results as they come, so that a cancelled or crashed job goes on from there."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

import msgspec
import numpy as np

from templateleak_core._runtime.jobs import Job, Reporter

T = TypeVar("T")
_SAVE_SECONDS, _SAVE_ITEMS = 3.0, 2000


@contextmanager
def saving(
    reporter: Reporter, save: Callable[[dict[int, T]], None]
) -> Iterator[Callable[[int, T], None]]:
    """Yield a function that takes an item's number and its result. Count the item after that.

    `save` gets the new results every few seconds, at the block's end, and on a cancel.
    """
    unsaved: dict[int, T] = {}
    lock, saved_at = threading.RLock(), 0.0

    def flush() -> None:
        nonlocal saved_at
        with lock:
            if unsaved:
                save(unsaved)
                unsaved.clear()
            saved_at = time.monotonic()

    def keep(item: int, result: T) -> None:
        with lock:
            unsaved[item] = result
            if time.monotonic() - saved_at > _SAVE_SECONDS or len(unsaved) >= _SAVE_ITEMS:
                flush()

    reporter.on_cancel.append(flush)
    try:
        yield keep
    finally:
        flush()


def save_results(job: Job, name: str, results: dict[int, T]) -> None:
    """Store results that msgspec can encode. Drop the parts called `name` once the job is done."""
    content = np.frombuffer(msgspec.msgpack.encode(results), np.uint8)
    job.save_part(f"{name}-{min(results):09d}", results=content)


def saved_results(job: Job, name: str, kind: type[T]) -> dict[int, T]:
    """Return all that `save_results` has stored under this name, by the item's number."""
    return {
        item: msgspec.msgpack.decode(result, type=kind)
        for part in job.parts(f"{name}-")
        for item, result in msgspec.msgpack.decode(
            part["results"].tobytes(), type=dict[int, msgspec.Raw]
        ).items()
    }
