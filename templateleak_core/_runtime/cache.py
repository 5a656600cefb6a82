"""Results in memory, shared between threads."""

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
from typing import Any, Generic, TypeVar

import numpy as np
from cachetools import LRUCache, cached

from templateleak_core._runtime.files import atomic_write
from templateleak_core._runtime.workspace import home

# MERGED: Results on disk. Any entry may be deleted or damaged at any time; it is then worked out
# MERGED: again.
# MERGED: What was read from each file of a folder, so that only those that change are read again.

VERSION = 1
MAX_BYTES = 4 << 30
_FACTS = "facts.json"


@dataclass(frozen=True)
class Entry:
    """JSON values and plain arrays. Nothing is pickled, so reading an entry runs no code."""

    facts: dict[str, Any]
    arrays: dict[str, np.ndarray]


def key(*parts: object) -> str:
    """A name for everything that a result depends on. Parts must be JSON values."""
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:32]


def read(kind: str, key: str) -> Entry | None:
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
        path.touch()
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
    """Drop the entries that were used longest ago, always keeping the newest."""
    entries = sorted(
        ((path.stat(), path) for path in folder.iterdir()), key=lambda e: -e[0].st_mtime
    )
    total = 0
    for place, (status, path) in enumerate(entries):
        total += status.st_size
        if place and total > MAX_BYTES:
            path.unlink(missing_ok=True)


_UNSAVED, _UNSAVED_SECONDS = 200, 2.0
_PASSING = (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED, sqlite3.SQLITE_FULL)
"""Any other error means damage."""


class FileCache:
    """One cache entry, filled as the work goes, so that an interrupted load resumes.

    Nothing here is an error: what is damaged or cannot be stored is read from the file again.
    """

    def __init__(self, kind: str, key: str) -> None:
        self._path = entry_path(kind, key).with_suffix(".sqlite")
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
                prune(self._path.parent)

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


T = TypeVar("T")


class Memory(Generic[T]):
    """Keeps the most recently used results. Threads that want the same one compute it once."""

    def __init__(self, size: int) -> None:
        self._results: LRUCache[Hashable, T] = LRUCache(size)
        once = cached(self._results, lambda key, compute: key, condition=threading.Condition())
        self.get: Callable[[Hashable, Callable[[], T]], T] = once(lambda key, compute: compute())
        """Takes a key and a function, which is only called if the key's result is not held."""

    def __contains__(self, key: Hashable) -> bool:
        return key in self._results
