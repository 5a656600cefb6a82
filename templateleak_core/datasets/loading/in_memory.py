"""Write tables that are in memory as one file, which the ordinary readers then load.

Worker processes, jobs and exports all need files, and data in memory is then certain to give the
same audit as on disk. Hugging Face's `datasets` is never imported: its objects are recognised by
their methods.
"""

import hashlib
import io
import json
import os
import shutil
import tempfile
import weakref
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq
from PIL import Image
from pyarrow import types

from templateleak_core._runtime.arrays import Ints
from templateleak_core._runtime.files import build_once
from templateleak_core._runtime.messages import InputError, listed
from templateleak_core._runtime.workspace import home
from templateleak_core.datasets.files.images import is_image
from templateleak_core.datasets.files.shards import image_column
from templateleak_core.datasets.formats import box_table, records
from templateleak_core.datasets.formats.shard_rows import (
    has_page_columns,
    has_page_names,
    holds_only_text,
    is_text,
    stated_names,
)
from templateleak_core.datasets.given_rows import GivenRows

_NAME = "in-memory"
"""The name of the folder, which summaries and reports show as the data set's."""
_PICTURE = pa.struct([("bytes", pa.binary()), ("path", pa.string())])
_PICTURE_KEYS = ("image", "picture", "img")
_ANY_CASE = ("page", "split", "text", "document", "image")
_PATH_KEYS = ("path", "file_path", *records.NAME_KEYS, "page")
_ROWS_WITH_PICTURES, _ROWS = 100, 20_000


class HuggingFaceDataset(Protocol):
    """The part of `datasets.Dataset` that is used."""

    @property
    def features(self) -> Any: ...

    def with_format(self, type: str) -> Any: ...


Table: TypeAlias = pd.DataFrame | pa.Table | HuggingFaceDataset
Tables: TypeAlias = Table | Mapping[str, Table]


class Written(NamedTuple):
    folder: Path
    rows: GivenRows


def write_tables(data: Tables, cache: bool) -> Written:
    """Write the tables to the workspace, under a hash of their content.

    Without `cache`, the folder is a temporary one that lasts as long as the `rows` do.
    """
    table, spans = _one_table(data)
    scratch = Path(tempfile.mkdtemp(prefix="templateleak-"))
    try:
        (folder := scratch / _NAME).mkdir()
        if is_box_table(table):
            pages = _write_boxes(table, file := folder / "boxes.csv")
        else:
            pages = _write_pages(table, file := folder / "pages.parquet")
        rows = GivenRows(pages, spans, _row_labels(data))
        if not cache:
            weakref.finalize(rows, _remove, scratch, os.getpid())
            return Written(folder, rows)
        with file.open("rb") as content:
            digest = hashlib.file_digest(content, "sha256").hexdigest()[:32]

        def fill(draft: Path) -> None:
            shutil.move(folder, draft)

        kept = build_once(home() / "tables" / digest, fill) / _NAME
    except BaseException:
        shutil.rmtree(scratch, ignore_errors=True)
        raise
    shutil.rmtree(scratch, ignore_errors=True)
    return Written(kept, rows)


def _row_labels(data: Tables) -> pd.Index | None:
    tables = list(data.values()) if isinstance(data, Mapping) else [data]
    labels = [table.index for table in tables if isinstance(table, pd.DataFrame)]
    return labels[0].append(labels[1:]) if len(labels) == len(tables) else None


def _remove(folder: Path, owner: int) -> None:
    if os.getpid() == owner:  # A forked process, such as a data loader's, must leave it be.
        shutil.rmtree(folder, ignore_errors=True)


def is_table(data: object) -> bool:
    is_hugging_face = hasattr(data, "with_format") and hasattr(data, "select")
    return is_hugging_face or isinstance(data, pd.DataFrame | pa.Table | pa.RecordBatch)


def as_arrow(data: Any) -> pa.Table:
    """Convert one table, with its rows in the order that its owner sees."""
    if not is_table(data):
        raise InputError(
            "Expected a path, a DataFrame, an Arrow table, a Hugging Face Dataset, or a dict from "
            f"splits to such tables, but found {type(data).__name__}."
        )
    if isinstance(data, pd.DataFrame):
        named = [name for name in data.index.names if name is not None and name not in data]
        frame = data.reset_index(named) if named else data
        columns = [_column(str(name), cells) for name, cells in frame.items()]
        table = pa.table(columns, list(map(str, frame.columns)))
    elif isinstance(data, pa.Table | pa.RecordBatch):
        table = pa.table(data)
    else:
        # Unlike `data.data`, this follows `select`, `shuffle` and `filter`.
        table = data.with_format("arrow")[:]
        table = table.replace_schema_metadata(data.features.arrow_schema.metadata)
    names = table.column_names
    lowered = [n.lower() if n.lower() in _ANY_CASE and n.lower() not in names else n for n in names]
    table = table.rename_columns(lowered).replace_schema_metadata(table.schema.metadata)
    if repeated := [name for name in table.column_names if table.column_names.count(name) > 1]:
        raise InputError(f"The table has more than one column named {repeated[0]}.")
    for column, field in enumerate(table.schema):
        kind = field.type.value_type if types.is_dictionary(field.type) else field.type
        kind = pa.string() if is_text(kind) else kind
        if kind != field.type:  # Categories, and the kinds of string that pandas and Polars use.
            table = table.set_column(column, field.name, table[column].cast(kind))
    return table


def is_box_table(table: pa.Table) -> bool:
    """Whether each row is one box. In a row for a page, `bbox` is a list of boxes."""
    flat = [
        field.name
        for field in table.schema
        if not types.is_nested(getattr(field.type, "value_type", field.type))
    ]
    return box_table.is_header(flat)


def _column(name: str, cells: pd.Series) -> pa.Array:
    if isinstance(getattr(cells.dtype, "categories", cells).dtype, pd.IntervalDtype):
        cells = cells.astype(object).map(str, na_action="ignore")  # As `pd.cut` makes them.
    if cells.dtype == object and any(isinstance(c, Image.Image | os.PathLike) for c in cells):
        if all(isinstance(cell, str | os.PathLike) for cell in cells.dropna()):
            return pa.array(cells.map(os.fspath, na_action="ignore"), pa.string(), from_pandas=True)
        return pa.array(map(_picture, cells), _PICTURE)
    if cells.isna().all():
        return pa.nulls(len(cells))
    try:
        return pa.array(cells, from_pandas=True)
    except (pa.ArrowException, OverflowError):
        pass
    if all(map(pd.api.types.is_scalar, cells)):  # Numbers and text in one column.
        return pa.array(cells.map(str, na_action="ignore"), pa.string(), from_pandas=True)
    try:  # Arrow takes a NumPy array of boxes only as lists.
        lists = [cell.tolist() if isinstance(cell, np.ndarray) else cell for cell in cells]
        return pa.array(lists, from_pandas=True)
    except (pa.ArrowException, OverflowError) as error:
        raise InputError(f"The column {name} cannot be read ({error}). Drop it.") from error


def _picture(cell: object) -> dict[str, Any] | None:
    if isinstance(cell, Image.Image):
        mode = cell.mode if cell.mode in ("1", "L", "LA", "I;16", "P", "RGBA") else "RGB"
        content = io.BytesIO()
        # The EXIF data says which way up a photograph is.
        cell.convert(mode).save(content, "PNG", compress_level=1, exif=cell.getexif())
        return {"bytes": content.getvalue(), "path": getattr(cell, "filename", None) or None}
    if isinstance(cell, str | os.PathLike):
        return {"path": os.fspath(cell)}
    return {"bytes": cell} if isinstance(cell, bytes) else None


def _one_table(data: Tables) -> tuple[pa.Table, dict[str, slice]]:
    """Join a dict's tables in its order, with each key as the split. Also return their rows."""
    spans: dict[str, slice] = {}
    if not isinstance(data, Mapping):
        tables = [_with_split(as_arrow(data), None)]
    else:
        tables, start = [], 0
        for key, part in data.items():
            tables.append(table := _with_split(as_arrow(part), str(key)))
            spans[str(key)], start = slice(start, start + len(table)), start + len(table)
    if not (tables := [table for table in tables if len(table)]):
        raise InputError("The table has no rows.")
    if not is_box_table(tables[0]):
        tables = list(map(_with_picture_column, tables))
    try:
        joined = pa.concat_tables(tables, promote_options="permissive")
    except pa.ArrowException as error:
        raise InputError(f"The splits' columns do not agree: {error}.") from error
    features = json.dumps({"info": {"features": _common_features(tables)}}, sort_keys=True)
    return joined.replace_schema_metadata({"huggingface": features}), spans


def _with_split(table: pa.Table, split: str | None) -> pa.Table:
    """Set the `split` column to this split. With None, only spell out a `ClassLabel`'s names."""
    if split is not None:
        values = pa.repeat(split, len(table))
    elif "split" in table.column_names and (names := stated_names(table.schema, ("split",))):
        values = pa.array([names.get(str(v)) for v in table["split"].to_pylist()], pa.string())
    else:
        return table
    return table.drop_columns({"split"} & {*table.column_names}).append_column("split", values)


def _common_features(tables: list[pa.Table]) -> dict[str, Any]:
    """Return the tables' Hugging Face features, which hold the names of their classes."""
    found: dict[str, Any] = {}
    for table in tables:
        stated = {}
        with suppress(LookupError, TypeError, ValueError):
            stated = dict(json.loads(table.schema.metadata[b"huggingface"])["info"]["features"])
        for name in set(stated) & set(table.column_names) - {"split"}:
            feature = stated[name]
            if "ClassLabel" in json.dumps(feature) and found.setdefault(name, feature) != feature:
                raise InputError(
                    f"The splits number the classes of {name} differently. Cast them to one "
                    "ClassLabel."
                )
        if pictures := image_column(table.schema):
            found[pictures] = {"_type": "Image"}
    return found


def _with_picture_column(table: pa.Table) -> pa.Table:
    """Give the pictures, if there are any, as Hugging Face does: a struct of bytes and path."""
    if name := image_column(table.schema):
        cells = table[name]
        if types.is_struct(cells.type):
            parts = {key: pc.struct_field(cells, key) for key in cells.type.names}
        else:
            parts = {"bytes": cells}
    elif source := _column_of_paths(table):
        name, parts = source if source in _PICTURE_KEYS else "image", {"path": table[source]}
    else:
        return table
    fields = (parts.get(f.name, pa.nulls(len(table))).cast(f.type) for f in _PICTURE)
    pictures = pc.make_struct(*fields, field_names=_PICTURE.names)
    return table.drop_columns({name} & {*table.column_names}).append_column(name, pictures)


def _column_of_paths(table: pa.Table) -> str | None:
    """Find a column of image files. Beside text or boxes, only one such as `image` counts."""
    has_content = holds_only_text(table.schema) or has_page_columns(table.schema)
    for name in (*_PICTURE_KEYS, *(() if has_content else _PATH_KEYS)):
        if name in table.column_names and is_text(table[name].type):
            paths = map(os.path.expanduser, table[name].drop_null().to_pylist())
            if any(is_image(path) and os.path.isfile(path) for path in paths):
                return name
    return None


def _write_pages(table: pa.Table, file: Path) -> Ints:
    """Write a table with a row for each page, and return each row's page."""
    if not (has_page_columns(table.schema) or holds_only_text(table.schema)):
        raise InputError(
            "The table needs a column named text; or pictures, as PIL images, bytes or the paths "
            "of files that exist; or boxes, such as xmin, ymin, xmax and ymax. Its columns are "
            f"{listed(table.column_names)}."
        )
    if "file_name" in table.column_names:
        names = table["file_name"].cast(pa.string()).fill_null("").to_pylist()
        if unnamed := [str(row) for row, name in enumerate(names) if not name.strip()]:
            raise InputError(f"file_name is missing in these rows: {listed(unnamed)}.")
    try:
        with pq.ParquetWriter(file, table.schema) as writer:
            for piece in _pieces(table):
                writer.write_table(piece)
    except pa.ArrowException as error:
        raise InputError(f"The table cannot be stored as parquet: {error}.") from error
    return np.arange(len(table))


def _pieces(table: pa.Table) -> Iterator[pa.Table]:
    """Yield the table a few rows at a time, with the content of each picture that is a path."""
    name = image_column(table.schema)
    has_names = has_page_names(table)
    step = _ROWS_WITH_PICTURES if name else _ROWS
    for start in range(0, len(table), step):
        piece = table.slice(start, step).combine_chunks()
        if name:
            cells = [_embedded(cell, keep_name=not has_names) for cell in piece[name].to_pylist()]
            place = piece.column_names.index(name)
            piece = piece.set_column(place, piece.field(place), pa.array(cells, _PICTURE))
        yield piece


def _embedded(cell: dict[str, Any] | None, *, keep_name: bool) -> dict[str, Any]:
    """Read a picture's file. One that cannot be read leaves its page as not compared."""
    content, path = (cell["bytes"], cell["path"]) if cell else (None, None)
    if content is None and path:
        with suppress(OSError, ValueError):
            content = Path(path).expanduser().read_bytes()
    return {"bytes": content, "path": os.path.basename(path) if path and keep_name else None}


def _write_boxes(table: pa.Table, file: Path) -> Ints:
    """Write a table with a row for each box, and return each row's page."""
    if image_column(table.schema):
        raise InputError(
            "A table with a row for each box cannot hold pictures. Name their files, and give "
            "their folder as images=."
        )
    columns = {}
    for name, cells in zip(table.column_names, table.columns, strict=True):
        if names := stated_names(table.schema, (name,)):
            columns[name] = pa.array([names.get(str(v)) for v in cells.to_pylist()], pa.string())
        elif name == "bbox" and types.is_nested(cells.type):
            columns[name] = pc.binary_join(cells.cast(pa.list_(pa.string())), " ")
        elif not types.is_nested(cells.type):
            columns[name] = cells
    pyarrow.csv.write_csv(pa.table(columns), file)
    pages = box_table.named_pages_of_rows(file.parent, file.name)
    if len(pages) != len(table):
        raise InputError("Every row of a table of boxes needs the name of its page.")
    return pages
