"""Parse a COCO file into columns.

Regular files take the fast route: Arrow parses the annotations in pieces on every core, and no
Python object is made per box. A file with mixed or quoted values takes the forgiving route.
"""

import json
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from templateleak_core.arrays import Flags, Floats
from templateleak_core.errors import InputError
from templateleak_core.formats.columns import box_matrix, flags
from templateleak_core.formats.json_rows import read_rows
from templateleak_core.formats.text import as_number, as_text, decode

_ID_KEYS = ("id", "image_id", "category_id")
_REGULAR = {**dict.fromkeys((*_ID_KEYS, "iscrowd"), pa.int64()), "bbox": pa.list_(pa.float64())}


@dataclass(frozen=True)
class Annotations:
    """Ids are Arrow arrays of integers or strings, with null for a missing one."""

    ids: pa.Array
    image_ids: pa.Array
    category_ids: pa.Array
    xywh: Floats
    crowd: Flags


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


def loose_boxes(rows: list[dict[str, Any]]) -> Floats:
    """Each object's `bbox`, also from quoted numbers; NaN where it is not four numbers."""
    xywh = np.full((len(rows), 4), np.nan)
    for index, row in enumerate(rows):
        box = row.get("bbox")
        if isinstance(box, list) and len(box) == 4:
            xywh[index] = [as_number(value) for value in box]
    return xywh


def _regular_annotations(text: memoryview) -> Annotations:
    table = read_rows(text, _REGULAR)
    ids, image_ids, category_ids = (table[key].combine_chunks() for key in _ID_KEYS)
    xywh = np.concatenate([box_matrix(piece) for piece in table["bbox"].chunks])
    return Annotations(ids, image_ids, category_ids, xywh, flags(table["iscrowd"]))


def _irregular_annotations(entries: list[Any]) -> Annotations:
    rows = [entry if isinstance(entry, dict) else {} for entry in entries]
    ids, image_ids, category_ids = (
        pa.array([as_text(row.get(key)) for row in rows], pa.string()) for key in _ID_KEYS
    )
    crowd = np.array([row.get("iscrowd") in (1, "1", "true", "True") for row in rows], bool)
    return Annotations(ids, image_ids, category_ids, loose_boxes(rows), crowd)
