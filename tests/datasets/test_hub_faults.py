"""A data set in CommonForms' shape, on a stand-in hub that limits, drops and fails requests."""

import io
import json
import shutil
import threading
from collections import Counter
from functools import cache
from random import Random
from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from huggingface_hub.utils import _http

from templateleak_core import InputError, audit, load, resplit
from templateleak_core._runtime.jobs import Reporter
from templateleak_core._runtime.messages import silent
from templateleak_core.datasets import hub as repositories
from templateleak_core.datasets import hub_requests
from templateleak_core.datasets.fetching import fetch_pictures
from templateleak_core.datasets.files.shards import image_bytes
from templateleak_core.datasets.hub_models import pin
from templateleak_core.datasets.loading.load import plan
from templateleak_core.experiments.models import lookup
from templateleak_core.experiments.models.predictor import baseline_result
from tests.builders import form, parquet_rows
from tests.datasets.formats.writers import picture
from tests.datasets.hub import REVISION, hub

NAME, ROWS, GROUP = "acme/forms", 12, 3
SHARDS = [f"data/train-0000{n}-of-00002.parquet" for n in (0, 1)]
SHARDS += [f"data/{split}-00000-of-00001.parquet" for split in ("valid", "test")]


def image(shard, row):
    return picture("a") + Random(ROWS * shard + row).randbytes(20_000)


@cache
def shards():
    files = {}
    for shard, name in enumerate(SHARDS):
        pages = {f"{ROWS * shard + n:07d}-0.png": form(n * shard, 90 + n) for n in range(ROWS)}
        rows = parquet_rows(pages)
        for n, row in enumerate(rows):
            row |= {"id": ROWS * shard + n, "image": {"bytes": image(shard, n), "path": None}}
        pq.write_table(pa.Table.from_pylist(rows), content := io.BytesIO(), row_group_size=GROUP)
        files[name] = content.getvalue()
    return files


@pytest.fixture
def clock(monkeypatch):
    """Makes the back-off's sleeps instant, and lists them in `slept`."""
    slept = []
    monkeypatch.setattr(_http, "time", clock := SimpleNamespace(sleep=slept.append, slept=slept))
    return clock


@pytest.fixture
def served(monkeypatch, clock):
    with hub(NAME, dict(shards()), "datasets") as (address, stand_in):
        monkeypatch.setenv("HF_ENDPOINT", address)
        monkeypatch.setenv("HF_TOKEN", "hf_test")
        yield stand_in


def outcome(dataset):
    result = audit(dataset, signal="layout", permutations=50)
    return result.pages().to_csv(), result.overlap.fraction, result.warnings, dataset.warnings


@pytest.fixture
def undisturbed(served, home):
    """The outcome with no fault. The workspace is then empty again."""
    expected = outcome(load(NAME))
    assert 0 < expected[1] < 1
    for folder in ("hub", "cache"):
        shutil.rmtree(home / folder)
    repositories._REDIRECTS.clear()
    served.sent.clear()
    served.used = 0
    return expected


@pytest.mark.slow
def test_an_audit_takes_a_tenth_of_the_bytes_and_one_counted_request_a_shard(served):
    assert audit(load(NAME), permutations=50).overlap.fraction > 0
    assert served.counted == dict.fromkeys(SHARDS, 1)
    assert all(served.sent[name] < len(content) / 10 for name, content in shards().items())


def test_it_loads_through_a_rate_limit_errors_and_dropped_connections(undisturbed, served, clock):
    asked, faults = Counter(), [429, None, "drop", None, "cut", 503, None]

    def fault(name):
        asked[name] += 1
        return faults[(asked[name] - 1) % len(faults)]

    def sleep(seconds):
        clock.slept.append(seconds)
        served.used = 0 if seconds == 240 else served.used

    served.fault, served.limit, clock.sleep = fault, 5, sleep
    assert outcome(load(NAME)) == undisturbed
    assert served.refused
    assert 240 in clock.slept  # The wait that the hub asked for, and a second to spare.


def test_after_an_outage_only_the_rest_is_fetched_and_the_audit_is_the_same(undisturbed, served):
    answers = iter([None] * 20)
    served.fault = lambda name: next(answers, 503) if name else None
    with pytest.raises(InputError, match=r"\.parquet: .* status 503\. The next try goes on"):
        load(NAME)
    served.fault, served.signature = lambda name: None, "second"
    before = served.sent.total()
    assert outcome(load(NAME)) == undisturbed
    resumed = served.sent.total() - before
    served.commit(shards())
    load(NAME)
    assert 0 < resumed < 0.9 * (served.sent.total() - before - resumed)


def test_a_large_file_goes_on_from_the_last_range(served, monkeypatch, tmp_path):
    monkeypatch.setattr(repositories, "_BYTES_PER_REQUEST", 1000)
    served.commit({"a.zip": (content := Random(0).randbytes(4500)), "empty.txt": b""})
    repository, answers = repositories.Repository.newest(NAME), iter([None] * 3)
    served.fault = lambda name: next(answers, "drop")
    with pytest.raises(InputError, match=r"acme/forms/a\.zip: cannot be downloaded"):
        repository.download("a.zip", tmp_path / "a.zip")
    assert not (tmp_path / "a.zip").exists()
    served.fault = lambda name: None
    for name in repository.files:
        repository.download(name, tmp_path / name)
    assert {f.name: f.read_bytes() for f in tmp_path.iterdir()} == served.commits[served.newest]
    assert (served.sent["a.zip"], served.counted["a.zip"]) == (len(content), 1)


def test_the_wait_is_shown_and_can_be_cancelled(served, clock):
    class Cancelled(Exception):
        pass

    def progress(step, fraction):
        if step == "Hugging Face limits requests: trying again in 4 min":
            raise Cancelled

    window_over = threading.Event()
    served.limit, clock.sleep = 0, lambda seconds: window_over.wait()
    try:
        with pytest.raises(Cancelled):
            plan(NAME, progress=progress)
    finally:
        served.limit = None
        window_over.set()
    assert len(load(NAME)) == ROWS * len(SHARDS)


def test_with_no_progress_bar_the_wait_is_logged(served, clock, caplog):
    served.limit, clock.sleep = 0, lambda seconds: setattr(served, "limit", None)
    load(NAME)
    assert set(caplog.messages) == {"Hugging Face limits requests: trying again in 4 min."}


def test_a_row_group_is_fetched_once_in_any_order_and_kept(served):
    root, order = load(NAME).root, Random(0).sample(range(ROWS), ROWS)
    served.sent.clear()
    assert list(image_bytes(root, SHARDS[0], [4])) == [image(0, 4)]
    assert served.sent.total() < (GROUP + 1) * len(image(0, 0))
    served.signature = "second"
    for _ in range(2):
        assert all(next(image_bytes(root, SHARDS[0], [n])) == image(0, n) for n in order)
        served.fault = lambda name: 404
    assert served.sent.total() < len(shards()[SHARDS[0]])
    assert served.counted[SHARDS[0]] == 2  # The second, since the signed address expired.


def test_a_kept_piece_that_was_cut_short_is_fetched_again(served):
    root = load(NAME).root
    next(image_bytes(root, SHARDS[0], [0]))
    max(root.glob(".pieces/*/*"), key=lambda piece: piece.stat().st_size).write_bytes(b"x")
    assert list(image_bytes(root, SHARDS[0], [0])) == [image(0, 0)]


@pytest.mark.slow
def test_pictures_lost_to_an_outage_are_named_and_the_next_audit_has_them(served, clock):
    dataset = load(NAME)
    served.fault = lambda name: 503 if name == SHARDS[-1] else None
    table = audit(dataset, signal="image", permutations=50).not_compared.table()
    assert table.iloc[:, 1:].to_numpy().tolist() == ROWS * [
        ["test", "its picture could not be fetched from Hugging Face"]
    ]
    served.fault = lambda name: None
    after = audit(load(NAME), signal="image", permutations=50)
    assert not after.not_compared
    assert served.counted == dict.fromkeys(SHARDS, 1)  # No worker process asked the hub.
    served.commit(shards())
    assert after.pages().equals(audit(load(NAME), signal="image", permutations=50).pages())


@pytest.mark.slow
def test_a_job_stops_in_an_outage_and_later_has_every_page(served):
    dataset = load(NAME)
    job = lookup.lookup_job(dataset, "train", "test")
    served.fault = lambda name: 503 if name == SHARDS[-1] else None
    with pytest.raises(InputError, match="acme/forms: 12 pictures could not be fetched"):
        lookup.work(job, Reporter(job))
    served.fault = lambda name: None
    lookup.work(job := lookup.lookup_job(load(NAME), "train", "test"), Reporter(job))
    assert (baseline_result(job)["nearest"] >= 0).tolist() == ROWS * [True]


def test_a_mirror_of_the_first_release_keeps_its_path_and_gains_what_it_lacks(served, home):
    root = load(NAME).root
    assert root == home / "hub/acme--forms/ec15492410a3/forms"  # Where 0.1.0 put this commit.
    manifest = root / repositories.MANIFEST
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"version": 1}))
    kept = (root / SHARDS[0]).stat().st_ctime_ns
    (root / SHARDS[-1]).unlink()
    assert len(load(NAME)) == ROWS * len(SHARDS)
    assert (root / SHARDS[0]).stat().st_ctime_ns == kept


def test_in_an_outage_later_requests_do_not_back_off_again(served, clock):
    root = load(NAME).root
    served.fault = lambda name: 503
    for row in range(ROWS):
        assert "could not be fetched" in str(next(image_bytes(root, SHARDS[0], [row])))
    assert clock.slept == [1, 2, 4, 8, 8]


def test_requests_time_out_and_are_then_given_up(served, monkeypatch):
    dataset, asked = load(NAME), []
    monkeypatch.setattr(hub_requests, "TIMEOUT_SECONDS", 0.05)
    monkeypatch.setattr(hub_requests, "_MOST_TIMEOUTS", 1)
    served.fault = lambda name: asked.append(name) or "hang"
    pages = dataset.page_sources(np.arange(ROWS))
    assert fetch_pictures(pages, silent) == set(pages)
    assert len(asked) <= 6  # The first row group's tries, and none for the other three.
    assert "the request timed out" in load(NAME).warnings[0]


def test_an_old_copy_is_named_as_one_but_never_an_unfinished_one(undisturbed, served):
    root = load(NAME).root
    served.commit(shards())
    served.fault = lambda name: 404 if name == SHARDS[0] else None
    with pytest.raises(InputError, match="status 404"):
        load(NAME)
    served.fault = lambda name: 503
    old = load(NAME)
    assert (old.root, outcome(old)[:3]) == (root, undisturbed[:3])
    assert len(old.warnings) == 1
    assert "is used, and may be out of date" in old.warnings[0]
    served.fault, served.newest = lambda name: None, REVISION
    assert load(NAME).warnings == ()


def test_a_gated_or_private_set_gets_advice_and_the_token_stays_on_the_hub(served, monkeypatch):
    served.token = "hf_right"
    with pytest.raises(InputError, match=r"it is gated\. Accept its terms .* HF_TOKEN"):
        load(NAME)
    with pytest.raises(InputError, match=r"it is private or does not exist\. .* HF_TOKEN"):
        load("acme/private")
    monkeypatch.setenv("HF_TOKEN", "hf_right")
    assert load(NAME).page_image(0, 8)
    assert served.tokens_leaked == 0


@pytest.mark.parametrize("content", [b"", b"not a parquet file", b"PAR1" + bytes(20) + b"PAR1"])
def test_a_damaged_shard_is_named(served, content):
    served.commit(shards() | {SHARDS[1]: content})
    with pytest.raises(InputError, match=f"{SHARDS[1]}: cannot be read as parquet"):
        load(NAME)


def test_an_export_has_every_picture_and_leaves_no_second_copy(
    served, tmp_path, no_picture_is_read
):
    dataset = load(NAME)
    resplit(dataset, signal="layout", out=tmp_path / "new")
    written = [pq.read_table(file)["image"] for file in (tmp_path / "new").rglob("*.parquet")]
    expected = [image(shard, row) for shard in range(len(SHARDS)) for row in range(ROWS)]
    assert sorted(c["bytes"] for column in written for c in column.to_pylist()) == sorted(expected)
    assert all(file.stat().st_size < 20_000 for file in dataset.root.glob(".pieces/*/*"))


def test_a_job_keeps_its_models_commit_and_an_old_one_is_named(monkeypatch, clock, tmp_path):
    warnings = []

    def commit(job, revision=None):
        return pin("acme/model", revision, tmp_path / job, warnings.append).commit

    with hub("acme/model", {"best.pt": b"old"}) as (address, served):
        monkeypatch.setenv("HF_ENDPOINT", address)
        assert commit("first") == REVISION
        served.commit({"best.pt": b"new"})
        assert [commit("first"), commit("named", REVISION)] == [REVISION] * 2
        assert (commit("second"), warnings) == (served.newest, [])
        with pytest.raises(InputError, match="has no such revision"):
            commit("mistyped", "v9")
    assert commit("offline") == served.newest
    assert "was seen earlier and may be out of date" in warnings[0]
