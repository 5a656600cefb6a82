import shutil

import pytest

from templateleak_core import load
from templateleak_core.jobs.job import Job


@pytest.fixture(autouse=True)
def stop_jobs(home):
    yield
    for spec in home.glob("jobs/*/job.json"):
        Job(spec.parent).remove()


@pytest.fixture
def few_forms(demo_folder, tmp_path):
    """The first few of the demo's documents in each split."""
    for split in ("train", "test"):
        (tmp_path / "few" / split).mkdir(parents=True)
        for file in sorted((demo_folder / split).iterdir())[:10]:
            shutil.copy(file, tmp_path / "few" / split)
    return load(tmp_path / "few")
