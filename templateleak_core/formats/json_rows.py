"""Parse a long JSON list of like objects into columns, on every core and with no Python objects."""

import re
from collections.abc import Callable

import pyarrow as pa
import pyarrow.json

from templateleak_core.compiled import map_threads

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
