"""A YOLO export never gives the test split to ultralytics for validation."""

import json
import subprocess
import sys

import pytest
import yaml

from templateleak_core import audit, load, resplit
from tests.builders import coco, form, write_json
from tests.datasets.exporting.test_round_trip import OPEN_IN_ULTRALYTICS
from tests.datasets.formats.writers import picture, put, yolo_lines

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("no_picture_is_read")]

SPLITS = {
    "train": {f"a{n}.png": form(n // 2) for n in range(40)},
    "test": {f"b{n}.png": form(17 + n // 2) for n in range(20)},
}
"""Two pages of each template in a split. Three templates are in both splits."""


def write(folder, layout, splits=SPLITS):
    for split, pages in splits.items():
        home = "" if layout == "lists" else split
        for name, boxes in pages.items():
            put(folder / home / ("" if layout == "coco" else "images") / name, picture(name))
            if layout != "coco":
                put(folder / home / "labels" / f"{name[:-4]}.txt", yolo_lines(boxes))
        if layout == "coco":
            years = [1950 + int(name[1:-4]) + 50 * (split == "test") for name in pages]
            write_json(folder / split / "boxes.json", coco(pages, year=list(map(str, years))))
        elif layout == "lists":
            put(folder / f"{split}.txt", "".join(f"./images/{name}\n" for name in pages))
    if layout != "coco":
        place = "{0}: {0}.txt\n" if layout == "lists" else "{0}: {0}/images\n"
        put(folder / "data.yaml", "".join(map(place.format, splits)) + "names: [Text, CheckBox]\n")
    return load(folder)


def names(pages, split):
    return set(pages.loc[pages["split"] == split, "page"])


@pytest.mark.parametrize("strategy", ["resplit", "filter-test", "prune-train"])
@pytest.mark.parametrize("layout", ["folders", "lists", "coco"])
def test_whole_training_groups_become_the_validation_split(layout, strategy, tmp_path):
    source, out = write(tmp_path / "set", layout), tmp_path / "out"
    options = {"signal": "layout", "strategy": strategy}
    planned = resplit(source, **options).pages()
    result = resplit(source, out=out, format="yolo", **options)
    described = yaml.safe_load((out / "data.yaml").read_text())
    assert len({described[split] for split in ("train", "val", "test")}) == 3
    fresh = audit(load(out), signal="layout")
    written = fresh.pages()
    assert not fresh.split_pairs["overlap_pages"].any()
    assert len(names(written, "valid")) == 4
    assert names(written, "test") == names(planned, "test")
    assert names(written, "train") | names(written, "valid") == names(planned, "train")
    assert names(result.pages(), "valid") == names(written, "valid")
    assert names(result.after.pages(), "valid") == names(written, "valid")
    again = audit(load(tmp_path / "set", splits=out / "splits.csv"), signal="layout")
    assert names(again.pages(), "valid") == names(written, "valid")
    assert any("valid now holds 4 training pages" in warning for warning in result.warnings)


def test_every_fold_gets_one_and_opens_in_ultralytics(tmp_path):
    result = resplit(
        write(tmp_path / "set", "folders"), signal="layout", folds=3, out=tmp_path / "out"
    )
    assert not any(fold.split_pairs["overlap_pages"].any() for fold in result.audits.values())
    summary = result.summary()
    assert summary["split"].tolist() == ["train", "valid", "test"] * 3
    assert summary["pages_after"].tolist() == [36, 4, 20] * 3
    files = [tmp_path / "out" / fold / "data.yaml" for fold in result.audits]
    printed = subprocess.check_output([sys.executable, "-c", OPEN_IN_ULTRALYTICS, *files])
    counts = [counts for _, counts in json.loads(printed.splitlines()[-1])]
    assert counts == [[[36, 36], [4, 4], [20, 20]]] * 3


def test_by_a_date_the_newest_training_groups_are_taken(tmp_path):
    source = write(tmp_path / "set", "coco")
    result = resplit(source, signal="layout", by="year", format="yolo", out=tmp_path / "out")
    pages = result.pages().assign(year=source.fields["year"].astype(int))
    newest = pages.groupby(["split", "group"])["year"].max()
    assert newest["train"].max() < newest["valid"].min() <= newest["valid"].max()
    assert newest["valid"].max() < newest["test"].min()


def test_other_formats_are_left_with_two_splits(tmp_path):
    source = write(tmp_path / "set", "folders")
    resplit(source, signal="layout", format="coco", out=tmp_path / "out")
    assert load(tmp_path / "out").splits == ("train", "test")


@pytest.mark.parametrize("layout", ["folders", "lists"])
def test_with_one_training_group_the_training_pages_stand_in(layout, tmp_path):
    splits = {
        "train": {"a.png": form(1), "b.png": form(1), "c.png": []},
        "test": {"d.png": form(2)},
    }
    source = write(tmp_path / "set", layout, splits)
    result = resplit(source, signal="layout", strategy="prune-train", out=tmp_path / "out")
    described = yaml.safe_load((tmp_path / "out" / "data.yaml").read_text())
    assert described["val"] == described["train"] != described["test"]
    assert load(tmp_path / "out").summary()["pages"].to_dict() == {"train": 3, "test": 1}
    assert any("gives it the training pages" in warning for warning in result.warnings)
