import os
from pathlib import Path

import pytest

from templateleak_core import load
from templateleak_core.access import DATA_FOLDER_VARIABLE, START_VARIABLE
from templateleak_core.demo.folder import write_demo

REPOSITORY = Path(__file__).resolve().parent.parent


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
