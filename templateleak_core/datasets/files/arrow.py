"""Parse a long JSON list into Arrow columns on every core, and turn columns into NumPy arrays."""

import re
from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from templateleak_core._runtime.arrays import Flags, Floats, Ints
from templateleak_core._runtime.compiled import map_threads

PIECE_BYTES = 8 << 20
_BETWEEN_OBJECTS = re.compile(rb"\}\s*(,)\s*\{")


def read_rows(
    text: memoryview,
    columns: dict[str, pa.DataType],
    fast_parser: Callable[[memoryview], pa.Table | None] | None = None,
) -> pa.Table:
    """Parse a JSON list of objects, from `[` to `]`, into a table, making no Python objects.

    A missing key is null, and keys not in `columns` are skipped. `fast_parser` is tried first on
    each piece of the list (objects without the brackets), and returns None to give up.

    Raises `ValueError` or `pa.ArrowException` if a value has another type than its column.
    """
    if bytes(text[:1]) != b"[" or bytes(text[-1:]) != b"]":
        raise ValueError("not a list")
    # A cut inside a nested value leaves its piece unbalanced, so it fails and never misreads.
    cuts = [0]
    while comma := _BETWEEN_OBJECTS.search(text, cuts[-1] + PIECE_BYTES):
        cuts.append(comma.start(1))
    ends = [*cuts[1:], len(text) - 1]
    pieces = [text[start + 1 : end] for start, end in zip(cuts, ends, strict=True)]
    options = pyarrow.json.ParseOptions(
        explicit_schema=pa.schema([("rows", pa.list_(pa.struct(columns)))]),
        unexpected_field_behavior="ignore",
        newlines_in_values=True,
    )

    def parse(piece: memoryview) -> pa.Table:
        if fast_parser and (table := fast_parser(piece)) is not None:
            return table
        data = b"".join([b'{"rows":[', piece, b"]}"])
        one_block = pyarrow.json.ReadOptions(use_threads=False, block_size=len(data) + 1)
        rows = pyarrow.json.read_json(pa.BufferReader(data), one_block, options)["rows"]
        return pa.table(rows.chunk(0).flatten().flatten(), list(columns))

    return pa.concat_tables(map_threads(parse, pieces))


def numbers(column: pa.Array) -> Floats:
    """Convert a column to floats, with NaN for null."""
    return np.asarray(column.cast(pa.float64()).to_numpy(zero_copy_only=False), np.float64)


def flags(column: pa.Array) -> Flags:
    """Convert a column to booleans, with False for 0 and for null."""
    return np.asarray(column.cast(pa.bool_()).fill_null(False).to_numpy(zero_copy_only=False))


def list_lengths(column: pa.Array) -> Ints:
    """Return the length of each list, with 0 for null."""
    return np.asarray(pc.list_value_length(column).fill_null(0).to_numpy(), np.int64)


def box_matrix(boxes: pa.Array) -> Floats:
    """Convert a column of lists to shape (boxes, 4). A list of another length gives NaNs."""
    lengths, values = list_lengths(boxes), numbers(boxes.flatten())
    complete = lengths == 4
    if complete.all():
        return values.reshape(-1, 4)
    matrix = np.full((len(boxes), 4), np.nan)
    matrix[complete] = values[np.repeat(complete, lengths)].reshape(-1, 4)
    return matrix
