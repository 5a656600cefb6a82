"""Save and list the data sets that were opened last, with the options that they had."""

import time
from dataclasses import astuple, dataclass

from templateleak_core._runtime import workspace

_COLUMNS = "path, splits, document_pattern, format, pages, split_names, images, read_all"


@dataclass(frozen=True)
class Recent:
    path: str
    splits: str
    document_pattern: str
    format: str
    pages: int
    split_names: str = ""
    images: str = ""
    read_all: bool = False


def save_recent(recent: Recent) -> None:
    marks = ", ".join("?" * len(astuple(recent)))
    insert = f"INSERT OR REPLACE INTO recent ({_COLUMNS}, opened) VALUES ({marks}, ?)"
    workspace.execute(insert, *astuple(recent), time.time())


def recents() -> list[Recent]:
    """Return the eight data sets that were opened last, newest first."""
    rows = workspace.execute(f"SELECT {_COLUMNS} FROM recent ORDER BY opened DESC LIMIT 8")
    return [Recent(*row) for row in rows]


def last_opened(path: str) -> Recent | None:
    """Return how the data set with this full path or id was last read, however long ago."""
    query = f"SELECT {_COLUMNS} FROM recent WHERE path = ?"
    rows = workspace.execute(query, path) if workspace.exists() else []
    return Recent(*rows[0]) if rows else None
