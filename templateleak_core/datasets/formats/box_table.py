"""A table of boxes: a CSV file or an Excel workbook with a row for each box.

When it is written with new splits, only the split and any name that must change are altered.
"""

import csv
import io
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NamedTuple
from unicodedata import normalize

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from templateleak_core._runtime.arrays import Floats, Ints
from templateleak_core._runtime.messages import InputError, listed
from templateleak_core.datasets.exporting.copying import copy_files
from templateleak_core.datasets.exporting.export import Export
from templateleak_core.datasets.files import tables
from templateleak_core.datasets.files.arrow import box_matrix, flags, numbers
from templateleak_core.datasets.files.folders import peek, suffix, with_suffix
from templateleak_core.datasets.files.tables import WORKBOOKS, Rows, header_word
from templateleak_core.datasets.findings import Findings
from templateleak_core.datasets.formats.base import Format, Reading, Sizing, encode_ids
from templateleak_core.datasets.formats.builder import (
    Box,
    default_class_names,
    from_centre,
    from_corners,
    strings,
)
from templateleak_core.datasets.split_names import (
    is_model_output,
    normalise_split,
    split_in,
    split_named,
    with_missing_splits,
)

Row = dict[tuple[str, int], str]
"""A row to write: its cells by header, and by a count that tells equal headers apart."""

_SUFFIXES = (".csv", ".tsv", *WORKBOOKS)
_NO_HEADER = "has no header with an image's name and a box's position"
_PAGE_ROLES = ("name", "number", "split", "document")
_TOTAL = r"(?i)^((grand |sub)?totals?:?|sum|summe)$"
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


class Position(NamedTuple):
    """The headers of a box's position, and how their numbers become x, y, width and height."""

    keys: list[str]
    to_xywh: Callable[[Box], Box]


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
    lines: Ints
    """Each row's line number."""
    columns: list[pa.Array]

    def column(self, role: str) -> pa.Array:
        """Return the column that has a role, or else empty cells."""
        roles = self.header.roles
        return self.columns[roles[role]] if role in roles else pa.repeat("", len(self.lines))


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


def is_header(cells: list[str]) -> bool:
    """Whether columns of these names make a table of boxes."""
    return _find_header(iter([(0, cells)])) is not None


def position_in(headers: Sequence[str]) -> Position | None:
    """Find the columns that give a box's position, if there are any."""
    by_word = {header_word(header): header for header in headers}
    for words, to_xywh in _POSITIONS.items():
        if set(words.split()) <= set(by_word):
            return Position([by_word[word] for word in words.split()], to_xywh)
    return None


def named_pages_of_rows(root: Path, file: str) -> Ints:
    """Return the page of each row of a CSV file, without the rows that name none."""
    (sheet,) = _read_sheets(root, file, Findings())
    pages, (names, *_) = _pages(sheet)
    return np.asarray(pages[np.array(list(map(bool, names)), bool)[pages]])


def _read_sheets(root: Path, file: str, findings: Findings) -> list[_Sheet]:
    """Return the sheets that hold boxes. A text file is one sheet with no title."""
    found = []
    for title, rows in tables.file_tables(root / file, file):
        if header := _find_header(rows):
            found.append((title, header, _data_rows(file, header, rows, findings)))
            if not title:
                break
        elif rows.started and split_named(title):
            raise InputError(f"{file}: the sheet {title} {_NO_HEADER}.")
    if not found:
        raise InputError(f"{file}: {_NO_HEADER}.")
    by_sheet = any(split_in(title) for title, _, _ in found)
    return [
        _Sheet(title, (split_in(title) or title) if by_sheet else None, header, *data)
        for title, header, data in found
    ]


def _pages(sheet: _Sheet) -> tuple[Ints, list[list[str]]]:
    """Return each row's page, and the pages' names, page numbers, splits and documents."""
    codes, values = [], []
    for role in _PAGE_ROLES:
        encoded = sheet.column(role).dictionary_encode()
        tidy = [" ".join(normalize("NFC", cell).split()) for cell in encoded.dictionary.to_pylist()]
        same, distinct = pd.factorize(np.array(["", *tidy], object))  # So a blank cell is 0.
        codes.append(same[1:][encoded.indices.to_numpy()])
        values.append(distinct)
    keys, rows = np.column_stack(codes), np.arange(len(sheet.lines))
    # Merged cells leave the split or the document blank on all but a page's first row.
    continues = (np.diff(keys[:, :2], axis=0, prepend=-1) == 0).all(axis=1) & ~keys[:, 2:].any(
        axis=1
    )
    keys = keys[np.maximum.accumulate(np.where(continues, 0, rows))]
    pages = pd.DataFrame(keys).groupby([0, 1, 2, 3], sort=False).ngroup().to_numpy(np.int64)
    firsts = keys[np.unique(pages, return_index=True)[1]]
    return np.asarray(pages), [distinct[firsts[:, k]].tolist() for k, distinct in enumerate(values)]


def _has_boxes(root: Path, file: str) -> bool:
    try:
        if suffix(file) in WORKBOOKS:
            return any(_find_header(rows) for _, rows in tables.file_tables(root / file, file))
        return any(map(_find_header, tables.text_tables(peek(root / file, 1 << 16), file)))
    except InputError:
        return suffix(file) in WORKBOOKS  # So that reading it gives the cause.


def _find_header(rows: Iterator[tuple[int, list[str]]]) -> _Header | None:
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
    header, roles, one_cell = sheet.header, sheet.header.roles, len(sheet.header.position) == 1
    pages, (names, page_numbers, splits, documents) = _pages(sheet)
    position = [sheet.columns[column] for column in header.position]
    numeric = [*position[one_cell:], sheet.column("width"), sheet.column("height")]
    values = tables.read_numbers(numeric, sheet.lines, file)
    by_page = pd.DataFrame(np.where(values[:, -2:] > 0, values[:, -2:], np.nan)).groupby(pages)
    sizes = by_page.min().to_numpy()
    for page in np.flatnonzero((by_page.max().to_numpy() > sizes).any(axis=1)):
        if name := names[page]:
            last = sheet.lines[pages == page][-1]
            raise InputError(f"{file}, line {last}: {name} is given more than one page size.")
    # A row with no position stands for a page with no box.
    rows = np.flatnonzero(sum(pc.binary_length(column).to_numpy() for column in position))
    written = _split_bboxes(position[0].take(rows)) if one_cell else values[rows, :-2]
    labels = sheet.column("label").take(rows) if "label" in roles else pa.repeat("box", len(rows))
    box_classes, class_ids = encode_ids(pc.utf8_normalize(_blank_as_null(labels), "NFC"))
    numbered = [f"{n}#{k}" if n and k else n for n, k in zip(names, page_numbers, strict=True)]
    by_file = (
        d or (n if k else None) for n, k, d in zip(names, page_numbers, documents, strict=True)
    )
    with np.errstate(invalid="ignore", over="ignore"):
        xywh = np.column_stack(list(header.to_xywh(list(written.T))))
    return Reading(
        file=file,
        names=strings(numbered),
        ids=pa.nulls(len(names), pa.string()),
        sizes=sizes,
        documents=strings(by_file),
        box_pages=pages[rows],
        xywh=xywh,
        box_classes=box_classes,
        class_ids=class_ids,
        class_names=default_class_names(class_ids),
        name_box=lambda row: f"line {sheet.lines[rows[row]]}",
        texts=_blank_as_null(sheet.column("text").take(rows)) if "text" in roles else None,
        fields={key: _field(sheet.columns[column], pages) for key, column in header.others.items()},
        splits=strings(normalise_split(split or sheet.split or "") for split in splits),
        sizing=Sizing.STATED if "width" in roles else Sizing.IMAGE,
        may_be_corners=one_cell,
        typed_classes=True,
        documents_are_ids="document" in roles,
    )


def _field(column: pa.Array, pages: Ints) -> pa.Array:
    """Return each page's value in a column, or null if its rows have none or several."""
    encoded = _blank_as_null(column).dictionary_encode()
    by_page = pd.Series(numbers(encoded.indices)).groupby(pages)
    lowest, highest = by_page.min().to_numpy(), by_page.max().to_numpy()
    return encoded.dictionary.take(
        pa.array(np.nan_to_num(lowest).astype(int), mask=lowest != highest)
    )


def _blank_as_null(cells: pa.Array) -> pa.Array:
    return pc.if_else(pc.equal(cells, ""), None, cells)


def _data_rows(
    file: str, header: _Header, rows: Rows, findings: Findings
) -> tuple[Ints, list[pa.Array]]:
    """Return the line numbers and the columns below the header, without totals and its repeats."""
    lines, columns, too_long = rows.columns(len(header.cells))
    if too_long:
        raise InputError(
            f"{file}, line {too_long}: has more cells than the header. A decimal comma, or a comma "
            "in a name, needs quotes around it."
        )
    dropped = flags(pc.match_substring_regex(columns[header.roles["name"]], _TOTAL)).copy()
    if dropped.any():
        places = listed((f"line {line}" for line in lines[dropped]), int(dropped.sum()))
        findings.warnings.append(f"{file}, {places}: left out as a row of totals.")
    first = columns[header.position[0]]
    worded = flags(pc.utf8_is_alpha(pc.utf8_slice_codeunits(first, 0, 1)))
    repeats_header: dict[str, bool] = {}
    for row, cell in zip(np.flatnonzero(worded), first.filter(worded).to_pylist(), strict=True):
        if cell not in repeats_header:
            repeats_header[cell] = is_header([column[row].as_py() for column in columns])
        dropped[row] |= repeats_header[cell]
    return lines[~dropped], [column.filter(~dropped) for column in columns]


def _split_bboxes(cells: pa.Array) -> Floats:
    parts = pc.split_pattern_regex(pc.utf8_trim(cells, "[]() "), r"[\s,;]+")
    return box_matrix(
        pa.ListArray.from_arrays(parts.offsets, tables.plain_numbers(parts.flatten()))
    )


def _rows_by_page(sheet: _Sheet) -> list[list[tuple[str, ...]]]:
    pages, (names, *_) = _pages(sheet)
    found: list[list[tuple[str, ...]]] = [[] for _ in names]
    rows = zip(*(column.to_pylist() for column in sheet.columns), strict=True)
    for page, cells in zip(pages.tolist(), rows, strict=True):
        found[page].append(cells)
    return found


def write(export: Export) -> None:
    root, files = export.dataset.root, export.multi_page_files
    sheets = [sheet for file in files for sheet in _read_sheets(root, file, Findings())]
    lines = list(map(_rows_by_page, sheets))
    # Each sheet was loaded as one file.
    page_sheets = (export.dataset.page_files[export.rows] - export.part.start).tolist()
    stated = all("split" in sheet.header.roles or sheet.split for sheet in sheets)
    for path, pages in export.pages_by_file(add_split=not stated).items():
        by_sheet = defaultdict[str, list[Row]](list)
        for page in pages:
            sheet, split = sheets[page_sheets[page]], export.split(page)
            roles, seen, columns = sheet.header.roles, Counter[str](), []
            for title in sheet.header.cells:
                columns.append((title, seen[title]))
                seen[title] += 1
            for cells in lines[page_sheets[page]][export.positions[page]]:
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
