"""Small data sets in the shapes that document teams have. Each once gave a wrong answer."""

import json
from pathlib import Path
from xml.etree import ElementTree

import pytest

from templateleak_core import load

CASES = Path(__file__).parent.parent / "cases"
GATE = "--fail-above=0.05"
slow = pytest.mark.slow


@pytest.mark.parametrize(
    ("case", "options", "status", "pages", "documents", "boxes", "overlap"),
    [
        ("azure-labels", ["--signal=layout"], 0, 5, 5, 15, (1, 2)),
        ("class-case-in-table/boxes.csv", ["--signal=layout"], 0, 3, 3, 9, (1, 1)),
        ("coco-polygon-only", [], 0, 5, 5, 30, (1, 2)),
        ("donut-ground-truth", ["--field=company"], 0, 5, 5, 20, (1, 2)),
        ("nested-fields", ["--field=company"], 0, 5, 5, 10, (1, 2)),
        ("second-format-ignored", [], 0, 5, 5, 30, (1, 2)),
        pytest.param("hf-arrow", [], 0, 5, 5, 30, (1, 2), marks=slow),
        pytest.param("hf-fraction-boxes", [], 0, 5, 5, 30, (1, 2), marks=slow),
        pytest.param(
            "images-beside-pdfs", ["--signal=image", GATE], 1, 7, 7, 0, (1, 3), marks=slow
        ),
        pytest.param("labelme", [GATE], 1, 5, 5, 20, (1, 2), marks=slow),
        pytest.param("multipage-tiff", [GATE], 1, 8, 4, 0, (2, 4), marks=slow),
        pytest.param("parquet-shard-as-document", [], 0, 5, 5, 30, (1, 2), marks=slow),
        pytest.param("ppocr-label", [GATE], 1, 5, 5, 20, (1, 2), marks=slow),
        pytest.param("rvl-cdip-lists", [], 0, 5, 5, 0, (1, 2), marks=slow),
    ],
)
def test_audit(run, case, options, status, pages, documents, boxes, overlap):
    found_status, printed, _ = run("audit", CASES / case, *options, "--json")
    found = json.loads(printed)
    dataset = found["dataset"]
    assert (found_status, dataset["pages"]["loaded"]) == (status, pages)
    assert sum(split["documents"] for split in dataset["splits"].values()) == documents
    assert (dataset["boxes"]["loaded"], dataset["files"]["left_out"]) == (boxes, [])
    assert (found["overlap"]["overlap_pages"], found["overlap"]["test_pages"]) == overlap


def test_a_nested_size_is_the_pages_size():
    dataset = load(CASES / "nested-fields")
    assert (dataset.page_sizes.tolist(), list(dataset.fields)) == (
        [[200, 260]] * 5,
        ["entities.company"],
    )
    assert dataset.boxes.xywh[dataset.boxes.rows(3)][0].tolist() == [75, 15, 42, 19]


@pytest.mark.parametrize(
    ("file", "name", "encoding"),
    [
        ("russian.csv", "Подпись", "Windows-1251"),
        ("chinese.csv", "签名", "GB18030"),
        ("french.csv", "Société", "Windows-1252"),
    ],
)
def test_excels_encodings_are_read_and_named(run, file, name, encoding):
    path = CASES / "windows-encodings" / file
    dataset = json.loads(run("audit", path, "--json")[1])["dataset"]
    assert (list(dataset["classes"]), dataset["files"]["encodings"]) == ([name], {file: encoding})
    assert f"Read as {encoding}: {file}." in run("audit", path)[1]


def test_pictures_of_one_name_in_two_folders_are_two_documents(run):
    assert len(load(CASES / "label-studio-same-name").document_table) == 4
    status, printed, _ = run("split", CASES / "label-studio-same-name", "--json")
    assert (status, json.loads(printed)["groups"]) == (0, 3)


@slow
def test_a_cvat_export_has_the_new_subsets(run, tmp_path):
    assert len(load(CASES / "cvat-xml").boxes.classes) == 20
    assert "from 50% to 0%" in run("split", CASES / "cvat-xml", "--out", tmp_path / "o")[1]
    images = (tree := ElementTree.parse(tmp_path / "o/annotations.xml")).findall("image")
    tasks = {task.findtext("id"): task.findtext("subset") for task in tree.iter("task")}
    assert all(tasks[image.get("task_id")] == image.get("subset") for image in images)
    subsets = {image.get("name"): image.get("subset") for image in images}
    assert (len(subsets), subsets["a.png"]) == (5, subsets["x.png"])
    assert all(
        (tmp_path / "o/images" / subset / name).is_file() for name, subset in subsets.items()
    )


@slow
def test_a_darknet_export_has_new_lists_that_obj_data_names(run, tmp_path):
    assert run("split", CASES / "darknet-export", "--out", tmp_path / "data")[0] == 0
    settings = dict(
        line.split(" = ") for line in (tmp_path / "data/obj.data").read_text().splitlines()
    )
    assert (settings["train"], settings["test"]) == ("data/train.txt", "data/test.txt")
    # Darknet runs in the folder above `data`.
    lists = [(tmp_path / settings[key]).read_text().split() for key in ("train", "valid", "test")]
    pictures = [tmp_path / line for lines in lists for line in lines]
    assert sorted(path.stem for path in pictures if path.is_file()) == list("abcxy")
    assert not (tmp_path / "data/.left-over").exists()


@slow
@pytest.mark.parametrize(("case", "metric"), [("donut-ground-truth", "f1"), ("labelme", "map")])
def test_the_lookup_baseline_does_the_task_that_the_data_set_is_for(run, case, metric):
    status, printed, errors = run("evaluate", CASES / case, "--lookup", "--signal=layout", "--json")
    assert (status, json.loads(printed)["metric"], "--metric" in errors) == (0, metric, False)
