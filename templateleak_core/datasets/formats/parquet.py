"""Parquet: each shard becomes one for each split that it has pages of, a few rows at a time."""

import io
import json
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from itertools import zip_longest
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from PIL import Image

from templateleak_core._runtime.arrays import offsets_of
from templateleak_core._runtime.compiled import map_threads
from templateleak_core._runtime.errors import InputError
from templateleak_core._runtime.phrases import printable
from templateleak_core.datasets.exporting.carry import carry
from templateleak_core.datasets.exporting.export import Export, beside
from templateleak_core.datasets.files.arrow import box_matrix, flags, list_lengths, numbers
from templateleak_core.datasets.files.images import image_beside, image_size, open_image
from templateleak_core.datasets.findings import Findings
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
from templateleak_core.datasets.formats.parquet_images import image_bytes, image_column
from templateleak_core.datasets.formats.records import stale_cards
from templateleak_core.datasets.hub import Repository
from templateleak_core.datasets.page_source import Opener, PageReader, PageSource
from templateleak_core.datasets.split_names import split_label

# MERGED: Hugging Face parquet shards, such as CommonForms': one row per page.


def select(root: Path, files: Sequence[str]) -> list[str]:
    """Every shard, damaged ones included, unless all the shards are tables of something else."""
    shards = [file for file in files if file.lower().endswith(".parquet")]
    return shards if any(_may_hold_pages(root / shard) for shard in shards) else []


def read(root: Path, files: Sequence[str], findings: Findings) -> Iterator[Reading]:
    return map_threads(lambda file: _read_shard(root, file), files)


def image(page: PageSource, size: int) -> Image.Image | None:
    return next(images([page], size))()


def images(pages: Sequence[PageSource], size: int) -> Iterator[Opener]:
    """One pass over a shard's image column. The pages are in the shard's order."""
    contents = image_bytes(pages[0].root, pages[0].file, [page.position for page in pages])
    for page, data in zip_longest(pages, contents):
        if data:
            yield partial(open_image, io.BytesIO(data), size, page.wide)
        else:
            yield partial(image_beside, page, size)


def holds_images(root: Path, file: str) -> bool:
    try:
        return image_column(pq.read_schema(root / file)) is not None
    except (OSError, ValueError, pa.ArrowException):
        return False


def tagged_records(path: Path, name: str) -> list[dict[str, Any]]:
    """A shard's rows, with their pages' names and their tags' names, and without pictures."""
    try:
        schema = pq.read_schema(path)
        pictures = image_column(schema)
        columns = [f"{key}.path" if key == pictures else key for key in schema.names]
        with pq.ParquetFile(path) as shard:
            rows: list[dict[str, Any]] = _with_names(
                shard.read(columns), pictures, name
            ).to_pylist()
    except (OSError, ValueError, pa.ArrowException) as error:
        raise InputError(f"{name}: cannot be read as parquet.") from error
    for key in records.TAG_KEYS:
        if names := _stated_names(schema, key):
            for row in rows:
                row[key] = [names.get(str(tag), tag) for tag in row[key] or ()]
    return rows


def _may_hold_pages(path: Path) -> bool:
    try:
        schema = pq.read_schema(path)
    except (OSError, ValueError, pa.ArrowException):
        return True
    return bool({"objects", *records.BOX_KEYS} & set(schema.names) or image_column(schema))


def _read_shard(root: Path, file: str) -> Reading:
    try:
        with pq.ParquetFile(root / file) as shard:
            schema, pictures = shard.schema_arrow, image_column(shard.schema_arrow)
            if not ({"objects", *records.BOX_KEYS} & set(schema.names) or pictures):
                raise InputError(f"{file}: has no column named objects, bboxes or image.")
            columns = [f"{name}.path" if name == pictures else name for name in schema.names]
            table = shard.read(columns, use_threads=False)
        table.validate(full=True)
        table = _with_names(table, pictures, file)
        reading = (_objects if "objects" in schema.names else _records)(table, schema, file)
    except InputError:
        raise
    except (OSError, ValueError, pa.ArrowException) as error:
        cause = " ".join(str(error).split()).rstrip(".")
        raise InputError(f"{file}: cannot be read as parquet ({cause}).") from error
    if reading.sizing is not Sizing.FRACTIONS:
        rows = np.flatnonzero(~(reading.sizes > 0).all(axis=1)).tolist()
        for row, data in zip(rows, image_bytes(root, file, rows), strict=False):
            if data and (size := image_size(io.BytesIO(data))):
                reading.sizes[row] = size
    return reading


def _with_names(table: pa.Table, pictures: str | None, file: str) -> pa.Table:
    """With a `file_name`: its own, else its image's, else the row's id or place."""
    if "file_name" in table.column_names:
        return table
    names = _text_column(table, records.NAME_KEYS)
    if pictures in table.column_names and pa.types.is_struct(table[pictures].type):
        names = pc.coalesce(
            names, pc.struct_field(table[pictures].combine_chunks(), "path").cast(pa.string())
        )
    stem = PurePosixPath(printable(file)).stem
    places = pa.array([f"{stem} row {row + 1}" for row in range(len(table))], pa.string())
    return table.append_column("file_name", pc.coalesce(names, places))


def _records(table: pa.Table, schema: pa.Schema, file: str) -> Reading:
    """Words with tags, boxes in columns of their own, or images alone."""
    words = bool(set(records.WORD_KEYS) & set(schema.names))
    keys = records.TAG_KEYS if words else records.CLASS_KEYS
    names = _stated_names(schema, next((key for key in keys if key in schema.names), ""))
    boxed = bool(set(records.BOX_KEYS) & set(schema.names))
    sizing = (Sizing.WORDS if words else Sizing.IMAGE) if boxed else Sizing.FRACTIONS
    builder = Builder(file, sizing, class_names=None if words else names)
    for record in table.to_pylist():
        records.add_record(builder, record, names or {})
    reading = builder.reading()
    reading.corners_possible = not words
    return reading


def _objects(table: pa.Table, schema: pa.Schema, file: str) -> Reading:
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
    plain = (
        pa.types.is_string,
        pa.types.is_large_string,
        pa.types.is_integer,
        pa.types.is_dictionary,
    )
    others = [
        f.name
        for f in table.schema
        if f.name not in records.NOT_FIELDS and any(test(f.type) for test in plain)
    ]
    return Reading(
        file=file,
        names=_text_column(table, ("file_name",)),
        ids=_text_column(table, ("image_id", "id")),
        sizes=np.column_stack(
            [
                numbers(table[side]) if side in schema.names else np.full(len(table), np.nan)
                for side in ("width", "height")
            ]
        ),
        documents=_text_column(table, DOCUMENT_KEYS),
        box_pages=box_pages,
        xywh=box_matrix(objects["bbox"].flatten()),
        box_classes=box_classes,
        class_ids=class_ids,
        class_names=_stated_names(schema, "objects", class_key) or _usual_names(class_ids),
        name_box=lambda row: f"box {row - offsets[box_pages[row]] + 1}",
        crowd=None if crowd is None else flags(crowd),
        texts=None if texts is None else texts.cast(pa.string()),
        fields={name: _text_column(table, (name,)) for name in others},
        splits=_splits(table),
        sizing=Sizing.STATED if "width" in schema.names else Sizing.IMAGE,
        corners_possible=True,
    )


def _splits(table: pa.Table) -> pa.Array | None:
    if "split" not in table.column_names:
        return None
    labels = _text_column(table, ("split",)).to_pylist()
    return pa.array([split_label(label) if label else None for label in labels], pa.string())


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


def _stated_names(schema: pa.Schema, *keys: str) -> dict[str, str] | None:
    """The class labels that Hugging Face keeps in a shard's metadata, for the feature at `keys`."""
    try:
        feature = json.loads(schema.metadata[b"huggingface"])["info"]["features"]
        for key in keys:
            feature = feature[key]
            feature = feature[0] if isinstance(feature, list) else feature.get("feature", feature)
        return {str(i): printable(str(name)) for i, name in enumerate(feature["names"])}
    except (LookupError, TypeError, ValueError, AttributeError):
        return None


def _usual_names(class_ids: list[str]) -> dict[str, str]:
    if class_ids and set(class_ids) <= set(COMMONFORMS_CLASSES):
        # A class with no box keeps its place, which YOLO's numbering depends on.
        return {i: name for i, name in COMMONFORMS_CLASSES.items() if i <= max(class_ids)}
    return {
        i: COMMONFORMS_CLASSES.get(i, f"class {i}") if i.isdigit() else i
        for i in sorted(class_ids, key=lambda text: (len(text), text))
    }


_ROWS_WITH_IMAGES, _ROWS = 100, 20_000
_NUMBERING = re.compile(r"(-\d+(-of-\d+)?(-[0-9a-f]{16})?)?\.parquet$", re.IGNORECASE)


def write(export: Export) -> None:
    dataset, positions = export.dataset, export.dataset.page_table["position"].tolist()
    pages = defaultdict[str, dict[int, int]](dict)
    for page in export.pages:
        pages[export.files[page]][positions[page]] = page
    places, remote = _places(export), Repository.mirrored_in(dataset.root)
    for file in export.each("Writing shards", pages):
        with ExitStack() as stack:
            shard = stack.enter_context(
                pq.ParquetFile(remote.open(file) if remote else dataset.root / file)
            )
            schema, writers, start = shard.schema_arrow, dict[str, pq.ParquetWriter](), 0
            for batch in shard.iter_batches(_ROWS_WITH_IMAGES if image_column(schema) else _ROWS):
                rows = defaultdict(list)
                for row in range(len(batch)):
                    if start + row in pages[file]:
                        rows[export.split(pages[file][start + row])].append(row)
                for split, own in rows.items():
                    table = _updated(export, batch.take(own), [pages[file][start + r] for r in own])
                    if split not in writers:
                        target = export.target(places[file, split])
                        writers[split] = stack.enter_context(pq.ParquetWriter(target, table.schema))
                    writers[split].write_batch(table)
                start += len(batch)
    carry(export, written=export.whole_files, stale=stale_cards(export))


def _places(export: Export) -> dict[tuple[str, str], str]:
    """For each shard and new split. Those of one folder and split are numbered together."""
    series = defaultdict(list)
    for file, split in sorted({(export.files[page], export.split(page)) for page in export.pages}):
        moved = export.paths.whole_file(file, split)
        series[beside(moved, _NUMBERING.sub("", posixpath.basename(moved)))].append((file, split))
    return {
        key: f"{name}-{number:05d}-of-{len(keys):05d}.parquet"
        for name, keys in series.items()
        for number, key in enumerate(keys)
    }


def _updated(export: Export, batch: pa.RecordBatch, pages: list[int]) -> pa.RecordBatch:
    for place, field in enumerate(batch.schema):
        values = None
        if field.name == "split":
            values = pa.array(map(export.split, pages), pa.string())
        elif field.name == "file_name" and not pa.types.is_integer(field.type):
            names = zip(pages, batch[place].to_pylist(), strict=True)
            values = pa.array([export.reference(page, name) for page, name in names], pa.string())
        if values is not None:
            batch = batch.set_column(place, field.with_type(pa.string()), values)
    return batch


FORMAT = Format(
    "parquet",
    "Hugging Face parquet",
    select,
    read,
    write,
    PageReader(image, images, holds_images=holds_images),
)
