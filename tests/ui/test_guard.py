"""The token and the host names. Only loopback is listened on: other addresses are simulated."""

import socket
import sys
import tomllib
from urllib.parse import urlsplit

import pytest
from huggingface_hub.utils import httpx
from playwright.sync_api import expect
from starlette.responses import PlainTextResponse
from starlette.testclient import TestClient
from streamlit.testing.v1 import AppTest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from templateleak_core import InputError
from templateleak_core.ui.access import LOOPBACK_NAMES, TOKEN_VARIABLE
from templateleak_core.ui.guard import Guard
from templateleak_core.ui.server import rules_for
from tests.conftest import REPOSITORY
from tests.ui.dashboard.driver import LOW_CPU_FLAGS, chromium, new_tab, server, settle

TOKEN = "a-token-of-enough-letters"
PLAIN_STREAMLIT = """
import socket, sys, requests
from streamlit.web.cli import main

log, script, _, port, _ = sys.argv[1:]

def refuse(*target, **_):
    print(target, file=open(log, "a"), flush=True)
    raise OSError("The network is mocked.")

requests.get = socket.socket.connect = refuse
main(["run", script, f"--server.port={port}", "--server.headless=true"])
"""
"""Runs `streamlit run`, where a call to the network is only written to a log."""


@pytest.fixture(autouse=True)
def no_token_is_set(monkeypatch):
    monkeypatch.delenv(TOKEN_VARIABLE, raising=False)


def guarded(address, *names, reached_at="192.0.2.7"):
    rules = rules_for(address, [*LOOPBACK_NAMES, *names])
    app = Guard(PlainTextResponse("documents"), rules)
    return TestClient(app, f"http://{reached_at}:8501"), rules.token


def websocket_opens(url, origin=None, cookies=()):
    address = urlsplit(url)
    headers = {"Cookie": "; ".join(f"{name}={value}" for name, value in dict(cookies).items())}
    try:
        stream = f"ws://{address.netloc}/_stcore/stream"
        with connect(stream, origin=origin or url, additional_headers=headers, proxy=None):
            return True
    except InvalidStatus as error:
        assert error.response.status_code == 403
        return False


@pytest.mark.parametrize("address", [None, "0.0.0.0", "::", "192.0.2.7"])
def test_off_loopback_a_link_with_the_token_lets_a_browser_in(address):
    browser, token = guarded(address)
    for query in ("", "?token=", "?token=wrong", "?token=é"):
        assert browser.get(f"/clusters{query}").status_code == 401
    answer = browser.get(f"/clusters?tau=0.7&token={token}")
    assert (answer.text, answer.url.path, answer.url.query) == (
        "documents",
        "/clusters",
        b"tau=0.7",
    )
    cookie = answer.history[0].headers["set-cookie"]
    assert ("HttpOnly" in cookie, "SameSite=lax" in cookie, token in cookie) == (True, True, False)
    restarted, _ = guarded(address)
    restarted.cookies = browser.cookies
    assert [client.get("/").status_code for client in (browser, restarted)] == [200, 401]


def test_loopback_needs_a_token_only_behind_a_proxy_or_if_one_is_set(monkeypatch):
    def status(*names):
        return guarded("127.0.0.1", *names, reached_at="127.0.0.1")[0].get("/").status_code

    assert [status(), status("audits.example.org"), status("*")] == [200, 401, 401]
    monkeypatch.setenv(TOKEN_VARIABLE, TOKEN)
    assert status() == 401
    monkeypatch.setenv(TOKEN_VARIABLE, "none")
    assert status("audits.example.org") == 200
    monkeypatch.setenv(TOKEN_VARIABLE, "short")
    with pytest.raises(InputError, match="at least 16"):
        status()


def test_a_server_that_listens_beyond_its_settings_still_wants_the_token():
    browser, _ = guarded("127.0.0.1")
    assert browser.get("/", headers={"Host": "localhost"}).status_code == 401


@pytest.mark.parametrize(
    ("host", "on_loopback", "elsewhere"),
    [
        ("localhost:8501", True, True),
        ("[::1]:8501", True, True),
        ("Audits.Example.org.", True, True),
        ("192.0.2.7:8501", False, True),
        ("[2001:db8::7]", False, True),
        ("stranger.example.net", False, False),
        ("localhost.example.net", False, False),
        ("[broken", False, False),
        ("", False, False),
    ],
)
def test_host_names(host, on_loopback, elsewhere):
    found = [rules_for(at, ["*.example.org"]).allows_host(host) for at in ("127.0.0.1", "0.0.0.0")]
    assert found == [on_loopback, elsewhere]
    assert rules_for("0.0.0.0", []).allows_host(socket.gethostname())


def test_the_login_page_shows_a_links_text_as_text():
    page = guarded("0.0.0.0")[0].get("/", params={"data": '"><b>'}).text
    assert 'name="data" value="&quot;&gt;&lt;b&gt;"' in page


def test_a_screen_that_is_started_without_the_guard_shows_no_data():
    screen = AppTest.from_file(REPOSITORY / "pages/overview.py", default_timeout=90).run()
    assert [element.type for element in screen.main.children.values()] == ["error"]
    assert "Start the dashboard with" in screen.error[0].value


@pytest.mark.slow
def test_a_foreign_origin_is_refused_with_no_look_up(home, tmp_path):
    config = tomllib.loads((REPOSITORY / ".streamlit/config.toml").read_text())
    assert config["logger"]["hideWelcomeMessage"]  # The welcome message has a look-up of its own.
    (log := tmp_path / "calls").touch()
    command = sys.executable, "-c", PLAIN_STREAMLIT
    with server(home, log, REPOSITORY / "app.py", command=command) as url:
        assert not websocket_opens(url, "http://stranger.example.net")
        assert websocket_opens(url)
    assert log.read_text() == ""


@pytest.mark.slow
def test_every_route_of_a_shared_server_wants_the_token(home, graded, monkeypatch):
    monkeypatch.setenv(TOKEN_VARIABLE, TOKEN)
    shared = "--data-folder", graded, "--allow-host", "audits.example.org"
    with server(home, graded, *shared) as url, chromium(*LOW_CPU_FLAGS) as browser:
        (tab := new_tab(browser)).goto(f"{url}/load?tau=0.7")
        tab.get_by_label("Token").fill(TOKEN)
        tab.get_by_role("button").click()
        settle(tab)
        expect(tab).to_have_title("Load · TemplateLeak")
        assert ("tau=0.7" in tab.url, TOKEN in tab.url) == (True, False)
        cookies = {cookie["name"]: cookie["value"] for cookie in tab.context.cookies()}
        with httpx.Client(base_url=url, trust_env=False) as client:
            for path in ("/", "/media/a.png", "/_stcore/metrics", "/_stcore/host-config"):
                assert client.get(path).status_code == 401
            assert client.put("/_stcore/upload_file/a/b").status_code == 401
            assert client.get("/_stcore/health").text == "ok"
            client.cookies = cookies
            assert client.get("/media/a.png").status_code == 404
            assert client.get("/", headers={"Host": "audits.example.org"}).status_code == 200
            assert client.get("/", headers={"Host": "stranger.example.net"}).status_code == 400
        assert not websocket_opens(url)
        assert websocket_opens(url, cookies=cookies)
        assert not websocket_opens(url, "http://stranger.example.net", cookies)
