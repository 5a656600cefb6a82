"""How inner loops are compiled and run in parallel.

Kernels release the GIL and run on ordinary threads. numba's own `parallel=True` is avoided: its
fallback threading layer aborts the process when two dashboard tabs call it at once.
"""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any, ParamSpec, TypeVar, cast

P = ParamSpec("P")
T = TypeVar("T")
R = TypeVar("R")
COMPILING = "Compiling, which is done once per install"
_NOTICE: ContextVar[Callable[[], object] | None] = ContextVar("notice", default=None)


def kernel(function: Callable[P, R]) -> Callable[P, R]:
    """Compile on first call, keep the machine code on disk, and run without the GIL."""
    return cast("Callable[P, R]", _numba().njit(cache=True, nogil=True)(function))


def vector_kernel(function: Callable[P, R]) -> Callable[P, R]:
    """A kernel that does not check for division by zero, which would stop its loops vectorising."""
    compile = _numba().njit(cache=True, nogil=True, error_model="numpy")
    return cast("Callable[P, R]", compile(function))


@contextmanager
def when_compiling(notice: Callable[[], object]) -> Iterator[None]:
    """Call that before this thread compiles a kernel that is not on disk."""
    token = _NOTICE.set(notice)
    try:
        yield
    finally:
        _NOTICE.reset(token)


@cache
def _numba() -> Any:
    import numba
    from numba.core import event

    class Listener(event.Listener):  # type: ignore[misc]
        def on_start(self, started: Any) -> None:
            function = started.data["dispatcher"].py_func
            if (notice := _NOTICE.get()) and function.__module__.startswith("templateleak_core"):
                notice()

        def on_end(self, ended: Any) -> None:
            pass

    event.register("numba:compile", Listener())
    return numba


@contextmanager
def warming_up() -> Iterator[None]:
    """numba sets itself up at the first call of a kernel. Have it do so during other work."""
    with ThreadPoolExecutor(1) as pool:
        pool.submit(lambda: kernel(_nothing)())
        yield


def _nothing() -> None:
    pass


def cores() -> int:
    """The number of cores that this process may use."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def map_ahead(function: Callable[[T], R], items: Iterable[T], ahead: int) -> Iterator[R]:
    """`map` on every core for large results: it works only this many items ahead of the reader."""
    pool, waiting = ThreadPoolExecutor(cores()), deque[Future[R]]()
    try:
        for item in items:
            waiting.append(pool.submit(function, item))
            if len(waiting) > ahead:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def map_threads(function: Callable[[T], R], items: Sequence[T]) -> Iterator[R]:
    """`map` on every core. Leaving the loop early drops the items that have not started."""
    pool = ThreadPoolExecutor(cores())
    try:
        yield from pool.map(function, items)
    finally:
        pool.shutdown(cancel_futures=True)
