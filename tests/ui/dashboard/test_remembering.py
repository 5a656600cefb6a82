"""Screens keep their place through a reload, a visit elsewhere, a link and the Back button."""

import shutil
from contextlib import closing
from urllib.parse import parse_qs, urlparse

import pytest
from playwright.sync_api import expect

from tests.builders import form, write_coco
from tests.ui.dashboard.driver import (
    SCREENS,
    choose,
    go_to,
    lead,
    load_path,
    new_tab,
    settle,
    visit,
)

_CONTROLS = """main => [
    ...main.querySelectorAll("input, [aria-checked=true], [aria-selected=true], [aria-current]")
].map(e => e.type === "checkbox" ? e.checked : e.tagName === "INPUT" ? e.value : e.innerText)"""


def shown(tab):
    """Return what the screen shows: its controls' values, its headings and its cards."""
    main = tab.get_by_test_id("stMain")
    expect(main).not_to_contain_text("on the way")
    parts, last = main.locator(".tl-lead, .tl-section, .tl-answer, .card, figcaption"), None
    for _ in range(20):  # Pictures are filled in a moment after their widget appears.
        settle(tab)
        earlier, last = last, (main.evaluate(_CONTROLS), parts.all_inner_texts())
        if last == earlier:
            return last
    raise AssertionError("The screen keeps changing.")


def type_in(tab, role, name, text):
    tab.get_by_role(role, name=name).fill(text)
    tab.keyboard.press("Enter")
    settle(tab)


def click(tab, text):
    tab.get_by_test_id("stMain").get_by_text(text, exact=True).first.click()
    settle(tab)


def test_every_screen_is_as_it_was_after_a_visit_elsewhere_and_a_reload(tab, url, tmp_path):
    def next_page():
        tab.get_by_role("button", name="Next page").click()
        settle(tab)

    def clusters():
        type_in(tab, "textbox", "Search", "e")
        choose(tab, "Rank by", "Size")
        choose(tab, "Show", "All")
        tab.get_by_role("button", name="Filter").click()
        choose(tab, "Has pages in", "train")
        click(tab, "Search")
        next_page()

    def fix():
        choose(tab, "Also group by", "layout")
        click(tab, "Whole families")
        tab.get_by_role("button", name="Shares and seed").click()
        type_in(tab, "spinbutton", "test, in %", "12")
        tab.keyboard.press("Escape")
        type_in(tab, "textbox", "Folder", str(tmp_path / "clean"))
        choose(tab, "Format", "YOLO")

    def evaluate():
        expect(tab.locator(".st-key-slices")).to_contain_text("Lookup baseline")
        choose(tab, "Model", "YOLO small")
        click(tab, "Best")
        next_page()

    changes = {
        "Evaluate": evaluate,
        "By template": lambda: choose(tab, "Compare with", "YOLO large"),
        "Clusters": clusters,
        "Titles": lambda: (choose(tab, "PDF", "account-5054"), click(tab, "Cross-validation")),
        "Review": lambda: (click(tab, "Include others' pairs"), click(tab, "Saved labels")),
        "Permutation test": lambda: type_in(tab, "spinbutton", "Shuffles N", "1000"),
        "Fix": fix,
        "Report": lambda: (click(tab, "The paper's tables"), click(tab, "LaTeX")),
    }
    visit(tab, f"{url}/load")
    for screen, change in changes.items():
        go_to(tab, screen)
        change()
    before = {}
    for screen in SCREENS:
        go_to(tab, screen)
        before[screen] = shown(tab)
    assert {"e", "Size", "All", "2"} <= set(before["Clusters"][0])
    assert {"YOLO small", "Best", "2"} <= set(before["Evaluate"][0])
    assert {True, "YOLO", str(tmp_path / "clean")} <= set(before["Fix"][0])
    assert "LaTeX" in before["Report"][0] and "Cross-validation" in before["Titles"][0]
    for screen in SCREENS:
        go_to(tab, screen)
        tab.reload()
        assert shown(tab) == before[screen], screen
    go_to(tab, "Fix")
    click(tab, "The same from the command line")
    expect(tab.get_by_test_id("stCode")).to_contain_text("test=0.158")
    expect(tab.get_by_test_id("stCode")).to_contain_text("--also layout --families")


def test_the_page_of_a_pdf_survives_a_reload(tab, url):
    visit(tab, f"{url}/titles?pdf=A+made-up+prospectus")
    tab.get_by_role("button", name="Next page").click()
    expect(tab.get_by_role("img", name="Page 2")).to_be_visible()
    tab.reload()
    expect(tab.get_by_role("img", name="Page 2")).to_be_visible()


def test_a_card_opens_at_the_top_and_back_returns_to_it(tab, url):
    visit(tab, f"{url}/overview")
    go_to(tab, "Clusters")
    choose(tab, "Signal", "layout")
    choose(tab, "Rank by", "Size")
    settle(tab)
    card = tab.locator("button.card").last
    name = card.locator(".name.whole").inner_text()
    for go_back in (tab.go_back, tab.get_by_role("button", name="All templates").click):
        card.click()
        lead(tab).to_contain_text(f"{name} holds")
        settle(tab)
        lead(tab).to_be_in_viewport()
        go_back()
        expect(tab.locator("button.card")).to_have_count(24)
        expect(card).to_be_in_viewport()
    for title in ("Clusters", "Clusters", "Overview"):  # The template, the list, then the start.
        tab.go_back()
        expect(tab).to_have_title(f"{title} · TemplateLeak")
        settle(tab)
    assert "signal" not in tab.url


def test_a_link_names_its_page_and_a_search_opens_the_page_that_it_found(tab, url, tmp_path):
    train = {f"m{n}.png": form(1, 2, 3) for n in range(5)}
    write_coco(tmp_path, train=train, test={"t.png": form(1, 2, 3)})
    visit(tab, f"{url}/clusters?data={tmp_path}")
    type_in(tab, "textbox", "Search", "m3")
    tab.locator("button.card").click()
    names = tab.locator(".st-key-pair figcaption .name")
    expect(names.last).to_have_text("m3.png")
    link = tab.url
    added = {f"a{n}.png": form(50, 51) for n in range(9)}
    write_coco(tmp_path, train=added | train, test={"s.png": form(70), "t.png": form(1, 2, 3)})
    visit(tab, link)
    expect(names.last).to_have_text("m3.png")


def test_a_mistyped_path_closes_nothing_and_a_retyped_one_keeps_its_splits(tab, url, graded):
    odd = shutil.copytree(graded, graded.with_name("odd"))
    (odd / "test").rename(odd / "holdout")
    visit(tab, f"{url}/load?data={odd}")
    expect(tab.get_by_role("alert").first).to_contain_text("use “Map names to splits” below")
    choose(tab, "holdout", "test")
    settle(tab)
    load_path(tab, f"{odd}x")
    expect(tab.get_by_role("alert").first).to_contain_text("no such file")
    lead(tab).to_contain_text("odd has 42 pages")
    for path in (graded, odd):
        go_to(tab, "Load")
        load_path(tab, path)
        lead(tab).to_contain_text("of 21 test pages")
    visit(tab, f"{url}/overview?data={odd}")
    lead(tab).to_contain_text("of 21 test pages")


def test_loose_uploads_are_listed_by_their_files(tab, url, graded):
    files = [
        shutil.copy(graded / split / "_annotations.coco.json", graded.parent / f"{split}.json")
        for split in ("train", "test")
    ]
    visit(tab, f"{url}/load")
    tab.get_by_role("tab", name="Upload").click()
    tab.locator(".st-key-uploaded_files input[type=file]").set_input_files(files)
    expect(tab.locator(".st-key-uploaded_files")).to_contain_text("test.json")
    settle(tab)
    tab.get_by_role("button", name="Load the upload").click()
    lead(tab).to_contain_text("of 21 test pages")
    go_to(tab, "Load")
    tab.get_by_role("tab", name="Recent").click()
    expect(tab.get_by_text("Uploaded: test.json")).to_contain_text("train.json")


@pytest.mark.parametrize("widget", ["TextInput", "Slider"])
def test_the_address_survives_a_click_before_the_controls_have_loaded(browser, url, graded, widget):
    with closing(new_tab(browser)) as tab:
        held, script = [], f"**/{widget}.*.js"
        tab.route(script, lambda route: held.append(route))
        tab.goto(f"{url}/clusters?data={graded}&signal=layout&tau=0.55", wait_until="commit")
        settle(tab, widgets=False)
        tab.get_by_test_id("stSidebarNav").get_by_role("link", name="Tune").click()
        lead(tab).to_contain_text("At τ = 0.55")
        assert held
        tab.unroute(script)
        settle(tab, widgets=False)
        wanted = {"data": [str(graded)], "signal": ["layout"], "tau": ["0.55"]}
        assert parse_qs(urlparse(tab.url).query) == wanted
