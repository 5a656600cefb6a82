"""CommonForms parquet shards: one row per page, with its boxes in an `objects` column."""

import io
import json
from collections.abc import Iterator, Sequence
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
    PageSource,
    Reading,
    encode_ids,
)
from templateleak_core.formats.columns import box_matrix, list_lengths, numbers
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
    try:
        with pq.ParquetFile(page.root / page.file) as shard:
            cell = _image_cell(shard, page.position)
    except (OSError, pa.ArrowException):
        return None
    data = cell.get("bytes") if isinstance(cell, dict) else cell
    if isinstance(data, bytes):
        return open_image(io.BytesIO(data), size)
    return image_beside(page, size)


def _may_hold_boxes(path: Path) -> bool:
    try:
        return "objects" in pq.read_schema(path).names
    except (OSError, ValueError, pa.ArrowException):
        return True


def _image_cell(shard: pq.ParquetFile, row: int) -> object:
    if "image" not in shard.schema_arrow.names:
        return None
    for group in range(shard.num_row_groups):
        rows = shard.metadata.row_group(group).num_rows
        if row >= rows:
            row -= rows
            continue
        for batch in shard.iter_batches(_IMAGES_PER_BATCH, [group], ["image"]):
            if row < len(batch):
                return batch["image"][row].as_py()
            row -= len(batch)
    return None


def _read_shard(root: Path, file: str) -> Reading:
    try:
        with pq.ParquetFile(root / file) as shard:
            schema = shard.schema_arrow
            missing = [
                k for k in ("file_name", "width", "height", "objects") if k not in schema.names
            ]
            if missing:
                raise InputError(f"{file}: has no column named {' or '.join(missing)}.")
            wanted = ("file_name", "width", "height", "objects", *DOCUMENT_KEYS)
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
    document_key = next((key for key in DOCUMENT_KEYS if key in table.column_names), None)
    return Reading(
        file=file,
        names=table["file_name"].combine_chunks().cast(pa.string()),
        sizes=np.column_stack([numbers(table[side]) for side in ("width", "height")]),
        documents=(
            table[document_key].combine_chunks().cast(pa.string())
            if document_key
            else pa.nulls(len(table), pa.string())
        ),
        box_pages=box_pages,
        xywh=box_matrix(objects["bbox"].flatten()),
        box_classes=box_classes,
        class_ids=class_ids,
        class_names=_class_names(schema, class_key, class_ids),
        name_box=lambda row: f"box {row - offsets[box_pages[row]] + 1}",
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
        return {
            class_id: COMMONFORMS_CLASSES.get(class_id, f"class {class_id}")
            if class_id.isdigit()
            else class_id
            for class_id in sorted(class_ids, key=lambda text: (len(text), text))
        }


FORMAT = Format("parquet", "CommonForms parquet", select, read, image)
