"""A real dashboard server on loopback, and a real Chromium to look at it with."""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from urllib.parse import urlparse

from playwright.sync_api import expect, sync_playwright

TIMEOUT_MS = 90_000
SCREENS = ["Overview", "Tune", "Clusters", "Titles", "Review", "Permutation test", "Evaluate"]
SCREENS += ["By template", "Conflicts", "Study", "Report", "Fix", "Batches", "Load"]
CHROMIUM_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
LOW_CPU_FLAGS = [
    "--js-flags=--max-opt=1 --min-semi-space-size=64 --initial-old-space-size=512",
    "--force-prefers-reduced-motion",
    "--disable-smooth-scrolling",
]
"""Make Chromium optimise, collect garbage and animate less, to leave CPU for other tests."""


@contextmanager
def server(home, *arguments, command=(sys.executable, "-m", "templateleak_core"), cwd=None):
    """Yield the address of a freshly started `templateleak` that no browser has visited."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    with tempfile.TemporaryFile("w+") as log:
        process = subprocess.Popen(
            [*command, *map(str, arguments), "--port", str(port), "--no-browser"],
            env={**os.environ, "TEMPLATELEAK_HOME": str(home)},
            cwd=cwd,
            stdout=log,
            stderr=log,
        )
        try:
            deadline = time.monotonic() + TIMEOUT_MS / 1000
            while process.poll() is None and time.monotonic() < deadline and not _listening(port):
                time.sleep(0.1)
            if _listening(port):
                yield f"http://127.0.0.1:{port}"
            else:
                log.seek(0)
                raise RuntimeError(f"The dashboard did not start:\n{log.read()}")
        finally:
            process.terminate()
            try:
                process.wait(20)
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()
            log.seek(0)
            print(log.read())


def _listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def chromium(*flags):
    expect.set_options(timeout=TIMEOUT_MS)
    with sync_playwright() as playwright:
        path = os.environ.get("CHROMIUM") or shutil.which("chromium")
        browser = playwright.chromium.launch(executable_path=path, args=[*CHROMIUM_FLAGS, *flags])
        yield browser
        browser.close()


def new_tab(browser, width=1440, height=900, theme="light"):
    tab = browser.new_page(viewport={"width": width, "height": height}, color_scheme=theme)
    tab.set_default_timeout(TIMEOUT_MS)
    return tab


def settle(tab, widgets=True):
    """Wait until the screen has finished drawing, and check that it shows no traceback."""
    tab.locator(".tl-lead, .tl-error").first.wait_for()
    for _ in range(2):
        tab.wait_for_timeout(250)
        tab.locator("[data-testid=stApp][data-test-script-state=notRunning]").wait_for()
    if widgets:  # The browser loads a widget's code on first use, which can outlast the run.
        expect(tab.locator("[data-testid=stSkeleton]:visible")).to_have_count(0)
    assert tab.get_by_test_id("stException").all_inner_texts() == []


def go_to(tab, screen):
    tab.get_by_test_id("stSidebarNav").get_by_role("link", name=screen).click()
    expect(tab).to_have_title(f"{screen} · TemplateLeak")
    settle(tab)


def listed_screens(tab):
    links = tab.get_by_test_id("stSidebarNavLink").all_inner_texts()
    return [text.split("\n")[-1] for text in links]


def tour(tab):
    """Yield once on each screen. One that the sidebar leaves out is opened by its address."""
    for screen in SCREENS:
        if screen in listed_screens(tab):
            go_to(tab, screen)
        else:
            path = screen.lower().removesuffix(" test").replace(" ", "_")
            visit(tab, urlparse(tab.url)._replace(path=path).geturl())
        yield screen


def visit(tab, address):
    tab.goto(address)
    settle(tab)


def load_path(tab, path):
    tab.get_by_role("textbox", name="Folder or file").fill(str(path))
    tab.get_by_role("button", name="Load", exact=True).click()
    settle(tab)


def lead(tab):
    """Return an `expect` on the screen's opening sentence."""
    return expect(tab.locator(".tl-lead"))


def choose(tab, label, option):
    menu = tab.get_by_role("combobox", name=label)
    menu.scroll_into_view_if_needed()  # Scrolling closes an open menu.
    settle(tab)
    menu.click()
    tab.get_by_role("option", name=option).click()
