"""Label conflicts: what is one, what is not, and the decisions that are saved about them."""

import json
import shutil
from random import Random

import pandas as pd
import pytest
from PIL import Image, ImageDraw

from templateleak_core import conflicts, load
from templateleak_core.leakage.conflicts.decisions import save_decision
from tests.builders import SIDE, write_coco


def blank_form(seed):
    rng = Random(seed)
    return [
        (
            rng.randrange(2),
            30 + 290 * side + rng.randrange(90),
            30 + 40 * row,
            rng.randrange(50, 170),
            16,
        )
        for row in range(9)
        for side in range(2)
    ]


def scans(forms, seed=0):
    """Name each list of boxes `s0x.png` and on, and shift it as a scanner would."""
    rng, pages = Random(seed), {}
    for number, boxes in enumerate(forms):
        right, down = rng.uniform(-12, 12), rng.uniform(-12, 12)
        pages[f"s{number}x.png"] = [(c, x + right, y + down, w, h) for c, x, y, w, h in boxes]
    return pages


def flipped(boxes):
    return [(label, SIDE - x - width, y, width, height) for label, x, y, width, height in boxes]


def spoilt(boxes, kind, box):
    changed = {
        "missing_box": [],
        "extra_box": [boxes[box], (2, 200, 500, 120, 30)],
        "other_class": [(2, *boxes[box][1:])],
    }
    return [*boxes[:box], *changed[kind], *boxes[box + 1 :]]


def write_faults(folder):
    """Page 0 lacks a box, page 1 has one too many, and page 2 has one of another class."""
    boxes, kinds = blank_form(0), ("missing_box", "extra_box", "other_class")
    forms = [spoilt(boxes, kind, 3 + place) for place, kind in enumerate(kinds)]
    return write_coco(folder, train=scans([*forms, *[boxes] * 5]))


def found(folder, *columns, **options):
    table = conflicts(load(folder), **options).table()
    return table[list(columns or ("page", "kind"))].to_numpy().tolist()


@pytest.mark.parametrize("kind", ["missing_box", "extra_box", "other_class"])
@pytest.mark.parametrize("seed", range(6))
def test_a_planted_fault_is_found_on_its_page_and_at_its_place(tmp_path, kind, seed):
    boxes, box = blank_form(seed), Random(seed).randrange(16)
    pages = scans([spoilt(boxes, kind, box), *[boxes] * 4], seed)
    (row,) = conflicts(load(write_coco(tmp_path, train=pages))).table().to_dict("records")
    assert (row["page"], row["kind"]) == ("s0x.png", kind)
    assert sorted(row["siblings"]) == list(pages)[1:]
    place = (200, 500, 120, 30) if kind == "extra_box" else scans([boxes], seed)["s0x.png"][box][1:]
    shown = [row[key] for key in ("left", "top", "width", "height")]
    assert shown == pytest.approx(place, abs=12 if kind == "extra_box" else 1)


def test_a_box_that_is_drawn_twice_is_extra(tmp_path):
    boxes = blank_form(0)
    pages = scans([[*boxes, boxes[5]], *[boxes] * 4])
    assert found(write_coco(tmp_path, train=pages)) == [["s0x.png", "extra_box"]]


@pytest.mark.parametrize("seed", range(6))
def test_a_sibling_that_leaves_the_field_empty_hides_no_conflict(tmp_path, seed):
    boxes = blank_form(seed)
    forms = [spoilt(boxes, "other_class", 4), spoilt(boxes, "missing_box", 4), *[boxes] * 4]
    assert ["s0x.png", "other_class"] in found(write_coco(tmp_path, train=scans(forms, seed)))


def test_augmented_copies_do_not_vouch_for_each_other(tmp_path):
    boxes = blank_form(0)
    copies = {f"a_png.rf.{n:032x}.png": spoilt(boxes, "missing_box", 4) for n in range(3)}
    rows = found(write_coco(tmp_path, train=scans([boxes] * 4) | copies))
    assert rows == [[name, "missing_box"] for name in copies]


def test_a_table_may_grow_and_push_the_total_down(tmp_path):
    def invoice(rows):
        cells = [
            (0, x, 400 + 18 * row, w, 14) for row in range(rows) for x, w in ((40, 300), (480, 70))
        ]
        return [*blank_form(0), *cells, (2, 480, 410 + 18 * rows, 70, 14)]

    folder = write_coco(tmp_path, train=scans(map(invoice, (2, 2, 2, 2, 2, 4, 1))))
    assert conflicts(load(folder)).checked_pages == 7
    assert found(folder) == []


def test_a_flipped_copy_of_a_nearly_symmetric_form_is_sound(tmp_path):
    half = blank_form(0)[::2]
    boxes = [*half, *flipped(half), (0, 40, 500, 150, 30)]
    folder = write_coco(
        tmp_path, train={f"s{n}x.png": boxes for n in range(4)} | {"flip.png": flipped(boxes)}
    )
    assert conflicts(load(folder)).checked_pages == 5
    assert found(folder) == []


def test_a_field_that_several_pages_leave_out_is_optional(tmp_path):
    boxes = blank_form(0)
    forms = [*[spoilt(boxes, "missing_box", 4)] * 3, *[boxes] * 4]
    assert found(write_coco(tmp_path, train=scans(forms))) == []


@pytest.mark.parametrize("inked", [False, True])
def test_the_picture_tells_an_empty_field_from_a_forgotten_one(tmp_path, inked):
    boxes = blank_form(0)
    pages = scans([spoilt(boxes, "missing_box", 4), *[boxes] * 4])
    write_coco(tmp_path, train=pages)
    for name, drawn in (scans([boxes] * 5) if inked else pages).items():
        pen = ImageDraw.Draw(paper := Image.new("L", (SIDE, SIDE), 255))
        for _, x, y, width, height in drawn:
            for stroke in range(0, width, 6):
                pen.line([x + stroke, y + 3, x + stroke, y + height - 3], width=2)
        paper.save(tmp_path / "train" / name)
    assert found(tmp_path, signal="aligned") == [["s0x.png", "missing_box"]] * inked


def write_receipts(folder, receipts):
    """Each receipt is its number, which sets what it prints, and the labels that are changed."""
    for place, (number, changes) in enumerate(receipts):
        fields = {
            "company": "ALDER GROCERS LTD",
            "date": f"1{number}/03/2024",
            "total": f"{number}4.50",
        }
        lines = [
            fields["company"],
            "12 MARKET ROW",
            "THANK YOU FOR SHOPPING WITH US",
            fields["date"],
        ]
        lines += [f"ITEM {number}{row}.{row}5" for row in range(5)]
        lines += [
            f"TOTAL {fields['total']}",
            "GOODS SOLD ARE NOT RETURNABLE",
            "PLEASE COME AGAIN SOON",
        ]
        corners = ((20, 20 + 30 * r, 20 + 9 * len(t), 40 + 30 * r, t) for r, t in enumerate(lines))
        texts = {
            "box": "\n".join(f"{a},{b},{c},{b},{c},{d},{a},{d},{t}" for a, b, c, d, t in corners),
            "entities": json.dumps({k: v for k, v in (fields | changes).items() if v}),
        }
        for kind, text in texts.items():
            (folder / "train" / kind).mkdir(parents=True, exist_ok=True)
            (folder / "train" / kind / f"r{place}x.txt").write_text(text)
    return folder


@pytest.mark.parametrize(
    ("last", "expected"),
    [
        ((1, {"total": "41.50"}), ["field_differs", "total", "14.50"]),
        ((1, {"date": ""}), ["missing_field", "date", "11/03/2024"]),
        ((6, {"company": "ALDR GROCERS"}), ["field_differs", "company", "ALDER GROCERS LTD"]),
        ((6, {}), None),
        ((1, {}), None),
    ],
)
def test_key_fields_are_checked_against_copies_and_siblings(tmp_path, last, expected):
    write_receipts(tmp_path, [*((number, {}) for number in range(1, 6)), last])
    rows = found(tmp_path, "page", "kind", "label", "expected")
    assert rows == ([["r5x.jpg", *expected]] if expected else [])


def test_decisions_hold_under_another_signal_and_folder(tmp_path, run):
    result = conflicts(dataset := load(write_faults(tmp_path / "set")))
    by_kind = {conflict.kind: conflict for conflict in result.found}
    save_decision(dataset, by_kind["missing_box"], "confirmed", "")
    save_decision(dataset, by_kind["missing_box"], "dismissed", "")
    save_decision(dataset, by_kind["extra_box"], "confirmed", "")
    moved = shutil.move(tmp_path / "set", tmp_path / "moved")

    def listed(*options):
        out = json.loads(run("conflicts", moved, "--json", "--signal=aligned", *options)[1])
        assert (out["schema"], out["dismissed"]) == (1, 1)
        return {row["page"]: row["decision"] for row in out["conflicts"]}

    assert listed() == {"s1x.png": "confirmed", "s2x.png": None}
    assert listed("--dismissed")["s0x.png"] == "dismissed"


def test_the_command_writes_the_most_certain_first(tmp_path, run):
    status, out, _ = run("conflicts", write_faults(tmp_path / "set"), "--out", tmp_path / "c.csv")
    table = pd.read_csv(tmp_path / "c.csv")
    assert status == 0 and out.startswith("3 label conflicts on 3 pages.")
    assert table["certainty"].is_monotonic_decreasing
    assert dict(zip(table["page"], table["id"], strict=True)) == {f"s{n}x.png": n for n in range(3)}
    assert "Other class" in conflicts(load(tmp_path / "set"))._repr_html_()


def test_pages_with_no_sibling_are_not_called_sound(tmp_path, run):
    folder = write_coco(tmp_path, train=scans([blank_form(0), blank_form(1)]))
    assert run("conflicts", folder)[1].startswith("No two labelled pages share a template")


def test_a_data_set_with_no_labels_is_refused(tmp_path, run):
    Image.new("L", (60, 60)).save(tmp_path / "a.png")
    status, _, errors = run("conflicts", tmp_path)
    assert status == 2 and "no boxes or key fields" in errors
