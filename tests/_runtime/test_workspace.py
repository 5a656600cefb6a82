"""The cache, saved work and uploads in the workspace."""

import os
import sqlite3
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import chain
from random import Random

import numpy as np
import pytest

from templateleak_core import InputError, audit, load
from templateleak_core._runtime import cache
from templateleak_core._runtime.cache import MemoryCache
from templateleak_core._runtime.files import atomic_write, draft_prefix
from templateleak_core._runtime.workspace import MIGRATIONS, store_upload
from templateleak_core.datasets.formats import coco_json
from templateleak_core.experiments.model_list import SavedPredictions
from templateleak_core.similarity.settings import Grouping
from templateleak_core.ui.dashboard.grouping import forget_grouping, save_grouping, saved_grouping
from templateleak_core.ui.dashboard.recent import Recent, recents, save_recent
from tests.builders import form, random_splits, write_coco


def test_a_second_load_comes_from_the_cache_and_is_the_same(tmp_path, monkeypatch):
    first = audit(load(write_coco(tmp_path, **random_splits(0))), signal="layout")
    monkeypatch.delattr(coco_json, "parse")
    second = audit(load(tmp_path), signal="layout")
    assert second.to_dict() == first.to_dict()
    assert second.pages().equals(first.pages())


def test_an_edited_file_is_read_again(tmp_path):
    write_coco(tmp_path, train={"a": form(1)}, test={"b": form(1)})
    assert audit(load(tmp_path), signal="layout").overlap.fraction == 1
    write_coco(tmp_path, test={"b": form(2)})
    assert audit(load(tmp_path), signal="layout").overlap.fraction == 0


@pytest.mark.parametrize("seed", range(12))
def test_a_damaged_cache_is_rebuilt(seed, tmp_path, home):
    rng = Random(seed)
    wanted = audit(load(write_coco(tmp_path, **random_splits(0))), signal="layout").to_dict()
    for path in (home / "cache").iterdir():
        data = bytearray(path.read_bytes())
        for _ in range(3):
            data[rng.randrange(len(data))] ^= 0xFF
        path.write_bytes(data if seed % 3 else data[: seed * 500])
    assert audit(load(tmp_path), signal="layout").to_dict() == wanted


def test_without_the_cache_nothing_is_written_and_the_data_set_is_never_touched(tmp_path, home):
    write_coco(tmp_path, **random_splits(0))
    before = sorted(tmp_path.rglob("*"))
    audit(load(tmp_path, cache=False), signal="layout", cache=False)
    assert not list(home.iterdir())
    audit(load(tmp_path), signal="layout")
    assert sorted(tmp_path.rglob("*")) == before


def test_an_unwritable_workspace_does_not_stop_an_audit(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("TEMPLATELEAK_HOME", str(tmp_path / "file" / "home"))
    write_coco(tmp_path, train={"a": form(1)}, test={"b": form(1)})
    assert audit(load(tmp_path), signal="layout").overlap.fraction == 1


def test_the_cache_stays_within_its_limit(home, monkeypatch):
    monkeypatch.setattr(cache, "MAX_BYTES", 30_000)
    for number in range(8):
        cache.write("test", str(number), cache.Entry({}, {"zeros": np.zeros(1000)}))
    assert len(list((home / "cache").iterdir())) == 3
    assert cache.read("test", "7") is not None


def test_pruning_spares_a_draft_that_is_being_written(home, monkeypatch):
    monkeypatch.setattr(cache, "MAX_BYTES", 1)
    (home / "cache").mkdir()
    with atomic_write(slow := cache.entry_path("test", "slow")) as draft:
        draft.write_bytes(b"half")
        os.utime(draft, (time.time() - 60,) * 2)
        cache.write("test", "quick", cache.Entry({}, {}))
    assert slow.read_bytes() == b"half"
    assert cache.read("test", "quick") is not None


def test_an_abandoned_draft_is_deleted_even_if_the_cache_has_room(home):
    cache.write("test", "old", cache.Entry({}, {}))
    old = cache.entry_path("test", "old")
    (draft := old.with_name(draft_prefix(old) + "0123abcd")).write_bytes(b"half")
    for path in (old, draft):
        os.utime(path, (time.time() - 86_400,) * 2)
    cache.write("test", "new", cache.Entry({}, {}))
    assert set((home / "cache").iterdir()) == {old, cache.entry_path("test", "new")}


def test_threads_that_want_one_result_compute_it_once():
    memory, calls, start = MemoryCache(2), [], threading.Barrier(4)

    def get(_):
        start.wait()
        return memory.get("key", lambda: calls.append(1) or object())

    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(get, range(4)))) == len(calls) == 1


def test_recent_data_sets_are_listed_once_newest_first():
    for path in ("/a", "/b", "/a"):
        save_recent(Recent(path, "", "", "coco", 3))
    assert [recent.path for recent in recents()] == ["/a", "/b"]


def test_a_version_1_database_opens_and_a_newer_one_is_left_alone(home):
    path = home / "workspace.sqlite"
    with closing(sqlite3.connect(path)) as database:
        database.executescript(
            """CREATE TABLE recent (path TEXT PRIMARY KEY, splits TEXT NOT NULL,
                document_pattern TEXT NOT NULL, format TEXT NOT NULL, pages INTEGER NOT NULL,
                opened REAL NOT NULL);
            INSERT INTO recent VALUES ('/forms', '/s.csv', '(.*)-', 'pdf', 12, 1.0);
            PRAGMA user_version = 1;"""
        )
        assert recents() == [Recent("/forms", "/s.csv", "(.*)-", "pdf", 12)]
        SavedPredictions(home, "test").add("/a.json", "a")
        assert (SavedPredictions(home, "test").files(), len(recents())) == ({"/a.json": "a"}, 1)
        database.execute("PRAGMA user_version = 999")
    before = path.read_bytes()
    with pytest.raises(InputError, match="newer TemplateLeak"):
        recents()
    assert path.read_bytes() == before


def test_a_version_4_database_keeps_its_work_and_gains_groupings(home):
    with closing(sqlite3.connect(home / "workspace.sqlite")) as database, database:
        for statement in chain(*MIGRATIONS[:4]):
            database.execute(statement)
        database.execute("PRAGMA user_version = 4")
        database.execute("INSERT INTO recent VALUES ('/forms', '', '', 'pdf', 12, 1.0, '', '')")
    assert saved_grouping("/forms") is None
    grouping = Grouping("layout", 16, "minhash", False, None, "average")
    save_grouping("/forms", grouping, 0.18)
    assert (saved_grouping("/forms"), saved_grouping("/other")) == ((grouping, 0.18), None)
    forget_grouping("/forms")
    assert (saved_grouping("/forms"), recents()) == (None, [Recent("/forms", "", "", "pdf", 12)])


def test_an_uploaded_folder_keeps_its_name_and_shape():
    folder = store_upload([("forms/train/a.json", b"1"), ("forms/test/a.json", b"2")])
    assert (folder.name, (folder / "test/a.json").read_bytes()) == ("forms", b"2")


@pytest.mark.parametrize(
    "names", [["../a"], ["/a"], ["C:\\a"], ["a/../../b"], ["a.json", "a.json"]]
)
def test_an_upload_cannot_leave_its_folder_or_overwrite_itself(names, home):
    with pytest.raises(InputError):
        store_upload([(name, b"") for name in names])
    assert not list(home.iterdir())
