"""Tables as CSV in which the user's text stays text."""

from pathlib import Path

import pandas as pd

from templateleak_core.workspace.files import write_whole


def to_csv(table: pd.DataFrame) -> bytes:
    """UTF-8. A text cell that a spreadsheet would run as a formula gets a leading apostrophe."""
    safe = table.copy()
    for name in map(str, table.select_dtypes("str").columns):
        column = table[name]
        safe[name] = column.mask(column.str.contains(r"^[=+\-@\t\r]", na=False), "'" + column)
    return safe.to_csv(index=False, lineterminator="\n").encode()


def write_csv(table: pd.DataFrame, path: Path) -> None:
    write_whole(path, [to_csv(table)])
