"""Array types, and the index arithmetic of ragged arrays.

A ragged array is a flat array with `offsets`: row i is `values[offsets[i]:offsets[i + 1]]`.
"""

import ctypes
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from templateleak_core._runtime.compiled import map_threads

Ints = NDArray[np.signedinteger[Any]]
Floats = NDArray[np.float64]
Reals = NDArray[np.floating[Any]]
"""float32 or float64. Columns with a row for each word are float32, to save memory."""
Flags = NDArray[np.bool_]
Bits = NDArray[np.uint64]


def offsets_of(lengths: Ints) -> Ints:
    """Return the `len(lengths) + 1` offsets of a ragged array whose rows have these lengths."""
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def take_rows(offsets: Ints, rows: Ints) -> tuple[Ints, Ints]:
    """Return the new offsets of these rows, and the positions of their values in the flat array."""
    lengths = offsets[rows + 1] - offsets[rows]
    taken = offsets_of(lengths)
    return taken, np.arange(taken[-1]) + np.repeat(offsets[rows] - taken[:-1], lengths)


def in_mixed_group(groups: Ints, values: Ints) -> Flags:
    """Return, for each item, whether its group's items differ in their value (their split, say)."""
    any_value = np.zeros(int(groups.max()) + 1, np.int64)
    any_value[groups] = values
    mixed = np.zeros(len(any_value), bool)
    mixed[groups[any_value[groups] != values]] = True
    return mixed[groups]


def parallel_concatenate(parts: Sequence[Floats]) -> Floats:
    """Concatenate arrays on every core, since `np.concatenate` mostly waits for page faults."""
    starts = offsets_of(np.array([len(part) for part in parts]))
    whole = np.empty((starts[-1], *parts[0].shape[1:]))
    if len(whole) < 1000 * len(parts):
        return np.concatenate(parts, out=whole)
    targets = np.split(whole, starts[1:-1])
    list(map_threads(lambda k: np.copyto(targets[k], parts[k]), range(len(parts))))
    return whole


def release_memory() -> None:
    """Hand freed memory back to the system, before a step that needs much.

    Arrow and the C library each keep what threads have freed, and neither can use the other's.
    """
    import pyarrow as pa

    pa.default_memory_pool().release_unused()
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)
