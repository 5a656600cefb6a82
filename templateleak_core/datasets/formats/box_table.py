"""A table of boxes: a CSV file or an Excel workbook with a row for each box.

When it is written with new splits, only the split and any name that must change are altered.
"""

import csv
import io
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from unicodedata import normalize

import numpy as np

from templateleak_core._runtime.messages import InputError
from templateleak_core.datasets.dataset import Findings
from templateleak_core.datasets.exporting.copying import copy_files
from templateleak_core.datasets.exporting.export import Export
from templateleak_core.datasets.files import tables
from templateleak_core.datasets.files.folders import peek, suffix, with_suffix
from templateleak_core.datasets.files.tables import WORKBOOKS, Rows, header_word
from templateleak_core.datasets.files.text import as_number
from templateleak_core.datasets.formats.base import Format, Reading, Sizing
from templateleak_core.datasets.formats.builder import (
    Box,
    Builder,
    four_numbers,
    from_centre,
    from_corners,
)
from templateleak_core.datasets.split_names import (
    is_model_output,
    split_in,
    split_named,
    with_missing_splits,
)

Line = tuple[int, list[str]]
"""A row as read: its line number and its cells."""
Row = dict[tuple[str, int], str]
"""A row to write: its cells by header, and by a count that tells equal headers apart."""

_SUFFIXES = (".csv", ".tsv", *WORKBOOKS)
_NO_HEADER = "has no header with an image's name and a box's position"
_PAGE_ROLES = ("name", "number", "split", "document")
_TOTAL = re.compile(r"(?i)(grand |sub)?totals?:?|sum|summe")
_NUMBER = re.compile(r"-?(0|[1-9]\d{0,14})(\.\d+)?")
_ROLES = {
    "name": "filename imagename imagefile imagepath image img file filepath path imageid pagename "
    "pageid page",
    "number": "pagenumber pagenum pageno page",
    "label": "class classname label labelname category categoryname classid categoryid type "
    "field fieldtype tag entity name",
    "width": "imagewidth imgwidth pagewidth width",
    "height": "imageheight imgheight pageheight height",
    "document": "documentid docid document docname",
    "split": " ".join(tables.SPLIT_HEADERS),
    "text": "text transcription content",
}
"""The headers that give a column each role, in order of preference."""
_SIZES = ("w h", "boxwidth boxheight", "bboxwidth bboxheight", "bboxw bboxh", "width height")
_POSITIONS: dict[str, Callable[[Box], Box]] = {
    **dict.fromkeys(
        ("xmin ymin xmax ymax", "x0 y0 x1 y1", "x1 y1 x2 y2", "left top right bottom"), from_corners
    ),
    **{
        f"{corner} {size}": tuple
        for corner in ("x y", "left top", "xmin ymin", "bboxx bboxy", "boxx boxy")
        for size in _SIZES
    },
    **{
        f"{centre} {size}": from_centre
        for centre in ("cx cy", "xcenter ycenter", "centerx centery", "xcentre ycentre")
        for size in _SIZES
    },
    "bbox": tuple,
}
"""Headers of a box's position, and how its numbers become x, y, width and height."""


@dataclass(frozen=True)
class _Header:
    """A header row, and the columns that hold the box's position, each role, and other fields."""

    cells: list[str]
    position: list[int]
    to_xywh: Callable[[Box], Box]
    roles: dict[str, int]
    others: dict[str, int]


@dataclass(frozen=True)
class _Sheet:
    title: str
    split: str | None
    """The split that the sheet's title gives, if the workbook has a sheet for each split."""
    header: _Header
    lines: list[Line]


def select(root: Path, files: Sequence[str]) -> list[str]:
    candidates = with_suffix(files, *_SUFFIXES)
    if len(files) > 1:
        candidates = [file for file in candidates if not is_model_output(file)]
    return with_missing_splits([file for file in candidates if _has_boxes(root, file)], candidates)


def read(root: Path, files: Sequence[str], findings: Findings) -> Iterator[Reading]:
    for file in files:
        for sheet in _read_sheets(root, file, findings):
            if "label" not in sheet.header.roles and sheet.header.others:
                findings.warnings.append(
                    f"{file}: has no column named class or label, so all boxes have one class."
                )
            yield _read_rows(file, sheet)


def _read_sheets(root: Path, file: str, findings: Findings) -> list[_Sheet]:
    """Return the sheets that hold boxes. A text file is one sheet with no title."""
    found = []
    for title, rows in tables.file_tables(root / file, file):
        first = list(islice(rows, 1))
        if header := _find_header(rows := chain(first, rows)):
            found.append((title, header, _data_lines(file, header, rows, findings)))
            if not title:
                break
        elif first and split_named(title):
            raise InputError(f"{file}: the sheet {title} {_NO_HEADER}.")
    if not found:
        raise InputError(f"{file}: {_NO_HEADER}.")
    by_sheet = any(split_in(title) for title, _, _ in found)
    return [
        _Sheet(title, (split_in(title) or title) if by_sheet else None, header, lines)
        for title, header, lines in found
    ]


def _lines_by_page(sheet: _Sheet) -> dict[tuple[str, ...], list[Line]]:
    """Group the lines by page: by name, page number, split and document."""
    roles, pages = sheet.header.roles, dict[tuple[str, ...], list[Line]]()
    key: tuple[str, ...] = ()
    for line, row in sheet.lines:
        cells_of_key = (row[roles[r]] if r in roles else "" for r in _PAGE_ROLES)
        row_key = tuple(" ".join(normalize("NFC", cell).split()) for cell in cells_of_key)
        # Merged cells leave the split or the document blank on all but a page's first row.
        key = key if row_key[:2] == key[:2] and not any(row_key[2:]) else row_key
        pages.setdefault(key, []).append((line, row))
    return pages


def _has_boxes(root: Path, file: str) -> bool:
    try:
        if suffix(file) in WORKBOOKS:
            return any(_find_header(rows) for _, rows in tables.file_tables(root / file, file))
        return any(map(_find_header, tables.text_tables(peek(root / file, 1 << 16), file)))
    except InputError:
        return suffix(file) in WORKBOOKS  # So that reading it gives the cause.


def _find_header(rows: Rows) -> _Header | None:
    """Find the header among the first rows, and consume `rows` up to and including it."""
    for _, cells in islice(rows, tables.HEADER_ROWS):
        words = (header_word(re.sub(r"\s*[(\[].*[)\]]$", "", cell)) for cell in cells)
        free = {word: column for column, word in reversed(list(enumerate(words))) if word}
        keys = next((keys for keys in _POSITIONS if set(keys.split()) <= set(free)), None)
        if keys is None:
            continue
        position, roles = [free.pop(key) for key in keys.split()], {}
        for role, headers in _ROLES.items():
            if word := next((word for word in headers.split() if word in free), None):
                roles[role] = free.pop(word)
        if "name" in roles:
            others = {cells[column]: column for column in sorted(free.values())}
            return _Header(cells, position, _POSITIONS[keys], roles, others)
    return None


def _read_rows(file: str, sheet: _Sheet) -> Reading:
    header, roles = sheet.header, sheet.header.roles
    numeric = [*header.position, *(roles[side] for side in ("width", "height") if side in roles)]
    one_cell = len(header.position) == 1
    cells = ((line, row[column]) for line, row in sheet.lines for column in numeric[one_cell:])
    number = tables.number_reader(cells, file)
    builder = Builder(file, Sizing.STATED if "width" in roles else Sizing.IMAGE, unit="line")
    for (name, page_number, stated, document), lines in _lines_by_page(sheet).items():
        sizes = [
            {size for _, row in lines if (size := number(row[roles[side]])) > 0}
            if side in roles
            else set()
            for side in ("width", "height")
        ]
        if name and max(map(len, sizes)) > 1:
            last = lines[-1][0]
            raise InputError(f"{file}, line {last}: {name} is given more than one page size.")
        values = {key: {row[c] for _, row in lines} - {""} for key, c in header.others.items()}
        page = builder.page(
            f"{name}#{page_number}" if name and page_number else name,
            (min(sizes[0], default=None), min(sizes[1], default=None)),
            document=document or (name if page_number else None),
            split=stated or sheet.split,
            fields={key: min(found) for key, found in values.items() if len(found) == 1},
        )
        for line, row in lines:
            label, text = (row[roles[r]] if r in roles else None for r in ("label", "text"))
            position = [row[column] for column in header.position]
            if any(position):  # A row with none stands for a page with no box.
                numbers = _split_bbox(position[0]) if one_cell else list(map(number, position))
                box = header.to_xywh(four_numbers(numbers))
                builder.box(page, line, "box" if label is None else label, box, text)
    reading = builder.reading()
    known = reading.xywh[np.isfinite(reading.xywh).all(axis=1)]
    if len(known) and np.abs(known).max() <= 1.01:
        reading.sizing = Sizing.FRACTIONS
    reading.may_be_corners = one_cell
    return reading


def _data_lines(file: str, header: _Header, rows: Rows, findings: Findings) -> list[Line]:
    """Return the rows padded to the header's length, without totals and repeats of the header."""
    lines = []
    for line, cells in rows:
        if any(cells[len(header.cells) :]):
            raise InputError(
                f"{file}, line {line}: has more cells than the header. A decimal comma, or a comma "
                "in a name, needs quotes around it."
            )
        cells += [""] * (len(header.cells) - len(cells))
        has_text = cells[header.position[0]][:1].isalpha()
        if _TOTAL.fullmatch(cells[header.roles["name"]]):
            findings.warnings.append(f"{file}, line {line}: left out as a row of totals.")
        elif not (has_text and _find_header(iter([(line, cells)]))):
            lines.append((line, cells))
    return lines


def _split_bbox(cell: str) -> list[float]:
    return [as_number(part) for part in re.split(r"[\s,;]+", cell.strip("[]() "))]


def write(export: Export) -> None:
    root, files = export.dataset.root, export.multi_page_files
    sheets = [sheet for file in files for sheet in _read_sheets(root, file, Findings())]
    lines = [list(_lines_by_page(sheet).values()) for sheet in sheets]
    page_sheets = export.dataset.page_files.tolist()  # Each sheet was loaded as one file.
    stated = all("split" in sheet.header.roles or sheet.split for sheet in sheets)
    for path, pages in export.pages_by_file(add_split=not stated).items():
        by_sheet = defaultdict[str, list[Row]](list)
        for page in pages:
            sheet, split = sheets[page_sheets[page]], export.split(page)
            roles, seen, columns = sheet.header.roles, Counter[str](), []
            for title in sheet.header.cells:
                columns.append((title, seen[title]))
                seen[title] += 1
            for _, cells in lines[page_sheets[page]][export.positions[page]]:
                row = dict(zip(columns, cells, strict=False))
                row[columns[roles["name"]]] = export.new_path(page, cells[roles["name"]])
                if "split" in roles:
                    row[columns[roles["split"]]] = split
                by_sheet[split if sheet.split else sheet.title].append(row)
        _save(export, path, by_sheet)
    # A workbook's other sheets and its formatting are not rewritten, so it is kept as well.
    workbooks = with_suffix(files, *WORKBOOKS)
    copy_files(export, written=set(files) - set(workbooks), stale=workbooks)


def _save(export: Export, path: str, sheets: dict[str, list[Row]]) -> None:
    if suffix(path) not in WORKBOOKS:
        text = io.StringIO()
        lines = _with_header([row for rows in sheets.values() for row in rows])
        csv.writer(text, delimiter="\t" if suffix(path) == ".tsv" else ",").writerows(lines)
        export.write(path, text.getvalue())
        return
    from openpyxl import Workbook

    workbook = Workbook()
    workbook.remove(workbook.worksheets[0])
    for title, rows in sheets.items():
        sheet = workbook.create_sheet(title or "boxes")
        for line, cells in enumerate(_with_header(rows), 1):
            for column, text_of_cell in enumerate(cells, 1):
                if _NUMBER.fullmatch(text_of_cell):
                    sheet.cell(line, column, float(text_of_cell))
                elif text_of_cell:
                    sheet.cell(line, column, text_of_cell).data_type = "s"  # Never a formula.
    workbook.save(export.target(re.sub(r"(?i)\.xlsm$", ".xlsx", path)))


def _with_header(rows: list[Row]) -> list[list[str]]:
    columns = list(dict.fromkeys(column for row in rows for column in row))
    return [[title for title, _ in columns], *([row.get(c, "") for c in columns] for row in rows)]


FORMAT = Format("table", "a table of boxes", select, read, write)
