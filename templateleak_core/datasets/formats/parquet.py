"""Hugging Face parquet shards, such as CommonForms'. `shard_rows` reads them."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from templateleak_core.datasets.exporting.copying import copy_files
from templateleak_core.datasets.exporting.export import Export, beside
from templateleak_core.datasets.files.folders import suffix, with_suffix
from templateleak_core.datasets.files.shards import image_column, open_shard
from templateleak_core.datasets.formats import records
from templateleak_core.datasets.formats.base import Format
from templateleak_core.datasets.formats.shard_rows import read_shards, select_shards

_ROWS_WITH_IMAGES, _ROWS = 100, 20_000
"""The rows in a batch while a shard is rewritten, so that no shard is in memory whole."""
_NUMBERING = re.compile(r"(-\d+(-of-\d+)?(-[0-9a-f]{16})?)?\.\w+$")


def select(root: Path, files: Sequence[str]) -> list[str]:
    return select_shards(root, with_suffix(files, ".parquet"))


def write(export: Export) -> None:
    write_shards(export, export.paths.multi_page_file, pq.ParquetWriter)
    copy_files(export, written=export.multi_page_files, stale=records.stale_cards(export))


def write_shards(
    export: Export, move: Callable[[str, str], str], new_writer: Callable[[Path, pa.Schema], Any]
) -> dict[tuple[str, str], str]:
    """Write each shard as one shard for each new split that it has pages of.

    `move` gives a shard's path in a split. Returns the numbered path for each shard and split.
    """
    pages = defaultdict[str, dict[int, int]](dict)
    for page in export.pages:
        pages[export.files[page]][export.positions[page]] = page
    paths = _shard_paths(export, move)
    for file in export.with_progress("Writing shards", pages):
        with ExitStack() as stack:
            # The export is itself a copy of the pictures, so a mirror does not keep another.
            opened = open_shard(export.dataset.root, file, with_images=True, keep=False)
            shard = stack.enter_context(opened)
            schema, writers, start = shard.schema, dict[str, Any](), 0
            for batch in shard.batches(_ROWS_WITH_IMAGES if image_column(schema) else _ROWS):
                by_split = defaultdict[str, dict[int, int]](dict)
                for row in range(len(batch)):
                    if start + row in pages[file]:
                        page = pages[file][start + row]
                        by_split[export.split(page)][row] = page
                for split, rows in by_split.items():
                    table = _moved_rows(export, batch.take(list(rows)), list(rows.values()))
                    if split not in writers:
                        target = export.target(paths[file, split])
                        writers[split] = stack.enter_context(new_writer(target, table.schema))
                    writers[split].write_batch(table)
                start += len(batch)
    return paths


def _shard_paths(export: Export, move: Callable[[str, str], str]) -> dict[tuple[str, str], str]:
    """Return a path for each shard and new split, numbered as in `train-00000-of-00003`."""
    series = defaultdict(list)
    for file, split in sorted({(export.files[page], export.split(page)) for page in export.pages}):
        moved = move(file, split)
        series[beside(moved, _NUMBERING.sub("", posixpath.basename(moved)))].append((file, split))
    return {
        key: f"{name}-{number:05d}-of-{len(keys):05d}{suffix(key[0])}"
        for name, keys in series.items()
        for number, key in enumerate(keys)
    }


def _moved_rows(export: Export, batch: pa.RecordBatch, pages: list[int]) -> pa.RecordBatch:
    """Update what these pages' rows say of their splits and their files' names."""
    for column, field in enumerate(batch.schema):
        values = None
        if field.name == "split":
            values = pa.array(map(export.split, pages), pa.string())
        elif field.name == "file_name" and not pa.types.is_integer(field.type):
            names = zip(pages, batch[column].to_pylist(), strict=True)
            values = pa.array([export.new_path(page, name) for page, name in names], pa.string())
        elif field.name == records.DONUT_KEY and pa.types.is_string(field.type):
            truths = zip(batch[column].to_pylist(), map(export.split, pages), strict=True)
            values = pa.array([records.with_split(*pair) for pair in truths], pa.string())
        if values is not None:
            batch = batch.set_column(column, field.with_type(pa.string()), values)
    return batch


FORMAT = Format("parquet", "Hugging Face parquet", select, read_shards, write)
