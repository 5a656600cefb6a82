"""An export appears whole or not at all, and overwrites nothing unasked."""

import pytest

from templateleak_core import InputError, load, resplit
from templateleak_core.leakage.resplitting.resplit import write_resplit
from tests.datasets.exporting.test_round_trip import contents
from tests.datasets.formats.writers import put, write_yolo

pytestmark = pytest.mark.usefixtures("no_picture_is_read")


@pytest.fixture
def dataset(tmp_path):
    write_yolo(tmp_path / "set")
    return load(tmp_path / "set")


@pytest.mark.parametrize(
    ("out", "overwrite", "cause"),
    [
        ("set", True, "lies in the data set"),
        ("set/new", False, "lies in the data set"),
        (".", True, "holds the data set"),
        ("mine", False, "is not empty"),
        ("mine", True, "is not an earlier export"),
        ("mine/notes.txt", True, "is a file"),
        ("mine/notes.txt/below", True, "cannot be"),
    ],
)
def test_nothing_of_the_users_is_overwritten(dataset, tmp_path, out, overwrite, cause):
    put(tmp_path / "mine" / "notes.txt", "keep")
    put(tmp_path / "mine" / "splits.csv", "document,split")
    before = contents(tmp_path)
    with pytest.raises(InputError, match=cause):
        resplit(dataset, signal="layout", out=tmp_path / out, overwrite=overwrite)
    assert contents(tmp_path) == before


def test_an_earlier_export_is_replaced_only_when_asked(dataset, tmp_path):
    (out := tmp_path / "out").mkdir()
    resplit(dataset, signal="layout", out=out)
    with pytest.raises(InputError, match="is not empty"):
        resplit(dataset, signal="layout", out=out)
    resplit(dataset, signal="layout", out=out, overwrite=True, format="coco")
    assert load(out).format == "coco"
    assert not (out / "data.yaml").exists()


@pytest.mark.parametrize("steps", [0, 5, 17, 22])
def test_an_interrupted_export_leaves_what_was_there(dataset, tmp_path, steps):
    resplit(dataset, signal="layout", out=tmp_path / "out", seed=1)
    before, left = contents(tmp_path), iter(range(steps))

    def progress(step, fraction):
        if next(left, None) is None:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write_resplit(resplit(dataset, signal="layout"), tmp_path / "out", None, True, progress)
    assert contents(tmp_path) == before
    assert sorted(path.name for path in tmp_path.iterdir()) == ["out", "set"]


def test_files_that_changed_since_loading_are_not_exported(dataset, tmp_path):
    put(tmp_path / "set" / "train" / "labels" / "lease.txt", "")
    with pytest.raises(InputError, match="Nothing was written"):
        resplit(dataset, signal="layout", out=tmp_path / "out")
    assert not (tmp_path / "out").exists()
