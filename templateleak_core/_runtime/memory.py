"""A cache of results in memory, shared between threads."""

import threading
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

from cachetools import LRUCache, cached

T = TypeVar("T")


class MemoryCache(Generic[T]):
    """Keeps the most recently used results. Threads that want the same one compute it once."""

    def __init__(self, size: int) -> None:
        self._results: LRUCache[Hashable, T] = LRUCache(size)
        once = cached(self._results, lambda key, compute: key, condition=threading.Condition())
        self.get: Callable[[Hashable, Callable[[], T]], T] = once(lambda key, compute: compute())
        """`get(key, compute)` returns the key's result, and calls `compute` only if it has none."""

    def __contains__(self, key: Hashable) -> bool:
        return key in self._results
