"""The SQLite database that holds saved work."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager

from templateleak_core.errors import InputError
from templateleak_core.workspace.home import home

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
)
"""Step i takes schema version i to i + 1. Released steps never change: append a new one."""


@contextmanager
def transaction() -> Iterator[sqlite3.Connection]:
    """A connection on the current schema. What is done with it is saved together or not at all."""
    path = home() / "workspace.sqlite"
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
