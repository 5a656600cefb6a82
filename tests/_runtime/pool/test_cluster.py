"""Per-file work on a real Dask cluster."""

import json
import os
from pathlib import Path

import pytest

from templateleak_core import InputError, audit, load
from templateleak_core._runtime.pool.executor import executor, scheduled_on
from templateleak_core._runtime.pool.work import SECONDS_VARIABLE, Failure, FileWork
from templateleak_core.datasets.hub import Repository
from templateleak_core.datasets.loading.load import plan
from tests._runtime.pool import troubles
from tests._runtime.pool.dask_cluster import dask_cluster
from tests.datasets.formats.writers import write_pdfs

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def their_folder(tmp_path_factory):
    """The workers' working directory."""
    return tmp_path_factory.mktemp("dask")


@pytest.fixture(scope="module")
def address(their_folder):
    with dask_cluster(their_folder) as (address, _, _):
        yield address


def test_a_worker_that_is_killed_mid_run_changes_nothing(demo, demo_folder, tmp_path):
    with dask_cluster(tmp_path) as (address, _, workers), scheduled_on(address):

        def progress(step, fraction):
            if step.startswith("Reading") and 0.1 < fraction < 0.2:
                workers[0].kill()

        dataset = plan(demo_folder).load(False, progress)
        assert [worker.poll() is None for worker in workers] == [False, True]
    assert dataset.boxes.xywh.tolist() == demo.boxes.xywh.tolist()
    assert (
        audit(dataset, signal="layout", cache=False).to_dict()
        == audit(demo, signal="layout", cache=False).to_dict()
    )


def test_a_crash_or_a_hang_costs_only_one_item(address):
    with scheduled_on(address), executor(FileWork(troubles.misbehave, (), seconds=3)) as work:
        found = list(work.map(["a", "crash", "b", "hang", "c"]))
    assert [isinstance(one, Failure) for one in found] == [False, True, False, True, False]


def test_a_model_loads_once_on_each_worker(address):
    with scheduled_on(address), executor(FileWork(troubles.Model(), (), 1, heavy=True)) as model:
        assert len(set(model.map(range(1, 60)))) in (1, 2)


def test_images_hash_as_they_do_here(address, demo_folder, run):
    words = "audit", demo_folder / "valid", "--signal", "image", "--json", "--no-cache"
    there, here = (json.loads(run(*words, *where)[1]) for where in (["--scheduler", address], []))
    assert there == here
    assert here["clusters"]["count"] > 10


def test_an_empty_mount_point_is_not_taken_for_the_data(
    address, their_folder, tmp_path, monkeypatch
):
    """A relative path is one name for two folders, as a path is on two machines."""
    monkeypatch.chdir(tmp_path)
    write_pdfs(mounted := Path("mounted"))
    (their_folder / mounted / "train").mkdir(parents=True)
    with (
        scheduled_on(address),
        executor(FileWork(str, (mounted,))) as work,
        pytest.raises(InputError, match=r"mounted: a worker sees the folder, but not its files"),
    ):
        list(work.map([1]))


def test_workers_know_a_hub_data_set_in_the_senders_workspace(address, home):
    (mirror := home / "hub" / "forms--tiny").mkdir(parents=True)
    (repository := Repository("forms/tiny", "0" * 40, [])).write_manifest(mirror)
    with scheduled_on(address), executor(FileWork(Repository.mirrored_in, (mirror,))) as work:
        assert list(work.map([mirror])) == [repository]


def test_workers_that_share_only_the_data_keep_their_own_workspace(address, their_folder, tmp_path):
    with scheduled_on(address), executor(FileWork(os.getenv, (tmp_path,))) as work:
        assert list(work.map(["TEMPLATELEAK_HOME"])) == [str(their_folder / "their-home")]


def test_a_cluster_with_no_worker_or_no_scheduler_is_reported(tmp_path, monkeypatch):
    write_pdfs(tmp_path / "set")
    monkeypatch.setenv(SECONDS_VARIABLE, "1")
    with dask_cluster(tmp_path, 0) as (address, scheduler, _):
        with pytest.raises(InputError, match="has had no worker"):
            load(tmp_path / "set", scheduler=address)
        with scheduled_on(address), executor(FileWork(str, ())) as work:
            scheduler.kill()
            with pytest.raises(InputError, match="dropped the work"):
                list(work.map([1]))
    with pytest.raises(InputError, match="no Dask scheduler answers"):
        load(tmp_path / "set", scheduler="nothing://")
