"""YOLO: folder layouts, split lists, `data.yaml` and bad label lines."""

import pytest

from templateleak_core import InputError, load
from tests.datasets.formats.same_audit import assert_same
from tests.datasets.formats.writers import (
    HEIGHT,
    PAGES,
    SPLITS,
    WIDTH,
    corners,
    put,
    write_yolo,
    yolo_lines,
)

NAMES = "names:\n  0: Text\n  1: CheckBox\n"


@pytest.mark.parametrize(
    ("labels", "images"),
    [
        ("labels/{split}", "images/{split}"),
        ("{split}", "{split}"),
        ("{split}/labels", "{split}/img"),
    ],
)
def test_layouts_with_no_yaml(labels, images, tmp_path):
    write_yolo(tmp_path, labels, images)
    (tmp_path / "data.yaml").unlink()
    assert load(tmp_path).classes == ("class 0", "class 1")
    put(tmp_path / "classes.txt", "Text\nCheckBox\n")
    assert_same(load(tmp_path))


def test_stale_and_windows_paths_in_the_yaml_give_the_splits(tmp_path):
    write_yolo(tmp_path)
    for split, folder in zip(SPLITS, "abc", strict=True):
        (tmp_path / split).rename(tmp_path / folder)
    places = 'path: /x\ntrain: /x/y/a/images\nval: "C:\\Users\\b\\images"\ntest: [../c/images]\n'
    put(tmp_path / "data.yaml", places + NAMES)
    assert_same(load(tmp_path / "data.yaml"))


@pytest.mark.parametrize("line", ["./images/{}.png", "D:\\old\\images\\{}.PNG"])
def test_list_files(line, tmp_path):
    write_yolo(tmp_path, "labels", "images")
    for split, pages in SPLITS.items():
        put(tmp_path / f"{split}.txt", "\n".join(map(line.format, pages)))
    assert_same(load(tmp_path))
    (tmp_path / "test.txt").rename(tmp_path / "final.txt")
    put(tmp_path / "data.yaml", "train: train.txt\nval: /x/valid.txt\ntest: final.txt\n" + NAMES)
    assert_same(load(tmp_path))


def test_a_page_in_two_lists_is_in_both_splits(tmp_path):
    write_yolo(tmp_path, "labels", "images")
    put(tmp_path / "train.txt", "images/twin.png\nimages/gone.png")
    put(tmp_path / "test.txt", "images/twin.png")
    dataset = load(tmp_path)
    assert dataset.summary()["pages"].to_dict() == {"train": 1, "test": 1, "unassigned": 8}
    assert "train.txt: 1 line matched no page: line 2." in dataset.warnings


def test_one_folder_for_two_splits_is_a_warning(tmp_path):
    write_yolo(tmp_path)
    put(tmp_path / "data.yaml", "train: train/images\nval: train/images\n" + NAMES)
    assert_same(load(tmp_path), warnings=["under train and valid, so those splits"])


def polygons(boxes):
    return "".join(
        f"{box[0]}.0 "
        + " ".join(f"{x / WIDTH} {y / HEIGHT}" for x, y in [(a, b), (c, b), (c, d)])
        + "\n\n"
        for box, (a, b, c, d) in zip(boxes, map(corners, boxes), strict=True)
    )


@pytest.mark.parametrize("lines", [polygons, lambda boxes: yolo_lines(boxes).replace(".", ",")])
def test_polygons_a_class_of_1_point_0_and_decimal_commas(lines, tmp_path):
    write_yolo(tmp_path, lines=lines)
    assert_same(load(tmp_path))


def test_a_missing_label_file_is_an_empty_page_and_images_are_optional(tmp_path):
    write_yolo(tmp_path / "a")
    (tmp_path / "a/train/labels/blank.txt").unlink()
    assert_same(load(tmp_path / "a"))
    write_yolo(tmp_path / "b", images="../elsewhere/{split}")
    assert_same(load(tmp_path / "b"), pictured=False)
    assert_same(load(tmp_path / "b", images=tmp_path / "elsewhere"))


def test_the_yaml_is_never_run_and_its_names_stay_text(tmp_path):
    write_yolo(tmp_path / "set")
    marker = tmp_path / "it ran"
    run = f"!!python/object/apply:os.mkdir ['{marker}']"
    put(tmp_path / "set/data.yaml", f"download: mkdir '{marker}'\nx: {run}\nnames: [no, 1.0]\n")
    assert load(tmp_path / "set").classes == ("no", "1.0")
    assert not marker.exists()


def test_bad_lines_are_named_and_undeclared_classes_are_kept(tmp_path):
    write_yolo(tmp_path)
    put(tmp_path / "test/labels/twin.txt", "0 0.5 0.5 0.1\nx 0.5 0.5 0.1 0.1\n7 0.99 0.5 0.1 0.1\n")
    dataset = load(tmp_path)
    for part in (
        "numbers): line 1 on twin.png",
        "class): line 2 on twin.png",
        "page): line 3",
        "id 7",
    ):
        assert part in " ".join(dataset.warnings)
    assert (dataset.findings.rejected_boxes, dataset.findings.repaired_boxes) == (2, 1)
    assert len(dataset) == len(PAGES)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("file", "text", "cause"),
    [
        ("data.yaml", "names: [a\ntrain: b: c", "data.yaml: not valid YAML at line 2"),
        ("data.yaml", "names: " + "[" * 5000, "data.yaml: .*nested too deeply"),
        ("valid/labels/deed.txt", "0 300 200 50 20\n" * 3, "valid/labels: positions are in pixels"),
    ],
    ids=["broken", "deep", "pixels"],
)
def test_errors(file, text, cause, tmp_path):
    write_yolo(tmp_path)
    put(tmp_path / file, text)
    with pytest.raises(InputError, match=cause):
        load(tmp_path)
