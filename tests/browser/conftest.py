import pytest

from tests.browser.driver import chromium, new_tab, server


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    with server(tmp_path_factory.mktemp("served")) as url:
        yield url


@pytest.fixture
def tab(browser):
    """A tab that fails its test if it asks for anything beyond this machine."""
    tab, outside = new_tab(browser), []

    def refuse(route):
        outside.append(route.request.url)
        route.abort()

    tab.route(lambda url: not url.startswith(("http://127.0.0.1:", "data:", "blob:")), refuse)
    yield tab
    tab.context.close()
    assert outside == []
