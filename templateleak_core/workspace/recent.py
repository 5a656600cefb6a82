"""The data sets that were opened last, with how they were opened."""

import time
from dataclasses import astuple, dataclass

from templateleak_core.workspace.database import transaction


@dataclass(frozen=True)
class Recent:
    path: str
    splits: str
    document_pattern: str
    format: str
    pages: int


def remember(recent: Recent) -> None:
    with transaction() as database:
        database.execute(
            "INSERT OR REPLACE INTO recent VALUES (?, ?, ?, ?, ?, ?)",
            (*astuple(recent), time.time()),
        )


def recents(limit: int = 8) -> list[Recent]:
    """Newest first."""
    with transaction() as database:
        rows = database.execute(
            "SELECT path, splits, document_pattern, format, pages FROM recent "
            "ORDER BY opened DESC LIMIT ?",
            (limit,),
        )
        return [Recent(*row) for row in rows]
