"""The catalogue, the scores by template and the conflicts, in a browser."""

import pandas as pd
from playwright.sync_api import expect

from templateleak_core import audit, conflicts, load
from templateleak_core.experiments.model_list import ModelList
from tests.leakage.templates.cases import write_office
from tests.leakage.test_conflicts import write_faults
from tests.scoring.test_by_template import write_models
from tests.ui.dashboard.driver import choose, go_to, lead, server, settle, visit


def card_names(tab):
    return expect(tab.locator("button.card .name.whole"))


def test_browse_and_name_templates_and_find_them_after_a_restart(tab, home, tmp_path):
    office, name = write_office(tmp_path / "office"), "<b>Permit</b> ![x](y)"
    with server(home, office) as url:
        visit(tab, f"{url}/clusters")
        expect(tab.locator(".tl-aside")).to_contain_text("100%, against 50% by template")
        tab.get_by_text("Families", exact=True).click()
        card_names(tab).to_have_text(
            ["Acme Tools Ltd", "Form 77: Application for a Permit", "Borealis Foods GmbH"]
        )
        tab.get_by_text("Templates", exact=True).click()
        choose(tab, "Show", "Missing from train")
        card_names(tab).to_have_text(["Form 77: Application for a Permit (2024)"])
        tab.locator("button.card").click()
        expect(tab.locator(".st-key-changes .wording")).to_contain_text(["message", "cheque"])

        tab.get_by_role("button", name="Rename, or add a note").click()
        tab.get_by_role("textbox", name="Name", exact=True).fill(name)
        tab.get_by_role("textbox", name="Note").fill("Redesigned in spring")
        tab.get_by_role("button", name="Save").click()
        lead(tab).to_have_text(f"{name} holds 2 pages: 2 test.")
        tab.goto("about:blank")
    with server(home, office) as url:
        visit(tab, f"{url}/clusters?signal=text")
        tab.get_by_role("textbox", name="Search").fill("spring")
        tab.keyboard.press("Enter")
        card_names(tab).to_have_text([name])
        expect(tab.locator("button.card")).to_contain_text("Redesigned in spring")


def test_fix_says_that_editions_remain_until_families_are_kept_whole(tab, home, tmp_path):
    with server(home, write_office(tmp_path / "office")) as url:
        visit(tab, f"{url}/fix?strategy=prune-train")
        note = expect(tab.get_by_role("note").filter(has_text="another edition"))
        note.to_contain_text("2 of 4 test pages (50%)")
        tab.get_by_text("Whole families", exact=True).click()
        note.to_have_count(0)


def test_go_from_a_weak_template_to_its_pages_and_compare_models(tab, home, tmp_path):
    folder, *files = write_models(tmp_path)
    dataset = load(folder)
    for file in files:
        ModelList(dataset, audit(dataset).settings).add(file, file.stem)
    with server(home, folder) as url:
        visit(tab, f"{url}/by_template?signal=layout&model=new")
        lead(tab).to_contain_text("new is Layout of 9 Text: 0.0 mAP on 12 pages")
        expect(tab.locator(".tl-aside")).to_contain_text("mean over 3 templates is 66.7")
        tab.locator("button.card").first.click()
        lead(tab).to_contain_text("on the 12 pages of Layout of 9 Text")
        expect(tab.locator(".st-key-scored .card").first).to_contain_text("0 of 9 boxes found")

        tab.get_by_role("button", name="All templates").click()
        dot = tab.locator(".st-key-dots .scatterlayer .point").last
        dot.scroll_into_view_if_needed()
        settle(tab)
        dot.hover(force=True)
        expect(tab.locator(".st-key-dots .hoverlayer")).to_contain_text("Layout of 8 Text")
        dot.click(force=True)
        lead(tab).to_contain_text("on the 12 pages of Layout of 8 Text")

        tab.get_by_role("button", name="All templates").click()
        choose(tab, "Compare with", "old")
        lead(tab).to_contain_text("and on Layout of 9 Text (100.0 → 0.0)")
        go_to(tab, "Clusters")
        choose(tab, "Rank by", "Weakest score")
        expect(tab.locator("button.card").first).to_contain_text("0.0 mAP (0.0 to")
        card_names(tab).to_contain_text(["Layout of 9 Text", "Layout", "Layout"])


def test_decide_conflicts_by_keyboard_and_find_that_after_a_restart(tab, home, tmp_path):
    folder = write_faults(tmp_path / "set")
    result = conflicts(load(folder))

    def press(key, shown):
        settle(tab)
        tab.keyboard.press(key)
        expect(tab.get_by_text(f"{shown}, the most certain first")).to_be_visible()

    with server(home, folder) as url:
        visit(tab, f"{url}/conflicts")
        lead(tab).to_have_text("3 label conflicts on 3 pages.")
        expect(tab.locator(".conflict figure")).to_have_count(3)
        expect(tab.locator(".conflict .marked")).to_have_count(6)
        press("ArrowRight", "2 of 3")
        press("n", "2 of 2")
        press("y", "1 of 1")
        assert result.decisions() == ["", "dismissed", "confirmed"]
        press("u", "2 of 2")
        settle(tab)
        tab.locator("[class*=st-key-confirmed_] button:visible").dblclick(delay=60)
        expect(tab.get_by_text("1 of 1, the most")).to_be_visible()
        settle(tab)
        assert result.decisions() == ["", "dismissed", "confirmed"]
        tab.goto("about:blank")
    with server(home, folder) as url:
        visit(tab, f"{url}/conflicts")
        expect(tab.locator(".tl-aside")).to_contain_text("1 confirmed, 1 dismissed")
        with tab.expect_download() as download:
            tab.get_by_role("button", name="The list").click()
        assert pd.read_csv(download.value.path())["decision"].fillna("").tolist() == [
            "",
            "confirmed",
        ]
