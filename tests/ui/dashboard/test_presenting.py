"""The HTML report in a browser: offline, printed, and with markup in its names."""

from playwright.sync_api import expect
from pypdf import PdfReader

from templateleak_core import evaluate, load, report
from templateleak_core._runtime.install import ASSETS
from tests.builders import coco, form, write_json
from tests.ui.dashboard.driver import new_tab, visit

NAME = "<img src=x onerror=alert(1)>"


def open_offline(browser, path):
    """Open the file offline. Return the tab and a list of its requests, errors and dialogs."""
    tab, events = new_tab(browser), []
    tab.context.set_offline(True)
    tab.on("request", lambda r: r.url.startswith(("data:", path.as_uri())) or events.append(r.url))
    tab.on("console", lambda message: events.append(message.text))
    tab.on("pageerror", lambda error: events.append(error))
    tab.on("dialog", lambda dialog: events.append(dialog.dismiss()))
    tab.goto(path.as_uri())
    return tab, events


def test_the_report_opens_offline_and_prints(browser, demo, tmp_path):
    report(evaluate(demo, ASSETS / "demo" / "small.json.gz"), tmp_path / "report.html")
    tab, events = open_offline(browser, tmp_path / "report.html")
    expect(tab.locator(".chart .cartesianlayer")).to_have_count(7)
    bar = (
        tab.get_by_role("img", name="The overlap of random splits").locator(".bars .point").nth(12)
    )
    bar.hover(force=True)
    expect(tab.locator(".hovertext")).to_contain_text("shuffles near")
    expect(tab.locator(".twins image")).to_have_count(6)
    tab.pdf(path=tmp_path / "report.pdf", format="Letter")
    first, second, *_ = (page.extract_text() for page in PdfReader(tmp_path / "report.pdf").pages)
    assert "automatic check" in first
    assert second.startswith("The evidence")
    assert events == []


def test_names_are_text(browser, tab, url, tmp_path):
    for split in ("train", "test"):
        pages = {
            f"{NAME}{n}{split}.png": form(n if n < 9 else n + 9 * len(split)) for n in range(18)
        }
        write_json(tmp_path / "set" / f"{split}.json", coco(pages, [NAME]))
    rows = [{"image_id": 0, "category_id": 0, "bbox": [5, 5, 10, 10], "score": 1}]
    models = {f"{NAME}</script>": write_json(tmp_path / "m.json", rows)}
    report(evaluate(load(tmp_path / "set"), models), tmp_path / "report.html")
    file, events = open_offline(browser, tmp_path / "report.html")
    expect(file.get_by_role("cell", name=NAME, exact=True)).to_have_count(2)
    expect(file.locator(".chart .cartesianlayer")).to_have_count(7)
    assert (file.locator("img").count(), events) == (0, [])

    visit(tab, f"{url}/report?data={tmp_path / 'set'}")
    expect(tab.locator(".twins")).to_contain_text(NAME)
    assert tab.locator("img[src=x]").count() == 0
