"""Results on disk. Any entry may be deleted or damaged at any time; it is then worked out again."""

import contextlib
import hashlib
import json
import os
import tempfile
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from templateleak_core.workspace.home import home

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
        handle, draft = tempfile.mkstemp(".part", dir=path.parent)
        try:
            with os.fdopen(handle, "wb") as file:
                np.savez(file, **arrays)
            os.replace(draft, path)
        finally:
            Path(draft).unlink(missing_ok=True)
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
