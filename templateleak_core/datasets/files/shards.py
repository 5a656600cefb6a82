"""Read Hugging Face's shards, parquet or Arrow. Their pictures are large, and are read apart."""

from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import accumulate
from pathlib import Path
from typing import BinaryIO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from templateleak_core._runtime.messages import InputError
from templateleak_core.datasets.files.folders import suffix
from templateleak_core.datasets.files.remote_parquet import RemoteParquet
from templateleak_core.datasets.hub import Repository
from templateleak_core.datasets.page_source import NOT_FETCHED, Unreadable

READ_ERRORS = (OSError, ValueError, pa.ArrowException)
_IMAGES_PER_BATCH = 8


class ParquetShard:
    def __init__(self, file: pq.ParquetFile) -> None:
        self._file, self.schema = file, file.schema_arrow
        self.group_rows = [file.metadata.row_group(k).num_rows for k in range(file.num_row_groups)]
        """The number of rows in each group. A group can be read without the others."""

    def without_images(self) -> pa.Table:
        """Read every column, but only the paths of the image column."""
        images = image_column(self.schema)
        names = [f"{name}.path" if name == images else name for name in self.schema.names]
        return self._file.read(names, use_threads=False)

    def batches(self, rows: int) -> Iterator[pa.RecordBatch]:
        yield from self._file.iter_batches(rows)

    def cells(self, group: int, column: str) -> Iterator[pa.Array]:
        """Yield one column of a group, in pieces."""
        batches = self._file.iter_batches(_IMAGES_PER_BATCH, [group], [column])
        return (batch[column] for batch in batches)


class ArrowShard:
    """An Arrow stream, as `save_to_disk` writes. It has the methods of `ParquetShard`."""

    def __init__(self, file: pa.NativeFile | BinaryIO) -> None:
        stream = pa.ipc.open_stream(file)
        self.schema, self._groups = stream.schema, list(stream)  # A mapped file is not copied.
        self.group_rows = list(map(len, self._groups))

    def without_images(self) -> pa.Table:
        table = pa.Table.from_batches(self._groups, self.schema)
        if (images := image_column(self.schema)) is None:
            return table
        column, table = table[images], table.drop_columns(images)
        if not (pa.types.is_struct(column.type) and "path" in column.type.names):
            return table
        paths = pc.make_struct(pc.struct_field(column, "path"), field_names=["path"])
        return table.append_column(images, paths)

    def batches(self, rows: int) -> Iterator[pa.RecordBatch]:
        yield from self._groups

    def cells(self, group: int, column: str) -> Iterator[pa.Array]:
        yield self._groups[group][column]


Shard = ParquetShard | ArrowShard


@contextmanager
def open_shard(
    root: Path, file: str, *, with_images: bool = False, keep: bool = True
) -> Iterator[Shard]:
    """Open a shard. A mirror's copy of a parquet file has no images, so those need the hub's.

    What is fetched of them stays in the mirror, unless `keep` is false.
    """
    if suffix(file) == ".arrow":
        with pa.memory_map(str(root / file)) as mapped:
            yield ArrowShard(mapped)
        return
    remote = Repository.mirrored_in(root) if with_images else None
    on_hub = RemoteParquet(remote, root, file, keep=keep) if remote else None
    with on_hub.parquet() if on_hub else pq.ParquetFile(root / file) as opened:
        yield ParquetShard(opened)


def image_column(schema: pa.Schema) -> str | None:
    """Return the name of the image column: binary, or a struct of `bytes` and `path`."""
    for column in schema:
        if pa.types.is_struct(column.type) and {"bytes", "path"} & set(column.type.names):
            return str(column.name)
        if pa.types.is_binary(column.type) or pa.types.is_large_binary(column.type):
            return str(column.name)
    return None


def image_bytes(root: Path, file: str, rows: list[int]) -> Iterator[bytes | Unreadable | None]:
    """Yield the image of each of these rows, which must ascend: None if the row holds none.

    Damage costs the rest of its row group at most, and each such row gets an `Unreadable`.
    """
    wanted = deque(rows)
    with ExitStack() as stack:
        try:
            shard = stack.enter_context(open_shard(root, file, with_images=True)) if rows else None
        except READ_ERRORS as error:
            yield from [_failure(error)] * len(rows)
            return
        if shard and (column := image_column(shard.schema)):
            for group, end in enumerate(accumulate(shard.group_rows)):
                start, places = end - shard.group_rows[group], deque[int]()
                while wanted and wanted[0] < end:
                    places.append(wanted.popleft() - start)
                if places:
                    yield from _images_in_group(shard, group, column, places)
    yield from [None] * len(wanted)


def _images_in_group(
    shard: Shard, group: int, column: str, places: deque[int]
) -> Iterator[bytes | Unreadable | None]:
    start = 0
    try:
        for piece in shard.cells(group, column):
            while places and places[0] < start + len(piece):
                yield _bytes_in(piece[places[0] - start])
                places.popleft()
            start += len(piece)
            if not places:
                return
    except READ_ERRORS as error:
        yield from [_failure(error)] * len(places)


def _bytes_in(cell: pa.Scalar) -> bytes | None:
    if pa.types.is_struct(cell.type):
        if not (cell.is_valid and "bytes" in cell.type.names):
            return None
        cell = cell["bytes"]
    data = cell.as_py()
    return data if isinstance(data, bytes) else None


def _failure(error: Exception) -> Unreadable:
    if isinstance(error, InputError):  # Only the hub raises these.
        return Unreadable(NOT_FETCHED)
    return Unreadable("lies in a damaged part of its shard")
