"""The workspace: the folder for caches, jobs, uploads and saved work, and its SQLite database."""

import hashlib
import os
import sqlite3
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import platformdirs

from templateleak_core._runtime.files import build_once, safe_relative_path
from templateleak_core._runtime.messages import InputError, listed

_FILE = "workspace.sqlite"
MIGRATIONS: tuple[tuple[str, ...], ...] = (
    (
        """CREATE TABLE recent (
            path TEXT PRIMARY KEY,
            splits TEXT NOT NULL,
            document_pattern TEXT NOT NULL,
            format TEXT NOT NULL,
            pages INTEGER NOT NULL,
            opened REAL NOT NULL
        )""",
    ),
    (
        """CREATE TABLE predictions (
            root TEXT NOT NULL,
            split TEXT NOT NULL,
            path TEXT NOT NULL,
            name TEXT NOT NULL,
            PRIMARY KEY (root, split, path)
        )""",
        """CREATE TABLE mappings (
            root TEXT NOT NULL,
            split TEXT NOT NULL,
            model TEXT NOT NULL,
            choices TEXT NOT NULL,
            PRIMARY KEY (root, split, model)
        )""",
    ),
    (
        "ALTER TABLE recent ADD COLUMN split_names TEXT NOT NULL DEFAULT ''",
        "ALTER TABLE recent ADD COLUMN images TEXT NOT NULL DEFAULT ''",
    ),
    (
        """CREATE TABLE draws (
            frame TEXT NOT NULL,
            row INTEGER NOT NULL,
            batch INTEGER NOT NULL,
            probability REAL NOT NULL,
            partner INTEGER NOT NULL,
            similarity REAL NOT NULL,
            PRIMARY KEY (frame, row)
        )""",
        """CREATE TABLE labels (
            id TEXT PRIMARY KEY,
            first TEXT NOT NULL,
            second TEXT NOT NULL,
            answer TEXT NOT NULL,
            reviewer TEXT NOT NULL,
            made TEXT NOT NULL,
            settings TEXT NOT NULL,
            frame TEXT,
            row INTEGER,
            batch INTEGER,
            probability REAL,
            similarity REAL
        )""",
        """CREATE TABLE corrections (
            id INTEGER PRIMARY KEY AUTOINCREMENT,
            first TEXT NOT NULL,
            second TEXT,
            reviewer TEXT NOT NULL,
            made TEXT NOT NULL
        )""",
        """CREATE TABLE audits (
            name TEXT PRIMARY KEY,
            record TEXT NOT NULL,
            report BLOB NOT NULL,
            private_report BLOB NOT NULL
        )""",
    ),
    (
        """CREATE TABLE groupings (
            data TEXT PRIMARY KEY,
            signal TEXT NOT NULL,
            tau REAL NOT NULL,
            bins INTEGER NOT NULL,
            method TEXT NOT NULL,
            verify INTEGER NOT NULL,
            field TEXT,
            linkage TEXT NOT NULL
        )""",
    ),
    (
        """CREATE TABLE template_texts (
            id INTEGER PRIMARY KEY AUTOINCREMENT,
            page TEXT NOT NULL,
            kind TEXT NOT NULL,
            text TEXT NOT NULL,
            reviewer TEXT NOT NULL,
            made TEXT NOT NULL
        )""",
        """CREATE TABLE conflict_decisions (
            id INTEGER PRIMARY KEY AUTOINCREMENT,
            page TEXT NOT NULL,
            kind TEXT NOT NULL,
            label TEXT NOT NULL,
            value TEXT NOT NULL,
            x REAL NOT NULL,
            y REAL NOT NULL,
            decision TEXT NOT NULL,
            reviewer TEXT NOT NULL,
            made TEXT NOT NULL
        )""",
    ),
    ("ALTER TABLE recent ADD COLUMN read_all INTEGER NOT NULL DEFAULT 0",),
)
"""Step i takes schema version i to i + 1. Released steps never change: append a new one."""


def home() -> Path:
    """Return `TEMPLATELEAK_HOME`, or the platform's folder for app data. It may not exist yet."""
    if chosen := os.environ.get("TEMPLATELEAK_HOME"):
        return Path(chosen).expanduser().resolve()
    return platformdirs.user_data_path("templateleak", appauthor=False)


def exists() -> bool:
    """Return whether the database has been created. `transaction` would create it."""
    return os.path.exists(home() / _FILE)


def now() -> str:
    """Return the current time as the database stores it: ISO 8601, in UTC, to the second."""
    return datetime.now(UTC).isoformat(timespec="seconds")


@contextmanager
def transaction() -> Iterator[sqlite3.Connection]:
    """Open the database, migrate it, and yield a connection that commits if the block succeeds."""
    path = home() / _FILE
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(path, timeout=10, isolation_level=None)) as connection:
            connection.execute("BEGIN IMMEDIATE")
            (version,) = connection.execute("PRAGMA user_version").fetchone()
            if version > len(MIGRATIONS):
                raise InputError(f"{path}: was written by a newer TemplateLeak. Please upgrade.")
            for reached, statements in enumerate(MIGRATIONS[version:], version + 1):
                for statement in statements:
                    connection.execute(statement)
                connection.execute(f"PRAGMA user_version = {reached}")
            yield connection
            connection.execute("COMMIT")
    except (OSError, sqlite3.Error) as error:
        raise InputError(f"{path}: saved work cannot be used ({error}).") from error


def execute(statement: str, *values: object) -> list[Any]:
    """Run one SQL statement in a transaction of its own, and return its rows."""
    with transaction() as connection:
        return connection.execute(statement, values).fetchall()


def store_upload(files: Sequence[tuple[str, bytes]]) -> Path:
    """Write (relative path, content) pairs and return their folder. Equal uploads share one."""
    paths = [safe_relative_path(name, "The upload") for name, _ in files]
    repeated, count = Counter(paths).most_common(1)[0]
    if count > 1:
        raise InputError(
            f"{repeated}: {count} uploaded files have this name. Upload their folder instead."
        )
    digest = hashlib.sha256()
    for name, content in sorted(files):
        digest.update(f"{name}\0{len(content)}\0".encode())
        digest.update(content)
    # An uploaded folder keeps its name. Loose files go in a folder named `upload`.
    tops = {path.parts[0] if len(path.parts) > 1 else "" for path in paths}
    top = tops.pop() if len(tops) == 1 else ""

    def fill(folder: Path) -> None:
        for path, (_, content) in zip(paths, files, strict=True):
            target = folder / path if top else folder / "upload" / path
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_bytes(content)

    return build_once(home() / "uploads" / digest.hexdigest()[:16], fill) / (top or "upload")


def upload_name(path: Path) -> str:
    """Return the name of an uploaded folder, or those of loose files. It is "" for other paths."""
    if path.parent.parent != home() / "uploads":
        return ""
    is_loose = path.name == "upload" and path.is_dir()
    return listed(sorted(os.listdir(path))) if is_loose else path.name
