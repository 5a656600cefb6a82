"""Read a Hugging Face shard, parquet or Arrow, in which each row is a page."""

import io
import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from templateleak_core._runtime.arrays import offsets_of
from templateleak_core._runtime.compiled import map_threads
from templateleak_core._runtime.messages import InputError, counted, listed, printable
from templateleak_core.datasets.files.arrow import box_matrix, flags, list_lengths, numbers
from templateleak_core.datasets.files.folders import suffix
from templateleak_core.datasets.files.images import frame_sizes
from templateleak_core.datasets.files.shards import (
    READ_ERRORS,
    image_bytes,
    image_column,
    open_shard,
)
from templateleak_core.datasets.findings import Findings
from templateleak_core.datasets.formats import box_table, records
from templateleak_core.datasets.formats.base import (
    COMMONFORMS_CLASSES,
    DOCUMENT_KEYS,
    Reading,
    Sizing,
    encode_ids,
)
from templateleak_core.datasets.hub import Repository
from templateleak_core.datasets.page_source import Unreadable
from templateleak_core.datasets.split_names import normalise_split, split_of_path

MAX_ROWS = 10_000_000
"""The most rows in one shard."""
_ROWS_AT_ONCE = 10_000
_SERIES = re.compile(r"(?P<start>.*-)(?P<number>\d{5})-of-(?P<count>\d{5})(-[0-9a-f]{16})?\.\w+")
_FIELD_TYPES = (types.is_string, types.is_large_string, types.is_integer, types.is_dictionary)


def select_shards(root: Path, shards: list[str]) -> list[str]:
    """Select every shard, even a damaged one, unless all are tables of something else."""
    return shards if any(_may_hold_pages(root, shard) for shard in shards) else []


def read_shards(root: Path, files: Sequence[str], findings: Findings) -> Iterator[Reading]:
    _note_missing(files, findings)
    for reading, found in map_threads(partial(_read_shard, root), files):
        findings.warnings += found.warnings
        findings.retry |= found.retry
        for file, reason in found.left_out.items():
            findings.reject(file, reason)
        yield reading


def read_tagged_rows(path: Path, name: str) -> list[dict[str, Any]]:
    """Return a shard's rows without pictures, with a `file_name`, and with tag ids as names."""
    try:
        with open_shard(path.parent, path.name) as shard:
            schema, table = shard.schema, shard.without_images()
        rows: list[dict[str, Any]] = _with_names(table, schema, name)[0].to_pylist()
    except READ_ERRORS as error:
        raise InputError(f"{name}: cannot be read as parquet.") from error
    for key in records.TAG_KEYS:
        if names := stated_names(schema, (key,)):
            for row in rows:
                row[key] = [names.get(str(tag), tag) for tag in row[key] or ()]
    return rows


def is_text(kind: pa.DataType) -> bool:
    plain = kind.value_type if types.is_dictionary(kind) else kind
    return plain in (pa.string(), pa.large_string(), pa.string_view())


def holds_only_text(schema: pa.Schema) -> bool:
    """Whether each row is a page with its `text`, and with no picture or boxes."""
    if schema.names.count("text") != 1 or has_page_columns(schema):
        return False
    kind = schema.field("text").type
    # In a row for each box, the text is only that box's.
    return (is_text(kind) or types.is_null(kind)) and not box_table.position_in(schema.names)


def has_page_names(table: pa.Table) -> bool:
    """Whether a `page` column names the pages: it is text, and no split repeats a value."""
    if "page" not in table.column_names or not is_text(table["page"].type):
        return False
    keys = pa.table({key: _text_column(table, (key,)) for key in ("page", "split")})
    return not keys["page"].null_count and len(
        keys.group_by(keys.column_names).aggregate([])
    ) == len(keys)


def read_texts(table: pa.Table, file: str, findings: Findings) -> Reading:
    """Read a table that `holds_only_text`. Its other columns are read as any shard's are."""
    schema, texts = table.schema, table["text"].cast(pa.large_string()).combine_chunks()
    # pandas saves its row labels under such names.
    unused = [n for n in schema.names if n in ("text", "") or n.startswith("__index_level_")]
    table = table.drop_columns(unused)
    for column, field in enumerate(table.schema):
        if types.is_date(field.type) or types.is_timestamp(field.type):  # As a CSV file has them.
            table = table.set_column(column, field.name, table[column].cast(pa.string()))
    if "page" in table.column_names:
        pages, documents = _text_column(table, ("page",)), _text_column(table, DOCUMENT_KEYS)
        files = _text_column(table, records.NAME_KEYS)
        # A number may count the pages of a document, and then names none by itself.
        numbered = pc.binary_join_element_wise(pc.coalesce(files, documents), pages, "#")
        names = pc.if_else(pc.utf8_is_decimal(pages), pc.coalesce(numbered, pages), pages)
        table = table.drop_columns({"page", *records.NAME_KEYS} & set(table.column_names))
        table = table.append_column(records.NAME_KEYS[1], pc.coalesce(names, files))
    if splits := stated_names(schema, ("split",)):
        labels = _text_column(table, ("split",)).to_pylist()
        named = pa.array([splits.get(label, label) for label in labels], pa.string())
        table = table.drop_columns({"split"} & set(table.column_names))
        table = table.append_column("split", named)
    table, made_up = _with_names(table, schema, file)
    reading = _read_records(table, schema, file, findings)
    reading.page_texts, reading.numbers_pages = texts.fill_null(""), not made_up
    return reading


def _note_missing(files: Sequence[str], findings: Findings) -> None:
    """Record the shards that names such as `train-00002-of-00004` promise in vain."""
    series: dict[tuple[str, int], set[int]] = {}
    for found in filter(None, map(_SERIES.fullmatch, files)):
        series.setdefault((found["start"], int(found["count"])), set()).add(int(found["number"]))
    missing = [
        f"{start}{number:05d}-of-{count:05d}{suffix(files[0])}"
        for (start, count), present in series.items()
        for number in sorted({n + (count in present) for n in range(count)} - present)
    ]
    if missing:
        findings.unread |= dict.fromkeys(missing)
        findings.warnings.append(f"{counted(len(missing), 'shard')} missing: {listed(missing)}.")


def _may_hold_pages(root: Path, file: str) -> bool:
    try:
        with open_shard(root, file) as shard:
            return has_page_columns(shard.schema)
    except READ_ERRORS:
        return True


def has_page_columns(schema: pa.Schema) -> bool:
    named = {"objects", records.DONUT_KEY} & set(schema.names)
    return bool(named or image_column(schema) or _has_boxes(pa.struct(schema)))


def _has_boxes(kind: pa.DataType) -> bool:
    """Whether there is a column of boxes anywhere within a nested type."""
    inner = map(kind.field, range(kind.num_fields))
    return any(field.name in records.BOX_KEYS or _has_boxes(field.type) for field in inner)


def _read_shard(root: Path, file: str) -> tuple[Reading, Findings]:
    findings = Findings()
    try:
        with open_shard(root, file) as shard:
            if not (has_page_columns(schema := shard.schema) or holds_only_text(schema)):
                raise InputError(f"{file}: has no column named objects, bboxes or image.")
            if sum(shard.group_rows) > MAX_ROWS:
                raise InputError(f"{file}: has over {MAX_ROWS:,} rows, which is past the limit.")
            table = shard.without_images()
        table.validate(full=True)
        if holds_only_text(schema):
            return read_texts(table, file, findings), findings
        table, made_up = _with_names(table, schema, file)
        if "objects" in schema.names:
            reading = _read_objects(table, schema, file)
        else:
            reading = _read_records(table, schema, file, findings)
    except InputError:
        raise
    except READ_ERRORS as error:
        cause = " ".join(str(error).split()).rstrip(".")
        raise InputError(f"{file}: cannot be read as {suffix(file)[1:]} ({cause}).") from error
    reading.holds_pictures, reading.numbers_pages = image_column(schema) is not None, not made_up
    if reading.sizing is not Sizing.FRACTIONS:
        rows = np.flatnonzero(~(reading.sizes > 0).all(axis=1)).tolist()
        for row, data in zip(rows, image_bytes(root, file, rows), strict=True):
            findings.retry |= isinstance(data, Unreadable)
            with suppress(Unreadable):
                if isinstance(data, bytes):
                    reading.sizes[row] = frame_sizes(io.BytesIO(data))[0]
    if reading.holds_pictures and (long := _tiffs_of_several_pages(root, file, reading)):
        cause = (
            f"it has {counted(len(long), 'TIFF')} of several pages, and only first pages are read"
        )
        findings.reject(file, cause)
        findings.warnings.append(f"{file}: {cause}: {listed(long)}.")
    return reading, findings


def _tiffs_of_several_pages(root: Path, file: str, reading: Reading) -> list[str]:
    """Name such rows. Pictures are looked at only if the first is a TIFF, or a name says one is."""
    if not len(reading.names) or (len(reading.xywh) and Repository.mirrored_in(root)):
        return []
    named = pc.match_substring_regex(reading.names, r"(?i)\.tiff?$")
    first = next(image_bytes(root, file, [0]))
    is_tiff = isinstance(first, bytes) and first.startswith((b"II", b"MM"))
    rows, found = np.flatnonzero(flags(named) | is_tiff).tolist(), []
    for row, data in zip(rows, image_bytes(root, file, rows), strict=True):
        with suppress(Unreadable):
            if isinstance(data, bytes) and len(frame_sizes(io.BytesIO(data))) > 1:
                found.append(str(reading.names[row]))
    return found


def _with_names(table: pa.Table, schema: pa.Schema, file: str) -> tuple[pa.Table, bool]:
    """Ensure a `file_name` column, and say whether any name in it is made up from the row."""
    if "file_name" in table.column_names:
        return table, False
    names, images = _text_column(table, records.NAME_KEYS), image_column(schema)
    if images in table.column_names:
        if types.is_struct(table[images].type):
            paths = pc.struct_field(table[images].combine_chunks(), "path")
            names = pc.coalesce(names, paths.cast(pa.string()))
        table = table.drop_columns(images)
    if names.null_count == len(names) and has_page_names(table):
        names, table = _text_column(table, ("page",)), table.drop_columns("page")
    path = PurePosixPath(printable(file))
    # The shards of `save_to_disk` have the same names in every split's folder.
    stem = path.with_suffix("") if path.suffix == ".arrow" and split_of_path(file) else path.stem
    rows = pa.array([f"{stem} row {row + 1}" for row in range(len(table))], pa.string())
    return table.append_column("file_name", pc.coalesce(names, rows)), names.null_count > 0


def _read_records(table: pa.Table, schema: pa.Schema, file: str, findings: Findings) -> Reading:
    """Read row by row: words with tags, Donut's ground truth, other boxes, or images alone."""
    rows = records.RowReader(file, partial(stated_names, schema))
    for batch in table.to_batches(_ROWS_AT_ONCE):
        for record in batch.to_pylist():
            rows.add(record)
    return rows.reading(findings)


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
    table = table.drop_columns(["objects", *{image_column(schema)} & set(table.column_names)])
    while any(types.is_struct(field.type) for field in table.schema):
        table = table.flatten()  # This gives names such as `entities.company`.
    plain = [field.name for field in table.schema if any(is_a(field.type) for is_a in _FIELD_TYPES)]
    sides = {
        f["side"]: f[0] for f in map(records.SIZE_KEY.fullmatch, table.column_names[::-1]) if f
    }
    unknown = np.full(len(table), np.nan)
    sizes = [numbers(table[sides[key]]) if key in sides else unknown for key in ("width", "height")]
    declared = stated_names(schema, ("objects", class_key))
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
        class_names=declared or _default_names(class_ids),
        name_box=lambda row: f"box {row - offsets[box_pages[row]] + 1}",
        crowd=None if crowd is None else flags(crowd),
        texts=None if texts is None else texts.cast(pa.string()),
        fields={key: _text_column(table, (key,)) for key in plain if records.is_field(key)},
        splits=_splits(table),
        sizing=Sizing.STATED if "width" in sides else Sizing.IMAGE,
        may_be_corners=True,
        typed_classes=declared is None,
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


def stated_names(schema: pa.Schema, keys: tuple[str, ...]) -> dict[str, str] | None:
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
