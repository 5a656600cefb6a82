"""Parse a COCO file into columns.

Regular files take the fast route: Arrow parses the annotations in pieces on every core, and no
Python object is made per box. A file with mixed or quoted values takes the forgiving route.
"""

from dataclasses import dataclass, replace
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from templateleak_core._runtime.arrays import Flags, Floats, parallel_concatenate
from templateleak_core._runtime.messages import InputError
from templateleak_core.datasets.files.arrow import box_matrix, flags, read_rows
from templateleak_core.datasets.files.text import as_list, as_number, as_object, as_text, parse_json
from templateleak_core.datasets.formats.builder import Box, around_points, four_numbers

_MIN_BYTES_TO_SCAN = 8 << 20
"""Below this size, parsing takes less time than loading the compiled `coco_scan`."""
_ID_KEYS = ("id", "image_id", "category_id")
_REGULAR = {
    **dict.fromkeys((*_ID_KEYS, "iscrowd"), pa.int64()),
    "bbox": pa.list_(pa.float64()),
    "text": pa.string(),
}


@dataclass(frozen=True)
class Annotations:
    """A file's annotations as columns. Ids are integers or strings, and null if missing."""

    ids: pa.Array
    image_ids: pa.Array
    category_ids: pa.Array
    xywh: Floats
    crowd: Flags
    texts: pa.Array | None


class _Segmented(msgspec.Struct, gc=False):
    segmentation: msgspec.Raw = msgspec.Raw(b"null")


def parse(data: bytes, file: str) -> tuple[dict[str, Any], Annotations]:
    """Return the file's `images` and `categories` as plain JSON values, and its annotations."""
    try:
        raw = msgspec.json.decode(data, type=dict[str, msgspec.Raw])
        keys: list[str] = [key for key in ("images", "categories") if key in raw]
        sections = {key: msgspec.json.decode(raw[key]) for key in keys}
        annotations = _regular_annotations(memoryview(raw["annotations"]))
        if rows := _rows_without_box(annotations.xywh):
            masks = msgspec.json.decode(raw["annotations"], type=list[_Segmented])
            xywh = annotations.xywh.copy()
            for row in rows:
                xywh[row] = _around_mask(msgspec.json.decode(masks[row].segmentation), xywh[row])
            annotations = replace(annotations, xywh=xywh)
        return sections, annotations
    except (msgspec.MsgspecError, pa.ArrowException, KeyError, ValueError, RecursionError):
        pass
    content = parse_json(data, file)
    if not isinstance(content, dict):
        raise InputError(f'{file}: expected a COCO object with "images" and "annotations".')
    entries = content.pop("annotations", None) or []
    if not isinstance(entries, list):
        raise InputError(f'{file}: "annotations" must be a list.')
    return content, _irregular_annotations(entries)


def parse_bboxes(rows: list[dict[str, Any]]) -> Floats:
    """Return each object's `bbox`, even from quoted numbers. NaN if it is not four numbers."""
    return np.fromiter((four_numbers(row.get("bbox")) for row in rows), "4f8", len(rows))


def _regular_annotations(text: memoryview) -> Annotations:
    fast_parser = None
    if len(text) > _MIN_BYTES_TO_SCAN:
        from templateleak_core.datasets.formats.coco_scan import scan

        fast_parser = scan
    table = read_rows(text, _REGULAR, fast_parser)
    ids, image_ids, category_ids = (table[key].combine_chunks() for key in _ID_KEYS)
    xywh = parallel_concatenate([box_matrix(piece) for piece in table["bbox"].chunks])
    texts = table["text"].combine_chunks() if table["text"].null_count < len(table) else None
    if texts is not None:
        texts.validate(full=True)  # Text that is not UTF-8 takes the forgiving route.
    return Annotations(ids, image_ids, category_ids, xywh, flags(table["iscrowd"]), texts)


def _irregular_annotations(entries: list[Any]) -> Annotations:
    rows = [entry if isinstance(entry, dict) else {} for entry in entries]
    ids, image_ids, category_ids = (
        pa.array([as_text(row.get(key)) for row in rows], pa.string()) for key in _ID_KEYS
    )
    crowd = np.array([row.get("iscrowd") in (1, "1", "true", "True") for row in rows], bool)
    words = [as_text(row.get("text")) for row in rows]
    texts = pa.array(words, pa.string()) if any(words) else None
    xywh = parse_bboxes(rows)
    for row in _rows_without_box(xywh):
        xywh[row] = _around_mask(rows[row].get("segmentation"), xywh[row])
    return Annotations(ids, image_ids, category_ids, xywh, crowd, texts)


def _rows_without_box(xywh: Floats) -> list[int]:
    """Return the rows whose `bbox` is missing or all zeros, as it may be beside a polygon."""
    doubtful = np.flatnonzero(~(xywh[:, 2] > 0))
    rows: list[int] = doubtful[~(np.abs(xywh[doubtful]).sum(axis=1) > 0)].tolist()
    return rows


def _around_mask(mask: object, stated: Floats) -> Box | Floats:
    """Return the box around a `segmentation`, of polygons or run lengths, or else `stated`."""
    if isinstance(mask, list) and mask:
        return around_points(mask)
    size, counts = as_object(mask).get("size"), as_object(mask).get("counts")
    sides = [as_number(side) for side in as_list(size)]
    if not (counts and len(sides) == 2 and all(1 <= side < 1 << 16 for side in sides)):
        return stated
    from pycocotools import mask as masks

    height, width = map(int, sides)
    runs = {"size": [height, width], "counts": counts}
    try:
        encoded = runs if isinstance(counts, str) else masks.frPyObjects(runs, height, width)
        return np.asarray(masks.toBbox(encoded), np.float64)
    except (TypeError, ValueError, OverflowError):
        return stated
