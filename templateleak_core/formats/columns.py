"""Turn Arrow columns into the arrays that a Reading holds."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from templateleak_core.arrays import Flags, Floats, Ints


def numbers(column: pa.Array) -> Floats:
    """Floats, with NaN for null."""
    return np.asarray(column.cast(pa.float64()).to_numpy(zero_copy_only=False), np.float64)


def flags(column: pa.Array) -> Flags:
    """True where a number is not 0, with False for null."""
    return np.asarray(column.cast(pa.bool_()).fill_null(False).to_numpy(zero_copy_only=False))


def list_lengths(column: pa.Array) -> Ints:
    """The length of each list, with 0 for null."""
    return np.asarray(pc.list_value_length(column).fill_null(0).to_numpy(), np.int64)


def box_matrix(boxes: pa.Array) -> Floats:
    """(boxes, 4) from a column of lists. A list of another length becomes a row of NaN."""
    lengths, values = list_lengths(boxes), numbers(boxes.flatten())
    whole = lengths == 4
    if whole.all():
        return values.reshape(-1, 4)
    matrix = np.full((len(boxes), 4), np.nan)
    matrix[whole] = values[np.repeat(whole, lengths)].reshape(-1, 4)
    return matrix
