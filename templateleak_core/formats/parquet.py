"""CommonForms parquet shards: one row per page, with its boxes in an `objects` column."""

import contextlib
import io
import json
from collections import deque
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import zip_longest
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from PIL import Image

from templateleak_core.arrays import offsets_of
from templateleak_core.compiled import map_threads
from templateleak_core.dataset import Findings
from templateleak_core.errors import InputError
from templateleak_core.formats.base import (
    COMMONFORMS_CLASSES,
    DOCUMENT_KEYS,
    Format,
    Opener,
    PageSource,
    Reading,
    encode_ids,
)
from templateleak_core.formats.columns import box_matrix, flags, list_lengths, numbers
from templateleak_core.formats.images import image_beside, open_image

_CLASS_KEYS = ("category", "category_id", "label")
_IMAGES_PER_BATCH = 8


def select(root: Path, files: Sequence[str]) -> list[str]:
    """Every shard, damaged ones included, unless all the shards are tables of something else."""
    shards = [file for file in files if file.lower().endswith(".parquet")]
    return shards if any(_may_hold_boxes(root / shard) for shard in shards) else []


def read(root: Path, files: Sequence[str], findings: Findings) -> Iterator[Reading]:
    return map_threads(lambda file: _read_shard(root, file), files)


def image(page: PageSource, size: int) -> Image.Image | None:
    return next(images([page], size))()


def images(pages: Sequence[PageSource], size: int) -> Iterator[Opener]:
    """One pass over a shard's image column. The pages are in the shard's order."""
    cells = _image_cells(pages[0].root / pages[0].file, [page.position for page in pages])
    for page, cell in zip_longest(pages, cells):
        data = cell.get("bytes") if isinstance(cell, dict) else cell
        if isinstance(data, bytes):
            yield partial(open_image, io.BytesIO(data), size)
        else:
            yield partial(image_beside, page, size)


def _may_hold_boxes(path: Path) -> bool:
    try:
        return "objects" in pq.read_schema(path).names
    except (OSError, ValueError, pa.ArrowException):
        return True


def _image_cells(path: Path, rows: list[int]) -> Iterator[object]:
    """These rows' cells. It ends early if the shard has no images or is damaged."""
    wanted, end = deque(rows), 0
    with contextlib.suppress(OSError, pa.ArrowException), pq.ParquetFile(path) as shard:
        for group in range(shard.num_row_groups if "image" in shard.schema_arrow.names else 0):
            start, end = end, end + shard.metadata.row_group(group).num_rows
            if not wanted or wanted[0] >= end:
                continue
            for batch in shard.iter_batches(_IMAGES_PER_BATCH, [group], ["image"]):
                while wanted and wanted[0] < start + len(batch):
                    yield batch["image"][wanted.popleft() - start].as_py()
                start += len(batch)
                if not wanted or wanted[0] >= end:
                    break


def _read_shard(root: Path, file: str) -> Reading:
    try:
        with pq.ParquetFile(root / file) as shard:
            schema = shard.schema_arrow
            missing = [
                k for k in ("file_name", "width", "height", "objects") if k not in schema.names
            ]
            if missing:
                raise InputError(f"{file}: has no column named {' or '.join(missing)}.")
            wanted = ("id", "image_id", "file_name", "width", "height", "objects", *DOCUMENT_KEYS)
            table = shard.read([key for key in wanted if key in schema.names], use_threads=False)
        table.validate(full=True)
        return _reading(table, schema, file)
    except InputError:
        raise
    except (OSError, ValueError, pa.ArrowException) as error:
        cause = " ".join(str(error).split()).rstrip(".")
        raise InputError(f"{file}: cannot be read as parquet ({cause}).") from error


def _reading(table: pa.Table, schema: pa.Schema, file: str) -> Reading:
    objects = _parallel_lists(table["objects"].combine_chunks())
    class_key = next((key for key in _CLASS_KEYS if key in objects), None)
    if "bbox" not in objects or class_key is None:
        raise InputError(f'{file}: "objects" must hold lists named bbox and category.')
    lengths = list_lengths(objects["bbox"])
    offsets = offsets_of(lengths)
    box_pages = np.repeat(np.arange(len(table), dtype=np.int32), lengths)
    box_classes, class_ids = encode_ids(objects[class_key].flatten())
    class_lengths = list_lengths(objects[class_key])
    if (uneven := lengths != class_lengths).any():
        # Which class belongs to which box is unknown on such a page, so its boxes have none.
        known = box_classes[np.repeat(~uneven, class_lengths)]
        box_classes = np.full(len(box_pages), -1, np.int32)
        box_classes[~uneven[box_pages]] = known
    crowd = objects.get("iscrowd")
    if crowd is not None:
        crowd = flags(crowd.flatten()) if np.array_equal(list_lengths(crowd), lengths) else None
    return Reading(
        file=file,
        names=table["file_name"].combine_chunks().cast(pa.string()),
        ids=_text_column(table, ("image_id", "id")),
        sizes=np.column_stack([numbers(table[side]) for side in ("width", "height")]),
        documents=_text_column(table, DOCUMENT_KEYS),
        box_pages=box_pages,
        xywh=box_matrix(objects["bbox"].flatten()),
        box_classes=box_classes,
        class_ids=class_ids,
        class_names=_class_names(schema, class_key, class_ids),
        name_box=lambda row: f"box {row - offsets[box_pages[row]] + 1}",
        crowd=crowd,
    )


def _text_column(table: pa.Table, keys: Sequence[str]) -> pa.Array:
    """The first of these columns that the table has, or else nulls."""
    key = next((key for key in keys if key in table.column_names), None)
    return (
        table[key].combine_chunks().cast(pa.string()) if key else pa.nulls(len(table), pa.string())
    )


def _parallel_lists(objects: pa.Array) -> dict[str, pa.Array]:
    """A list column per field, from a struct of lists or from a list of structs."""
    if pa.types.is_struct(objects.type):
        return dict(zip(objects.type.names, objects.flatten(), strict=True))
    if not hasattr(objects.type, "value_type") or not pa.types.is_struct(objects.type.value_type):
        return {}
    offsets, rows = pa.array(offsets_of(list_lengths(objects))), pc.list_flatten(objects)
    fields = (pa.LargeListArray.from_arrays(offsets, field) for field in rows.flatten())
    return dict(zip(rows.type.names, fields, strict=True))


def _class_names(schema: pa.Schema, key: str, class_ids: list[str]) -> dict[str, str]:
    """Hugging Face's class labels if the shard has them, else CommonForms' own."""
    try:
        feature = json.loads(schema.metadata[b"huggingface"])["info"]["features"]["objects"]
        feature = feature[0] if isinstance(feature, list) else feature.get("feature", feature)
        label = feature[key][0] if isinstance(feature[key], list) else feature[key]
        return {str(i): str(name) for i, name in enumerate(label.get("feature", label)["names"])}
    except (LookupError, TypeError, ValueError, AttributeError):
        if class_ids and set(class_ids) <= set(COMMONFORMS_CLASSES):
            # A class with no box keeps its place, which YOLO's numbering depends on.
            return {i: name for i, name in COMMONFORMS_CLASSES.items() if i <= max(class_ids)}
        return {
            class_id: COMMONFORMS_CLASSES.get(class_id, f"class {class_id}")
            if class_id.isdigit()
            else class_id
            for class_id in sorted(class_ids, key=lambda text: (len(text), text))
        }


FORMAT = Format("parquet", "CommonForms parquet", select, read, image, images)
