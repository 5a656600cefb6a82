"""The Titles screen, and a collection of long PDFs on the other screens."""

import re

import pytest
from PIL import Image
from playwright.sync_api import expect

from tests.titles.cases import write_collection
from tests.ui.dashboard.driver import go_to, lead, settle, visit


@pytest.fixture(scope="module")
def funds(tmp_path_factory):
    write_collection(folder := tmp_path_factory.mktemp("funds"), templates=2, shared=2)
    return folder


def test_a_title_leads_to_its_marked_page(tab, url, funds, tmp_path):
    visit(tab, f"{url}/titles?data={funds}")
    lead(tab).to_contain_text("fund-0a.pdf has")
    last = tab.locator(".reader .entry").last
    page = last.locator("i").inner_text()
    last.click()
    expect(tab.get_by_role("img", name=f"Page {page}").locator("path")).to_be_visible()
    expect(tab.locator(".entry.current").last).to_be_in_viewport()
    Image.new("RGB", (600, 800), "white").save(scan := tmp_path / "scan.pdf")
    tab.get_by_role("button", name="Open another").click()
    tab.locator("input[type=file]").set_input_files(scan)
    expect(tab.get_by_role("alert")).to_contain_text("scan.pdf: has no text that could be read")


def test_cross_validation_by_document_stands_beside_that_by_template(tab, url, funds):
    visit(tab, f"{url}/titles?data={funds}&show=Cross-validation")
    tab.get_by_role("button", name="Cross-validate").click()
    lead(tab).to_contain_text("on unseen templates")


def test_a_collection_is_explored_reviewed_and_scored(tab, url, funds):
    visit(tab, f"{url}/clusters?data={funds}&signal=headings")
    lead(tab).to_contain_text(": 2 in more than one document")
    tab.locator("button.card").first.click()
    lead(tab).to_contain_text("holds 3 documents: 2 train, 1 test")
    expect(tab.locator(".outlines .shared").first).to_be_visible()
    go_to(tab, "Review")
    expect(tab.locator(".stage .entry").first).to_be_visible()
    expect(tab.locator(".stage .shared")).to_have_count(0)
    tab.keyboard.press("s")
    expect(tab.get_by_text("1 of 3 saved")).to_be_visible()
    go_to(tab, "Evaluate")
    tab.get_by_role("button", name=re.compile("Run$")).click()
    lead(tab).to_contain_text("Title detector, retrained scores")
    for screen in ("Overview", "Tune", "Permutation test", "Study", "Report", "Fix"):
        go_to(tab, screen)
        settle(tab)
        expect(tab.get_by_role("alert").and_(tab.locator(".tl-error"))).to_have_count(0)
