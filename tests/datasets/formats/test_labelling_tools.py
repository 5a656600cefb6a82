"""What each labelling tool and benchmark can hold beyond a page of upright boxes."""

import gzip
import json
import shutil

import pytest
from datasets import ClassLabel, Dataset, DatasetDict, Features, Image, List, Value, load_from_disk
from pycocotools import mask

from templateleak_core import InputError, load, resplit
from templateleak_core.datasets.files import archives
from templateleak_core.datasets.files.text import PAGE_FILE_BYTES, SET_FILE_BYTES
from templateleak_core.datasets.formats import shard_rows
from templateleak_core.scoring.registry import main_task
from tests.builders import coco, write_shard
from tests.datasets.formats import writers
from tests.datasets.formats.same_audit import assert_same
from tests.datasets.formats.writers import CLASSES, SPLITS, WRITERS, dump, picture, plain_pdf, put
from tests.datasets.loading.test_pictures import write_tiff

TWIN, LEASE = SPLITS["test"]["twin"], SPLITS["train"]["lease"]


def boxes_of(dataset, page=0):
    return dataset.boxes.xywh[dataset.boxes.rows(page)].round(4).tolist()


def test_cvats_shapes_become_upright_boxes(tmp_path):
    shapes = """
    <box label="Text" xtl="10" ytl="40" xbr="110" ybr="60" rotation="90.00">
      <attribute name="Text">Total</attribute></box>
    <polygon label="Text" points="5,6;50,9;20,70"/>
    <ellipse label="Text" cx="100" cy="100" rx="30" ry="10"/>
    <mask label="Text" rle="1, 2" left="7" top="8" width="9" height="10"/>
    <tag label="invoice"/></image>"""
    put(tmp_path / "annotations.xml", writers.cvat_xml([("a", [], "")]).replace("</image>", shapes))
    dataset = load(tmp_path)
    assert boxes_of(dataset) == [[50, 0, 20, 100], [5, 6, 45, 64], [70, 90, 60, 20], [7, 8, 9, 10]]
    assert (dataset.boxes.texts[0].as_py(), dataset.fields["class"][0]) == ("Total", "invoice")
    put(tmp_path / "annotations.xml", '<annotations><track id="0"/></annotations>')
    with pytest.raises(InputError, match="holds tracks"):
        load(tmp_path)


def test_labelmes_shapes_and_a_renamed_picture(tmp_path):
    content = json.loads(writers.labelme_json("old name", []))
    content["shapes"] = [
        {"label": "stamp", "points": [[100, 100], [130, 140]], "shape_type": "circle"},
        {"label": "Stamp", "points": [[5, 6], [50, 9], [20, 70]], "shape_type": "polygon"},
    ]
    put(tmp_path / "a.json", dump(content))
    put(tmp_path / "a.jpg", picture("a"))
    dataset = load(tmp_path)
    assert boxes_of(dataset) == [[50, 50, 100, 100], [5, 6, 45, 64]]
    assert (dataset.page_name(0), dataset.has_pictures, len(dataset.classes)) == ("a.jpg", True, 1)


def test_paddles_paths_may_name_a_folder_that_has_been_renamed(tmp_path):
    for split, boxes in (("train", TWIN), ("test", LEASE)):
        put(tmp_path / split / "1.png", picture(split))
        put(tmp_path / split / "Label.txt", writers.paddle_line("train/1.png", boxes))
    dataset = load(tmp_path)
    assert [dataset.images[i] for i in dataset.page_table["image"]] == ["train/1.png", "test/1.png"]


def test_azure_joins_a_labels_words_and_a_tables_rows(tmp_path):
    def word(page, text, x):
        return {"page": page, "text": text, "boundingBoxes": [[x, 0.1, x + 0.1, 0.1, x, 0.2]]}

    labels = [
        {"label": "Name~1Title", "value": [word(1, "Ada", 0.1), word(1, "Byron", 0.3)]},
        *({"label": f"Items/{row}/Price", "value": [word(2, "1", 0.5)]} for row in (0, 11)),
        {"label": "Empty", "value": []},
    ]
    plain_pdf(tmp_path / "a.pdf", pages=3)
    put(tmp_path / "a.pdf.labels.json", dump({"document": "a.pdf", "labels": labels}))
    dataset = load(tmp_path)
    assert (dataset.box_counts.tolist(), dataset.classes) == (
        [1, 2, 0],
        ("Items/Price", "Name/Title"),
    )
    assert (boxes_of(dataset), dataset.boxes.texts[0].as_py()) == ([[60, 80, 180, 80]], "Ada Byron")
    assert main_task(dataset).key == "f1"


def test_docile_without_its_pdfs_and_with_a_withheld_test_split(tmp_path):
    put(tmp_path / "annotations/a.json", writers.docile_json(TWIN, LEASE))
    put(tmp_path / "annotations/b.json", dump({"metadata": {"page_sizes_at_200dpi": [[17, 22]]}}))
    put(tmp_path / "annotations/c.json", writers.docile_json(TWIN))
    lists = {"train": ["a"], "trainval": ["a"], "test": ["b"], "synthetic-chunk-0": ["c"]}
    for name, ids in lists.items():
        put(tmp_path / f"{name}.json", dump(ids))
    dataset = load(tmp_path)
    assert [dataset.split_name(page) for page in range(4)] == [
        "train",
        "train",
        "test",
        "synthetic",
    ]
    assert dataset.box_counts.tolist() == [10, 10, 0, 10]
    assert dataset.labelled_pages.tolist() == [True, True, False, True]
    assert (len(dataset.document_table), dataset.has_pictures) == (3, False)


def test_vrdu_packed_and_with_several_sets_of_splits(tmp_path):
    writers.write_vrdu(tmp_path)
    lines = tmp_path / "main/dataset.jsonl"
    put(tmp_path / "main/dataset.jsonl.gz", gzip.compress(lines.read_bytes()))
    lines.unlink()
    small = put(
        tmp_path / "few_shot-splits/a.json", dump({"train": ["twin.pdf"], "test": ["deed.pdf"]})
    )
    dataset = assert_same(load(tmp_path), warnings=["2 sets of splits"]).dataset
    assert dataset.words("twin.pdf#1")["text"].tolist() == ["née"] * 10
    assert load(tmp_path, splits=small).summary()["pages"].tolist() == [1, 1, 7]


@pytest.mark.slow
@pytest.mark.usefixtures("no_picture_is_read")
def test_a_labelled_pdf_that_leaks_on_one_page_is_dropped_whole(tmp_path):
    documents = {"train/a": [TWIN], "test/b": [LEASE, TWIN], "test/c": [LEASE[:5]]}
    for name, pages in documents.items():
        plain_pdf(tmp_path / f"set/{name}.pdf", len(pages))
        put(tmp_path / f"set/{name}.pdf.labels.json", writers.azure_json(name, *pages))
    resplit(load(tmp_path / "set"), strategy="filter-test", signal="layout", out=tmp_path / "out")
    assert sorted(f.name for f in (tmp_path / "out/test").iterdir()) == [
        "c.pdf",
        "c.pdf.labels.json",
    ]


@pytest.mark.slow
@pytest.mark.usefixtures("no_picture_is_read")
@pytest.mark.parametrize("form", ["dict", "single"])
def test_what_datasets_saves_is_read_and_it_loads_the_export(form, tmp_path):
    objects = {"bbox": List(List(Value("int32"))), "category": List(ClassLabel(names=CLASSES))}
    features = Features({"image": Image(), "file_name": Value("string"), "objects": objects})

    def table(split):
        rows = [
            {"image": {"bytes": picture(name)}, "file_name": f"{name}.png"}
            | {"objects": writers.objects(boxes) | {"category": [box[0] for box in boxes]}}
            for name, boxes in SPLITS[split].items()
        ]
        return Dataset.from_list(rows, features)

    if form == "dict":
        names = {"train": "train", "validation": "valid", "test": "test"}
        DatasetDict({key: table(split) for key, split in names.items()}).save_to_disk(
            tmp_path / "set"
        )
        table("test").select([0]).save_to_disk(tmp_path / "other")
        (tmp_path / "other/data-00000-of-00001.arrow").rename(tmp_path / "set/test/cache-1f.arrow")
        assert_same(load(tmp_path / "set"))
    else:
        table("test").save_to_disk(tmp_path / "set", num_shards=2)
    shares = {"train": 2, "valid": 1, "test": 1}
    result = resplit(load(tmp_path / "set"), signal="layout", shares=shares, out=tmp_path / "out")
    opened = load_from_disk(tmp_path / "out")
    found = {name: key[:5] for key, rows in opened.items() for name in rows["file_name"]}
    assert found == result.pages().set_index("page")["split"].to_dict()
    assert (opened["test"].features, opened["test"][0]["image"].size) == (features, (600, 800))


def test_donuts_parse_gives_nested_fields_and_a_damaged_one_is_named(tmp_path):
    parse = {"menu": [{"nm": "Tea", "price": 2}, {"nm": "Bun"}], "total": {"total_price": "5,00"}}
    truths = {"a.png": dump({"gt_parse": parse}), "b.png": '{"gt_parse": '}
    lines = (dump({"file_name": name, "ground_truth": truth}) for name, truth in truths.items())
    dataset = load(put(tmp_path / "metadata.jsonl", "\n".join(lines)).parent)
    wanted = {"menu.nm": "Tea; Bun", "menu.price": "2", "total.total_price": "5,00"}
    assert dataset.fields.iloc[0].to_dict() == wanted
    assert dataset.warnings[0].endswith("is not valid JSON, and is left out: b.png.")


@pytest.mark.parametrize(
    "written",
    [
        lambda x, y, w, h: [x, y, w, h],
        lambda x, y, w, h: [x, y, x + w, y + h],
        lambda x, y, w, h: [x + w / 2, y + h / 2, w, h],
    ],
    ids=["corner and size", "corners", "centre and size"],
)
def test_fractions_are_read_the_same_way_in_every_shard(written, tmp_path):
    """The one box of the test shard would fit its page under any of the three readings."""
    pages = {"train": [[60, 80, 120, 40], [300, 600, 290, 190]], "test": [[60, 80, 120, 40]]}
    for split, boxes in pages.items():
        objects = {"bbox": [writers.fractions(written(*box)) for box in boxes]}
        row = {"file_name": split, "image_size": {"width": 600, "height": 800}}
        objects["category"] = [0] * len(boxes)
        write_shard(tmp_path / f"{split}.parquet", [row | {"objects": objects}])
    dataset = load(tmp_path)
    assert [boxes_of(dataset, page) for page in (0, 1)] == list(pages.values())


@pytest.mark.parametrize("ids", [int, str])
def test_a_coco_mask_with_no_box_gets_the_box_that_pycocotools_gives(ids, tmp_path):
    polygons = [[10, 20, 50, 20, 50, 60, 10, 60], [70, 5, 90, 5, 90, 30, 70, 30]]
    runs = mask.merge(mask.frPyObjects(polygons, 640, 640))
    content = coco({"a.png": [(0, 1, 2, 3, 4)] * 4})
    masks = polygons, runs | {"counts": runs["counts"].decode()}, polygons, polygons
    for entry, found, box in zip(
        content["annotations"], masks, ([], None, [0] * 4, [1, 2, 3, 4]), strict=True
    ):
        entry |= {"segmentation": found, "bbox": box, "id": ids(entry["id"])}
    wanted = [mask.toBbox(runs).tolist()] * 3 + [[1, 2, 3, 4]]
    assert boxes_of(load(put(tmp_path / "boxes.json", dump(content)))) == wanted


def test_typed_classes_agree_unless_they_are_letters_or_numbers(tmp_path):
    names = ["Total", "total", "a", "A", "Box 1.2", "Box 12"]
    lines = "".join(f"p,{name},1,2,3,4\n" for name in names)
    dataset = load(put(tmp_path / "boxes.csv", f"file,class,x,y,w,h\n{lines}"))
    assert sorted(dataset.classes) == ["A", "Box 1.2", "Box 12", "Total", "a"]


@pytest.mark.parametrize("name", ["yolo", "voc", "paddleocr"])
def test_batches_that_number_their_pages_alike_are_not_one_document(name, tmp_path):
    for batch, boxes in (("march", TWIN), ("april", LEASE)):
        put(tmp_path / f"train/{batch}/scan.png", picture(batch))
        file, text = {
            "yolo": ("scan.txt", writers.yolo_lines(boxes)),
            "voc": ("scan.xml", writers.voc_xml("scan", boxes)),
            "paddleocr": ("Label.txt", writers.paddle_line(f"{batch}/scan.png", boxes)),
        }[name]
        put(tmp_path / f"train/{batch}/{file}", text)
    dataset = load(tmp_path)
    assert dataset.document_table["name"].tolist() == [
        "train/april/scan.png",
        "train/march/scan.png",
    ]
    assert not dataset.warnings


def test_ids_that_restart_in_each_label_studio_project_are_not_one_document(tmp_path):
    for split in ("train", "test"):
        task = {"id": 1, "annotations": [], "data": {"pages": [f"{split}-a.png", f"{split}-b.png"]}}
        put(tmp_path / f"{split}.json", dump([task]))
    dataset = load(tmp_path)
    assert (len(dataset.document_table), len(dataset.shared_documents)) == (2, 0)


@pytest.mark.parametrize(
    ("name", "file", "limit"),
    [
        ("labelme", "test/json/twin.json", PAGE_FILE_BYTES),
        ("azure", "test/twin.pdf.labels.json", PAGE_FILE_BYTES),
        ("docile", "annotations/twin.json", PAGE_FILE_BYTES),
        ("cord", "test/json/twin.json", PAGE_FILE_BYTES),
        ("coco", "test2017/twin.hocr", PAGE_FILE_BYTES),
        ("cvat", "annotations.xml", SET_FILE_BYTES // 4),
        ("paddleocr", "test/Label.txt", SET_FILE_BYTES),
        ("vrdu", "main/dataset.jsonl", SET_FILE_BYTES),
        ("imagefolder donut", "test/metadata.jsonl", SET_FILE_BYTES),
    ],
)
def test_a_file_past_its_limit_is_refused_by_its_size(name, file, limit, tmp_path):
    WRITERS[name](tmp_path)
    with (tmp_path / file).open("ab") as opened:
        opened.truncate(limit + 1)  # A sparse file, which takes no room.
    try:
        message = " ".join(load(tmp_path).warnings)
    except InputError as error:
        message = str(error)
    assert f"{file}: is over {limit >> 20:,} MiB" in message


def test_the_other_limits(tmp_path, monkeypatch):
    WRITERS["arrow"](tmp_path / "arrow")
    monkeypatch.setattr(shard_rows, "MAX_ROWS", 3)
    with pytest.raises(InputError, match="has over 3 rows"):
        load(tmp_path / "arrow")
    put(tmp_path / "vrdu/meta.json", "{}")
    put(tmp_path / "vrdu/dataset.jsonl.gz", gzip.compress(b" " * (2 << 20)))
    monkeypatch.setattr(archives, "_ALWAYS_ALLOWED_BYTES", 1 << 20)
    with pytest.raises(InputError, match="over 200 times its size"):
        load(tmp_path / "vrdu")
    sizes = {"page_sizes_at_200dpi": [[1, 1]] * 10_001}
    put(tmp_path / "docile/annotations/a.json", dump({"metadata": sizes}))
    with pytest.raises(InputError, match="over 10,000 pages"):
        load(tmp_path / "docile")


@pytest.mark.slow
@pytest.mark.usefixtures("no_picture_is_read")
def test_ppocrlabels_crops_are_not_pages_and_do_not_take_their_place_in_an_export(tmp_path):
    writers.write_paddle(tmp_path / "set")
    for split, pages in SPLITS.items():
        crops = [f"crop_img/{name}_crop_0.jpg" for name in pages]
        put(tmp_path / f"set/{split}/rec_gt.txt", "".join(f"{crop}\tnée\n" for crop in crops))
        for crop in crops:
            put(tmp_path / "set" / split / crop, picture(crop))
    resplit(assert_same(load(tmp_path / "set")).dataset, signal="layout", out=tmp_path / "out")
    written = load(tmp_path / "out")
    assert sorted(written.page_table["name"]) == sorted(f"{n}.png" for _, n, _ in writers.PAGES)
    assert not written.findings.unread and (tmp_path / "out/.left-over/test/rec_gt.txt").exists()


@pytest.mark.slow
@pytest.mark.usefixtures("no_picture_is_read")
def test_a_cvat_project_with_no_splits_gets_a_folder_for_each_subset(tmp_path):
    writers.pictures(tmp_path / "set", "images/default/{name}.png")
    pages = [(name, boxes, 'subset="default"') for _, name, boxes in writers.PAGES]
    put(tmp_path / "set/annotations.xml", writers.cvat_xml(pages, "project"))
    resplit(load(tmp_path / "set"), signal="layout", out=tmp_path / "out")
    written = load(tmp_path / "out")
    paths = [written.images[image] for image in written.page_table["image"]]
    assert paths == [f"images/{written.split_name(p)}/{written.page_name(p)}" for p in range(9)]


@pytest.mark.slow
@pytest.mark.usefixtures("no_picture_is_read")
@pytest.mark.parametrize("listing", ["metadata.csv", "lists"])
def test_pdfs_that_a_table_or_a_list_names_are_read_once_with_their_field(listing, tmp_path):
    for split in ("train", "test"):
        paths = [f"{split}{letter}/invoice.pdf" for letter in "abc"]
        for path in paths:
            file = writers.plain_pdf(tmp_path / "set" / split / path, pages=2)
            put(file, file.read_bytes() + f"%{path}".encode())
        rows = "".join(f"{path},{path[:-12]}\n" for path in paths)
        if listing == "lists":
            put(tmp_path / f"set/{split}.txt", rows)
        else:
            put(tmp_path / "set" / split / listing, f"file_name,class\n{rows}")
    resplit(load(tmp_path / "set"), signal="layout", out=tmp_path / "out")
    for dataset in (load(tmp_path / "set"), load(tmp_path / "out")):
        folders = [dataset.files[file].split("/")[1] for file in dataset.page_files]
        assert (len(dataset), dataset.fields["class"].tolist()) == (12, folders)


def test_a_listed_picture_that_is_missing_does_not_take_anothers(tmp_path):
    put(tmp_path / "images/acme/2.png", picture("acme"))
    for split, folder in (("train", "acme"), ("test", "initech")):
        put(tmp_path / f"{split}.txt", f"{folder}/2.png 1\n")
    assert load(tmp_path).pictured_pages.tolist() == [True, False]


def test_a_list_of_part_of_a_splits_folder_hides_no_picture(tmp_path):
    writers.pictures(tmp_path, "{split}/{name}.png")
    put(tmp_path / "train.txt", "train/lease.png\n")
    assert load(tmp_path).summary()["pages"].tolist() == [4, 1, 4]


def test_a_shards_long_tiff_and_a_missing_split_count_as_unread(tmp_path):
    tiff = write_tiff(tmp_path / "fax.tif", 10, 20).read_bytes()
    write_shard(tmp_path / "shards/test.parquet", [{"image": {"bytes": tiff, "path": None}}])
    assert load(tmp_path / "shards").findings.unread == {"test.parquet": "test"}
    WRITERS["arrow"](tmp_path / "arrow")
    shutil.rmtree(tmp_path / "arrow/test")
    assert load(tmp_path / "arrow").findings.unread == {"test": None}
