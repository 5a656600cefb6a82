"""A folder may mix formats. A page is read once, and an export gives each format back."""

import json

import pytest
from PIL import Image

from templateleak_core import audit, evaluate, load, resplit
from tests.datasets.formats import writers
from tests.datasets.formats.same_audit import assert_same
from tests.datasets.formats.writers import PAGES, SPLITS, picture, put
from tests.datasets.words.pages import DELIVERY, LIBRARY, scan, write_pdf


def reasons(dataset):
    return set(dataset.left_out()["reason"])


@pytest.mark.parametrize("second", ["yolo", "voc", "cvat", "labelme", "table"])
def test_a_copy_in_another_format_is_not_counted_twice(second, tmp_path):
    writers.write_coco(tmp_path / "first")
    writers.WRITERS[second](tmp_path / "second")
    dataset = assert_same(load(tmp_path)).dataset
    assert "its pages are already read from another format" in reasons(dataset)
    assert not dataset.findings.unread


def test_a_page_annotated_in_two_splits_and_two_formats_is_a_leak(tmp_path):
    writers.write_coco(tmp_path)
    put(tmp_path / "test/lease.xml", writers.voc_xml("lease", SPLITS["train"]["lease"]))
    pages = audit(load(tmp_path), signal="layout").pages()
    assert pages.query("page == 'lease.png' and split == 'test'")["slice"].tolist() == ["overlap"]


def test_lists_give_their_splits_to_another_formats_pages(tmp_path):
    writers.pictures(tmp_path, "images/{name}.png")
    for _, name, boxes in PAGES:
        put(tmp_path / f"json/{name}.json", writers.labelme_json(name, boxes))
    for split, pages in SPLITS.items():
        put(tmp_path / f"{split}.txt", "".join(f"images/{name}.png\n" for name in pages))
    assert_same(load(tmp_path))


def test_a_damaged_second_format_is_named_and_loses_nothing_else(tmp_path):
    writers.write_coco(tmp_path)
    put(tmp_path / "test/more/annotations.xml", "<annotations><image")
    dataset = assert_same(load(tmp_path), warnings=["annotations.xml: not valid XML"]).dataset
    assert dataset.findings.unread == {"test/more/annotations.xml": "test"}


@pytest.mark.slow
def test_pictures_drawn_from_a_pdf_are_not_pages_but_others_of_its_name_are(tmp_path):
    for name in ("lease", "001", "002"):
        write_pdf(put(tmp_path / f"train/{name}.pdf", ""), DELIVERY)
    for name, lines in (("lease_page_1", DELIVERY), ("001", DELIVERY), ("002", LIBRARY)):
        scan(lines).save(put(tmp_path / f"train/pictures/{name}.png", ""))
    dataset = load(tmp_path)
    assert sorted(dataset.page_table["name"]) == [
        "001.pdf#1",
        "002.pdf#1",
        "002.png",
        "lease.pdf#1",
    ]
    assert reasons(dataset) == {"it is another form of a page that is read"}


@pytest.mark.slow
def test_pictures_in_splits_are_read_and_not_the_unsplit_pdfs_that_they_came_from(tmp_path):
    for split, lines in (("train", DELIVERY), ("test", LIBRARY)):
        write_pdf(put(tmp_path / f"sources/{lines[1][0]}.pdf", ""), lines)
        scan(lines).save(put(tmp_path / f"{split}/{lines[1][0]}-0.png", ""))
    dataset = load(tmp_path)
    assert (dataset.format, len(dataset), dataset.splits) == ("images", 2, ("train", "test"))


def test_only_a_pages_own_mask_is_taken_for_one(tmp_path):
    writers.write_coco(tmp_path)
    for name in ("twin_mask.png", "face mask order.png"):
        put(tmp_path / "test" / name, picture(name))
    assert load(tmp_path).left_out()["file"].tolist() == ["test/twin_mask.png"]


def test_the_pdfs_that_annotated_pictures_came_from_are_not_pages(tmp_path):
    writers.write_coco(tmp_path)
    writers.plain_pdf(tmp_path / "train2017/lease.pdf")
    assert reasons(assert_same(load(tmp_path)).dataset) == {
        "it is another form of a page that is read"
    }


@pytest.fixture
def partly_labelled(tmp_path):
    """The test split also has a batch of pictures that nobody has labelled."""
    writers.write_coco(tmp_path / "set")
    for name in ("photo", "fax"):
        put(tmp_path / f"set/test/{name}.png", picture(name))
    return load(tmp_path / "set")


def test_unlabelled_pages_are_read_but_no_model_is_scored_on_them(partly_labelled, tmp_path):
    dataset = partly_labelled
    assert (len(dataset), int((~dataset.labelled_pages).sum())) == (len(PAGES) + 2, 2)
    pages = SPLITS["test"] | {"photo": SPLITS["test"]["twin"]}
    found = [
        {"file_name": f"{name}.png", "category_id": box[0], "bbox": box[1:]}
        | {"image_id": f"{name}.png", "score": 0.9 if name == "photo" else 0.5}
        for name, boxes in pages.items()
        for box in boxes
    ]
    scores = evaluate(dataset, put(tmp_path / "model.json", json.dumps(found)), signal="layout")
    assert scores.models[0].slices["full"].score == pytest.approx(1)


@pytest.mark.slow
@pytest.mark.usefixtures("no_picture_is_read")
def test_unlabelled_pages_survive_an_export(partly_labelled, tmp_path):
    resplit(partly_labelled, signal="layout", out=tmp_path / "out")
    written = load(tmp_path / "out")
    unlabelled = written.page_table["name"][~written.labelled_pages]
    assert (len(written), sorted(unlabelled)) == (len(PAGES) + 2, ["fax.png", "photo.png"])
    converted = resplit(partly_labelled, signal="layout", out=tmp_path / "yolo", format="yolo")
    assert len(load(tmp_path / "yolo")) == len(PAGES)
    assert any("leaves out 2 unlabelled pages" in warning for warning in converted.warnings)


def test_a_signal_that_needs_labels_does_not_call_unlabelled_pages_empty(partly_labelled):
    table = audit(partly_labelled, signal="layout").not_compared.table()
    assert table.to_numpy().tolist() == [
        [n, "test", "it has no labels"] for n in ("fax.png", "photo.png")
    ]


def test_pages_of_one_name_and_one_size_in_bytes_may_differ(tmp_path):
    writers.write_coco(tmp_path)
    put(tmp_path / "test/batch2/twin.png", picture("twin")[:-1] + b"!")
    put(tmp_path / "test/batch2/twin.xml", writers.voc_xml("twin", SPLITS["train"]["lease"]))
    assert len(load(tmp_path)) == len(PAGES) + 1


def test_a_second_format_may_name_its_pages_like_results_but_predictions_are_left_out(tmp_path):
    writers.write_coco(tmp_path)
    put(
        tmp_path / "test/batch2/lab_result.xml",
        writers.voc_xml("lab_result", SPLITS["valid"]["deed"]),
    )
    put(tmp_path / "predictions/twin.xml", writers.voc_xml("twin", SPLITS["valid"]["deed"]))
    dataset = load(tmp_path)
    assert (len(dataset), list(dataset.findings.left_out)) == (
        len(PAGES) + 1,
        ["predictions/twin.xml"],
    )


def test_a_class_may_be_called_label_but_a_folder_of_masks_is_none(tmp_path):
    writers.plain_pdf(tmp_path / "train/a.pdf")
    for file in ("label/dhl.png", "images/p1.png", "masks/p1.png", "masks/order.png"):
        put(tmp_path / "train" / file, picture(file))
    assert list(load(tmp_path).findings.left_out) == ["train/masks/p1.png"]


@pytest.mark.slow
@pytest.mark.usefixtures("no_picture_is_read")
def test_pdfs_tiffs_and_photographs_are_exported_together(tmp_path):
    for split in ("train", "test"):
        write_pdf(put(tmp_path / f"set/{split}/{split}-form.pdf", ""), [(split, 9, 30)])
        pages = [scan(DELIVERY), scan([(split, 9, 30)])]
        pages[0].save(
            tmp_path / f"set/{split}/{split}-fax.tif", save_all=True, append_images=pages[1:]
        )
        Image.effect_noise((64, 64), 60).save(tmp_path / f"set/{split}/{split}-photo.webp")
    source = load(tmp_path / "set")
    result = resplit(source, signal="image", strategy="filter-test", out=tmp_path / "filtered")
    dropped = result.pages().query("split == 'dropped'")["page"].tolist()
    assert dropped == ["test-fax.tif#1", "test-fax.tif#2"]  # A TIFF stays whole, or goes.
    resplit(source, signal="image", out=tmp_path / "out")
    assert sorted(load(tmp_path / "out").page_table["name"]) == sorted(source.page_table["name"])
