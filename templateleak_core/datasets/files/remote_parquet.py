"""Read a parquet file on Hugging Face in pieces, each fetched once and then kept in the mirror.

The pieces are the footer, each row group's pictures, and the stretches of annotations between
those. So an audit fetches no picture, and showing a picture fetches only its row group's.
"""

import hashlib
import io
import os
from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from templateleak_core._runtime.messages import InputError
from templateleak_core.datasets.hub import Repository, writing_once

_PIECES = ".pieces"
_MAGIC, _TRAILER_BYTES, _SIZE_BYTES = b"PAR1", 8, 8
_SMALLEST_PIECE = 8192
"""A row group's column that is smaller than this is not worth a request of its own."""


class RemoteParquet(io.RawIOBase):
    """A seekable file for pyarrow. Without `keep`, a piece that is not on disk yet is not saved."""

    def __init__(self, repository: Repository, root: Path, file: str, *, keep: bool = True) -> None:
        self._repository, self._file, self._keep, self._position = repository, file, keep, 0
        self._folder = root / _PIECES / hashlib.sha256(file.encode()).hexdigest()[:16]
        self._size, self.metadata = self._footer()
        self._pictures = _picture_ranges(self.metadata)
        edges = (edge for ranges in self._pictures for pair in ranges for edge in pair)
        self._edges = sorted({0, self._size, *(e for e in edges if 0 < e < self._size)})

    def parquet(self) -> pq.ParquetFile:
        return pq.ParquetFile(self, metadata=self.metadata, pre_buffer=False)

    def fetch_annotations(self) -> None:
        """Fetch every piece that is not pictures."""
        pictures = {pair for ranges in self._pictures for pair in ranges}
        for start, end in pairwise(self._edges):
            if (start, end) not in pictures and end > len(_MAGIC):
                self._repository.download(self._file, self._piece(start, end), start, end)

    def fetch_rows(self, rows: Sequence[int]) -> set[int]:
        """Fetch the pictures of these rows' groups, and return the rows for which that failed."""
        groups = map(self.metadata.row_group, range(self.metadata.num_row_groups))
        ends = list(accumulate(group.num_rows for group in groups))
        failed = set()
        for group in sorted({bisect_right(ends, row) for row in rows}):
            try:
                for start, end in self._pictures[group]:
                    self._repository.download(self._file, self._piece(start, end), start, end)
            except InputError:
                failed.add(group)
        return {row for row in rows if bisect_right(ends, row) in failed}

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        first, last = self._position, min(self._position + len(buffer), self._size)
        while self._position < last and (data := self._read_within_piece(self._position, last)):
            buffer[self._position - first : self._position - first + len(data)] = data
            self._position += len(data)
        return self._position - first

    def _read_within_piece(self, first: int, last: int) -> bytes:
        after = bisect_right(self._edges, first)
        start, end = self._edges[after - 1 : after + 1]
        piece, last = self._piece(start, end), min(last, end)
        if piece.is_file() and piece.stat().st_size != end - start:
            piece.unlink()
        if not (self._keep or piece.is_file()):
            return self._repository.read_range(self._file, first, last)[0]
        self._repository.download(self._file, piece, start, end)
        with piece.open("rb") as kept:
            kept.seek(first - start)
            return kept.read(last - first)

    def _piece(self, start: int, end: int) -> Path:
        return self._folder / f"{start}-{end}"

    def _footer(self) -> tuple[int, pq.FileMetaData]:
        """Return where the footer starts, which is where the data ends, and what it says."""
        path, read = self._folder / "footer", self._repository.read_range
        with writing_once(path) as partial:
            if partial:
                size = read(self._file, 0, len(_MAGIC))[1]
                if size < len(_MAGIC) + _TRAILER_BYTES:
                    raise ValueError("too short for a parquet file")
                trailer = read(self._file, size - _TRAILER_BYTES, size)[0]
                start = size - _TRAILER_BYTES - int.from_bytes(trailer[:4], "little")
                if not trailer.endswith(_MAGIC) or start < 0:
                    raise ValueError("no parquet footer")
                partial.write_bytes(start.to_bytes(_SIZE_BYTES) + read(self._file, start, size)[0])
        kept = path.read_bytes()
        try:
            metadata = pq.read_metadata(pa.BufferReader(_MAGIC + kept[_SIZE_BYTES:]))
        except (OSError, pa.ArrowException):
            path.unlink(missing_ok=True)  # It may be our copy that is damaged.
            raise
        return int.from_bytes(kept[:_SIZE_BYTES]), metadata


def _picture_ranges(metadata: pq.FileMetaData) -> list[list[tuple[int, int]]]:
    """Return, for each row group, the start and end of each large column of raw bytes."""
    columns = [
        number
        for number, column in enumerate(map(metadata.schema.column, range(metadata.num_columns)))
        if column.physical_type == "BYTE_ARRAY" and column.logical_type.type == "NONE"
    ]
    ranges = []
    for group in map(metadata.row_group, range(metadata.num_row_groups)):
        chunks = [
            c for c in map(group.column, columns) if c.total_compressed_size >= _SMALLEST_PIECE
        ]
        starts = [c.dictionary_page_offset or c.data_page_offset for c in chunks]
        ranges.append(
            [(s, s + c.total_compressed_size) for s, c in zip(starts, chunks, strict=True)]
        )
    return ranges
