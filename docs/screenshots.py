"""Take the manual's screenshots from the demo: `make screenshots`."""

import tempfile
from pathlib import Path

from tests.browser.driver import chromium, new_tab, server, visit

IMAGES = Path(__file__).parent / "images"


def main() -> None:
    with tempfile.TemporaryDirectory() as home, server(home) as url, chromium() as browser:
        tab = new_tab(browser)
        for screen in ("overview", "clusters", "tune"):
            visit(tab, f"{url}/{screen}")
            tab.wait_for_timeout(1500)
            tab.screenshot(path=IMAGES / f"{screen}.png")


if __name__ == "__main__":
    main()
