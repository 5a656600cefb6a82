"""Time the Review screen in Chromium: from a key to the frame that shows the next pair.

    python -m benchmarks.review [PATH] [--pause SECONDS]

With no path it uses the demo. It needs the development packages.
"""

import argparse
import statistics
import tempfile
import time

from tests.ui.dashboard.driver import chromium, new_tab, server, visit

_NEXT_PAIR = """stage => new Promise(done => {
  const before = stage.dataset.shown;
  const look = () => stage.dataset.shown !== before && stage.querySelector(".pane")
    ? requestAnimationFrame(() => done()) : requestAnimationFrame(look);
  document.dispatchEvent(new KeyboardEvent("keydown", {key: Math.random() < 0.5 ? "s" : "d"}));
  look();
})"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", nargs="*")
    parser.add_argument("--pause", type=float, default=1.0, help="before each answer")
    arguments = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as home,
        server(home, *arguments.path) as url,
        chromium() as browser,
    ):
        tab, seconds = new_tab(browser), []
        visit(tab, f"{url}/review")
        tab.locator(".pane").first.wait_for()
        stage = tab.locator(".stage").element_handle()
        for _ in range(30):
            time.sleep(arguments.pause)
            started = time.perf_counter()
            stage.evaluate(_NEXT_PAIR)
            seconds.append(time.perf_counter() - started)
    print(f"median {statistics.median(seconds):.2f} s, slowest {max(seconds):.2f} s, of 30")


if __name__ == "__main__":
    main()
