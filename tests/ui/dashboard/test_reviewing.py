"""Labelling pairs, known groups and corrections."""

import re

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from templateleak_core import load
from templateleak_core.leakage.review.labels import saved_labels
from tests.builders import write_coco
from tests.similarity.signals.scans import fields, lines, load_lines, scanned
from tests.ui.dashboard.driver import choose, go_to, lead, new_tab, server, settle, visit


def pair_on_screen(tab):
    """Return how many boxes differ in the pair on screen, which identifies a `graded` pair."""
    tab.locator(".pane").first.wait_for()
    first, second = (set(p.get_attribute("d").split("z")) for p in tab.locator(".pane path").all())
    return len(first - second)


def expect_saved(tab, count):
    expect(tab.locator(".review .count")).to_have_text(f"{count} of 21 saved")


def test_label_by_keyboard_restart_and_apply_the_recommended_tau(tab, graded, home, tmp_path):
    with server(home) as url:
        visit(tab, f"{url}/review?data={graded}&signal=layout")
        tab.get_by_role("textbox", name="Reviewer").fill("")
        tab.keyboard.type("sud\n")  # In a text box, these keys are not answers.
        settle(tab)
        first = pair_on_screen(tab)
        assert not re.search(r"old\d|new\d|imilarity is", tab.get_by_test_id("stMain").inner_html())
        assert not re.search(r"old\d|new\d|train|test", tab.locator(".stage").inner_html())
        tab.keyboard.press("u")
        expect(tab.get_by_role("note")).to_contain_text(
            f"You answered “unsure” for new{first}.png (test)"
        )
        tab.keyboard.press("z")
        expect_saved(tab, 0)
        assert pair_on_screen(tab) == first
        for _ in range(21):
            tab.keyboard.press("s" if pair_on_screen(tab) <= 6 else "d")
        expect_saved(tab, 21)
        expect(tab.locator(".stage")).to_have_text("Every page has an answer.")

    moved = graded.rename(tmp_path / "moved")
    with server(home) as url:
        visit(tab, f"{url}/review?data={moved}&signal=layout")
        lead(tab).to_have_text("The 21 answers support τ = 0.53, where nearest-match F1 is 1.00.")
        expect(tab.locator(".tl-figure")).to_have_text(["33%", "100%", "43%"])
        tab.get_by_role("button", name="Use τ = 0.53").click()
        expect(tab.locator(".tl-figure")).to_have_text(["33%", "100%", "100%"])
        tab.get_by_role("tab", name="Saved labels").click()
        expect(tab.get_by_test_id("stMain")).to_contain_text("21 labels by 1 reviewer")
        settle(tab)
        with tab.expect_download() as download:
            tab.get_by_role("button", name="These labels").click()
        table = pd.read_csv(download.value.path())
        assert (set(table["reviewer"]), (table["answer"] == "same").sum()) == ({"sud"}, 7)
        table.assign(reviewer="<b>other</b>").to_csv(path := tmp_path / "theirs.csv", index=False)
        tab.locator("input[type=file]").set_input_files(path)
        expect(tab.get_by_test_id("stMain")).to_contain_text("42 labels by 2 reviewers")
        expect(tab.get_by_test_id("stMain")).to_contain_text("Cohen's κ is 1")
        go_to(tab, "Overview")
        lead(tab).to_contain_text("7 of 21")


def test_two_tabs_keep_each_others_answers_and_correct_clusters(tab, browser, graded, home):
    with server(home) as url:
        other = new_tab(browser)
        for page in (tab, other):
            visit(page, f"{url}/review?data={graded}&signal=layout")
            pair_on_screen(page)
        for key in "sss":
            tab.keyboard.press(key)
        expect_saved(tab, 3)
        other.keyboard.press("d")
        expect_saved(other, 3)
        assert saved_labels(load(graded))["answer"].tolist() == ["same"] * 3 + ["different"]
        other.keyboard.press("z")
        expect(other.get_by_role("note")).to_be_hidden()
        assert saved_labels(load(graded))["answer"].tolist() == ["same"] * 3
        other.context.close()

        width = tab.locator(".pane svg").first.bounding_box()["width"]
        tab.keyboard.press("+")
        assert tab.locator(".pane svg").first.bounding_box()["width"] == pytest.approx(1.5 * width)
        tab.keyboard.press("b")
        assert len({str(pane.bounding_box()) for pane in tab.locator(".pane").all()}) == 1

        go_to(tab, "Clusters")
        tab.locator("button.card").first.click()
        tab.get_by_role("button", name="Split off the second page").click()
        expect(tab.get_by_test_id("stMain")).to_contain_text("split off new0.png (test)")
        lead(tab).to_contain_text("holds 1 page: 1 train")
        for screen in ("Tune", "Permutation test", "Overview"):
            go_to(tab, screen)
            expect(tab.get_by_test_id("stMain")).to_contain_text("include 1 manual correction")
        lead(tab).to_contain_text("2 of 21")
        tab.get_by_role("button", name="Withdraw").click()
        lead(tab).to_contain_text("3 of 21")
        page = load(graded).page_table["name"].tolist().index("new5.png")
        visit(tab, f"{url}/clusters?data={graded}&page={page}")
        tab.get_by_role("button", name="Merge the two templates").click()
        lead(tab).to_contain_text("holds 2 pages: 1 train, 1 test")
        go_to(tab, "Overview")
        lead(tab).to_contain_text("4 of 21")


def test_the_overview_finds_what_layout_misses_and_known_groups_agree(tab, url, tmp_path):
    rng = np.random.default_rng(0)
    train = {f"form{n}": fields(rng) for n in range(6)}
    test = {f"scan{n}": scanned(train[f"form{n}"], rng, shift=(25, 15), jitter=1) for n in range(3)}
    write_coco(tmp_path, train=train, test=test | {"new": fields(rng)})
    rows = "".join(f"{name},{name[-1]}\n" for name in (*train, *test))
    (tmp_path / "templates.csv").write_text(f"page,template\n{rows}")
    visit(tab, f"{url}/overview?data={tmp_path}")
    lead(tab).to_contain_text("3 of 4 test pages")
    expect(tab.get_by_text("For comparison, the paper's method")).to_contain_text("finds 0 of 4")
    expect(tab.get_by_test_id("stMain")).to_contain_text("One on top of the other, aligned")
    go_to(tab, "Review")
    tab.get_by_role("tab", name="Known groups").click()
    expect(tab.get_by_test_id("stMain")).to_contain_text("known groups: pairwise F1 1.00")
    button = tab.get_by_role("button", name=re.compile("Use .* at τ"))
    tau = button.inner_text().rpartition(" ")[2]
    button.click()
    go_to(tab, "Tune")
    lead(tab).to_contain_text(f"At τ = {tau}: 3 of 4")


def test_shared_wording_is_shown_as_text(tab, url, tmp_path):
    texts = ["<img src=x onerror=alert(1)>", *lines(np.random.default_rng(0), 9)]
    load_lines(tmp_path, {"train": {"a": texts}, "test": {"b": texts}})
    visit(tab, f"{url}/overview?data={tmp_path}")
    choose(tab, "Signal", "text")
    lead(tab).to_contain_text("1 of 1 test page with text")
    expect(tab.locator(".wording").first).to_contain_text(texts[0])
    go_to(tab, "Review")
    expect(tab.locator(".pane").first).to_contain_text(texts[0])
    expect(tab.locator(".stage img")).to_have_count(0)
