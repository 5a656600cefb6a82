"""Run per-file work, on this machine or on the Dask cluster that the user has named."""

import pickle
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from contextvars import ContextVar
from itertools import islice
from typing import Generic, Protocol

from templateleak_core._runtime.compiled import cores
from templateleak_core._runtime.install import CLUSTER
from templateleak_core._runtime.pool.folders import SharedFolders
from templateleak_core._runtime.pool.work import Failure, FileWork, PickledWork, Processes, R, T

SCHEDULER_VARIABLE = "TEMPLATELEAK_SCHEDULER"
"""The environment variable that gives the dashboard its initial scheduler address."""
_SCHEDULER: ContextVar[str | None] = ContextVar("scheduler", default=None)
_BATCHES_AHEAD = 4


class Backend(Protocol):
    """A place where batches of pickled items are run."""

    def submit(self, items: list[bytes]) -> Callable[[], list[bytes]]:
        """Start a batch, and return a function that waits for its replies."""

    def width(self) -> int:
        """Return how many batches can run at once."""

    def close(self) -> None: ...


class Executor(Generic[T, R]):
    def __init__(self, backend: Backend, batch: int) -> None:
        self._backend, self._batch = backend, batch

    def map(self, items: Iterable[T]) -> Iterator[R | Failure]:
        """Yield each item's result in order, or a `Failure` if it crashed or hung its process.

        Work runs only a few batches ahead of the reader. An error in the function is raised here.
        """
        packed, waiting = map(pickle.dumps, items), deque[Callable[[], list[bytes]]]()
        while True:
            while len(waiting) < _BATCHES_AHEAD * self._backend.width():
                if not (batch := list(islice(packed, self._batch))):
                    break
                waiting.append(self._backend.submit(batch))
            if not waiting:
                return
            for result, error in map(pickle.loads, waiting.popleft()()):
                if error:
                    raise error
                yield result


@contextmanager
def executor(work: FileWork[T, R]) -> Iterator[Executor[T, R]]:
    """Run the work on the cluster that `scheduled_on` named, or else locally, within the block."""
    backend: Backend
    if address := scheduler():
        from templateleak_core._runtime.pool.dask_cluster import Cluster

        backend = Cluster(address, PickledWork.of(work, SharedFolders.for_cluster(work.folders)))
    else:
        backend = _Local(PickledWork.of(work, SharedFolders(work.folders)))
    with closing(backend):
        yield Executor(backend, work.batch)


@contextmanager
def scheduled_on(address: str | None) -> Iterator[None]:
    """Send this thread's per-file work to a Dask scheduler. None keeps the current choice."""
    if address:
        CLUSTER.require()
    token = _SCHEDULER.set(address or scheduler())
    try:
        yield
    finally:
        _SCHEDULER.reset(token)


def scheduler() -> str | None:
    """Return the address that `scheduled_on` set for this thread, if any."""
    return _SCHEDULER.get()


class _Local:
    """The backend for this machine: a thread per core, each of which feeds a child process."""

    def __init__(self, work: PickledWork) -> None:
        # Heavy work has one child. The second thread hands it the next item early.
        self._width = 2 if work.heavy else cores()
        self._processes, self._threads = Processes(work), ThreadPoolExecutor(self._width)

    def submit(self, items: list[bytes]) -> Callable[[], list[bytes]]:
        return self._threads.submit(self._processes.run, items).result

    def width(self) -> int:
        return self._width

    def close(self) -> None:
        self._processes.close()
        self._threads.shutdown(cancel_futures=True)
