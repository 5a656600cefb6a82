"""Tables as people save them: CSV with any delimiter, and Excel workbooks."""

import csv
import io
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from templateleak_core._runtime.errors import InputError
from templateleak_core.datasets.files.archives import check_expansion
from templateleak_core.datasets.files.text import as_text, read_text

Rows = Iterator[tuple[int, list[str]]]
"""The rows that are not blank, each with its line number."""
SPLIT_HEADERS = ("split", "splitname", "subset", "set", "partition")
HEADER_ROWS = 50
"""A header is looked for this far down, below any titles and notes."""
WORKBOOKS = (".xlsx", ".xlsm")
_MAX_COLUMNS = 500


def header_word(cell: str) -> str:
    return re.sub(r"[\W_]", "", cell).casefold()


def text_tables(text: str, name: str) -> Iterator[Rows]:
    """The text, read with each delimiter in turn. The caller knows a header when it sees one."""
    return (_text_rows(text, delimiter, name) for delimiter in ",;\t|")


def file_tables(path: Path, name: str) -> Iterator[tuple[str, Rows]]:
    """Each sheet of a workbook with its title, or else each reading of a text file."""
    if path.suffix.lower() not in WORKBOOKS:
        yield from (("", rows) for rows in text_tables(read_text(path, name), name))
        return
    from openpyxl import load_workbook

    try:
        with zipfile.ZipFile(path) as archive:
            unpacked = sum(member.file_size for member in archive.infolist())
        check_expansion(name, path.stat().st_size, unpacked)
        workbook = load_workbook(io.BytesIO(path.read_bytes()), read_only=True, data_only=True)
    except InputError:
        raise
    except Exception as error:  # A damaged workbook can fail in any way at all.
        raise InputError(f"{name}: cannot be read as an Excel workbook.") from error
    yield from ((sheet.title, _sheet_rows(sheet, name)) for sheet in workbook.worksheets)


def _text_rows(text: str, delimiter: str, name: str) -> Rows:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    try:
        for cells in reader:
            if any(cells := [cell.strip() for cell in cells]):
                yield reader.line_num, cells
    except csv.Error as error:
        raise InputError(f"{name}, line {reader.line_num}: {error}.") from error


def _sheet_rows(sheet: Any, name: str) -> Rows:
    try:
        sheet.reset_dimensions()  # Some programs state them wrongly.
        for line, row in enumerate(sheet.iter_rows(), 1):
            if any(cells := [_cell_text(cell) for cell in row[:_MAX_COLUMNS]]):
                yield line, cells
    except Exception as error:
        raise InputError(f"{name}: the sheet {sheet.title} is damaged.") from error


def _cell_text(cell: Any) -> str:
    """As it is shown, where a format such as 00000 puts back an id's leading zeros."""
    if cell.value is None:
        return ""
    text = as_text(cell.value) or str(cell.value).strip()
    padded = text.isdecimal() and set(cell.number_format or "") == {"0"}
    return text.zfill(len(cell.number_format)) if padded else text
