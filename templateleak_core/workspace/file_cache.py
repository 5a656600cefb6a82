"""What was read from each file of a folder, so that only those that change are read again."""

import contextlib
import sqlite3
import time
import zlib

from templateleak_core.workspace import cache

_UNSAVED, _UNSAVED_SECONDS = 200, 2.0
_PASSING = (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED, sqlite3.SQLITE_FULL)
"""Any other error means damage."""


class FileCache:
    """One cache entry, filled as the work goes, so that an interrupted load resumes.

    Nothing here is an error: what is damaged or cannot be stored is read from the file again.
    """

    def __init__(self, kind: str, key: str) -> None:
        self._path = cache.entry_path(kind, key).with_suffix(".sqlite")
        self._unsaved: list[tuple[bytes, str, int, bytes]] = []
        self._saved = time.monotonic()
        self._connection = self._open()

    def get(self, file: str, stamp: str) -> bytes | None:
        query = "SELECT checksum, content FROM files WHERE name = ? AND stamp = ?"
        if self._connection is None:
            return None
        try:
            row = self._connection.execute(query, (_name(file), stamp)).fetchone()
        except (ValueError, sqlite3.Error) as error:
            self._give_up(error)
            return None
        whole = row and isinstance(row[1], bytes) and zlib.crc32(row[1]) == row[0]
        return bytes(row[1]) if whole else None

    def put(self, file: str, stamp: str, content: bytes) -> None:
        self._unsaved.append((_name(file), stamp, zlib.crc32(content), content))
        if len(self._unsaved) >= _UNSAVED or time.monotonic() - self._saved > _UNSAVED_SECONDS:
            self._save()

    def close(self) -> None:
        self._save()
        if self._connection:
            self._connection.close()
            with contextlib.suppress(OSError):
                self._path.touch()
                cache.prune(self._path.parent)

    def _open(self) -> sqlite3.Connection | None:
        for _ in range(2):
            self._connection = None
            try:
                self._path.parent.mkdir(parents=True, exist_ok=True)
                self._connection = sqlite3.connect(self._path, check_same_thread=False)
                columns = "name BLOB PRIMARY KEY, stamp TEXT, checksum INTEGER, content BLOB"
                self._connection.execute(f"CREATE TABLE IF NOT EXISTS files ({columns})")
                break
            except (OSError, ValueError, sqlite3.Error) as error:
                self._give_up(error)
        return self._connection

    def _save(self) -> None:
        rows, self._unsaved, self._saved = self._unsaved, [], time.monotonic()
        if self._connection and rows:
            try:
                with self._connection:
                    self._connection.executemany("REPLACE INTO files VALUES (?, ?, ?, ?)", rows)
            except (ValueError, sqlite3.Error) as error:
                self._give_up(error)

    def _give_up(self, error: Exception) -> None:
        if self._connection:
            self._connection.close()
        self._connection = None
        if getattr(error, "sqlite_errorcode", 0) & 0xFF not in _PASSING:
            with contextlib.suppress(OSError):
                self._path.unlink()


def _name(file: str) -> bytes:
    return file.encode(errors="surrogatepass")
