"""Parse a long JSON list of like objects into columns, on every core and with no Python objects."""

import re
from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from templateleak_core._runtime.arrays import Flags, Floats, Ints
from templateleak_core._runtime.compiled import map_threads

# MERGED: Turn Arrow columns into the arrays that a Reading holds.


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


PIECE_BYTES = 8 << 20
_BETWEEN_OBJECTS = re.compile(rb"\}\s*(,)\s*\{")


def read_rows(
    text: memoryview,
    columns: dict[str, pa.DataType],
    shortcut: Callable[[memoryview], pa.Table | None] | None = None,
) -> pa.Table:
    """`text` runs from `[` to `]`. A missing key is null, and other keys are skipped.

    `shortcut` may give the table of some of the objects, without the brackets.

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
        if shortcut and (table := shortcut(piece)) is not None:
            return table
        data = b"".join([b'{"rows":[', piece, b"]}"])
        whole = pyarrow.json.ReadOptions(use_threads=False, block_size=len(data) + 1)
        rows = pyarrow.json.read_json(pa.BufferReader(data), whole, options)["rows"]
        return pa.table(rows.chunk(0).flatten().flatten(), list(columns))

    return pa.concat_tables(map_threads(parse, pieces))
