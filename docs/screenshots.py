"""Take the manual's screenshots from the demo: `make screenshots`."""

import tempfile
from pathlib import Path

from tests.ui.dashboard.driver import chromium, new_tab, server, settle, visit

IMAGES = Path(__file__).parent / "images"
_OTHERS = ("clusters", "tune", "titles", "review", "evaluate", "by_template", "report", "fix")


def main() -> None:
    with tempfile.TemporaryDirectory() as home, server(home) as url, chromium() as browser:
        tab = new_tab(browser)
        for screen in ("overview", *_OTHERS):
            visit(tab, f"{url}/{screen}" + "?pdf=A+made-up+prospectus" * (screen == "titles"))
            if screen == "titles":
                tab.locator(".reader .entry").nth(6).click()
            if screen == "evaluate":
                tab.locator(".st-key-slices").get_by_text("Lookup baseline").wait_for()
            tab.get_by_text("on the way").first.wait_for(state="hidden")
            settle(tab)
            tab.wait_for_timeout(1500)
            if screen == "fix":  # It suggests a folder in the home of whoever runs this.
                tab.get_by_role("textbox", name="Folder").evaluate("box => box.placeholder = ''")
            tab.screenshot(path=IMAGES / f"{screen}.png")


if __name__ == "__main__":
    main()
