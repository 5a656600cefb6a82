"""A data set that is written with new splits loads again with nothing lost."""

import json
import shutil
import subprocess
import sys
from collections import Counter

import pytest
from pycocotools.coco import COCO

from templateleak_core import audit, load, resplit
from tests.builders import coco, form, write_coco, write_json
from tests.datasets.formats import writers
from tests.datasets.formats.writers import WRITERS, picture, put

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("no_picture_is_read")]

LAYOUTS = WRITERS | {
    "yolo by kind": lambda f: writers.write_yolo(f, "labels/{split}", "images/{split}"),
    "sroie flat": lambda f: writers.write_sroie(
        f, "{split}/box/{name}.csv", "{split}/key/{name}.json"
    ),
}
SHARES = {"train": 3, "valid": 3, "test": 3}


def contents(folder):
    return {f.relative_to(folder): f.read_bytes() for f in folder.rglob("*") if f.is_file()}


def page_counts(dataset, splits, classes=True):
    """Count pages by split, boxes and shade of grey, which is all that tells them apart."""
    found = Counter()
    for page, split in enumerate(splits):
        if split != "dropped":
            names = [dataset.classes[c] for c in dataset.boxes.classes[dataset.boxes.rows(page)]]
            boxes = tuple((dataset.page_boxes(page) * 600 + 0.1).round().ravel())
            shade = dataset.page_image(page, 8).convert("L").getpixel((0, 0))
            found[split, boxes, tuple(names * classes), shade] += 1
    return found


@pytest.mark.parametrize("strategy", ["resplit", "filter-test", "prune-train"])
@pytest.mark.parametrize("name", LAYOUTS)
def test_every_format_comes_back_whole(name, strategy, tmp_path):
    LAYOUTS[name](tmp_path / "set")
    before, source = contents(tmp_path / "set"), load(tmp_path / "set")
    shares = SHARES if strategy == "resplit" else None
    result = resplit(
        source, strategy=strategy, shares=shares, signal="layout", out=tmp_path / "out"
    )
    written = load(tmp_path / "out")
    assert (written.warnings, written.findings.unread) == ((), {})
    assert {part.format for part in written.parts} <= {part.format for part in source.parts}
    found = page_counts(written, audit(written, signal="layout").pages()["split"])
    assert found == page_counts(source, result.pages()["split"])
    assert (result.pages()["split"] != result.pages()["old_split"]).any()
    assert result.after.overlap.overlap_pages == 0
    assert contents(tmp_path / "set") == before


@pytest.mark.parametrize("format", ["coco", "yolo"])
@pytest.mark.parametrize("name", WRITERS)
def test_every_format_converts(name, format, tmp_path):
    WRITERS[name](tmp_path / "set")
    source = load(tmp_path / "set")
    result = resplit(source, shares=SHARES, signal="layout", out=tmp_path / "out", format=format)
    written = load(tmp_path / "out")
    assert written.format == format
    splits = [written.split_name(page) for page in range(len(written))]
    assert page_counts(written, splits) == page_counts(source, result.pages()["split"])


def test_coco_keeps_unknown_keys_and_masks_and_renumbers_ids(tmp_path):
    for split, classes in (("train", ["Text", "Box"]), ("test", ["Box", "Text"])):
        content = coco({f"{split}{n}.png": form(n, 50 + n * len(split)) for n in range(6)}, classes)
        content |= {"info": {"é": 1}, "licenses": [{"id": split}]}
        for entry in content["images"]:
            entry["extra"] = [entry["file_name"]]
            put(
                tmp_path / "set" / split / entry["file_name"],
                picture(entry["file_name"], (640, 640)),
            )
            put(
                tmp_path / "set" / split / "masks" / entry["file_name"],
                f"mask {entry['file_name']}",
            )
        for entry in content["annotations"]:
            owner = content["images"][entry["image_id"]]["file_name"]
            entry |= {"segmentation": {"counts": "a1", "size": [1, 2]}, "of": [owner, classes[0]]}
        write_json(tmp_path / "set" / split / "_annotations.coco.json", content)
    put(tmp_path / "set" / "LICENSE", "terms")
    resplit(load(tmp_path / "set"), signal="layout", out=tmp_path / "out")
    seen = 0
    for split in ("train", "test"):
        folder = tmp_path / "out" / split
        opened = COCO(folder / "_annotations.coco.json")
        assert opened.dataset["info"] == {"é": 1}
        assert len(opened.dataset["licenses"]) == 2
        for entry in opened.anns.values():
            image, seen = opened.imgs[entry["image_id"]], seen + 1
            name = image["file_name"]
            assert entry["of"] == [name, opened.cats[entry["category_id"]]["name"]]
            assert (image["extra"], entry["segmentation"]["counts"]) == ([name], "a1")
            assert (folder / "masks" / name).read_text() == f"mask {name}"
    assert seen == 24
    assert (tmp_path / "out" / "LICENSE").read_text() == "terms"


@pytest.mark.parametrize("name", ["coco", "yolo", "funsd"])
def test_pages_with_one_name_both_survive(name, tmp_path):
    for split in ("train", "test"):
        pages = {f"{n}.png": writers._page(n if n < 3 else f"{split}{n}") for n in range(8)}
        folder = tmp_path / "set" / split
        for file, boxes in pages.items():
            put(folder / ("" if name == "coco" else "images") / file, picture(split + file))
            if name == "yolo":
                put(folder / "labels" / f"{file[0]}.txt", writers.yolo_lines(boxes))
            elif name == "funsd":
                write_json(
                    folder / "annotations" / f"{file[0]}.json", {"form": writers.entities(boxes)}
                )
        if name == "coco":
            write_json(folder / "boxes.json", coco(pages, width=[600] * 8, height=[800] * 8))
    source = load(tmp_path / "set")
    result = resplit(source, signal="layout", out=tmp_path / "out")
    written = load(tmp_path / "out")
    splits = [written.split_name(page) for page in range(16)]
    assert page_counts(written, splits) == page_counts(source, result.pages()["split"])
    assert any("another's name" in warning for warning in result.warnings)
    again = load(tmp_path / "set", splits=tmp_path / "out" / "splits.csv")
    assert [again.split_name(page) for page in range(16)] == result.pages()["split"].tolist()


def test_side_files_and_the_keys_that_name_them_follow_their_page(tmp_path):
    for split in ("train", "test"):
        pages = {f"p{n}.png": form(n if n < 3 else n + 9 * len(split)) for n in range(8)}
        masks = [f"{split}/masks/mask_p{n}_0.png" for n in range(8)]
        write_json(
            tmp_path / "set" / split / "boxes.json",
            coco(pages, mask=masks, was=[m[:-4] for m in masks]),
        )
        for name, mask in zip(pages, masks, strict=True):
            put(tmp_path / "set" / split / name, picture(mask))
            put(tmp_path / "set" / mask, mask[:-4])
    resplit(load(tmp_path / "set"), signal="layout", out=tmp_path / "out")
    images = [
        i
        for s in ("train", "test")
        for i in COCO(tmp_path / "out" / s / "boxes.json").imgs.values()
    ]
    assert [(tmp_path / "out" / i["mask"]).read_text() for i in images] == [
        i["was"] for i in images
    ]
    assert len(images) == 16


def test_an_archive_and_a_set_with_no_splits(tmp_path):
    write_json(tmp_path / "set" / "boxes.json", coco({f"{n}.png": form(n // 2) for n in range(40)}))
    archive = shutil.make_archive(tmp_path / "packed", "zip", tmp_path / "set")
    result = resplit(load(archive), signal="layout", out=tmp_path / "out")
    assert load(tmp_path / "out").summary()["pages"].to_dict() == {
        "train": 32,
        "valid": 4,
        "test": 4,
    }
    assert result.before.overlap is None


def test_splits_csv_alone_gives_the_new_split(demo, demo_folder, tmp_path):
    result = resplit(demo, signal="layout", out=tmp_path / "out")
    again = load(demo_folder, splits=tmp_path / "out" / "splits.csv")
    assert (
        audit(again, signal="layout").pages()["split"].tolist() == result.pages()["split"].tolist()
    )


def test_folds_each_get_a_folder(tmp_path, run):
    pages = {split: {f"{split}{n}.png": form(n) for n in range(12)} for split in ("train", "test")}
    status, out, _ = run(
        "split",
        write_coco(tmp_path / "set", **pages),
        "--signal=layout",
        "--folds",
        3,
        "--out",
        tmp_path / "out",
        "--json",
    )
    folds = json.loads(out)["folds"]
    assert (status, list(folds)) == (0, ["fold-1", "fold-2", "fold-3"])
    tested = []
    for name in folds:
        fresh = audit(load(tmp_path / "out" / name), signal="layout")
        assert fresh.overlap.overlap_pages == 0
        tested += fresh.pages().query("split == 'test'")["page"].tolist()
    assert sorted(tested) == sorted([*pages["train"], *pages["test"]])


OPEN_IN_ULTRALYTICS = """
import json, sys
from templateleak_core.experiments.models.runtime import import_ultralytics
import_ultralytics()
from ultralytics.data import YOLODataset, utils
utils.check_font = lambda font: None  # It would download one.
found = []
for file in sys.argv[1:]:
    data = utils.check_det_dataset(file, autodownload=False)
    labels = [YOLODataset(img_path=data[s], data=data).labels for s in ("train", "val", "test")]
    counts = [[len(pages), sum(len(page["cls"]) for page in pages)] for pages in labels]
    found.append([list(data["names"].values())[:2], counts])
print(json.dumps(found))
"""


def test_ultralytics_opens_it_from_anywhere(tmp_path):
    """ultralytics runs in a child process, since importing it patches PIL."""
    wanted, files = [], []
    for name in ("yolo", "yolo by kind", "coco", "pdf"):
        LAYOUTS[name](tmp_path / name)
        result = resplit(
            load(tmp_path / name),
            signal="layout",
            shares=SHARES,
            out=tmp_path / "out",
            format="yolo",
        )
        files.append((tmp_path / "out").rename(tmp_path / f"{name} moved") / "data.yaml")
        counts = result.summary()[["pages_after", "boxes_after"]].to_numpy().tolist()
        wanted.append([writers.CLASSES, counts])
    printed = subprocess.check_output([sys.executable, "-c", OPEN_IN_ULTRALYTICS, *files])
    assert json.loads(printed.splitlines()[-1]) == wanted


@pytest.mark.parametrize("name", ["irs-forms", "funsd", "sroie"])
def test_public_data_sets_come_out_disjoint(name, real_data, tmp_path):
    source = load(real_data(name))
    resplit(source, signal="layout", out=tmp_path / "out")
    written = load(tmp_path / "out", cache=False)
    assert not audit(written, signal="layout", permutations=1).split_pairs["overlap_pages"].any()
    assert sorted(written.page_table["name"]) == sorted(source.page_table["name"])
    assert (written.summary()["pages"] - source.summary()["pages"]).abs().max() <= 0.02 * len(
        source
    )
