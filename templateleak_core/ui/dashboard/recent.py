"""Save and list the data sets that were opened last, with the options that they had."""

import time
from dataclasses import astuple, dataclass

from templateleak_core._runtime import workspace

_COLUMNS = "path, splits, document_pattern, format, pages, split_names, images"


@dataclass(frozen=True)
class Recent:
    path: str
    splits: str
    document_pattern: str
    format: str
    pages: int
    split_names: str = ""
    images: str = ""


def save_recent(recent: Recent) -> None:
    insert = f"INSERT OR REPLACE INTO recent ({_COLUMNS}, opened) VALUES (?, ?, ?, ?, ?, ?, ?, ?)"
    workspace.execute(insert, *astuple(recent), time.time())


def recents() -> list[Recent]:
    """Return the eight data sets that were opened last, newest first."""
    rows = workspace.execute(f"SELECT {_COLUMNS} FROM recent ORDER BY opened DESC LIMIT 8")
    return [Recent(*row) for row in rows]
