"""The HTML report in a browser: offline, printed, and with markup in its names."""

import re
from io import BytesIO

import numpy as np
from PIL import Image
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
    assert "Next step" in first and "Training twin" in first
    assert second.startswith("The evidence")
    assert events == []


def test_the_summary_prints_on_one_sheet_and_figures_are_saved_for_slides(browser, demo, tmp_path):
    files = tmp_path / "report.html", tmp_path / "summary.html"
    report(evaluate(demo, ASSETS / "demo" / "small.json.gz"), files[0], summary=files[1])
    tab, events = open_offline(browser, files[1])
    for paper in ("Letter", "A4"):
        assert len(PdfReader(BytesIO(tab.pdf(format=paper))).pages) == 1
    tab.goto(files[0].as_uri())
    for name in ("Test pages beside", "The overlap of random splits"):
        with tab.expect_download() as download:
            tab.get_by_role("button", name=f"Save for a slide: {name}").click()
        with Image.open(download.value.path()) as picture:
            assert picture.width >= 1920 and np.asarray(picture.convert("L")).std() > 20
    tab.set_viewport_size({"width": 375, "height": 700})
    tab.reload()
    assert tab.evaluate("document.documentElement.scrollWidth") == 375
    assert {event for event in events if not event.startswith("blob:")} == {files[0].as_uri()}


def test_a_director_needs_only_the_first_screen(browser, real_data, run, tmp_path):
    assert run("evaluate", real_data("sroie"), "--lookup", "--report", tmp_path / "r.html")[0] == 0
    tab, _ = open_offline(browser, tmp_path / "r.html")
    tab.set_viewport_size({"width": 1280, "height": 900})
    seen = tab.locator("h1, h2, p, .name, .tl-callout").evaluate_all(
        "all => all.filter(e => e.getBoundingClientRect().top < 900)"
        ".map(e => e.innerText).join(' ')"
    )
    companies = load(real_data("sroie")).fields["company"]
    assert companies.mode()[0] in seen
    assert all(words in seen for words in ("Do not trust", "Lookup baseline", "Next step", "Cost"))
    assert "No trained model is scored here" in seen
    assert not re.search(r"\bz\b|τ|σ|refuted|permutation|jaccard|the paper", seen, re.I)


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
