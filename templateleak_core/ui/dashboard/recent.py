"""Save and list the data sets that were opened last, with the options that they had."""

import time
from dataclasses import astuple, dataclass

from templateleak_core._runtime.workspace import transaction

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
    with transaction() as database:
        database.execute(
            f"INSERT OR REPLACE INTO recent ({_COLUMNS}, opened) VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            (*astuple(recent), time.time()),
        )


def recents(limit: int = 8) -> list[Recent]:
    """Return the data sets that were opened last, newest first."""
    query = f"SELECT {_COLUMNS} FROM recent ORDER BY opened DESC LIMIT ?"
    with transaction() as database:
        return [Recent(*row) for row in database.execute(query, (limit,))]
