"""The tests share a server and a tab, as either takes seconds to warm up.

A test that saves something about a data set that other tests open uses `separate_url`.
"""

import pytest

from templateleak_core._runtime.workspace import transaction
from tests.ui.dashboard.driver import LOW_CPU_FLAGS, chromium, new_tab, server


@pytest.fixture(scope="package")
def browser():
    with chromium(*LOW_CPU_FLAGS) as browser:
        yield browser


@pytest.fixture(scope="package")
def shared_server(tmp_path_factory):
    with server(home := tmp_path_factory.mktemp("served")) as url:
        yield url, home


@pytest.fixture
def url(shared_server, monkeypatch):
    """The shared server's address, with no grouping left over from another test."""
    url, home = shared_server
    with monkeypatch.context() as patch:
        patch.setenv("TEMPLATELEAK_HOME", str(home))
        with transaction() as database:
            database.execute("DELETE FROM groupings")
    return url


@pytest.fixture
def separate_url(home):
    """The address of a server for this test alone, with an empty workspace."""
    with server(home) as url:
        yield url


@pytest.fixture(scope="package")
def shared_tab(browser):
    return new_tab(browser)


@pytest.fixture
def tab(shared_tab):
    """A tab that fails its test if it asks for anything beyond this machine."""
    asked = []

    def note(request):
        asked.append(request.url)

    shared_tab.on("request", note)
    yield shared_tab
    shared_tab.goto("about:blank")
    shared_tab.remove_listener("request", note)
    local = ("http://127.0.0.1:", "data:", "blob:", "file:")
    assert [address for address in asked if not address.startswith(local)] == []
