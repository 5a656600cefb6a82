import gc
import os
import subprocess
import sys
from pathlib import Path

import pytest

from templateleak_core import load
from templateleak_core.datasets.demo.folder import write_demo
from templateleak_core.leakage import groups
from templateleak_core.leakage.resplitting import checking
from templateleak_core.similarity.signals.copies import same_file
from templateleak_core.ui.access import DATA_FOLDER_VARIABLE, START_VARIABLE
from templateleak_core.ui.cli.main import main
from tests.builders import form, write_coco

REPOSITORY = Path(__file__).resolve().parent.parent
SLOW_FIXTURES = {"browser", "demo_folder", "real_data", "tiny_models"}
"""A test that needs one of these is marked slow."""


def pytest_configure():
    gc.set_threshold(700, 10, 1000)  # Full collections walk all that the tests have imported.


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if SLOW_FIXTURES & set(item.fixturenames):
            item.add_marker(pytest.mark.slow)


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """Every test has a workspace of its own."""
    folder = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("TEMPLATELEAK_HOME", str(folder))
    for variable in (DATA_FOLDER_VARIABLE, START_VARIABLE):
        monkeypatch.delenv(variable, raising=False)
    return folder


@pytest.fixture(scope="session")
def demo_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    write_demo(folder)
    return folder


@pytest.fixture(scope="session")
def demo(demo_folder):
    return load(demo_folder, cache=False)


@pytest.fixture(scope="session")
def real_data():
    """Returns a public data set's folder by name, or skips the test."""
    root = Path(os.environ.get("TEMPLATELEAK_TEST_DATA", REPOSITORY.parent / "shared" / "data"))

    def find(name):
        if not (root / name).is_dir():
            pytest.skip(f"the public data set {name} is not in {root}; set TEMPLATELEAK_TEST_DATA")
        return root / name

    return find


@pytest.fixture(scope="session")
def tiny_models(tmp_path_factory):
    """A folder that holds an untrained encoder of each family."""
    folder = tmp_path_factory.mktemp("encoders")
    command = [sys.executable, "-m", "tests.experiments.training.tiny_models", "build", folder]
    subprocess.run(command, cwd=REPOSITORY, check=True)
    return folder


@pytest.fixture
def graded(tmp_path):
    """Test page n shares 20 - n of its 20 boxes with training page n."""
    train = {f"old{n}.png": form(*range(40 * n, 40 * n + 20)) for n in range(21)}
    test = {f"new{n}.png": form(*range(41 * n, 41 * n + 20)) for n in range(21)}
    return write_coco(tmp_path / "set", train=train, test=test)


@pytest.fixture
def run(capsys):
    """Runs a command, and returns its status, its output and its errors."""

    def run(*words):
        status = main(list(map(str, words)))
        return status, *capsys.readouterr()

    return run


@pytest.fixture
def no_picture_is_read(monkeypatch):
    """For tests of the files that an export writes, since OCR would take most of their time.

    The search for copies and the check with the default signal have tests in `resplitting/`.
    """
    monkeypatch.setattr(groups, "copies", lambda dataset, cache, progress: same_file(dataset))
    monkeypatch.setattr(checking, "is_default", lambda settings: True)
