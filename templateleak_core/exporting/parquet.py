"""Parquet: each shard becomes one for each split that it has pages of, a few rows at a time."""

import posixpath
import re
from collections import defaultdict
from contextlib import ExitStack

import pyarrow as pa
import pyarrow.parquet as pq

from templateleak_core.exporting.carry import carry
from templateleak_core.exporting.export import Export, beside
from templateleak_core.exporting.records import stale_cards
from templateleak_core.formats.parquet_images import image_column
from templateleak_core.workspace.hub import Repository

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
