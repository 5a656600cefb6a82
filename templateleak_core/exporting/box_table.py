"""A table of boxes. Every cell stays as it was, but for the split and a name that must change."""

import csv
import io
import re
from collections import Counter, defaultdict

from templateleak_core.dataset import Findings
from templateleak_core.exporting.carry import carry
from templateleak_core.exporting.export import Export
from templateleak_core.formats import box_table, tables
from templateleak_core.formats.folders import suffix

Row = dict[tuple[str, int], str]
"""Cells by their column's header, and by which of the columns with that header it is."""
_NUMBER = re.compile(r"-?(0|[1-9]\d{0,14})(\.\d+)?")


def write(export: Export) -> None:
    dataset = export.dataset
    sheets = [
        sheet
        for file in export.whole_files
        for sheet in box_table.sheets(dataset.root, file, Findings())
    ]
    pages = [list(box_table.lines_by_page(sheet.header, sheet.lines).values()) for sheet in sheets]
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
