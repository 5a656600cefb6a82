"""Tables of boxes: headers, ways to give a position, and decimal marks."""

import pytest
from openpyxl import Workbook

from templateleak_core import InputError, load
from tests.datasets.formats.same_audit import assert_same
from tests.datasets.formats.writers import HEIGHT, PAGES, WIDTH, put, table_rows, write_csv

HEADER = "image,label,x,y,w,h,page width,page height"


def test_semicolons_decimal_commas_a_title_and_blank_rows(tmp_path):
    header, *rows = table_rows()
    rows = [[f"{v},0" if isinstance(v, int) else v for v in row] for row in rows]
    rows = [
        ["Boxes, 2024"],
        [],
        [h.upper() for h in header],
        *rows[:5],
        [""] * 9,
        header,
        *rows[5:],
    ]
    write_csv(tmp_path, rows, ";")
    assert_same(load(tmp_path))


@pytest.mark.parametrize(
    ("columns", "cells"),
    [
        ("Left (px),Top (px),Width,Height", lambda x, y, w, h: [x, y, w, h]),
        ("x1,y1,x2,y2", lambda x, y, w, h: [x, y, x + w, y + h]),
        ("bbox", lambda x, y, w, h: [f"[{x}, {y}, {w}, {h}]"]),
        (
            "x_center,y_center,w,h",
            lambda x, y, w, h: [(x + w / 2) / WIDTH, (y + h / 2) / HEIGHT, w / WIDTH, h / HEIGHT],
        ),
    ],
)
def test_ways_to_give_a_position_with_ids_that_keep_their_zeros(columns, cells, tmp_path):
    rows = [["image_id", "subset", "label", *columns.split(",")]]
    for split, name, boxes in PAGES:
        rows += [[name, split, ["Text", "CheckBox"][c], *cells(*box)] for c, *box in boxes]
        rows += [] if boxes else [[name, split]]
    write_csv(tmp_path, rows)
    assert_same(load(tmp_path))


def test_a_workbook_shows_leading_zeros_by_its_number_format(tmp_path):
    sheet = (workbook := Workbook()).active
    sheet.append(HEADER.split(","))
    sheet.append([12, "a", 1.5, 2, 3, 4, 100, 100])
    sheet["A2"].number_format = "0000"
    workbook.save(tmp_path / "boxes.xlsx")
    dataset = load(tmp_path)
    assert (dataset.page_name(0), dataset.boxes.xywh.tolist()) == ("0012", [[1.5, 2, 3, 4]])


@pytest.mark.parametrize(
    ("cells", "wanted"),
    [("1,250;2,5", [1.25, 2.5]), ("1,250;2.5", [1250, 2.5]), ("1.250;1.002,5", [1250, 1002.5])],
)
def test_other_cells_settle_what_a_mark_means(cells, wanted, tmp_path):
    put(tmp_path / "b.csv", f"{HEADER.replace(',', ';')}\na;t;{cells};3;4;2000;2000")
    assert load(tmp_path).boxes.xywh[0, :2].tolist() == wanted


def test_page_numbers_and_further_columns(tmp_path):
    rows = ["a.pdf,1,Acme,x,1,1,5,5", "a.pdf,1,Acme,y,9,9,5,5", "a.pdf,2,,z,1,1,5,5"]
    dataset = load(put(tmp_path / "b.csv", "\n".join(["file,page,vendor,text,x,y,w,h", *rows])))
    assert dataset.page_table["name"].tolist() == ["a.pdf#1", "a.pdf#2"]
    assert (len(dataset.document_table), dataset.fields["vendor"].fillna("").tolist()) == (
        1,
        ["Acme", ""],
    )
    assert dataset.boxes.texts.to_pylist() == ["x", "y", "z"]


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ('a,t,"1,250",2,3,4,2000,2000', "line 2: 1,250 could have a decimal mark or a thousands"),
        ("a,t,1.300,2,3,4,2.480,900", "line 2: 1.300 could have a decimal mark"),
        ("a,t,1,5,2,5,3,4,100,100", "line 2: has more cells than the header"),
        ("a,t,1,2,3,4,100,100\na,t,1,2,3,4,200,100", "line 3: a is given more than one page size"),
    ],
)
def test_what_is_ambiguous_is_an_error_with_its_line(rows, cause, tmp_path):
    with pytest.raises(InputError, match=f"b.csv, {cause}"):
        load(put(tmp_path / "b.csv", f"{HEADER}\n{rows}"))
