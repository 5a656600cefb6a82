"""Caches: `MemoryCache` and `kept_with` in memory, and two kinds on disk under one size limit.

`read` and `write` keep one result as an .npz file, and `FileCache` keeps one for each file of a
data set in SQLite. Either may be deleted or damaged at any time, and is then computed again.

diskcache and joblib.Memory are not used: both unpickle what they find, so a cache that someone else
can write to could run code, and neither keeps checksums, so damage could change a figure unnoticed.
"""

import contextlib
import hashlib
import json
import sqlite3
import threading
import time
import zipfile
import zlib
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar, cast
from weakref import WeakKeyDictionary

import numpy as np
from cachetools import LRUCache, cached

from templateleak_core._runtime.files import atomic_write, is_draft
from templateleak_core._runtime.workspace import home

T = TypeVar("T")
_KEPT: WeakKeyDictionary[object, "MemoryCache[Any]"] = WeakKeyDictionary()
VERSION = 1
MAX_BYTES = 4 << 30
_FACTS = "facts.json"
_ABANDONED_SECONDS = 3600
"""A draft that has not changed for this long was left by a process that was killed."""
_SAVE_EVERY_ROWS, _SAVE_EVERY_SECONDS = 200, 2.0
_TEMPORARY_ERRORS = (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED, sqlite3.SQLITE_FULL)
"""Any other SQLite error means that the database is damaged."""


class MemoryCache(Generic[T]):
    """Keeps the most recently used results. Threads that want the same one compute it once."""

    def __init__(self, size: int) -> None:
        self._results: LRUCache[Hashable, T] = LRUCache(size)
        self._condition = threading.Condition()
        once = cached(self._results, lambda key, compute: key, condition=self._condition)
        self.get: Callable[[Hashable, Callable[[], T]], T] = once(lambda key, compute: compute())
        """`get(key, compute)` returns the key's result, and calls `compute` only if it has none."""

    def __contains__(self, key: Hashable) -> bool:
        return key in self._results

    def forget(self, key: Hashable) -> None:
        with self._condition:
            self._results.pop(key, None)


def kept_with(owner: object, key: Hashable, compute: Callable[[], T]) -> T:
    """Compute a result once, and keep it in memory for as long as its owner lives."""
    return cast("T", _KEPT.setdefault(owner, MemoryCache(64)).get(key, compute))


@dataclass(frozen=True)
class Entry:
    """One cached result, as JSON values and arrays that hold no Python objects."""

    facts: dict[str, Any]
    arrays: dict[str, np.ndarray]


def key(*parts: object) -> str:
    """Hash everything that a result depends on into 32 hex digits. Parts must be JSON values."""
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:32]


def read(kind: str, key: str) -> Entry | None:
    """Return a stored entry, or None if it is missing or damaged."""
    path = entry_path(kind, key)
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as archive:
            arrays = {name: archive[name] for name in archive.files}  # Checks each one's CRC.
        facts = json.loads(arrays.pop(_FACTS).tobytes())
        if facts["arrays"] != sorted(arrays):
            return None
    except (OSError, ValueError, KeyError, EOFError, RuntimeError, zipfile.BadZipFile):
        return None
    with contextlib.suppress(OSError):
        path.touch()  # `prune` takes the modification time for the time of last use.
    return Entry(facts["facts"], arrays)


def write(kind: str, key: str, entry: Entry) -> None:
    """Store an entry atomically. A full or read-only disk costs only time, so it is no error."""
    path = entry_path(kind, key)
    facts = json.dumps({"facts": entry.facts, "arrays": sorted(entry.arrays)}).encode()
    arrays: dict[str, Any] = {**entry.arrays, _FACTS: np.frombuffer(facts, np.uint8)}
    with contextlib.suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        with atomic_write(path) as draft, draft.open("wb") as file:
            np.savez(file, **arrays)
        prune(path.parent)


def entry_path(kind: str, key: str) -> Path:
    return home() / "cache" / f"{kind}-v{VERSION}-{key}.npz"


def prune(folder: Path) -> None:
    """Delete abandoned drafts, and the least recently used entries beyond `MAX_BYTES`.

    The newest entry is kept whatever its size, and so is a draft that is still being written.
    """
    entries = []
    for path in folder.iterdir():
        with contextlib.suppress(FileNotFoundError):  # Another process renamed or deleted it.
            status = path.stat()
            if not is_draft(path):
                entries.append((status.st_mtime, status.st_size, path))
            elif time.time() - status.st_mtime > _ABANDONED_SECONDS:
                path.unlink()
    total = 0
    for rank, (_, size, path) in enumerate(sorted(entries, reverse=True)):
        total += size
        if rank and total > MAX_BYTES:
            path.unlink(missing_ok=True)


class FileCache:
    """What was read from each file of a data set, so that only changed files are read again.

    Rows are saved every few seconds, so an interrupted load resumes. No method raises: a row that
    is damaged or cannot be stored only means that its file is read again.
    """

    def __init__(self, kind: str, key: str) -> None:
        self._path = entry_path(kind, key).with_suffix(".sqlite")
        self._unsaved: list[tuple[bytes, str, int, bytes]] = []
        self._saved_at = time.monotonic()
        self._connection: sqlite3.Connection | None = None
        self._open()

    def get(self, file: str, stamp: str) -> bytes | None:
        """Return what was stored for the file, or None if its stamp has changed since."""
        query = "SELECT checksum, content FROM files WHERE name = ? AND stamp = ?"
        if self._connection is None:
            return None
        try:
            row = self._connection.execute(query, (_name(file), stamp)).fetchone()
        except (ValueError, sqlite3.Error) as error:
            self._give_up(error)
            return None
        intact = row and isinstance(row[1], bytes) and zlib.crc32(row[1]) == row[0]
        return bytes(row[1]) if intact else None

    def put(self, file: str, stamp: str, content: bytes) -> None:
        self._unsaved.append((_name(file), stamp, zlib.crc32(content), content))
        overdue = time.monotonic() - self._saved_at > _SAVE_EVERY_SECONDS
        if overdue or len(self._unsaved) >= _SAVE_EVERY_ROWS:
            self._save()

    def close(self) -> None:
        self._save()
        if self._connection:
            self._connection.close()
            with contextlib.suppress(OSError):
                self._path.touch()
                prune(self._path.parent)

    def _open(self) -> None:
        for _ in range(2):  # A failed first try deletes a damaged database.
            try:
                self._path.parent.mkdir(parents=True, exist_ok=True)
                self._connection = sqlite3.connect(self._path, check_same_thread=False)
                columns = "name BLOB PRIMARY KEY, stamp TEXT, checksum INTEGER, content BLOB"
                self._connection.execute(f"CREATE TABLE IF NOT EXISTS files ({columns})")
                return
            except (OSError, ValueError, sqlite3.Error) as error:
                self._give_up(error)

    def _save(self) -> None:
        rows, self._unsaved, self._saved_at = self._unsaved, [], time.monotonic()
        if self._connection and rows:
            try:
                with self._connection:
                    self._connection.executemany("REPLACE INTO files VALUES (?, ?, ?, ?)", rows)
            except (ValueError, sqlite3.Error) as error:
                self._give_up(error)

    def _give_up(self, error: Exception) -> None:
        """Stop using the database, and delete it if the error shows that it is damaged."""
        if self._connection:
            self._connection.close()
        self._connection = None
        if getattr(error, "sqlite_errorcode", 0) & 0xFF not in _TEMPORARY_ERRORS:
            with contextlib.suppress(OSError):
                self._path.unlink()


def _name(file: str) -> bytes:
    """Encode a file name, which need not be valid Unicode, as SQLite's text must be."""
    return file.encode(errors="surrogatepass")
