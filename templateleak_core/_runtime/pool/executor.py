"""The one interface to per-file work, and the choice of where it runs."""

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
from templateleak_core._runtime.pool.processes import Packed, Processes
from templateleak_core._runtime.pool.work import Failure, FileWork, R, T

SCHEDULER_VARIABLE = "TEMPLATELEAK_SCHEDULER"
"""The address that the dashboard starts with."""
_SCHEDULER: ContextVar[str | None] = ContextVar("scheduler", default=None)
_BATCHES_AHEAD = 4


class Backend(Protocol):
    def submit(self, items: list[bytes]) -> Callable[[], list[bytes]]:
        """Returns a call that waits for the replies."""

    def width(self) -> int:
        """How many batches it can run at once."""

    def close(self) -> None: ...


class Executor(Generic[T, R]):
    def __init__(self, backend: Backend, batch: int) -> None:
        self._backend, self._batch = backend, batch

    def map(self, items: Iterable[T]) -> Iterator[R | Failure]:
        """In order, and only a little ahead of the reader. Raises what the function raises."""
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
def executor(task: FileWork[T, R]) -> Iterator[Executor[T, R]]:
    """On the cluster that `scheduled_on` has named, or else here. Leaving it ends the work."""
    backend: Backend
    if address := scheduler():
        from templateleak_core._runtime.pool.dask_cluster import Cluster

        backend = Cluster(address, Packed.of(task))
    else:
        backend = _Local(Packed.of(task))
    with closing(backend):
        yield Executor(backend, task.batch)


@contextmanager
def scheduled_on(address: str | None) -> Iterator[None]:
    """For this thread. None leaves it as it is."""
    if address:
        CLUSTER.require()
    token = _SCHEDULER.set(address or scheduler())
    try:
        yield
    finally:
        _SCHEDULER.reset(token)


def scheduler() -> str | None:
    return _SCHEDULER.get()


class _Local:
    def __init__(self, task: Packed) -> None:
        self._width = 1 if task.heavy else cores()
        self._processes, self._threads = Processes(task), ThreadPoolExecutor(self._width)

    def submit(self, items: list[bytes]) -> Callable[[], list[bytes]]:
        return self._threads.submit(self._processes.run, items).result

    def width(self) -> int:
        return self._width

    def close(self) -> None:
        self._processes.close()
        self._threads.shutdown(cancel_futures=True)
