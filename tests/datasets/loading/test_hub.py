"""Loading a Hugging Face data set by its id, from a stand-in hub."""

from contextlib import contextmanager
from random import Random

import pytest

from templateleak_core import InputError, audit, load
from tests.builders import form, parquet_rows, write_shard
from tests.datasets.formats.same_audit import assert_same
from tests.datasets.formats.writers import WRITERS, picture
from tests.datasets.hub import hub


@pytest.fixture
def served(monkeypatch, tmp_path):
    @contextmanager
    def serve(**extra):
        files = {f.relative_to(tmp_path).as_posix(): f.read_bytes() for f in tmp_path.rglob("*.*")}
        with hub("acme/forms", files | extra, "datasets") as (address, stand_in):
            monkeypatch.setenv("HF_ENDPOINT", address)
            yield stand_in.sent

    return serve


@pytest.mark.parametrize("name", ["coco", "yolo", "imagefolder", "parquet"])
def test_a_data_set_by_id(name, served, tmp_path):
    WRITERS[name](tmp_path)
    with served():
        assert_same(load("acme/forms"))


def test_image_files_are_fetched_when_shown_and_kept(served, tmp_path):
    WRITERS["coco"](tmp_path)
    with served() as sent:
        dataset = load("hf:acme/forms")
        assert "pictures were not fetched" in " ".join(audit(dataset).warnings)
        assert not [name for name in sent if name.endswith(".png")]
        assert dataset.page_image(0, 8)
        assert [name for name in sent if name.endswith(".png")] == ["train2017/Café (1).png"]
    offline = load("acme/forms")
    assert (offline.page_image(0, 8) is None, offline.page_image(1, 8) is None) == (False, True)


def test_a_shards_images_stay_on_the_hub_until_shown(served, tmp_path):
    for split in ("train", "test"):
        rows = parquet_rows({f"{split}{n}.png": form(n) for n in range(10)})
        for n, row in enumerate(rows):
            row["image"] = {"bytes": picture("a") + Random(n).randbytes(200_000), "path": None}
        write_shard(tmp_path / f"{split}.parquet", rows, row_group_size=2)
    with served() as sent:
        dataset = load("acme/forms")
        result = audit(dataset)
        assert result.overlap.fraction == 1
        assert "pictures were not fetched from Hugging Face" in " ".join(result.warnings)
        assert sent["train.parquet"] < 100_000
        assert dataset.page_image(5, 8)
        assert 400_000 < sent["train.parquet"] < 700_000


def test_an_unknown_id_or_a_name_that_leads_outside_is_an_error(served):
    with served(**{"../out.json": b"{}"}):
        with pytest.raises(InputError, match=r"acme/other: no such file or folder\. As a"):
            load("acme/other")
        with pytest.raises(InputError, match="leads outside"):
            load("acme/forms")


@pytest.mark.parametrize("typed", ["tests/nowhere", "data/train.json", "./a/b", "a/b/c"])
def test_a_mistyped_path_is_not_taken_for_an_id(typed, served):
    with served() as sent, pytest.raises(InputError, match=r"no such file or folder\.$"):
        load(typed)
    assert not sent
