"""The images inside a parquet shard, which are nearly all of its size."""

import contextlib
from collections import deque
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from templateleak_core.datasets.hub import Repository

_IMAGES_PER_BATCH = 8


def image_column(schema: pa.Schema) -> str | None:
    """Hugging Face stores an image as a struct of `bytes` and `path`."""
    for column in schema:
        if pa.types.is_struct(column.type) and {"bytes", "path"} & set(column.type.names):
            return str(column.name)
        if pa.types.is_binary(column.type) or pa.types.is_large_binary(column.type):
            return str(column.name)
    return None


def image_bytes(root: Path, file: str, rows: list[int]) -> Iterator[bytes | None]:
    """These rows' images, in rising order. It ends early if the shard has none or is damaged."""
    wanted, end = deque(rows), 0
    if not wanted:
        return
    remote = Repository.mirrored_in(root)
    with (
        contextlib.suppress(OSError, ValueError, pa.ArrowException),
        pq.ParquetFile(remote.open(file) if remote else root / file) as shard,
    ):
        column = image_column(shard.schema_arrow)
        for group in range(shard.num_row_groups if column else 0):
            start, end = end, end + shard.metadata.row_group(group).num_rows
            if not wanted or wanted[0] >= end:
                continue
            for batch in shard.iter_batches(_IMAGES_PER_BATCH, [group], [column]):
                while wanted and wanted[0] < start + len(batch):
                    cell = batch[column][wanted.popleft() - start].as_py()
                    data = cell.get("bytes") if isinstance(cell, dict) else cell
                    yield data if isinstance(data, bytes) else None
                start += len(batch)
                if not wanted or wanted[0] >= end:
                    break
