"""How inner loops are compiled and run in parallel.

A kernel is a function that numba compiles. It releases the GIL and runs on ordinary threads.
`parallel=True` is avoided: numba's fallback threading layer aborts the process when two dashboard
tabs call it at once.
"""

import os
import zlib
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from inspect import isfunction
from pathlib import Path
from typing import Any, ParamSpec, TypeVar, cast

P = ParamSpec("P")
T = TypeVar("T")
R = TypeVar("R")
COMPILING = "Compiling this step, which is kept for next time"
_NOTICE: ContextVar[Callable[[], object] | None] = ContextVar("notice", default=None)


def kernel(function: Callable[P, R]) -> Callable[P, R]:
    """Compile on first call, keep the machine code on disk, and run without the GIL."""
    return cast("Callable[P, R]", _numba().njit(cache=True, nogil=True)(_stamped(function)))


def vector_kernel(function: Callable[P, R]) -> Callable[P, R]:
    """Compile a kernel without checks for division by zero, which stop loops from vectorising."""
    compile = _numba().njit(cache=True, nogil=True, error_model="numpy")
    return cast("Callable[P, R]", compile(_stamped(function)))


def summing_kernel(function: Callable[P, R]) -> Callable[P, R]:
    """Compile a kernel that may add floats in any order, so that its sums vectorise."""
    compile = _numba().njit(cache=True, nogil=True, error_model="numpy", fastmath={"reassoc"})
    return cast("Callable[P, R]", compile(_stamped(function)))


def _stamped(function: Any) -> Any:
    """Name a function's machine code after the source of the kernels that its module imports.

    numba notices a change to the function's own file alone, and would keep their old code.
    """
    imported = (getattr(value, "py_func", None) for value in function.__globals__.values())
    callees = [f for f in imported if isfunction(f) and f.__module__ != function.__module__]
    stamps = sorted(f"{f.__qualname__} {_checksum(f.__code__.co_filename)}" for f in callees)
    function.__qualname__ += f"_{zlib.crc32(str(stamps).encode()):08x}"
    return function


@cache
def _checksum(file: str) -> int:
    return zlib.crc32(Path(file).read_bytes())


@contextmanager
def when_compiling(notice: Callable[[], object]) -> Iterator[None]:
    """Within the block, call `notice` whenever this thread starts to compile a kernel."""
    token = _NOTICE.set(notice)
    try:
        yield
    finally:
        _NOTICE.reset(token)


@cache
def _numba() -> Any:
    """Import numba, which is slow to load, and register the listener behind `when_compiling`."""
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
    """Run numba's slow set-up, due at the first call of any kernel, while the block runs."""
    with ThreadPoolExecutor(1) as pool:
        pool.submit(lambda: kernel(_nothing)())
        yield


def _nothing() -> None:
    pass


def cores() -> int:
    """Return the number of cores that this process may use."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def map_ahead(function: Callable[[T], R], items: Iterable[T], ahead: int) -> Iterator[R]:
    """Map on a thread per core, at most `ahead` items ahead of the reader, to bound memory."""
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
    """Map on a thread per core. Leaving the loop early drops the items that have not started."""
    return map_ahead(function, items, len(items))
