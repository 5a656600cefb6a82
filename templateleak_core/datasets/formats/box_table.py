"""A table of boxes. Every cell stays as it was, but for the split and a name that must change."""

import csv
import io
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from unicodedata import normalize

import numpy as np

from templateleak_core._runtime.errors import InputError
from templateleak_core.datasets.exporting.carry import carry
from templateleak_core.datasets.exporting.export import Export
from templateleak_core.datasets.files import tables
from templateleak_core.datasets.files.folders import peek, suffix
from templateleak_core.datasets.files.tables import Rows, header_word
from templateleak_core.datasets.files.text import as_number
from templateleak_core.datasets.findings import Findings
from templateleak_core.datasets.formats.base import Format, Reading, Sizing
from templateleak_core.datasets.formats.builder import Box, Builder, four_numbers, from_corners
from templateleak_core.datasets.split_names import (
    is_output,
    split_in,
    split_named,
    with_missing_splits,
)

# MERGED: A CSV file or an Excel workbook with a row for each box.

# MERGED: Numbers in a table whose decimal mark is not known.

_GROUPING = re.compile(r"[\s'’]")
_THOUSANDS = {mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}(\{mark}\d{{3}})+") for mark in ",."}


def number_reader(cells: Iterable[tuple[int, str]], name: str) -> Callable[[str], float]:
    """Settles from all the numbered cells whether `1,250` is about one or over a thousand."""
    evidence: dict[str, int] = {}
    doubtful: tuple[int, str] | None = None
    dotted, whole = list[tuple[int, str]](), False
    for line, cell in cells:
        whole = whole or (cell.isdecimal() and len(cell) > 2)
        mark = max(",.", key=cell.rfind)
        if mark not in cell or not cell[-1].isdigit():
            continue
        if not _THOUSANDS[mark].fullmatch(cell):
            evidence.setdefault(mark, line)
        elif mark == ",":
            doubtful = doubtful or (line, cell)
        else:
            dotted.append((line, cell))
    # 12.500 beside 310.250 is three decimals. 1.300 and 2.480 beside 640 are probably thousands.
    if whole and dotted and all(len(cell) == 5 for _, cell in dotted):
        doubtful = doubtful or dotted[0]
    if doubtful and not evidence:
        raise InputError(
            f"{name}, line {doubtful[0]}: {doubtful[1]} could have a decimal mark or a thousands "
            "separator. Save the numbers with a decimal point and no separator."
        )

    def read(cell: str) -> float:
        cell = _GROUPING.sub("", cell).replace("−", "-")
        mark = max(",.", key=cell.rfind)
        if _THOUSANDS[mark].fullmatch(cell) and evidence and mark not in evidence:
            return as_number(cell.replace(mark, ""))
        other = "." if mark == "," else ","
        return as_number(cell.replace(other, "").replace(",", "."))

    return read


_SUFFIXES = (".csv", ".tsv", *tables.WORKBOOKS)
_NO_HEADER = "has no header with an image's name and a box's position"
_PAGE_ROLES = ("name", "number", "split", "document")
_TOTAL = re.compile(r"(?i)(grand |sub)?totals?:?|sum|summe")
Line = tuple[int, list[str]]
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


def _from_centre(values: object) -> Box:
    x, y, width, height = four_numbers(values)
    return x - width / 2, y - height / 2, width, height


_SIZES = ("w h", "boxwidth boxheight", "bboxwidth bboxheight", "bboxw bboxh", "width height")
_POSITIONS: dict[str, Callable[[object], Box]] = {
    **dict.fromkeys(
        ("xmin ymin xmax ymax", "x0 y0 x1 y1", "x1 y1 x2 y2", "left top right bottom"), from_corners
    ),
    **{
        f"{corner} {size}": four_numbers
        for corner in ("x y", "left top", "xmin ymin", "bboxx bboxy", "boxx boxy")
        for size in _SIZES
    },
    **{
        f"{centre} {size}": _from_centre
        for centre in ("cx cy", "xcenter ycenter", "centerx centery", "xcentre ycentre")
        for size in _SIZES
    },
    "bbox": four_numbers,
}
"""Headers of a box's position, and how its numbers become x, y, width and height."""


@dataclass(frozen=True)
class _Header:
    cells: list[str]
    position: list[int]
    convert: Callable[[object], Box]
    roles: dict[str, int]
    others: dict[str, int]


@dataclass(frozen=True)
class Sheet:
    title: str
    split: str | None
    """The one that its title gives."""
    header: _Header
    lines: list[Line]


def select(root: Path, files: Sequence[str]) -> list[str]:
    candidates = [file for file in files if suffix(file) in _SUFFIXES]
    if len(files) > 1:
        candidates = [file for file in candidates if not is_output(file)]
    return with_missing_splits([file for file in candidates if _has_boxes(root, file)], candidates)


def read(root: Path, files: Sequence[str], findings: Findings) -> Iterator[Reading]:
    for file in files:
        for sheet in sheets(root, file, findings):
            if "label" not in sheet.header.roles and sheet.header.others:
                findings.warnings.append(
                    f"{file}: has no column named class or label, so all boxes have one class."
                )
            yield _read_rows(file, sheet.split, sheet.header, sheet.lines)


def sheets(root: Path, file: str, findings: Findings) -> list[Sheet]:
    """Those that hold boxes. A text file is one, with no title."""
    found = []
    for title, rows in tables.file_tables(root / file, file):
        first = list(islice(rows, 1))
        if header := _find_header(rows := chain(first, rows)):
            found.append((title, header, _even_rows(file, header, rows, findings)))
            if not title:
                break
        elif first and split_named(title):
            raise InputError(f"{file}: the sheet {title} {_NO_HEADER}.")
    if not found:
        raise InputError(f"{file}: {_NO_HEADER}.")
    by_sheet = any(split_in(title) for title, _, _ in found)
    return [
        Sheet(title, (split_in(title) or title) if by_sheet else None, header, lines)
        for title, header, lines in found
    ]


def lines_by_page(header: _Header, lines: list[Line]) -> dict[tuple[str, ...], list[Line]]:
    """By name, number, split and document."""
    roles, pages = header.roles, dict[tuple[str, ...], list[Line]]()
    key: tuple[str, ...] = ()
    for line, row in lines:
        cells_of_key = (row[roles[r]] if r in roles else "" for r in _PAGE_ROLES)
        own_key = tuple(" ".join(normalize("NFC", cell).split()) for cell in cells_of_key)
        # Merged cells leave the split or the document blank on all but a page's first row.
        key = key if own_key[:2] == key[:2] and not any(own_key[2:]) else own_key
        pages.setdefault(key, []).append((line, row))
    return pages


def _has_boxes(root: Path, file: str) -> bool:
    try:
        if suffix(file) in tables.WORKBOOKS:
            return any(_find_header(rows) for _, rows in tables.file_tables(root / file, file))
        return any(map(_find_header, tables.text_tables(peek(root / file, 1 << 16), file)))
    except InputError:
        return suffix(file) in tables.WORKBOOKS  # So that reading it gives the cause.


def _find_header(rows: Rows) -> _Header | None:
    """Leaves `rows` just below it."""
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


def _read_rows(file: str, split: str | None, header: _Header, lines: list[Line]) -> Reading:
    roles = header.roles
    numeric = [*header.position, *(roles[side] for side in ("width", "height") if side in roles)]
    packed = len(header.position) == 1
    cells = ((line, row[column]) for line, row in lines for column in numeric[packed:])
    number = number_reader(cells, file)
    builder = Builder(file, Sizing.STATED if "width" in roles else Sizing.IMAGE, unit="line")
    for (name, page_number, stated, document), own in lines_by_page(header, lines).items():
        sizes = [
            {size for _, row in own if (size := number(row[roles[side]])) > 0}
            if side in roles
            else set()
            for side in ("width", "height")
        ]
        if name and max(map(len, sizes)) > 1:
            raise InputError(f"{file}, line {own[-1][0]}: {name} is given more than one page size.")
        values = {key: {row[c] for _, row in own} - {""} for key, c in header.others.items()}
        page = builder.page(
            f"{name}#{page_number}" if name and page_number else name,
            (min(sizes[0], default=None), min(sizes[1], default=None)),
            document=document or (name if page_number else None),
            split=stated or split,
            fields={key: min(found) for key, found in values.items() if len(found) == 1},
        )
        for line, row in own:
            label, text = (row[roles[r]] if r in roles else None for r in ("label", "text"))
            position = [row[column] for column in header.position]
            if any(position):  # A row with none stands for a page with no box.
                numbers = _unpack(position[0]) if packed else list(map(number, position))
                builder.box(
                    page, line, "box" if label is None else label, header.convert(numbers), text
                )
    reading = builder.reading()
    known = reading.xywh[np.isfinite(reading.xywh).all(axis=1)]
    if len(known) and np.abs(known).max() <= 1.01:
        reading.sizing = Sizing.FRACTIONS
    reading.corners_possible = packed
    return reading


def _even_rows(file: str, header: _Header, rows: Rows, findings: Findings) -> list[Line]:
    """Rows as long as the header, without the header's own repeats."""
    even = []
    for line, cells in rows:
        if any(cells[len(header.cells) :]):
            raise InputError(
                f"{file}, line {line}: has more cells than the header. A decimal comma, or a comma "
                "in a name, needs quotes around it."
            )
        cells += [""] * (len(header.cells) - len(cells))
        wordy = cells[header.position[0]][:1].isalpha()
        if _TOTAL.fullmatch(cells[header.roles["name"]]):
            findings.warnings.append(f"{file}, line {line}: left out as a row of totals.")
        elif not (wordy and _find_header(iter([(line, cells)]))):
            even.append((line, cells))
    return even


def _unpack(cell: str) -> list[float]:
    return [as_number(part) for part in re.split(r"[\s,;]+", cell.strip("[]() "))]


Row = dict[tuple[str, int], str]
"""Cells by their column's header, and by which of the columns with that header it is."""
_NUMBER = re.compile(r"-?(0|[1-9]\d{0,14})(\.\d+)?")


def write(export: Export) -> None:
    dataset = export.dataset
    sheets = [
        sheet for file in export.whole_files for sheet in sheets(dataset.root, file, Findings())
    ]
    pages = [list(lines_by_page(sheet.header, sheet.lines).values()) for sheet in sheets]
    numbers, positions = (dataset.page_table[column].tolist() for column in ("file", "position"))
    stated = all("split" in sheet.header.roles or sheet.split for sheet in sheets)
    for place, own in export.by_destination(telling=not stated).items():
        by_sheet = defaultdict[str, list[Row]](list)
        for page in own:
            sheet, split = sheets[numbers[page]], export.split(page)
            roles, seen, columns = sheet.header.roles, Counter[str](), []
            for title in sheet.header.cells:
                columns.append((title, seen[title]))
                seen[title] += 1
            for _, cells in pages[numbers[page]][positions[page]]:
                row = dict(zip(columns, cells, strict=False))
                row[columns[roles["name"]]] = export.reference(page, cells[roles["name"]])
                if "split" in roles:
                    row[columns[roles["split"]]] = split
                by_sheet[split if sheet.split else sheet.title].append(row)
        _save(export, place, by_sheet)
    # A workbook's other sheets and its formatting are not rewritten, so it is kept as well.
    workbooks = [file for file in export.whole_files if suffix(file) in tables.WORKBOOKS]
    carry(export, written=set(export.whole_files) - set(workbooks), stale=workbooks)


def _save(export: Export, place: str, sheets: dict[str, list[Row]]) -> None:
    if suffix(place) not in tables.WORKBOOKS:
        text = io.StringIO()
        lines = _lines([row for rows in sheets.values() for row in rows])
        csv.writer(text, delimiter="\t" if suffix(place) == ".tsv" else ",").writerows(lines)
        export.write(place, text.getvalue())
        return
    from openpyxl import Workbook

    workbook = Workbook()
    workbook.remove(workbook.worksheets[0])
    for title, rows in sheets.items():
        sheet = workbook.create_sheet(title or "boxes")
        for line, cells in enumerate(_lines(rows), 1):
            for column, text_of_cell in enumerate(cells, 1):
                if _NUMBER.fullmatch(text_of_cell):
                    sheet.cell(line, column, float(text_of_cell))
                elif text_of_cell:
                    sheet.cell(line, column, text_of_cell).data_type = "s"  # Never a formula.
    workbook.save(export.target(re.sub(r"(?i)\.xlsm$", ".xlsx", place)))


def _lines(rows: list[Row]) -> list[list[str]]:
    columns = list(dict.fromkeys(column for row in rows for column in row))
    return [[title for title, _ in columns], *([row.get(c, "") for c in columns] for row in rows)]


FORMAT = Format("table", "a table of boxes", select, read, write)
