import re

from playwright.sync_api import expect
from pypdf import PdfReader

from templateleak_core import audit, evaluate, load, report
from templateleak_core.app_files import ASSETS
from tests.browser.driver import choose, go_to, lead, new_tab, settle, visit
from tests.builders import coco, form, write_json
from tests.reporting.reading import body

NAME = "<img src=x onerror=alert(1)>"


def opened(browser, path):
    """The tab, and everything that it has asked for, raised or complained of."""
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
    tab, events = opened(browser, tmp_path / "report.html")
    expect(tab.locator(".chart .cartesianlayer")).to_have_count(6)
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
    file, events = opened(browser, tmp_path / "report.html")
    expect(file.get_by_role("cell", name=NAME, exact=True)).to_have_count(2)
    expect(file.locator(".chart .cartesianlayer")).to_have_count(6)
    assert (file.locator("img").count(), events) == (0, [])

    visit(tab, f"{url}/report?data={tmp_path / 'set'}")
    expect(tab.locator(".twins")).to_contain_text(NAME)
    assert tab.locator("img[src=x]").count() == 0


def test_report_save_fix_and_compare(tab, url, tmp_path):
    def save(name):
        tab.get_by_role("button", name="Save").first.click()
        tab.get_by_role("textbox", name="Name").fill(name)
        tab.get_by_role("button", name="Save this audit").click()
        expect(tab.get_by_text("It is saved.")).to_be_visible()
        tab.keyboard.press("Escape")

    visit(tab, f"{url}/report")
    lead(tab).to_contain_text("63% of the test pages compared share a template")
    expect(tab.locator(".twins image")).to_have_count(6)
    save("before")
    tab.get_by_text("Boxes only").click()
    expect(tab.locator(".pictures image")).to_have_count(0)
    settle(tab)
    with tab.expect_download() as download:
        tab.get_by_role("button", name="Download the report").click()
    assert "Training twin" in body(download.value.path())
    assert "data:image" not in body(download.value.path())

    go_to(tab, "Fix")
    expect(tab.locator(".tl-figure")).to_have_text(
        ["No page lost", re.compile("of test lost"), re.compile("of training lost")]
    )
    tab.get_by_role("textbox", name="Folder").fill(str(tmp_path / "clean"))
    tab.get_by_role("button", name="Write it").click()
    expect(tab.get_by_text("the overlap went from 63% to 0%")).to_be_visible()
    assert audit(load(tmp_path / "clean")).overlap.overlap_pages == 0
    tab.get_by_role("button", name="Open the export").click()
    lead(tab).to_contain_text("None of the")

    go_to(tab, "Report")
    save("after")
    tab.get_by_role("radio", name="Saved audits").click()
    expect(tab.get_by_role("heading", name="2 saved audits")).to_be_visible()
    settle(tab)
    expect(tab.locator("[role=grid]")).to_contain_text(re.compile(r"before.*after", re.S))
    choose(tab, "Reopen", "before")
    expect(tab.locator(".st-key-report .tl-lead")).to_contain_text("63%")
    address = tab.get_by_role("link", name="Audit its data set now").get_attribute("href")
    visit(tab, f"{url}/{address}")
    lead(tab).to_contain_text("67 of 107")
