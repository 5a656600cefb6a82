"""Warnings about page names and documents that a data set holds more than once."""

import shutil

from templateleak_core import audit, load
from tests.builders import coco, form, text_field, write_coco, write_json, write_pdf


def test_two_files_that_list_the_same_pages_are_named(tmp_path):
    pages = {"a.png": form(1), "b.png": form(2)}
    for file, listed in [("train", pages), ("test", {"c.png": form(1)}), ("train_old", pages)]:
        write_json(tmp_path / f"{file}.json", coco(listed))
    [warning] = load(tmp_path).warnings
    assert "2 page names of train" in warning
    assert "train.json, train_old.json" in warning


def test_a_name_in_two_splits_is_marked_when_its_boxes_agree_too(tmp_path):
    train = {"a.png": form(1, 2), "b.png": form(3), "c.png": []}
    test = {"a.png": form(2, 1), "b.png": form(4), "c.png": []}
    [warning] = load(write_coco(tmp_path, train=train, test=test)).warnings
    assert warning.startswith("3 page names")
    assert warning.endswith("probably in both: a.png.")


def test_a_pattern_does_not_hide_a_copied_pdf(tmp_path):
    for number, name in enumerate(["train/a-1", "train/a-2", "train/b-1", "test/c-1", "test/d-1"]):
        write_pdf(tmp_path / f"{name}.pdf", [[text_field(f"field{number}")]])
    shutil.copy(tmp_path / "train/a-2.pdf", tmp_path / "test/c-2.pdf")
    shared = load(tmp_path, document_pattern=r"^(\w)-").shared_documents
    assert shared[["name", "split"]].to_numpy().tolist() == [["a", "train"], ["c", "test"]]


def test_pdfs_of_one_name_in_one_split_keep_their_folders(tmp_path):
    for name in ["train/2023/a", "train/2024/a", "test/b"]:
        write_pdf(tmp_path / f"{name}.pdf", [[text_field(name)]])
    dataset = load(tmp_path)
    names = ["train/2023/a.pdf#1", "train/2024/a.pdf#1", "b.pdf#1"]
    assert (audit(dataset, signal="layout").pages()["page"].tolist(), dataset.warnings) == (
        names,
        (),
    )
