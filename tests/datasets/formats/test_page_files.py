"""What is particular to VOC, SROIE, Label Studio, Hugging Face rows and plain images."""

import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image

from templateleak_core import audit, load
from templateleak_core.datasets.words.reading import annotated_text
from tests.builders import coco, write_json, write_shard
from tests.datasets.formats import writers
from tests.datasets.formats.same_audit import assert_same
from tests.datasets.formats.writers import PAGES, picture, put


def test_voc_beside_its_images_with_stale_file_names(tmp_path):
    writers.pictures(tmp_path, "{split}/{name}.png")
    for split, name, boxes in PAGES:
        put(tmp_path / split / f"{name}.xml", writers.voc_xml("lease", boxes))
    dataset = load(tmp_path)
    assert_same(dataset)
    assert dataset.page_table["image"].is_unique


def test_xml_loads_no_entities(tmp_path):
    writers.write_voc(tmp_path / "set")
    secret = put(tmp_path / "secret", "SECRET")
    page = "<annotation><object><name>&e;</name></object></annotation>"
    put(tmp_path / "set/Annotations/x.xml", f'<!DOCTYPE a [<!ENTITY e SYSTEM "{secret}">]>{page}')
    assert_same(load(tmp_path / "set"), warnings=["x.xml: declares XML entities"])


@pytest.mark.parametrize(
    ("box", "key"),
    [
        ("{split}/box/{name}.csv", "{split}/key/{name}.json"),
        ("0325updated.task1{split}(626p)/{name}.txt", "0325updated.task2{split}(626p)/{name}.txt"),
    ],
)
def test_sroie_layouts(box, key, tmp_path):
    writers.write_sroie(tmp_path, box, key)
    first = tmp_path / box.format(split="train", name="lease")
    put(first.with_stem("lease(1)"), first.read_bytes())
    dataset = load(tmp_path)
    assert_same(dataset, warnings=["1 file left out as a second file"])
    assert set(dataset.fields["company"]) == {name for _, name, _ in PAGES}


def test_label_studio_ocr_rotation_and_several_annotations(tmp_path):
    size, place = (
        {"original_width": 200, "original_height": 100},
        {"x": 50, "y": 20, "width": 10, "height": 40},
    )
    values = [place | {"rotation": 90}, place | {"labels": ["Date"]}, place | {"text": ["1 May"]}]
    annotations = [
        {"result": [{"id": "r", "value": value} | size for value in values], "ground_truth": True},
        {"result": []},
    ]
    data = {"ocr": "/data/local-files/?d=scans%5Ca.png", "vendor": "Acme"}
    dataset = load(
        write_json(tmp_path / "e.json", [{"id": 7, "annotations": annotations, "data": data}])
    )
    assert dataset.boxes.xywh.tolist() == [pytest.approx([60, 20, 40, 20])]
    assert (dataset.page_name(0), dataset.classes, annotated_text(dataset, 0)) == (
        "a.png",
        ("Date",),
        "1 May",
    )
    assert dataset.fields["vendor"].tolist() == ["Acme"]
    assert "several annotations" in dataset.warnings[0]


def test_tagged_words_become_entities_that_the_questions_signal_reads(tmp_path):
    names = {"feature": {"names": ["O", "B-QUESTION", "I-QUESTION"]}}
    metadata = {"huggingface": json.dumps({"info": {"features": {"ner_tags": names}}})}
    for split, answer in (("train", "Ann"), ("test", "Bob")):
        row = {"words": ["Full", "name:", answer], "ner_tags": [1, 2, 0]}
        row["bboxes"] = [[100, 100, 200, 150], [210, 100, 500, 150], [600, 100, 700, 150]]
        table = pa.Table.from_pylist([row]).replace_schema_metadata(metadata)
        pq.write_table(table, tmp_path / f"{split}.parquet")
    dataset = load(tmp_path)
    assert (dataset.classes, annotated_text(dataset, 0)) == (
        ("other", "question"),
        "Full name:\nAnn",
    )
    assert dataset.page_boxes(0)[0].tolist() == pytest.approx([0.1, 0.1, 0.4, 0.05])
    assert audit(dataset, signal="questions").overlap.fraction == 1


def test_corners_in_parquet_are_noticed(tmp_path):
    objects = {"bbox": [[400, 500, 590, 700]], "category": [0]}
    row = {"file_name": "a", "width": 600, "height": 800, "objects": objects}
    dataset = load(write_shard(tmp_path / "a.parquet", [row]))
    assert dataset.boxes.xywh.tolist() == [[400, 500, 190, 200]]
    assert "read as left, top, right, bottom" in dataset.warnings[0]


def test_coco_text_and_metadata_and_a_pdfs_text_layer(tmp_path, demo):
    content = coco({"a": [(0, 1, 1, 5, 5)] * 2}, vendor=["Acme"], date_captured=["2024"])
    content["annotations"][1]["text"] = "Total"
    dataset = load(write_json(tmp_path / "a.json", content))
    assert (dataset.boxes.texts.to_pylist(), dataset.fields["vendor"][0]) == (
        [None, "Total"],
        "Acme",
    )
    assert list(dataset.fields) == ["vendor"]
    assert "Page 1" in " ".join(demo.words(0)["text"])


@pytest.mark.parametrize(
    ("stated", "shown"), [(None, (20, 40)), ((20, 40), (20, 40)), ((40, 20), (40, 20))]
)
def test_an_exif_rotated_image_is_shown_as_its_boxes_were_drawn(stated, shown, tmp_path):
    (exif := Image.Exif())[0x0112] = 6
    put(tmp_path / "a.jpg", picture("a", (40, 20), "JPEG", exif=exif))
    width, height = stated or (None, None)
    write_json(
        tmp_path / "a.json", coco({"a.jpg": [(0, 1, 1, 5, 5)]}, width=[width], height=[height])
    )
    dataset = load(tmp_path)
    assert tuple(dataset.page_sizes[0]) == dataset.page_image(0, 40).size == shown


def test_twins_with_no_size_at_all_still_match(tmp_path):
    writers.write_funsd(tmp_path)
    for image in tmp_path.rglob("*.png"):
        image.unlink()
    dataset = load(tmp_path)
    assert audit(dataset, signal="layout").overlap.overlap_pages == 2
    assert "the size is a guess" in dataset.warnings[0]


@pytest.mark.slow
def test_a_plain_folder_of_images_has_its_copies_found(tmp_path):
    for file, look in [
        ("train/a.png", "a"),
        ("train/b.png", "b"),
        ("TEST/c.PNG", "a"),
        ("TEST/d.png", "d"),
    ]:
        put(tmp_path / file, picture(look))
    put(tmp_path / "labels.xml", "<other/>")
    dataset = load(tmp_path)
    result = audit(dataset).to_dict()
    assert (dataset.format, result["overlap"]) == ("images", None)  # The pictures are blank.
    assert result["leaks"]["same_file"] == {"pages": 1, "examples": [["a.png", "c.PNG"]]}
    assert "in no format that TemplateLeak reads: labels.xml" in dataset.warnings[0]
