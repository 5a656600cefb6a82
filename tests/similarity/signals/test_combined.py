"""The default signal, on pages that have different kinds of evidence."""

import shutil

import numpy as np
import pytest
from PIL import Image
from reportlab.pdfgen.canvas import Canvas

from templateleak_core import audit, load
from templateleak_core.similarity.signals.aligned import Geometry
from tests.builders import SIDE, coco, write_coco, write_json
from tests.similarity.signals.scans import (
    CHANGES,
    fields,
    lines,
    load_lines,
    picture,
    scanned,
    twins,
    words,
)


@pytest.mark.slow
def test_each_pair_is_judged_by_what_it_has(tmp_path):
    rng = np.random.default_rng(0)
    texts, boxes = {}, {}
    for name in ("scan", "reset", "relative", "copy"):
        texts[f"of-{name}"], boxes[f"of-{name}"] = lines(rng, 20), fields(rng)
    texts |= {"scan": texts["of-scan"], "reset": texts["of-reset"]}
    texts |= {name: lines(rng, 20) for name in ("relative", "copy")}
    boxes["scan"] = scanned_in_order(boxes["of-scan"], rng)
    boxes["relative"] = boxes["of-relative"][2:] + fields(rng, 2)
    page = picture(rng, 12)
    page.save(tmp_path / "of-copy.png")
    CHANGES["mirrored"](page).save(tmp_path / "copy.png")
    splits = {
        split: {name: text for name, text in texts.items() if name.startswith("of-") == wanted}
        for split, wanted in (("train", True), ("test", False))
    }
    dataset = load_lines(tmp_path, splits, boxes)
    assert "relative" in twins(audit(dataset, signal="aligned"))
    assert twins(audit(dataset)) == {name: f"of-{name}" for name in ("scan", "reset", "copy")}


def scanned_in_order(boxes, rng):
    return [scanned([box], rng, shift=(20, 9), degrees=1, jitter=1)[0] for box in boxes]


def blank_forms(folder, splits):
    """Load pages given as their printed lines, each with its box, and their empty fields."""
    for split, pages in splits.items():
        content = coco({name: [*places, *empty] for name, (_, places, empty) in pages.items()})
        texts = [text for row, _, empty in pages.values() for text in [*row, *[None] * len(empty)]]
        for entry, text in zip(content["annotations"], texts, strict=True):
            entry |= {"text": text} if text else {}
        write_json(folder / f"{split}.json", content)
    return load(folder, cache=False)


def test_blank_forms_are_told_from_close_relatives_and_found_in_translation(tmp_path):
    rng = np.random.default_rng(0)
    form, other = ((lines(rng, 20), fields(rng), fields(rng, 12)) for _ in range(2))
    relative = [*form[0][:14], *lines(rng, 6)], form[1], [*form[2][:6], *fields(rng, 6)]

    def scan(page):
        return page[0], scanned_in_order(page[1], rng), scanned_in_order(page[2], rng)

    train = {"form": form, "form-again": scan(form), "other": other}
    test = {"scan": scan(form), "relative": relative, "relative-again": scan(relative)}
    dataset = blank_forms(
        tmp_path, {"train": train, "test": test | {"translated": (lines(rng, 20), *other[1:])}}
    )
    assert "relative" in twins(audit(dataset, signal="wording"))
    assert set(twins(audit(dataset))) == {"scan", "translated"}


def test_a_flipped_copy_is_found_by_its_boxes_where_there_is_no_picture(tmp_path):
    rng = np.random.default_rng(0)
    train = {f"form{n}": fields(rng) for n in range(6)}
    flipped = [(label, SIDE - x - w, y, w, h) for label, x, y, w, h in train["form2"]]
    folder = write_coco(tmp_path, train=train, test={"copy": flipped, "new": fields(rng)})
    assert twins(audit(load(folder))) == {"copy": "form2"}


def test_it_finds_what_layout_finds_on_pages_with_too_few_boxes_to_align(tmp_path):
    rng = np.random.default_rng(0)
    two = fields(rng, 2)
    folder = write_coco(tmp_path, train={"a": two}, test={"b": two, "c": fields(rng, 2)})
    assert twins(audit(load(folder))) == twins(audit(load(folder), signal="layout")) == {"b": "a"}


def test_one_source_picture_is_one_template_whatever_its_boxes(tmp_path):
    rng = np.random.default_rng(0)
    train, test = ({f"scan_jpg.rf.{mark}.jpg": fields(rng)} for mark in ("1a", "2b"))
    result = audit(load(write_coco(tmp_path, train=train, test=test | {"new.jpg": fields(rng)})))
    assert twins(result) == {"scan_jpg.rf.2b.jpg": "scan_jpg.rf.1a.jpg"}


@pytest.mark.slow
def test_a_damaged_picture_is_named_and_a_blank_one_is_empty(tmp_path):
    rng = np.random.default_rng(0)
    for split in ("train", "test"):
        (tmp_path / split).mkdir()
        Image.new("L", (600, 800), 250).save(tmp_path / split / f"blank-{split}.png")
    picture(rng, 3).save(tmp_path / "train" / "page.png")
    shutil.copy(tmp_path / "train" / "page.png", tmp_path / "test" / "renamed.png")
    whole = (tmp_path / "train" / "page.png").read_bytes()
    (tmp_path / "test" / "cut.png").write_bytes(whole[: len(whole) // 2])
    slices = audit(load(tmp_path)).pages().dropna(subset="slice").set_index("page")["slice"]
    assert slices.to_dict() == {
        "blank-test.png": "empty",
        "cut.png": "not_compared",
        "renamed.png": "overlap",
    }


def test_plain_lines_that_coincide_do_not_outweigh_other_wording(tmp_path):
    rng, column = np.random.default_rng(0), [(0, 60, 40 + 25 * n, 500, 14) for n in range(20)]
    splits = {"train": {"a": lines(rng, 20)}, "test": {"b": lines(rng, 20)}}
    dataset = load_lines(tmp_path, splits, {"a": column, "b": column})
    assert twins(audit(dataset, signal="aligned")) == {"b": "a"}
    assert twins(audit(dataset, signal="combined")) == {}


@pytest.fixture
def scans(tmp_path):
    rng = np.random.default_rng(0)
    train = {f"form{n}": fields(rng) for n in range(8)}
    test = {f"scan{n}": scanned(train[f"form{n}"], rng, shift=(25, 15), jitter=1) for n in range(3)}
    return write_coco(tmp_path, train=train, test=test | {"new": fields(rng)})


def test_with_boxes_alone_it_is_the_aligned_signal(scans):
    dataset = load(scans)
    combined, aligned = (audit(dataset, signal=name) for name in ("combined", "aligned"))
    assert combined.clusters.labels.tolist() == aligned.clusters.labels.tolist()
    assert combined.overlap.overlap_pages == 3


def test_features_are_cached_unless_that_is_off(scans, home, monkeypatch):
    wanted = audit(load(scans, cache=False), signal="combined", cache=False).to_dict()
    assert not list(home.iterdir())
    audit(load(scans), signal="combined")
    monkeypatch.delattr(Geometry, "extract")
    assert audit(load(scans), signal="combined").to_dict() == wanted


@pytest.mark.slow
def test_unread_pages_are_not_made_novel_by_each_other_or_by_a_box(tmp_path):
    rng = np.random.default_rng(0)
    train = {"a.png": fields(rng), "b.png": (one := fields(rng, 1))}
    test = {
        "x_jpg.rf.1a.jpg": [],
        "x_jpg.rf.2b.jpg": [],
        "lone.png": fields(rng, 1),
        "twin.png": one,
    }
    write_coco(tmp_path, train=train, test=test | {"boxed.png": fields(rng)})
    picture(rng, 2).save(tmp_path / "train" / "a.png")
    slices = audit(load(tmp_path)).pages().dropna(subset="slice")["slice"].tolist()
    assert slices == [*["not_compared"] * 3, "overlap", "novel"]


@pytest.mark.slow
def test_a_page_full_of_shared_small_print_is_not_a_copy(tmp_path):
    rng = np.random.default_rng(0)
    terms = [(" ".join(words(rng, 22)), 10, 100 + 7 * row) for row in range(28)]
    for split in ("train", "test"):
        (tmp_path / split).mkdir()
        canvas = Canvas(str(tmp_path / split / f"{split}.pdf"), (420, 300))
        canvas.setFont("Helvetica", 5)
        labels = [(" ".join(words(rng, 3)), x, y) for x in (10, 220) for y in range(20, 90, 9)]
        for text, x, y in (*labels, *terms):
            canvas.drawString(x, 300 - y, text)
        canvas.save()
    dataset = load(tmp_path)
    assert len(twins(audit(dataset, signal="image"))) == 1
    assert twins(audit(dataset, tau=0.7)) == {}
