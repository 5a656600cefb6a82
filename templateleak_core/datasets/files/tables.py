"""Tables as people save them: CSV with any delimiter, and Excel workbooks."""

import csv
import io
import re
import zipfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from templateleak_core._runtime.messages import InputError
from templateleak_core.datasets.files.archives import check_expansion
from templateleak_core.datasets.files.text import as_number, as_text, read_text

Rows = Iterator[tuple[int, list[str]]]
"""The rows that are not blank, each with its line number."""
SPLIT_HEADERS = ("split", "splitname", "subset", "set", "partition")
HEADER_ROWS = 50
"""A header is looked for this far down, below any titles and notes."""
WORKBOOKS = (".xlsx", ".xlsm")
_MAX_COLUMNS = 500
_GROUPING = re.compile(r"[\s'’]")
_THOUSANDS = {mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}(\{mark}\d{{3}})+") for mark in ",."}


def header_word(cell: str) -> str:
    """Normalise a header cell, so that `Image ID` and `image_id` compare equal."""
    return re.sub(r"[\W_]", "", cell).casefold()


def text_tables(text: str, name: str) -> Iterator[Rows]:
    """Yield the text's rows once for each delimiter, for the caller to look for its header in."""
    return (_text_rows(text, delimiter, name) for delimiter in ",;\t|")


def file_tables(path: Path, name: str) -> Iterator[tuple[str, Rows]]:
    """Yield each sheet of a workbook with its title, or a text file's `text_tables` untitled."""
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


def number_reader(cells: Iterable[tuple[int, str]], name: str) -> Callable[[str], float]:
    """Return a parser for a table's numbers, given every numeric cell with its line number.

    The cells together decide whether `1,250` is about one or over a thousand.
    """
    decimal_marks: set[str] = set()
    ambiguous: tuple[int, str] | None = None
    dotted, has_integers = list[tuple[int, str]](), False
    for line, cell in cells:
        has_integers = has_integers or (cell.isdecimal() and len(cell) > 2)
        mark = max(",.", key=cell.rfind)
        if mark not in cell or not cell[-1].isdigit():
            continue
        if not _THOUSANDS[mark].fullmatch(cell):
            decimal_marks.add(mark)
        elif mark == ",":
            ambiguous = ambiguous or (line, cell)
        else:
            dotted.append((line, cell))
    # 12.500 beside 310.250 is three decimals. 1.300 and 2.480 beside 640 are probably thousands.
    if has_integers and dotted and all(len(cell) == 5 for _, cell in dotted):
        ambiguous = ambiguous or dotted[0]
    if ambiguous and not decimal_marks:
        raise InputError(
            f"{name}, line {ambiguous[0]}: {ambiguous[1]} could have a decimal mark or a thousands "
            "separator. Save the numbers with a decimal point and no separator."
        )

    def read(cell: str) -> float:
        cell = _GROUPING.sub("", cell).replace("−", "-")
        mark = max(",.", key=cell.rfind)
        if _THOUSANDS[mark].fullmatch(cell) and decimal_marks and mark not in decimal_marks:
            return as_number(cell.replace(mark, ""))
        other = "." if mark == "," else ","
        return as_number(cell.replace(other, "").replace(",", "."))

    return read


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
    """Return a cell as Excel shows it: a format such as 00000 restores an id's leading zeros."""
    if cell.value is None:
        return ""
    text = as_text(cell.value) or str(cell.value).strip()
    padded = text.isdecimal() and set(cell.number_format or "") == {"0"}
    return text.zfill(len(cell.number_format)) if padded else text
