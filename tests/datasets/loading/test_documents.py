"""Which document each page belongs to."""

import pytest

from templateleak_core import InputError, load
from tests.builders import coco, form, write_coco, write_json


def named(names):
    return dict.fromkeys(names, form(1))


def grid(pattern, documents, pages):
    return [pattern.format(d, p) for d in documents for p in pages]


@pytest.mark.parametrize(
    ("names", "documents"),
    [
        (["0001104-0.png", "0001104-1.png", "0002210-0.png"], 2),
        (["0001104-3.png", "0001104-9.png", "0002210-5.png"], 2),
        (grid("doc{}_{}.jpg", range(9), [1, 2, 3]), 9),
        (grid("{}_page_{:03d}.png", ["lease", "deed"], range(1, 80)), 2),
        (grid("{}/page-{}.png", ["lease", "deed"], [1, 2]), 2),
        (grid("{}-{}.png", ["lease", "deed", "will", "claim", "bill"], [1, 2]), 5),
        (grid("{:07d}-{}_png.rf.0a1b2c.jpg", range(4), [0, 1]), 4),
        ([*grid("{:07d}-{}.png", range(10), [0, 1]), "cover.png"], 11),
        (grid("{}-{}.jpg", ["invoice"], range(1, 501)), 500),
        (grid("{}-{}.jpg", ["invoice", "receipt"], range(1, 6)), 10),
        (grid("{}_{}.jpg", "abcdefgh", range(1, 41)), 320),
        (grid("batch{}-{}.jpg", range(4), range(1, 51)), 200),
        (grid("{}-{:04d}.jpg", [2023, 2024], range(700, 705)), 10),
        (grid("2024-{:02d}-{:02d}.jpg", range(1, 13), [1, 5, 9]), 36),
        (grid("{}_{}.png", ["page"], range(1, 30)), 29),
        (grid("{}{:04d}.jpg", ["scan"], range(1, 30)), 29),
    ],
)
def test_documents_are_inferred_only_from_convincing_names(names, documents, tmp_path):
    assert len(load(write_coco(tmp_path, train=named(names))).document_table) == documents


def test_what_was_inferred_is_shown(tmp_path):
    dataset = load(write_coco(tmp_path, train=named(grid("{:07d}-{}.png", [4, 5], [0, 1]))))
    assert "0000004-0.png belongs to 0000004" in dataset.findings.document_source


@pytest.mark.parametrize(
    ("pattern", "documents"),
    [
        (r"^(\w)_", ["a", "b"]),
        (r"(\w)_(?P<document>\d)", ["1", "2"]),
        (r"\d", ["1", "2"]),
        (r"(.*)", ["a_1.png", "a_2.png", "b_1.png"]),
        (r"(?i)(A)_", ["a", "b_1.png"]),
    ],
)
def test_a_pattern_overrides_inference(pattern, documents, tmp_path):
    write_coco(tmp_path, train=named(["a_1.png", "a_2.png", "b_1.png"]))
    assert load(tmp_path, document_pattern=pattern).document_table["name"].tolist() == documents


@pytest.mark.parametrize("pattern", ["(", "(zzz)", "(?=a)a"])
def test_a_useless_pattern_is_an_error(pattern, tmp_path):
    with pytest.raises(InputError, match="document pattern"):
        load(write_coco(tmp_path, train=named(["a.png"])), document_pattern=pattern)


def test_a_document_in_two_splits_is_reported_and_shuffled_in_parts(tmp_path):
    train, test = ["0000001-0.png", "0000001-1.png", "0000002-0.png"], ["0000001-2.png"]
    dataset = load(write_coco(tmp_path, train=named(train), test=named(test)))
    assert dataset.summary()["documents"].to_dict() == {"train": 2, "test": 1}
    assert dataset.shared_documents["pages"].tolist() == [2, 1]
    assert "0000001 (train, test)" in dataset.warnings[0]


@pytest.mark.parametrize("names", [["1.png", "2.png"], grid("{:07d}-{}.png", [1, 2], [0, 1])])
def test_names_that_restart_in_each_split_are_not_one_document(names, tmp_path):
    dataset = load(write_coco(tmp_path, train=named(names), test=named(names)))
    assert dataset.shared_documents.empty
    assert "A name alone does not make" in dataset.warnings[0]


def test_stated_ids_win_and_hold_across_splits(tmp_path):
    write_json(tmp_path / "train.json", coco(named("abc"), document_id=[7, 7, None]))
    write_json(tmp_path / "test.json", coco(named("ad"), document_id=["7", "8"]))
    dataset = load(tmp_path)
    assert dataset.document_table["name"].tolist() == ["7", "c", "7", "8"]
    assert dataset.shared_documents["split"].tolist() == ["train", "test"]
