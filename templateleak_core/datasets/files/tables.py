"""Tables as people save them: CSV with any delimiter, and Excel workbooks."""

import csv
import io
import re
import zipfile
from array import array
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from templateleak_core._runtime.arrays import Flags, Floats, Ints, offsets_of
from templateleak_core._runtime.messages import InputError
from templateleak_core.datasets.files.archives import check_expansion
from templateleak_core.datasets.files.arrow import flags, numbers
from templateleak_core.datasets.files.text import as_text, read_text

SPLIT_HEADERS = ("split", "splitname", "subset", "set", "partition")
HEADER_ROWS = 50
"""A header is looked for this far down, below any titles and notes."""
WORKBOOKS = (".xlsx", ".xlsm")
_MAX_COLUMNS = 500
_ROWS_AT_ONCE = 256
"""So few that they are freed before the garbage collector looks, which would treble the time."""
_NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"


class Rows:
    """A table's rows that are not blank, each with its line number. Cells are stripped."""

    def __init__(self, lines: Iterator[tuple[int, list[str]]]) -> None:
        self._lines, self.started = lines, False

    def __iter__(self) -> "Rows":
        return self

    def __next__(self) -> tuple[int, list[str]]:
        for line, cells in self._lines:
            if any(cells := [cell.strip() for cell in cells]):
                self.started = True
                return line, cells
        raise StopIteration

    def columns(self, width: int) -> tuple[Ints, list[pa.Array], int | None]:
        """Read the remaining rows as `width` columns of text.

        Returns the rows' line numbers, the columns, and the first line with more cells, if any.
        """
        found, pieces = array("q"), [pa.array([], pa.list_(pa.string()))]
        while batch := list(islice(self._lines, _ROWS_AT_ONCE)):
            found.extend([line for line, _ in batch])
            pieces.append(pa.array([cells for _, cells in batch], pa.list_(pa.string())))
        rows, lines = pa.concat_arrays(pieces), np.array(found, np.int64)
        cells = pa.concat_arrays([pc.utf8_trim_whitespace(rows.flatten()), pa.array([""])])
        offsets, filled = rows.offsets.to_numpy(), offsets_of(pc.binary_length(cells).to_numpy())
        starts, ends = offsets[:-1], offsets[1:]
        too_long = lines[filled[ends] > filled[np.minimum(starts + width, ends)]]
        kept = filled[ends] > filled[starts]
        starts, ends = starts[kept], ends[kept]
        places = (np.where(starts + k < ends, starts + k, len(cells) - 1) for k in range(width))
        return (
            lines[kept],
            list(map(cells.take, places)),
            int(too_long[0]) if len(too_long) else None,
        )


def header_word(cell: str) -> str:
    """Normalise a header cell, so that `Image ID` and `image_id` compare equal."""
    return re.sub(r"[\W_]", "", cell).casefold()


def text_tables(text: str, name: str) -> Iterator[Rows]:
    """Yield the text's rows once for each delimiter, for the caller to look for its header in."""
    return (Rows(_text_rows(text, delimiter, name)) for delimiter in ",;\t|")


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
    yield from ((sheet.title, Rows(_sheet_rows(sheet, name))) for sheet in workbook.worksheets)


def read_numbers(columns: Sequence[pa.Array], lines: Ints, name: str) -> Floats:
    """Parse a table's numeric columns into shape (rows, columns), with NaN for any other text.

    The cells together decide whether `1,250` is about one or over a thousand.
    """
    encoded = pa.concat_arrays(columns).dictionary_encode()
    codes = encoded.indices.to_numpy().reshape(len(columns), -1).T
    cells = pc.replace_substring_regex(encoded.dictionary, r"[\s\pZ'’]", "")
    cells = pc.replace_substring(cells, "−", "-")

    def where(pattern: str) -> Flags:
        return flags(pc.match_substring_regex(cells, pattern))

    last = {mark: where(rf"\{mark}[^,.]*\d$") for mark in ",."}
    grouped = {mark: where(rf"^[-+]?[1-9]\d{{0,2}}(\{mark}\d{{3}})+$") for mark in ",."}
    decimal_marks = [mark for mark in ",." if (last[mark] & ~grouped[mark]).any()]
    ambiguous = grouped[","]
    # 12.500 beside 310.250 is three decimals. 1.300 and 2.480 beside 640 are probably thousands.
    if not ambiguous.any() and (grouped["."] == where(r"^[1-9]\.\d{3}$")).all():
        ambiguous = grouped["."] & where(r"^\d{3,}$").any()
    if ambiguous.any() and not decimal_marks:
        row, column = np.argwhere(ambiguous[codes])[0]
        raise InputError(
            f"{name}, line {lines[row]}: {columns[column][row]} could have a decimal mark or a "
            "thousands separator. Save the numbers with a decimal point and no separator."
        )
    has_comma = where(r",[^.]*$") & ~(grouped[","] & (decimal_marks == ["."]))
    has_dots = has_comma | (grouped["."] & (decimal_marks == [","]))
    cells = pc.if_else(has_dots, pc.replace_substring(cells, ".", ""), cells)
    cells = pc.if_else(has_comma, pc.replace_substring(cells, ",", "."), cells)
    return np.asarray(plain_numbers(pc.replace_substring(cells, ",", ""))[codes])


def plain_numbers(cells: pa.Array) -> Floats:
    """Parse numbers that have a decimal point and no separators. Any other text is NaN."""
    usable = pc.match_substring_regex(cells, _NUMBER)
    return numbers(pc.if_else(usable, pc.utf8_ltrim(cells, "+"), None))


def _text_rows(text: str, delimiter: str, name: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    try:
        for cells in reader:
            yield reader.line_num, cells
    except csv.Error as error:
        raise InputError(f"{name}, line {reader.line_num}: {error}.") from error


def _sheet_rows(sheet: Any, name: str) -> Iterator[tuple[int, list[str]]]:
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
