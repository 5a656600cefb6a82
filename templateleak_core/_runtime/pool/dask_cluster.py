"""Per-file work on a Dask cluster.

A Dask worker hands each item to a child process, as the local executor does. So a bad file never
takes a worker down, and Dask itself redoes the work of a worker that is lost.
"""

import contextlib
import threading
import time
import uuid
import warnings
from collections import Counter
from collections.abc import Callable
from concurrent.futures import CancelledError
from functools import partial

from distributed import Client, Future, KilledWorker

from templateleak_core._runtime import __version__
from templateleak_core._runtime.messages import InputError
from templateleak_core._runtime.pool.work import PickledWork, Processes, file_seconds

_CONNECT_SECONDS, _POLL_SECONDS, _IDLE_SECONDS = 10, 2, 300

# On a worker: the processes of each run, and how many batches of it are under way.
_RUNS: dict[str, Processes] = {}
_BUSY: Counter[str] = Counter()
_TIMERS: dict[str, threading.Timer] = {}
_LOCK = threading.Lock()


class Cluster:
    """The executor's backend for a Dask scheduler. Each one is a run, with a random id."""

    def __init__(self, address: str, work: PickledWork) -> None:
        self._address, self._run = address, uuid.uuid4().hex
        try:
            self._client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError, TypeError, RuntimeError) as error:
            raise InputError(f"{address}: no Dask scheduler answers there ({error}).") from error
        with warnings.catch_warnings(action="ignore"):  # Dask warns that model weights are large.
            # Submitted, not scattered, so that Dask can rebuild it if its worker is lost.
            self._work = self._client.submit(PickledWork, *vars(work).values(), pure=False)
        self._threads, self._counted_at = 0, -float(_POLL_SECONDS)

    def submit(self, items: list[bytes]) -> Callable[[], list[bytes]]:
        future = self._client.submit(_run_batch, self._run, self._work, items, pure=False)
        return partial(self._wait, future)

    def width(self) -> int:
        return max(self._thread_count(), 1)

    def close(self) -> None:
        # If this fails, the workers end the run themselves, once they are idle.
        with contextlib.suppress(Exception):
            self._client.nthreads(callback_timeout=_POLL_SECONDS)  # Cancelling has no time limit.
            self._client.cancel([*map(partial(Future, client=self._client), self._client.futures)])
            self._client.run(_end_run, self._run, on_error="ignore", callback_timeout=_POLL_SECONDS)
        with contextlib.suppress(OSError):
            self._client.close(_POLL_SECONDS)

    def _thread_count(self) -> int:
        """Return the number of worker threads, asking the scheduler only every few seconds."""
        if time.monotonic() - self._counted_at > _POLL_SECONDS:
            if self._client.status != "running":
                raise self._lost_error()
            timeout = max(file_seconds(), _CONNECT_SECONDS)
            try:
                self._threads = sum(self._client.nthreads(callback_timeout=timeout).values())
            except OSError as error:
                raise self._lost_error() from error
            self._counted_at = time.monotonic()
        return self._threads

    def _wait(self, future: Future) -> list[bytes]:
        worker_seen_at = time.monotonic()
        while True:
            try:
                replies: list[bytes] = future.result(_POLL_SECONDS)
                return replies
            except TimeoutError:
                if self._thread_count():
                    worker_seen_at = time.monotonic()
                elif time.monotonic() - worker_seen_at > file_seconds():
                    raise InputError(
                        f"{self._address}: has had no worker for {file_seconds():g} s."
                    ) from None
            except KilledWorker as error:
                raise InputError(
                    f"{self._address}: several workers died on the same work. See their logs, and "
                    f"check that they have TemplateLeak {__version__} installed."
                ) from error
            except ImportError as error:
                raise InputError(
                    f"{self._address}: needs TemplateLeak {__version__} installed ({error})."
                ) from error
            except (CancelledError, OSError) as error:
                raise self._lost_error() from error

    def _lost_error(self) -> InputError:
        return InputError(
            f"{self._address}: the scheduler dropped the work. Is it running, with TemplateLeak "
            f"{__version__} installed?"
        )


def _run_batch(run: str, work: PickledWork, items: list[bytes]) -> list[bytes]:
    """On a worker, pass a batch to the run's child processes, which are kept for the next one."""
    with _LOCK:
        processes = _RUNS.setdefault(run, Processes(work))
        _BUSY[run] += 1
        if timer := _TIMERS.pop(run, None):
            timer.cancel()
    try:
        return processes.run(items)
    finally:
        with _LOCK:
            _BUSY[run] -= 1
            if not _BUSY[run]:
                del _BUSY[run]
                # A client that is killed cannot end its run, so an idle run ends itself.
                _TIMERS[run] = timer = threading.Timer(_IDLE_SECONDS, _end_run, [run])
                timer.daemon = True
                timer.start()


def _end_run(run: str) -> None:
    with _LOCK:
        processes, timer = _RUNS.pop(run, None), _TIMERS.pop(run, None)
    if timer:
        timer.cancel()
    if processes:
        processes.close()
