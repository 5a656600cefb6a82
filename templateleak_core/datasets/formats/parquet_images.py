"""Open the images inside a parquet shard. They are most of its size, so loading skips them."""

import contextlib
import io
from collections import deque
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import zip_longest
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image

from templateleak_core.datasets.files.images import open_image, open_image_file
from templateleak_core.datasets.hub import Repository
from templateleak_core.datasets.page_source import Opener, PageReader, PageSource

READ_ERRORS = (OSError, ValueError, pa.ArrowException)
_IMAGES_PER_BATCH = 8


def open_shard(root: Path, file: str) -> pq.ParquetFile:
    """Open a shard with its images. A mirror's copy has none, so the hub's is opened instead."""
    remote = Repository.mirrored_in(root)
    return pq.ParquetFile(remote.open(file) if remote else root / file)


def image_column(schema: pa.Schema) -> str | None:
    """Return the name of the image column: binary, or a struct of `bytes` and `path`."""
    for column in schema:
        if pa.types.is_struct(column.type) and {"bytes", "path"} & set(column.type.names):
            return str(column.name)
        if pa.types.is_binary(column.type) or pa.types.is_large_binary(column.type):
            return str(column.name)
    return None


def image_bytes(root: Path, file: str, rows: list[int]) -> Iterator[bytes | None]:
    """Yield the images of these rows, which must ascend. Stops early if none can be read."""
    wanted, end = deque(rows), 0
    if not wanted:
        return
    with contextlib.suppress(*READ_ERRORS), open_shard(root, file) as shard:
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


def _image(page: PageSource, size: int) -> Image.Image | None:
    return next(_images([page], size))()


def _images(pages: Sequence[PageSource], size: int) -> Iterator[Opener]:
    """Open pages, which must be in the shard's order, in one pass over its image column."""
    contents = image_bytes(pages[0].root, pages[0].file, [page.position for page in pages])
    for page, data in zip_longest(pages, contents):
        if data:
            yield partial(open_image, io.BytesIO(data), size, page.wide)
        else:
            yield partial(open_image_file, page, size)


def _holds_images(root: Path, file: str) -> bool:
    try:
        return image_column(pq.read_schema(root / file)) is not None
    except READ_ERRORS:
        return False


PAGE_READER = PageReader(_image, _images, holds_images=_holds_images)


def without_images(shard: pq.ParquetFile, *, use_threads: bool = True) -> pa.Table:
    """Read every column, but only the paths of the image column."""
    names, images = shard.schema_arrow.names, image_column(shard.schema_arrow)
    return shard.read([f"{n}.path" if n == images else n for n in names], use_threads=use_threads)
