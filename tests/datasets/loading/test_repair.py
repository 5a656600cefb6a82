"""Repairing and rejecting pages and boxes."""

from PIL import Image

from templateleak_core import load
from tests.builders import coco, form, write_json


def test_every_box_is_loaded_repaired_or_rejected_by_name(tmp_path):
    data = coco({"a.png": [(0, 10, 10, 20, 20)] * 9})
    changes = [
        {},
        {"bbox": [30, 30, -20, -20]},
        {"bbox": [630, -5, 30, 15]},
        {"bbox": [5, 5, 0, 10]},
        {"bbox": [700, 10, 20, 20]},
        {"bbox": [1, 2, 3]},
        {"bbox": [1, 2, None, 4]},
        {"image_id": 99},
        {"category_id": None},
    ]
    for annotation, change in zip(data["annotations"], changes, strict=True):
        annotation.update(change)
    dataset = load(write_json(tmp_path / "train.json", data))
    assert dataset.boxes.xywh.tolist() == [
        [10, 10, 20, 20],
        [10, 10, 20, 20],
        [630, 0, 10, 10],
        [5, 5, 0, 10],
    ]
    assert (dataset.findings.repaired_boxes, dataset.findings.rejected_boxes) == (2, 5)
    said = " ".join(dataset.warnings)
    assert [f"annotation id {n}" in said for n in range(1, 10)] == [False] + [True] * 8


def test_a_nameless_or_repeated_page_is_rejected(tmp_path):
    data = coco({"a.png": form(1), "": form(1, 2)})
    data["images"].append(data["images"][0])
    dataset = load(write_json(tmp_path / "train.json", data))
    assert dataset.box_counts.tolist() == [1]
    assert (dataset.findings.rejected_pages, dataset.findings.rejected_boxes) == (2, 2)


def test_a_missing_size_comes_from_the_image_as_displayed_or_is_guessed(tmp_path):
    data = coco({"turned.jpg": form(1), "gone.jpg": form(1), "sized.jpg": form(1)})
    for image in data["images"][:2]:
        del image["width"]
    exif = Image.Exif()
    exif[274] = 6
    Image.new("RGB", (300, 200)).save(tmp_path / "turned.jpg", exif=exif)
    dataset = load(write_json(tmp_path / "train.json", data))
    assert dataset.page_sizes.tolist() == [[200, 300], [420, 470], [640, 640]]
    assert dataset.findings.repaired_pages == 2
    assert dataset.warnings[1].endswith("the size is a guess: gone.jpg.")
