"""Write tables as CSV in which a spreadsheet cannot take the user's text for a formula."""

import re
from pathlib import Path

import pandas as pd

from templateleak_core._runtime.files import write_whole

_FORMULA = r"[=+\-@\t\r]"


def to_csv(table: pd.DataFrame) -> bytes:
    """Encode a table as UTF-8. A text cell that starts like a formula gets a leading apostrophe."""
    safe = table.copy()
    for name in map(str, table.select_dtypes("str").columns):
        column = table[name]
        safe[name] = column.mask(column.str.contains(f"^{_FORMULA}", na=False), "'" + column)
    return safe.to_csv(index=False, lineterminator="\n").encode()


def unescape_cell(cell: str) -> str:
    """Remove the apostrophe that `to_csv` puts before a cell that starts like a formula."""
    return re.sub(f"^'(?={_FORMULA})", "", cell) if cell[:1] == "'" else cell


def write_csv(table: pd.DataFrame, path: Path) -> None:
    write_whole(path, [to_csv(table)])
