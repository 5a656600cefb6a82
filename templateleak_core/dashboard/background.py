"""Work on a thread of the server, which outlives a screen and which every tab shares."""

import contextlib
import logging
import os
import sys
import threading
from collections.abc import Callable
from contextvars import copy_context
from typing import Generic, TypeVar

from templateleak_core.errors import InputError
from templateleak_core.progress import Progress

T = TypeVar("T")
_LOWEST_PRIORITY = 19


class _Cancelled(Exception):
    pass


class Background(Generic[T]):
    """When it is not running it has a result or an error, or was cancelled or never started."""

    def __init__(self, work: Callable[[Progress], T]) -> None:
        self._work = work
        self.result: T | None = None
        self.error: str | None = None
        self.step, self.fraction = "Starting", 0.0
        self._stop, self._thread = threading.Event(), threading.Thread()

    @property
    def running(self) -> bool:
        return self._thread.is_alive()

    def start(self) -> None:
        if not self.running:
            self.error = None
            self._stop.clear()
            self._thread = threading.Thread(
                target=copy_context().run, args=[self._run], daemon=True
            )
            self._thread.start()

    def cancel(self) -> None:
        self._stop.set()

    def wait(self, seconds: float) -> None:
        self._thread.join(seconds)

    def _run(self) -> None:
        if sys.platform == "linux":  # There it applies to this thread, and to those that it starts.
            with contextlib.suppress(OSError):
                os.setpriority(os.PRIO_PROCESS, threading.get_native_id(), _LOWEST_PRIORITY)
        try:
            self.result = self._work(self._report)
        except _Cancelled:
            pass
        except InputError as error:
            self.error = str(error)
        except Exception as error:
            logging.getLogger(__name__).exception("Background work failed")
            self.error = f"{type(error).__name__}: {error}"

    def _report(self, step: str, fraction: float) -> None:
        if self._stop.is_set():
            raise _Cancelled
        self.step, self.fraction = step, fraction
