"""COCO JSON: regular and irregular files, classes, and finding the images."""

import json
from random import Random

import numpy as np
import pytest
from PIL import Image
from pycocotools.coco import COCO

from templateleak_core import InputError, load
from templateleak_core.datasets.files import arrow
from tests.builders import coco, form, random_splits, write_coco, write_json

PAGES = {"reçu a.png": form(1, 2), "b.png": [(1, 10.5, 20, 30, 40)], "c.png": []}


def content(dataset):
    """Return each page's boxes as the builders take them, but with class names."""
    boxes = dataset.boxes
    return {
        dataset.page_name(page): [
            (dataset.classes[c], *xywh)
            for c, xywh in zip(
                boxes.classes[boxes.rows(page)], boxes.xywh[boxes.rows(page)].tolist(), strict=True
            )
        ]
        for page in range(len(dataset))
    }


@pytest.fixture
def clean(tmp_path):
    return content(load(write_coco(tmp_path / "clean", train=PAGES)))


@pytest.mark.parametrize("piece_bytes", [1, 300, 1 << 20])
@pytest.mark.parametrize("nested", [None, [{"a": 1}, {"b": 2}], 'x"},{"y'])
def test_boxes_equal_pycocotools_however_the_file_is_cut(
    piece_bytes, nested, tmp_path, monkeypatch
):
    monkeypatch.setattr(arrow, "PIECE_BYTES", piece_bytes)
    data = coco(random_splits(1, pages=15)["train"])
    Random(0).shuffle(data["annotations"])
    for annotation in data["annotations"]:
        annotation["attributes"] = nested
    path = write_json(tmp_path / "train.json", data)
    reference = COCO(path)
    assert content(load(path)) == {
        image["file_name"]: [
            (reference.cats[a["category_id"]]["name"], *a["bbox"]) for a in reference.imgToAnns[i]
        ]
        for i, image in reference.imgs.items()
    }


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252"])
def test_encodings_and_line_endings(encoding, tmp_path, clean):
    text = json.dumps(coco(PAGES), ensure_ascii=False, indent=2).replace("\n", "\r\n")
    (tmp_path / "TRAIN.JSON").write_bytes(text.encode(encoding))
    assert content(load(tmp_path / "TRAIN.JSON")) == clean


@pytest.mark.parametrize("spell", [str, float])
def test_numbers_spelled_another_way(spell, tmp_path, clean):
    data = coco(PAGES)
    for annotation in data["annotations"]:
        annotation |= {key: spell(annotation[key]) for key in ("image_id", "category_id")}
        annotation["bbox"] = list(map(spell, annotation["bbox"]))
        del annotation["id"]
    for image in data["images"]:
        image["width"] = spell(image["width"])
    dataset = load(write_json(tmp_path / "train.json", data))
    assert (content(dataset), dataset.warnings) == (clean, ())


def test_classes_are_matched_by_name(tmp_path):
    write_json(tmp_path / "train.json", coco({"a": [(0, 1, 1, 5, 5)]}, ["x", "y"]))
    write_json(tmp_path / "test.json", coco({"b": [(1, 1, 1, 5, 5), (7, 1, 1, 5, 5)]}, ["y", "x"]))
    dataset = load(tmp_path)
    assert {name: [box[0] for box in boxes] for name, boxes in content(dataset).items()} == {
        "a": ["x"],
        "b": ["x", "class 7"],
    }
    assert "test.json: class id 7 is used but not declared" in dataset.warnings[0]


def test_an_undeclared_class_takes_its_name_from_a_split_that_numbers_alike(tmp_path):
    write_json(tmp_path / "train.json", coco({"a": [(1, 1, 1, 5, 5)]}, ["x", "y"]))
    write_json(tmp_path / "test.json", coco({"b": [(1, 1, 1, 5, 5)]}, ["x"]))
    assert content(load(tmp_path))["b"][0][0] == "y"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        ('{"images": [{"id": 1', "line 1, column"),
        ("[1, 2]", "expected a COCO object"),
        ('{"info": {}}', 'no "images" list'),
        ('{"images": 3, "annotations": []}', '"images" must be a list'),
        ("[" * 100_000, "nested too deeply"),
        ('{"images": [{"id": 1, "file_name": "a"}, {"id": 1, "file_name": "b"}]}', "id 1 is used"),
    ],
    ids=lambda value: value[:20],
)
@pytest.mark.parametrize("name", ["test/_annotations.coco.json", "test.json", "test/labels.json"])
def test_a_broken_split_file_is_an_error_that_names_it(name, text, cause, tmp_path):
    write_coco(tmp_path, train=PAGES)
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=f"{name}: .*{cause}"):
        load(tmp_path)


def test_other_json_and_litter_are_left_alone(tmp_path):
    write_coco(tmp_path, train=PAGES, test={"d.png": form(1)})
    write_json(tmp_path / "test_predictions.json", [{"image_id": 1}])
    write_json(tmp_path / "val_predictions.json", [])
    write_json(tmp_path / "captions_train.json", coco(PAGES))
    write_json(tmp_path / "__MACOSX/train/_annotations.coco.json", "junk")
    write_json(tmp_path / "train/._annotations.coco.json", "junk")
    (tmp_path / "paper.pdf").write_text("junk")
    assert load(tmp_path).summary()["pages"].to_dict() == {"train": 3, "test": 1}


@pytest.mark.parametrize(
    ("annotations", "images"),
    [
        ("{}/_annotations.coco.json", "{}"),
        ("{}/labels.json", "{}/images"),
        ("annotations/instances_{}2017.json", "{}2017"),
        ("annotations/instances_{}.json", "images/{}"),
        ("{}.full.json", "{}_images"),
    ],
)
def test_each_split_finds_the_images_in_its_folder(annotations, images, tmp_path):
    colours = {"train": (255, 0, 0), "test": (0, 0, 255)}
    for split, colour in colours.items():
        write_json(tmp_path / annotations.format(split), coco({"1.png": form(1)}))
        (tmp_path / images.format(split)).mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (40, 40), colour).save(tmp_path / images.format(split) / "1.png")
    dataset = load(tmp_path)
    found = {dataset.split_name(p): dataset.page_image(p, 20).getpixel((0, 0)) for p in (0, 1)}
    assert found == colours


def test_images_outside_the_data_set_or_damaged_are_not_shown(tmp_path):
    Image.new("RGB", (9, 9)).save(tmp_path / "private.png")
    names = ["../../private.png", str(tmp_path / "private.png"), "link.png", "bad.png", "gone.png"]
    root = write_coco(tmp_path / "set", train={name: [] for name in names})
    (root / "train/link.png").symlink_to(tmp_path / "private.png")
    (root / "train/bad.png").write_text("not a picture")
    dataset = load(root)
    assert [dataset.page_image(page, 9) for page in range(5)] == [None] * 5


@pytest.mark.parametrize("seed", range(60))
def test_a_damaged_file_loads_or_fails_clearly(seed, tmp_path):
    rng, data = Random(seed), coco(PAGES)
    for _ in range(3):
        entry = rng.choice(data[rng.choice(list(data))])
        junk = [None, "", "x", -1, 1e308, 10**30, [], {}, [None] * 4, True, np.nan, "\ud800"]
        entry[rng.choice(list(entry))] = rng.choice(junk)
    try:
        dataset = load(write_json(tmp_path / "train.json", data))
    except InputError as error:
        assert "train.json" in str(error)
    else:
        assert len(dataset) + dataset.findings.rejected_pages == 3
        assert len(dataset.boxes.classes) + dataset.findings.rejected_boxes == 3
        assert np.isfinite(dataset.boxes.xywh).all()
