"""Matching classes across files by name."""

from templateleak_core import audit, load
from tests.builders import coco, form, write_json


def with_classes(folder, train, test):
    write_json(folder / "train.json", coco({"a.png": form(1)}, train))
    write_json(folder / "test.json", coco({"b.png": form(1)}, test))
    return load(folder)


def test_another_spelling_is_the_same_class(tmp_path):
    dataset = with_classes(tmp_path, ["Check Box"], ["checkbox"])
    assert dataset.classes == ("Check Box",)
    assert 'also spelt "checkbox"' in dataset.warnings[0]
    assert audit(dataset, signal="layout").overlap.fraction == 1


def test_spellings_that_one_file_tells_apart_stay_apart(tmp_path):
    dataset = with_classes(tmp_path, ["a", "A"], ["A"])
    assert (dataset.classes, dataset.warnings) == (("a", "A"), ())


def test_classes_missing_from_training_are_a_warning(tmp_path):
    result = audit(with_classes(tmp_path, ["Text"], ["Field"]), signal="layout")
    assert result.overlap.fraction == 0
    assert "100% of the boxes in test have a class that train lacks: Field" in result.warnings[0]
