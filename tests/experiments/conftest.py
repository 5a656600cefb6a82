"""Fixtures for tests that run real jobs."""

import shutil

import pytest

from templateleak_core import load
from templateleak_core._runtime.jobs import Job


@pytest.fixture(autouse=True)
def stop_jobs(home):
    yield
    for spec in home.glob("jobs/*/job.json"):
        Job(spec.parent).remove()


@pytest.fixture
def few_forms(demo_folder, tmp_path):
    """A few of the demo's training documents in each split, which its detector does well on."""
    documents = sorted((demo_folder / "train").iterdir())
    for split, files in (("train", documents[:10]), ("test", documents[10:20])):
        (tmp_path / "few" / split).mkdir(parents=True)
        for file in files:
            shutil.copy(file, tmp_path / "few" / split)
    return load(tmp_path / "few")
