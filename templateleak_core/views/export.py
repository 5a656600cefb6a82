"""Tables as CSV in which the user's text stays text."""

import os
from pathlib import Path

import pandas as pd

from templateleak_core.errors import InputError


def to_csv(table: pd.DataFrame) -> bytes:
    """UTF-8. A text cell that a spreadsheet would run as a formula gets a leading apostrophe."""
    safe = table.copy()
    for name in map(str, table.select_dtypes("str").columns):
        column = table[name]
        safe[name] = column.mask(column.str.contains(r"^[=+\-@\t\r]", na=False), "'" + column)
    return safe.to_csv(index=False, lineterminator="\n").encode()


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """Replace the file whole, or leave it as it was."""
    data = to_csv(table)
    try:
        if path.exists() and not path.is_file():  # A pipe or a device.
            path.write_bytes(data)
            return
        target = path.resolve()
        draft = target.with_name(f".{target.name}.{os.getpid()}.part")
        try:
            draft.write_bytes(data)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"{path}: cannot be written ({error.strerror}).") from error
