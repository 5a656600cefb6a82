"""Every file is read or listed with a reason, and unread pages keep the gate from passing."""

import json
import re
import shutil
from pathlib import PurePosixPath
from random import Random

import pytest
from PIL import Image

from templateleak_core import InputError, load
from tests.builders import form, write_coco, write_pdf
from tests.datasets.formats import writers
from tests.datasets.formats.writers import PAGES, WRITERS, picture, put
from tests.datasets.test_cases import CASES

ADDED = {
    "extra.png": picture("extra"),
    "broken.jpg": b"not a picture",
    "letter.docx": b"PK",
    "more.zip": b"PK",
    "stray.json": b'{"a": 1}',
    "stray.xml": b"<a/>",
    "stray.txt": b"Ask Accounts about these.",
    "stray.pdf": b"%PDF-1.7",
}


def files_in(folder):
    return sorted(f.relative_to(folder).as_posix() for f in folder.rglob("*") if f.is_file())


def pages_of(dataset):
    """Each page's split and rounded boxes, by the name that `writers` gave it."""
    return {
        re.sub(r"^.*/|\.(png|jpg|pdf#1)$", "", dataset.page_name(page)): (
            dataset.split_name(page),
            (dataset.page_boxes(page) * 200 + 0.01).round().tolist(),
        )
        for page in range(len(dataset))
    }


def change_a_file(folder, rng):
    """Drop, damage or add a file. Return which was done, and the file."""
    how, file = rng.choice(["drop", "damage", "add"]), rng.choice(files_in(folder))
    if how == "add":
        file = str(PurePosixPath(file).with_name(name := rng.choice(list(ADDED))))
        put(folder / file, ADDED[name])
    elif how == "drop":
        (folder / file).unlink()
    else:
        whole = (folder / file).read_bytes()
        # A file of lines that is cut short is only a shorter file, which no reader could tell.
        can_be_cut = file.endswith((".json", ".xml", ".pdf", ".parquet", ".xlsx"))
        cut = (
            whole[: rng.randrange(1, len(whole) // 2 + 1)]
            if can_be_cut and rng.random() < 0.5
            else b""
        )
        put(folder / file, cut or bytes(8) + rng.randbytes(60))
    return how, file


@pytest.mark.slow
@pytest.mark.parametrize("name", WRITERS)
def test_the_account_adds_up_whatever_file_is_dropped_damaged_or_added(name, tmp_path, rounds=12):
    WRITERS[name](tmp_path / "whole")
    rng, right = Random(name), pages_of(load(tmp_path / "whole"))
    assert len(right) == len(PAGES)
    for number in range(rounds):
        folder = shutil.copytree(tmp_path / "whole", tmp_path / str(number))
        how, file = change_a_file(folder, rng)
        base, files = PurePosixPath(file).name, files_in(folder)
        try:
            dataset = load(folder, cache=False)
        except InputError as error:
            assert how == "drop" or base in str(error), (how, file)
            continue
        findings, found = dataset.findings, pages_of(dataset)
        assert findings.file_count == len(files), (how, file)
        assert set(findings.left_out) <= set(files) and all(findings.left_out.values())
        wrong = [page for page in right if found.get(page) != right[page]]
        if how == "add":
            is_page = len(dataset) > len(PAGES)
            assert not wrong and (is_page or file in findings.left_out), file
        elif how == "damage":
            assert not wrong or file in findings.left_out, file
        else:
            # A page whose files are still there has not vanished in silence.
            told = " ".join([*findings.left_out, *findings.unread])
            for page in (page for page in wrong if page not in found):
                assert page in told or not any(page in other for other in files), (file, page)


@pytest.fixture
def clean(tmp_path):
    """A data set with no overlap, in which each split has its pictures."""
    pages = {"train": {"a.png": form(*range(9))}, "test": {"x.png": form(*range(50, 59))}}
    for split, named in pages.items():
        put(tmp_path / split / min(named), picture(split, (640, 640)))
    return write_coco(tmp_path, **pages)


def gate(run, folder, signal="layout"):
    status, printed, _ = run("audit", folder, "--signal", signal, "--fail-above=0.05", "--json")
    return status, json.loads(printed)


@pytest.mark.parametrize(
    ("file", "reason", "status"),
    [
        ("test/unlisted.png", "no annotation names it", 2),
        ("test/license_application.docx", "does not read", 2),
        ("test/Invoice 12.03.2021", "does not read", 2),
        ("train/more.zip", "an archive", 2),
        ("test/batch/broken.pdf", "damaged", 2),
        ("valid.json.bak", "not a kind of file", 0),
        ("README.md", "notes", 0),
        ("logo.png", "a paper or a logo", 0),
        ("test/masks/x.png", "a mask", 0),
        ("test/x.docx", "does not read", 0),
        ("test/predictions.csv", "a model's output", 0),
    ],
)
def test_only_a_file_that_may_hold_pages_stops_the_gate(run, clean, file, reason, status):
    put(clean / file, picture(file))
    found_status, found = gate(run, clean)
    account = found["dataset"]["files"]
    ((listed,), total) = account["left_out"], len(files_in(clean))
    assert (account["total"], account["read"], found_status) == (total, total - 1, status)
    assert (listed["file"], listed["unread_pages"]) == (file, bool(status))
    assert reason in listed["reason"]
    assert found["not_compared"]["rejected_files"] == bool(status)


def test_pictures_beside_pages_that_lack_theirs_are_not_further_pages(clean):
    (clean / "test/x.png").rename(clean / "test/renamed.png")
    dataset = load(clean)
    assert (len(dataset), dataset.findings.unread) == (2, {"test/renamed.png": "test"})


def test_an_unread_page_of_another_split_does_not_stop_the_gate(run, tmp_path):
    write_coco(tmp_path, train={"a": form(1)}, valid={"b": form(2)}, test={"c": form(3)})
    put(tmp_path / "valid/letter.docx", "")
    status, found = gate(run, tmp_path)
    assert (status, found["dataset"]["rejected_files"]) == (0, 1)


@pytest.mark.slow
@pytest.mark.parametrize("signal", ["combined", "image"])
def test_a_picture_past_the_pixel_limit_is_named_and_not_compared(run, tmp_path, signal):
    for file in ("train/a.png", "test/y.png"):
        shutil.copy(CASES / "labelme" / file, put(tmp_path / file, ""))
    Image.new("1", (14_000, 13_000)).save(tmp_path / "test/poster.png")
    status, found = gate(run, tmp_path, signal)
    (listed,), (page,) = (
        found["dataset"]["files"]["left_out"],
        found["not_compared"]["target"]["pages"],
    )
    assert (status, listed["file"], page["page"]) == (2, "test/poster.png", "poster.png")
    assert listed["reason"] == "it has over 178,956,970 pixels"
    assert page["cause"] == "its picture has over 178,956,970 pixels"


def test_a_listed_page_that_is_not_there_counts_as_unread(tmp_path):
    writers.write_voc(tmp_path / "voc")
    (tmp_path / "voc/Annotations/twin.xml").unlink()
    assert list(load(tmp_path / "voc").findings.unread.values()) == ["test"]
    writers.write_parquet(tmp_path / "shards")
    shard = tmp_path / "shards/data/test-00000-of-00001.parquet"
    shard.rename(shard.with_name("test-00000-of-00002.parquet"))
    assert list(load(tmp_path / "shards").findings.unread) == ["data/test-00001-of-00002.parquet"]


def test_a_new_file_changes_the_account_but_not_what_is_cached_about_the_pages(clean):
    before = load(clean)
    put(clean / "report.html", "")
    after = load(clean)
    assert after.left_out()["file"].tolist() == ["report.html"]
    assert after.fingerprint == before.fingerprint


def test_files_beside_archives_are_listed(tmp_path):
    writers.write_coco(tmp_path / "set")
    shutil.make_archive(tmp_path / "packed/train", "zip", tmp_path / "set")
    write_pdf(tmp_path / "packed/paper.pdf", [[]])
    dataset = load(tmp_path / "packed")
    assert (len(dataset), dataset.left_out()["file"].tolist()) == (len(PAGES), ["../paper.pdf"])
