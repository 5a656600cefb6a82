"""Run items in batches of one shape, and halve the batch when memory runs out."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import TypeVar

from templateleak_core.errors import InputError

T = TypeVar("T")
R = TypeVar("R")
_WAITING_BATCHES = 4


def in_batches(
    items: Iterable[T],
    shape: Callable[[T], Hashable],
    run: Callable[[list[T]], list[R]],
    size: int,
    log: Callable[[str], None],
) -> Iterator[tuple[T, R]]:
    """Every item with its result, in no set order. `run` raises `MemoryError` for too many."""
    waiting: dict[Hashable, list[T]] = {}

    def run_fullest() -> Iterator[tuple[T, R]]:
        nonlocal size
        queue = waiting.pop(max(waiting, key=lambda key: len(waiting[key])))
        while batch := queue[:size]:
            try:
                results = run(batch)
            except MemoryError:
                if len(batch) == 1:
                    raise InputError(
                        "The device has too little memory for one page. Choose a smaller image "
                        "size, or the CPU."
                    ) from None
                size = len(batch) // 2
                log(f"Out of memory, so the batch is now {size}")
                continue
            del queue[: len(batch)]
            yield from zip(batch, results, strict=True)

    for item in items:
        waiting.setdefault(shape(item), []).append(item)
        lengths = [len(queue) for queue in waiting.values()]
        if max(lengths) >= size or sum(lengths) >= size * _WAITING_BATCHES:
            yield from run_fullest()
    while waiting:
        yield from run_fullest()
