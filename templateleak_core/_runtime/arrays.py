"""Array types, and the index arithmetic of ragged arrays.

A ragged array is a flat array with `offsets`: row i is `values[offsets[i]:offsets[i + 1]]`.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from templateleak_core._runtime.compiled import map_threads

Ints = NDArray[np.signedinteger[Any]]
Floats = NDArray[np.float64]
Reals = NDArray[np.floating[Any]]
"""In either precision. Columns with a row for each word are single, to save memory."""
Flags = NDArray[np.bool_]
Bits = NDArray[np.uint64]


def offsets_of(lengths: Ints) -> Ints:
    """Offsets of rows with these lengths."""
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def take_rows(offsets: Ints, rows: Ints) -> tuple[Ints, Ints]:
    """Select rows: their new offsets, and the positions of their values in the flat array."""
    lengths = offsets[rows + 1] - offsets[rows]
    taken = offsets_of(lengths)
    return taken, np.arange(taken[-1]) + np.repeat(offsets[rows] - taken[:-1], lengths)


def in_several(groups: Ints, places: Ints) -> Flags:
    """For each item, whether its group has items in more than one place."""
    any_place = np.zeros(int(groups.max()) + 1, np.int64)
    any_place[groups] = places
    mixed = np.zeros(len(any_place), bool)
    mixed[groups[any_place[groups] != places]] = True
    return mixed[groups]


def stacked(parts: Sequence[Floats]) -> Floats:
    """As `np.concatenate`, but on every core, since most of the time is page faults."""
    starts = offsets_of(np.array([len(part) for part in parts]))
    whole = np.empty((starts[-1], *parts[0].shape[1:]))
    if len(whole) < 1000 * len(parts):
        return np.concatenate(parts, out=whole)
    for _ in map_threads(
        lambda k: np.copyto(whole[starts[k] : starts[k + 1]], parts[k]), range(len(parts))
    ):
        pass
    return whole
