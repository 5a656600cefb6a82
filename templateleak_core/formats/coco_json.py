"""Parse a COCO file into columns.

Regular files take the fast route: Arrow parses the annotations in pieces on every core, and no
Python object is made per box. A file with mixed or quoted values takes the forgiving route.
"""

import json
import re
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.json

from templateleak_core.arrays import Floats
from templateleak_core.compiled import map_threads
from templateleak_core.errors import InputError
from templateleak_core.formats.columns import box_matrix
from templateleak_core.formats.text import as_number, as_text, decode

PIECE_BYTES = 8 << 20
_BETWEEN_OBJECTS = re.compile(rb"\}\s*(,)\s*\{")
_ID_KEYS = ("id", "image_id", "category_id")
_REGULAR = pa.struct([*((key, pa.int64()) for key in _ID_KEYS), ("bbox", pa.list_(pa.float64()))])


@dataclass(frozen=True)
class Annotations:
    """Ids are Arrow arrays of integers or strings, with null for a missing one."""

    ids: pa.Array
    image_ids: pa.Array
    category_ids: pa.Array
    xywh: Floats


def parse(data: bytes, file: str) -> tuple[dict[str, Any], Annotations]:
    """The file's `images` and `categories` as plain JSON values, and its annotations."""
    try:
        raw = msgspec.json.decode(data, type=dict[str, msgspec.Raw])
        keys: list[str] = [key for key in ("images", "categories") if key in raw]
        sections = {key: msgspec.json.decode(raw[key]) for key in keys}
        return sections, _regular_annotations(memoryview(raw["annotations"]))
    except (msgspec.MsgspecError, pa.ArrowException, KeyError, ValueError, RecursionError):
        pass
    content = parse_json(data, file)
    if not isinstance(content, dict):
        raise InputError(f'{file}: expected a COCO object with "images" and "annotations".')
    entries = content.pop("annotations", None) or []
    if not isinstance(entries, list):
        raise InputError(f'{file}: "annotations" must be a list.')
    return content, _irregular_annotations(entries)


def parse_json(data: bytes, file: str) -> Any:
    """Any JSON value, or an error that says where the file is broken."""
    text = decode(data, file)
    if not text.strip():
        raise InputError(f"{file}: the file is empty.")
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        where = f"line {error.lineno}, column {error.colno}"
        cause = error.msg.removesuffix(" at").removesuffix(" starting")
        raise InputError(f"{file}: not valid JSON at {where}: {cause}.") from error
    except (RecursionError, ValueError) as error:
        raise InputError(f"{file}: the JSON is nested too deeply or has a huge number.") from error


def _regular_annotations(text: memoryview) -> Annotations:
    if bytes(text[:1]) != b"[":
        raise ValueError("not a list")
    # A cut inside a nested value leaves its piece unbalanced, so it fails and never misreads.
    cuts = [0]
    while comma := _BETWEEN_OBJECTS.search(text, cuts[-1] + PIECE_BYTES):
        cuts.append(comma.start(1))
    ends = [*cuts[1:], len(text) - 1]
    pieces = [text[start + 1 : end] for start, end in zip(cuts, ends, strict=True)]
    ids, image_ids, category_ids, xywh = zip(*map_threads(_parse_piece, pieces), strict=True)
    return Annotations(
        pa.concat_arrays(ids),
        pa.concat_arrays(image_ids),
        pa.concat_arrays(category_ids),
        np.concatenate(xywh),
    )


def _parse_piece(piece: memoryview) -> tuple[Any, ...]:
    data = b"".join([b'{"rows":[', piece, b"]}"])
    table = pyarrow.json.read_json(
        pa.BufferReader(data),
        pyarrow.json.ReadOptions(use_threads=False, block_size=len(data) + 1),
        pyarrow.json.ParseOptions(
            explicit_schema=pa.schema([("rows", pa.list_(_REGULAR))]),
            unexpected_field_behavior="ignore",
            newlines_in_values=True,
        ),
    )
    *ids, boxes = table["rows"].chunk(0).flatten().flatten()
    return *ids, box_matrix(boxes)


def _irregular_annotations(entries: list[Any]) -> Annotations:
    rows = [entry if isinstance(entry, dict) else {} for entry in entries]
    ids, image_ids, category_ids = (
        pa.array([as_text(row.get(key)) for row in rows], pa.string()) for key in _ID_KEYS
    )
    xywh = np.full((len(rows), 4), np.nan)
    for index, row in enumerate(rows):
        box = row.get("bbox")
        if isinstance(box, list) and len(box) == 4:
            xywh[index] = [as_number(value) for value in box]
    return Annotations(ids, image_ids, category_ids, xywh)
