"""Folders that could be read in more than one way."""

import shutil

import pytest
from openpyxl import load_workbook

from templateleak_core import InputError, audit, load
from tests.builders import coco, form, write_coco, write_json, write_pdf, write_shard
from tests.datasets.formats import writers
from tests.datasets.formats.same_audit import assert_same
from tests.datasets.formats.writers import PAGES, SPLITS, picture, put

BOX = "0 0.5 0.5 0.1 0.1"


def images_of(dataset):
    return [dataset.images[i] if i >= 0 else None for i in dataset.page_table["image"]]


def test_a_stated_split_or_folder_picks_among_images_of_one_name(tmp_path):
    files = ["train/1.png", "test/1.png", "a/2.png", "b/2.png"]
    for file in files:
        put(tmp_path / file, picture(file))
    rows = ["1.png,train", "1.png,test", "C:\\x\\a\\2.png,train", "b/2.png,test", "2.png,test"]
    put(tmp_path / "b.csv", "image,split,x,y,w,h\n" + "".join(f"{r},1,1,9,9\n" for r in rows))
    dataset = load(tmp_path)
    assert images_of(dataset) == [*files, None]
    assert "several images have that name: 2.png" in dataset.warnings[0]
    assert audit(dataset, signal="layout").leaks["same_file"].pages == 0


def test_the_images_folders_give_the_splits_when_nothing_else_does(tmp_path):
    writers.write_yolo(tmp_path, "labels", "scans/{split}")
    assert_same(load(tmp_path))


@pytest.mark.parametrize("kind", ["yolo", "coco"])
def test_two_exports_that_are_both_called_train(kind, tmp_path):
    for split in ("train", "test"):
        put(tmp_path / split / "obj_train_data/1.png", picture(split))
        if kind == "coco":
            write_json(
                tmp_path / split / "annotations/instances_Train.json", coco({"1.png": form(1)})
            )
        else:
            put(tmp_path / split / "obj_train_data/1.txt", BOX)
            put(tmp_path / split / "train.txt", "data/obj_train_data/1.png")
    dataset = load(tmp_path)
    found = {dataset.split_name(page): image for page, image in enumerate(images_of(dataset))}
    assert found == {split: f"{split}/obj_train_data/1.png" for split in ("train", "test")}


def test_each_split_may_have_a_yaml_and_a_page_any_name(tmp_path):
    for split, names, label in (("train", "[a, b]", "0"), ("test", "[b, a]", "1")):
        put(tmp_path / split / "data.yaml", f"names: {names}")
        put(tmp_path / split / "README.txt", "About this export")
        for name in (f"license_{split}", f"{split}_2000"):
            put(tmp_path / split / f"{name}.txt", label + BOX[1:])
    dataset = load(tmp_path)
    assert (dataset.class_counts.loc["a"].tolist(), len(dataset), dataset.warnings) == (
        [2, 2],
        4,
        (),
    )


@pytest.mark.parametrize(("size", "lowest"), [((800, 1200), 1100), ((600, 800), 700)])
def test_word_boxes_in_pixels_are_read_alike_in_every_shard(size, lowest, tmp_path):
    def row(top):
        image = {"bytes": picture("a", size), "path": None}
        return {"image": image, "words": ["a"], "bboxes": [[10, top, 90, top + 20]]}

    write_shard(tmp_path / "train.parquet", [row(300), row(lowest)])
    write_shard(tmp_path / "test.parquet", [row(300)])
    dataset = load(tmp_path)
    assert dataset.boxes.xywh[[0, 2]].tolist() == [[10, 300, 80, 20]] * 2


@pytest.mark.parametrize("file", ["test.zip", "test/a.xml"])
def test_a_split_that_is_not_read_is_named(file, tmp_path):
    put(write_coco(tmp_path, train={"a": form(1)}, valid={"b": form(1)}) / file, "<annotation/>")
    dataset = load(tmp_path)
    assert (f": {file}." in dataset.warnings[0], list(dataset.findings.unread)) == (True, [file])


def test_a_stray_zip_or_pdf_does_not_replace_a_folder_of_images(tmp_path):
    for file in ("train/a.png", "test/b.png"):
        put(tmp_path / "set" / file, picture(file))
    write_pdf(tmp_path / "set/paper.pdf", [[]])
    shutil.make_archive(tmp_path / "set/old", "zip", tmp_path / "set/train")
    dataset = load(tmp_path / "set")
    assert (dataset.format, len(dataset)) == ("images", 2)
    assert dataset.left_out()["file"].tolist() == ["old.zip", "paper.pdf"]
    assert all(name in " ".join(dataset.warnings) for name in ("old.zip", "paper.pdf"))


def test_a_zip_of_zips(tmp_path):
    writers.write_pdfs(tmp_path / "set")
    for split in SPLITS:
        shutil.make_archive(tmp_path / "parts" / split, "zip", tmp_path / "set" / split)
    assert_same(load(shutil.make_archive(tmp_path / "all", "zip", tmp_path / "parts")))


def test_sheets_and_lists_of_other_names_can_be_mapped(tmp_path):
    writers.write_voc(tmp_path / "voc")
    lists = tmp_path / "voc/ImageSets/Main"
    (lists / "test.txt").rename(lists / "holdout.txt")
    put(lists / "Text_train.txt", "twin -1")
    assert_same(load(tmp_path / "voc", split_names={"holdout": "test"}))

    writers.write_workbook(tmp_path / "excel")
    workbook = load_workbook(path := tmp_path / "excel/boxes.xlsx")
    workbook["TEST"].title = "Holdout"
    workbook.save(path)
    assert_same(load(path, split_names={"holdout": "test"}))
    workbook["VALID"]["A3"] = "Bild"
    workbook.save(path)
    with pytest.raises(InputError, match="the sheet VALID has no header"):
        load(path)


def test_merged_cells_and_a_row_of_totals(tmp_path):
    header, *rows = writers.table_rows()
    seen = set()
    rows = [[*row[:-1], "" if row[0] in seen else seen.add(row[0]) or row[-1]] for row in rows]
    writers.write_csv(tmp_path, [header, *rows, ["Total", "", "", "", 1, 2, 3, len(PAGES)]])
    assert_same(load(tmp_path), warnings=["left out as a row of totals"])
