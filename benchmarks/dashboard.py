"""Time the dashboard in Chromium on the benchmark's data set, from an input to the drawn result.

    python -m benchmarks.dashboard [FOLDER] [--runs 3]

The browser shares the cores with the server. It needs the development packages.
"""

import statistics
import tempfile
from collections.abc import Callable

from playwright.sync_api import Page

from benchmarks.processes import generated, parser
from tests.ui.dashboard.driver import chromium, go_to, new_tab, server, settle, visit

_HISTOGRAM = "JSON.stringify(document.querySelector('.st-key-null .js-plotly-plot')?.data?.[0].x)"
_GALLERY = """[...document.querySelectorAll('.st-key-gallery *')].find(e => e.shadowRoot)
  ?.shadowRoot.querySelector('.card:nth-child(24)')?.dataset.choice"""
_LEAD = "document.querySelector('.tl-lead')?.textContent"
_WATCH = """() => {
  const before = SHOWN;
  let started;
  addEventListener("pointerup", (event) => { started ??= event.timeStamp; }, true);
  window.drawn = new Promise((done, fail) => {
    setTimeout(() => fail(new Error("The screen did not change within two minutes.")), 120000);
    const look = () => SHOWN && SHOWN !== before
      ? setTimeout(() => done(performance.now() - started)) : requestAnimationFrame(look);
    look();
  });
}"""


def until_changed(tab: Page, shown: str, act: Callable[[], object]) -> float:
    """Return the seconds from the mouse's release to the first frame in which `shown` differs.

    `shown` is a JavaScript expression, and the time runs to the end of that frame.
    """
    tab.evaluate(_WATCH.replace("SHOWN", shown))
    act()
    seconds: float = tab.evaluate("window.drawn") / 1000
    settle(tab)
    return seconds


def drag(tab: Page, label: str, pixels: int) -> float:
    """Drag a slider, and return the seconds from its release until the histogram changes."""
    thumb = tab.get_by_role("slider", name=label).locator("xpath=../..").bounding_box()
    assert thumb is not None
    x, y = thumb["x"] + thumb["width"] / 2, thumb["y"] + thumb["height"] / 2
    tab.mouse.move(x, y)
    tab.mouse.down()
    tab.mouse.move(x + pixels, y)
    return until_changed(tab, _HISTOGRAM, tab.mouse.up)


def main() -> None:
    arguments = parser(__doc__).parse_args()
    data, runs = (generated(arguments.folder) / "parquet").resolve(), range(arguments.runs)

    def show(title: str, seconds: list[float]) -> None:
        print(
            f"{title:<34}{statistics.median(seconds):5.2f} s, at most {max(seconds):.2f}",
            flush=True,
        )

    with tempfile.TemporaryDirectory() as home, chromium() as browser:
        with server(home) as url:
            visit(tab := new_tab(browser), f"{url}/permutation?data={data}")
            show("move τ, default signal", [drag(tab, "Similarity", -8) for _ in range(7)])
            visit(tab, f"{url}/permutation?data={data}&signal=layout")
            show("move τ", [drag(tab, "Similarity", -8) for _ in range(7)])
            show("change B", [drag(tab, "Bins B", 5) for _ in runs])
            links, catalogue = tab.get_by_test_id("stSidebarNav").get_by_role("link"), []
            for _ in runs:  # At a new τ each time, so that the templates have no names yet.
                go_to(tab, "Permutation test")
                drag(tab, "Similarity", 8)
                click = links.filter(has_text="Clusters").click
                catalogue.append(until_changed(tab, _GALLERY, click))
            show("open the catalogue", catalogue)
            next_page = tab.get_by_role("button", name="Next page").click
            show("24 thumbnails", [until_changed(tab, _GALLERY, next_page) for _ in runs])
            tab.close()
        opened = []
        for _ in runs:
            with server(home) as url:
                visit(tab := new_tab(browser), f"{url}/permutation")
                tab.get_by_test_id("stSidebarNav").get_by_role("link", name="Load").click()
                settle(tab)
                tab.get_by_role("textbox", name="Folder or file").fill(str(data))
                load = tab.get_by_role("button", name="Load", exact=True).click
                opened.append(until_changed(tab, _LEAD, load))
                tab.close()
        show("open it again, to its Overview", opened)


if __name__ == "__main__":
    main()
