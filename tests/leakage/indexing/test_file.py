"""The index as a stored format: extending it, damage, privacy, and a file of version 1."""

import json
import sqlite3
import subprocess
import sys
import zlib
from contextlib import closing
from pathlib import Path
from random import Random

import pytest

from templateleak_core import InputError, audit, check, index, load
from templateleak_core.leakage.indexing import checking, keys
from templateleak_core.leakage.templates.saved import save_text
from tests.leakage.indexing.cases import invoices, write_weeks
from tests.leakage.templates.cases import PEOPLE, small_print, write_sheets

KILLED_WHILE_ADDING = """
import os, sys
from templateleak_core import index, load
from templateleak_core.leakage.indexing import building
building._write_templates = lambda file, *_: (file._database.commit(), os._exit(9))
index(load(sys.argv[1]), sys.argv[2], add=True)
"""


@pytest.fixture
def weeks(tmp_path):
    return write_weeks(tmp_path / "set")


@pytest.fixture
def file(weeks, tmp_path):
    return index(load(weeks[0]), tmp_path / "known.index").path


@pytest.mark.parametrize("searched", [False, True])
def test_adding_a_batch_keeps_templates_and_their_names(weeks, tmp_path, monkeypatch, searched):
    known, batch = map(load, weeks)
    save_text(known, audit(known).clusters.members(0), "name", "Our supplier", "")
    first = index(known, tmp_path / "i")
    if searched:
        monkeypatch.setattr(checking, "SMALL_INDEX", 0)
        monkeypatch.setattr(keys, "VERSION", "newer")
    before = check(batch, first).pages()
    after = index(batch, first.path, add=True)
    assert after.templates()["template"].tolist()[:4] == [
        *first.templates()["template"],
        "Cobalt Mining Inc",
    ]
    assert after.templates()[["pages", "family"]].to_numpy().tolist() == [
        [6, 0],
        [2, 1],
        [2, 2],
        [5, 3],
        [2, 2],
    ]
    assert after.batches()[["name", "pages", "new_pages"]].iloc[1].tolist() == ["test", 9, 7]
    again = check(batch, after).pages()
    assert set(again["status"]) == {"known"} and again["template"][0] == "Our supplier"
    assert again[["template", "template_id"]].equals(before[["template", "template_id"]])
    later = write_sheets(tmp_path / "later", test=invoices("Cobalt Mining Inc", [50]))
    assert check(load(later), after).pages()["template_id"].tolist() == [3]


def test_nothing_is_replaced_or_added_twice_by_mistake(weeks, file, run):
    known, batch = weeks

    def status(folder, *options):
        return run("index", folder, "--out", file, *options)[0]

    assert [status(known), status(batch), status(batch, "--add", "--tau=0.7")] == [0, 2, 2]
    assert [status(batch, "--add"), status(batch, "--add"), status(known)] == [0, 2, 2]
    assert len(check(load(batch), file).index.batches()) == 2
    found = json.loads(run("index", batch, "--out", file, "--overwrite", "--json")[1])
    assert (found["pages"], found["templates"]) == (9, 3)
    assert [path.name for path in file.parent.iterdir() if path.is_file()] == [file.name]


def test_a_private_index_is_never_replaced_by_a_readable_one(weeks, tmp_path, run):
    assert run("index", weeks[0], "--out", tmp_path / "i", "--private")[0] == 0
    assert run("index", weeks[0], "--out", tmp_path / "i")[0] == 2


def test_a_folder_that_grows_stores_each_page_once(file, tmp_path):
    for count in (2, 3):
        inbox = write_sheets(
            tmp_path / f"{count}", test=invoices("Cobalt Mining Inc", range(count))
        )
        found = index(load(inbox), file, add=True)
    assert found.templates()["pages"].tolist() == [4, 2, 2, 3]


@pytest.mark.slow
def test_a_kill_while_adding_leaves_the_old_index_whole(weeks, file):
    before = file.read_bytes()
    assert (
        subprocess.run([sys.executable, "-c", KILLED_WHILE_ADDING, weeks[1], file]).returncode == 9
    )
    assert file.read_bytes() == before
    assert len(index(load(weeks[1]), file, add=True).batches()) == 2


def test_damage_gives_a_clear_error_or_changes_nothing(weeks, file):
    batch, whole, rng, errors = load(weeks[1]), file.read_bytes(), Random(0), 0
    expected = check(batch, file).pages()
    for _ in range(40):
        place = rng.randrange(len(whole))
        flipped = whole[:place] + bytes([whole[place] ^ 0x55]) + whole[place + 1 :]
        file.write_bytes(rng.choice([flipped, flipped, whole[:place]]))
        try:
            assert check(batch, file).pages().equals(expected)
        except InputError as error:
            assert str(error).startswith(f"{file}: ")
            errors += 1
    assert errors > 20


def test_a_newer_file_and_any_other_are_refused(weeks, file, run):
    with closing(sqlite3.connect(file)) as database:
        database.execute("PRAGMA user_version = 2")
    for path, cause in (
        (file, "newer TemplateLeak"),
        (__file__, "not an index"),
        (weeks[0], "cannot be read"),
    ):
        status, _, errors = run("check", weeks[1], "--index", path)
        assert status == 2 and cause in errors


def test_a_private_index_holds_no_readable_word(weeks, tmp_path):
    secrets = [
        "acme",
        "permit",
        "acm0x",
        "train",
        PEOPLE[0].split()[1],
        *small_print("form")[0].split(),
    ]

    def contents(private):
        path = index(load(weeks[0]), tmp_path / f"{private}", private=private).path
        index(load(weeks[1]), path, add=True)
        with closing(sqlite3.connect(path)) as database:
            rows = database.execute("SELECT content FROM records").fetchall()
        return b"".join(zlib.decompress(row[0]) for row in rows).replace(b"trained", b"").lower()

    for private in (False, True):
        stored = contents(private)
        assert {word.lower().encode() in stored for word in [*secrets, "cobalt"]} == {not private}
        assert ((zlib.crc32(b"acme") >> 1).to_bytes(4, "little").lower() in stored) != private


@pytest.mark.parametrize("name", ["version-1.index", "version-1-private.index"])
def test_a_file_of_version_1_still_recognises_its_templates(weeks, name):
    """These were made of `write_weeks`' known pages. Never write them again."""
    pages = check(load(weeks[1]), Path(__file__).parent / name).pages()
    assert pages["status"].tolist() == ["known"] * 2 + ["new"] * 7
    assert pages["edition_of"].notna().tolist() == [False] * 7 + [True] * 2
