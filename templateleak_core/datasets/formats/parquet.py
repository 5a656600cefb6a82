"""Hugging Face parquet shards, such as CommonForms', with one row for each page."""

import io
import json
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyarrow import types

from templateleak_core._runtime.arrays import offsets_of
from templateleak_core._runtime.compiled import map_threads
from templateleak_core._runtime.messages import InputError, printable
from templateleak_core.datasets.dataset import Findings
from templateleak_core.datasets.exporting.copying import copy_files
from templateleak_core.datasets.exporting.export import Export, beside
from templateleak_core.datasets.files.arrow import box_matrix, flags, list_lengths, numbers
from templateleak_core.datasets.files.images import image_size
from templateleak_core.datasets.formats import records
from templateleak_core.datasets.formats.base import (
    COMMONFORMS_CLASSES,
    DOCUMENT_KEYS,
    Format,
    Reading,
    Sizing,
    encode_ids,
)
from templateleak_core.datasets.formats.builder import Builder
from templateleak_core.datasets.formats.parquet_images import (
    PAGE_READER,
    READ_ERRORS,
    image_bytes,
    image_column,
    open_shard,
    without_images,
)
from templateleak_core.datasets.split_names import normalise_split

_ROWS_WITH_IMAGES, _ROWS = 100, 20_000
"""The rows in a batch while a shard is rewritten, so that no shard is in memory whole."""
_NUMBERING = re.compile(r"(-\d+(-of-\d+)?(-[0-9a-f]{16})?)?\.parquet$", re.IGNORECASE)
_FIELD_TYPES = (types.is_string, types.is_large_string, types.is_integer, types.is_dictionary)


def select(root: Path, files: Sequence[str]) -> list[str]:
    """Select every shard, even a damaged one, unless all are tables of something else."""
    shards = [file for file in files if file.lower().endswith(".parquet")]
    return shards if any(_may_hold_pages(root / shard) for shard in shards) else []


def read(root: Path, files: Sequence[str], findings: Findings) -> Iterator[Reading]:
    return map_threads(lambda file: _read_shard(root, file), files)


def read_tagged_rows(path: Path, name: str) -> list[dict[str, Any]]:
    """Return a shard's rows without pictures, with a `file_name`, and with tag ids as names."""
    try:
        with pq.ParquetFile(path) as shard:
            schema, table = shard.schema_arrow, without_images(shard)
        rows: list[dict[str, Any]] = _with_names(table, schema, name).to_pylist()
    except READ_ERRORS as error:
        raise InputError(f"{name}: cannot be read as parquet.") from error
    for key in records.TAG_KEYS:
        if names := _stated_names(schema, key):
            for row in rows:
                row[key] = [names.get(str(tag), tag) for tag in row[key] or ()]
    return rows


def _may_hold_pages(path: Path) -> bool:
    try:
        return _has_page_columns(pq.read_schema(path))
    except READ_ERRORS:
        return True


def _has_page_columns(schema: pa.Schema) -> bool:
    return bool({"objects", *records.BOX_KEYS} & set(schema.names) or image_column(schema))


def _read_shard(root: Path, file: str) -> Reading:
    try:
        with pq.ParquetFile(root / file) as shard:
            if not _has_page_columns(schema := shard.schema_arrow):
                raise InputError(f"{file}: has no column named objects, bboxes or image.")
            table = without_images(shard, use_threads=False)
        table.validate(full=True)
        table = _with_names(table, schema, file)
        parse = _read_objects if "objects" in schema.names else _read_records
        reading = parse(table, schema, file)
    except InputError:
        raise
    except READ_ERRORS as error:
        cause = " ".join(str(error).split()).rstrip(".")
        raise InputError(f"{file}: cannot be read as parquet ({cause}).") from error
    if reading.sizing is not Sizing.FRACTIONS:
        rows = np.flatnonzero(~(reading.sizes > 0).all(axis=1)).tolist()
        for row, data in zip(rows, image_bytes(root, file, rows), strict=False):
            if data and (size := image_size(io.BytesIO(data))):
                reading.sizes[row] = size
    return reading


def _with_names(table: pa.Table, schema: pa.Schema, file: str) -> pa.Table:
    """Ensure a `file_name` column: from another name column, the image's path, or the row."""
    if "file_name" in table.column_names:
        return table
    names, images = _text_column(table, records.NAME_KEYS), image_column(schema)
    if images in table.column_names and types.is_struct(table[images].type):
        paths = pc.struct_field(table[images].combine_chunks(), "path")
        names = pc.coalesce(names, paths.cast(pa.string()))
    stem = PurePosixPath(printable(file)).stem
    rows = pa.array([f"{stem} row {row + 1}" for row in range(len(table))], pa.string())
    return table.append_column("file_name", pc.coalesce(names, rows))


def _read_records(table: pa.Table, schema: pa.Schema, file: str) -> Reading:
    """Read row by row: words with tags, boxes in top-level columns, or images alone."""
    words = bool(set(records.WORD_KEYS) & set(schema.names))
    keys = records.TAG_KEYS if words else records.CLASS_KEYS
    names = _stated_names(schema, next((key for key in keys if key in schema.names), ""))
    boxed = bool(set(records.BOX_KEYS) & set(schema.names))
    sizing = (Sizing.WORDS if words else Sizing.IMAGE) if boxed else Sizing.FRACTIONS
    builder = Builder(file, sizing, class_names=None if words else names)
    for record in table.to_pylist():
        records.add_record(builder, record, names or {})
    reading = builder.reading()
    reading.may_be_corners = not words
    return reading


def _read_objects(table: pa.Table, schema: pa.Schema, file: str) -> Reading:
    """Read a shard whose boxes are in an `objects` column, with no Python loop per box."""
    objects = _parallel_lists(table["objects"].combine_chunks())
    class_key = next((key for key in records.CLASS_KEYS if key in objects), None)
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
    crowd, texts = (
        objects[key].flatten()
        if key in objects and np.array_equal(list_lengths(objects[key]), lengths)
        else None
        for key in ("iscrowd", "text")
    )
    plain = [field.name for field in table.schema if any(is_a(field.type) for is_a in _FIELD_TYPES)]
    unknown = np.full(len(table), np.nan)
    sizes = [numbers(table[key]) if key in schema.names else unknown for key in ("width", "height")]
    return Reading(
        file=file,
        names=_text_column(table, ("file_name",)),
        ids=_text_column(table, ("image_id", "id")),
        sizes=np.column_stack(sizes),
        documents=_text_column(table, DOCUMENT_KEYS),
        box_pages=box_pages,
        xywh=box_matrix(objects["bbox"].flatten()),
        box_classes=box_classes,
        class_ids=class_ids,
        class_names=_stated_names(schema, "objects", class_key) or _default_names(class_ids),
        name_box=lambda row: f"box {row - offsets[box_pages[row]] + 1}",
        crowd=None if crowd is None else flags(crowd),
        texts=None if texts is None else texts.cast(pa.string()),
        fields={key: _text_column(table, (key,)) for key in plain if key not in records.NOT_FIELDS},
        splits=_splits(table),
        sizing=Sizing.STATED if "width" in schema.names else Sizing.IMAGE,
        may_be_corners=True,
    )


def _splits(table: pa.Table) -> pa.Array | None:
    if "split" not in table.column_names:
        return None
    labels = _text_column(table, ("split",)).to_pylist()
    return pa.array([normalise_split(label) if label else None for label in labels], pa.string())


def _text_column(table: pa.Table, keys: Sequence[str]) -> pa.Array:
    """Return the first of these columns that the table has, as strings, or else nulls."""
    for key in keys:
        if key in table.column_names:
            return table[key].combine_chunks().cast(pa.string())
    return pa.nulls(len(table), pa.string())


def _parallel_lists(objects: pa.Array) -> dict[str, pa.Array]:
    """Return a list column for each field, from a struct of lists or from a list of structs."""
    if types.is_struct(objects.type):
        return dict(zip(objects.type.names, objects.flatten(), strict=True))
    if not hasattr(objects.type, "value_type") or not types.is_struct(objects.type.value_type):
        return {}
    offsets, rows = pa.array(offsets_of(list_lengths(objects))), pc.list_flatten(objects)
    fields = (pa.LargeListArray.from_arrays(offsets, field) for field in rows.flatten())
    return dict(zip(rows.type.names, fields, strict=True))


def _stated_names(schema: pa.Schema, *keys: str) -> dict[str, str] | None:
    """Return the class names in a shard's Hugging Face metadata, for the feature at `keys`."""
    try:
        feature = json.loads(schema.metadata[b"huggingface"])["info"]["features"]
        for key in keys:
            feature = feature[key]
            feature = feature[0] if isinstance(feature, list) else feature.get("feature", feature)
        return {str(i): printable(str(name)) for i, name in enumerate(feature["names"])}
    except (LookupError, TypeError, ValueError, AttributeError):
        return None


def _default_names(class_ids: list[str]) -> dict[str, str]:
    """Name the classes of a shard that names none, taking ids 0 to 2 for CommonForms'."""
    if class_ids and set(class_ids) <= set(COMMONFORMS_CLASSES):
        # A class with no box keeps its place, which YOLO's numbering depends on.
        return {i: name for i, name in COMMONFORMS_CLASSES.items() if i <= max(class_ids)}
    return {
        i: COMMONFORMS_CLASSES.get(i, f"class {i}") if i.isdigit() else i
        for i in sorted(class_ids, key=lambda text: (len(text), text))
    }


def write(export: Export) -> None:
    """Write each shard as one shard for each new split that it has pages of."""
    pages = defaultdict[str, dict[int, int]](dict)
    for page in export.pages:
        pages[export.files[page]][export.positions[page]] = page
    paths = _shard_paths(export)
    for file in export.with_progress("Writing shards", pages):
        with open_shard(export.dataset.root, file) as shard, ExitStack() as stack:
            schema, writers, start = shard.schema_arrow, dict[str, pq.ParquetWriter](), 0
            for batch in shard.iter_batches(_ROWS_WITH_IMAGES if image_column(schema) else _ROWS):
                by_split = defaultdict[str, dict[int, int]](dict)
                for row in range(len(batch)):
                    if start + row in pages[file]:
                        page = pages[file][start + row]
                        by_split[export.split(page)][row] = page
                for split, rows in by_split.items():
                    table = _moved_rows(export, batch.take(list(rows)), list(rows.values()))
                    if split not in writers:
                        target = export.target(paths[file, split])
                        writers[split] = stack.enter_context(pq.ParquetWriter(target, table.schema))
                    writers[split].write_batch(table)
                start += len(batch)
    copy_files(export, written=export.multi_page_files, stale=records.stale_cards(export))


def _shard_paths(export: Export) -> dict[tuple[str, str], str]:
    """Return a path for each shard and new split, numbered as in `train-00000-of-00003`."""
    series = defaultdict(list)
    for file, split in sorted({(export.files[page], export.split(page)) for page in export.pages}):
        moved = export.paths.multi_page_file(file, split)
        series[beside(moved, _NUMBERING.sub("", posixpath.basename(moved)))].append((file, split))
    return {
        key: f"{name}-{number:05d}-of-{len(keys):05d}.parquet"
        for name, keys in series.items()
        for number, key in enumerate(keys)
    }


def _moved_rows(export: Export, batch: pa.RecordBatch, pages: list[int]) -> pa.RecordBatch:
    """Update the `split` and `file_name` columns of these pages' rows."""
    for column, field in enumerate(batch.schema):
        values = None
        if field.name == "split":
            values = pa.array(map(export.split, pages), pa.string())
        elif field.name == "file_name" and not types.is_integer(field.type):
            names = zip(pages, batch[column].to_pylist(), strict=True)
            values = pa.array([export.new_path(page, name) for page, name in names], pa.string())
        if values is not None:
            batch = batch.set_column(column, field.with_type(pa.string()), values)
    return batch


FORMAT = Format("parquet", "Hugging Face parquet", select, read, write, PAGE_READER)
