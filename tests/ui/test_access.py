"""Which paths a dashboard may load, and the addresses that it listens on."""

import tomllib
from argparse import ArgumentParser

import pytest

from templateleak_core import InputError
from templateleak_core.ui.access import DATA_FOLDER_VARIABLE, Access
from templateleak_core.ui.cli import app
from tests.conftest import REPOSITORY


def parsed(*words):
    parser = ArgumentParser()
    app.configure(parser)
    return parser.parse_args(list(map(str, words)))


def test_the_defaults_are_loopback_and_no_statistics():
    config = tomllib.loads((REPOSITORY / ".streamlit/config.toml").read_text())
    assert config["server"]["address"] == "127.0.0.1"
    assert config["browser"]["gatherUsageStats"] is False
    assert "--server.address=127.0.0.1" in app.streamlit_arguments(parsed())
    assert "--server.allowedHosts=*" not in app.streamlit_arguments(parsed())


@pytest.mark.parametrize("address", ["127.0.0.1", "localhost", "::1"])
def test_on_loopback_any_path_may_be_loaded(address, tmp_path):
    assert Access.for_address(address).locate(str(tmp_path)) == tmp_path


@pytest.mark.parametrize("address", [None, "", "0.0.0.0", "::", "example.org"])
def test_elsewhere_nothing_loads_until_a_folder_is_named(address, tmp_path):
    with pytest.raises(InputError, match="--data-folder"):
        Access.for_address(address).locate(str(tmp_path))


@pytest.mark.parametrize("typed", ["..", "../data-private", "link", "/", "~", "a/../../b", "a\0"])
def test_a_path_cannot_leave_the_data_folder(typed, tmp_path, monkeypatch):
    (tmp_path / "data").mkdir()
    (tmp_path / "data/link").symlink_to(tmp_path)
    monkeypatch.setenv(DATA_FOLDER_VARIABLE, str(tmp_path / "data"))
    access = Access.for_address("0.0.0.0")
    assert access.locate("forms") == tmp_path / "data/forms"
    with pytest.raises(InputError, match="outside the data folder"):
        access.locate(typed)


def test_the_command_wants_a_data_folder_before_letting_others_in(tmp_path):
    for words in (["--host", "0.0.0.0"], ["--allow-host", "example.org"]):
        with pytest.raises(InputError, match="--data-folder"):
            app.environment(parsed(*words))
        variables = app.environment(parsed(*words, "--data-folder", tmp_path))
        assert variables == {DATA_FOLDER_VARIABLE: str(tmp_path)}
