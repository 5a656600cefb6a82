"""Scans with no boxes and no options, and what an audit did not look at."""

import re
import sys

import numpy as np
from playwright.sync_api import expect

from tests.leakage.test_not_compared import write_set
from tests.similarity.signals.scans import picture
from tests.ui.dashboard.driver import go_to, lead, server, settle, visit


def test_ocr_starts_at_once_and_goes_on_after_cancel(tab, url, tmp_path):
    rng = np.random.default_rng(0)
    forms = [picture(rng, 14) for _ in range(11)]
    pages = {f"train/old{'x' * n}.png": forms[n] for n in range(10)}
    pages |= {"test/new.png": forms[10], "test/twin.png": forms[0].rotate(2, fillcolor=255)}
    for name, page in pages.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        page.save(tmp_path / name)
    tab.goto(f"{url}/overview?data={tmp_path}")
    expect(tab.get_by_text(re.compile("Reading 12 pages with OCR, about .* left"))).to_be_visible()
    tab.get_by_role("button", name="Cancel").click()
    expect(tab.get_by_text("it goes on from where it stopped")).to_be_visible()
    tab.get_by_role("button", name="Start again").click()
    expect(tab.get_by_text(re.compile(r"Reading [1-8] pages? with OCR"))).to_be_visible()
    lead(tab).to_contain_text("1 of 2 test pages")
    expect(tab.locator("figcaption")).to_contain_text(["old.png", "twin.png"])
    go_to(tab, "Clusters")
    expect(tab.locator("button.card image:not(.faded)")).to_have_count(1)


def test_the_overview_names_a_page_that_could_not_be_compared(tab, url, tmp_path):
    visit(tab, f"{url}/overview?data={write_set(tmp_path, ['test'])}")
    lead(tab).to_contain_text("We cannot tell")
    expect(tab.get_by_role("alert").first).to_contain_text("torn-test.png")
    expect(tab.locator(".tl-figure").first).to_have_text("Not known")


def test_pictures_that_were_left_out_can_be_asked_for(tab, home, tmp_path):
    limit_ocr = (
        "from templateleak_core.datasets.words import reading; reading.MAX_OCR_PAGES = 1\n"
        "import templateleak_core.__main__"
    )
    folder, rng = write_set(tmp_path), np.random.default_rng(0)
    for name in ("train/old0.png", "test/new4.png"):
        picture(rng, 3).save(folder / name)
    with server(home, folder, command=(sys.executable, "-c", limit_ocr)) as url:
        visit(tab, f"{url}/overview")
        expect(tab.get_by_role("alert").first).to_contain_text("OCR")
        (button := tab.get_by_role("button", name="Read every picture")).click()
        expect(tab).to_have_url(re.compile("read_all=true"))
        expect(button).to_be_hidden()
        go_to(tab, "Fix")
        tab.get_by_text("The same from the command line").click()
        settle(tab)
        expect(tab.get_by_test_id("stCode")).to_contain_text("--read-all")
