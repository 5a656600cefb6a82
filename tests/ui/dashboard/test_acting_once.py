"""An action happens once, and says what happened."""

import os
import re

from playwright.sync_api import expect

from templateleak_core import audit, load
from templateleak_core._runtime.workspace import execute
from tests.builders import form, write_coco
from tests.scoring.extraction.cases import write_shops
from tests.ui.dashboard.driver import go_to, lead, server, settle, visit


def count(table):
    return execute(f"SELECT count(*) FROM {table}")[0][0]


def test_a_double_click_on_any_button_that_saves_saves_once(
    tab, separate_url, graded, home, tmp_path
):
    """The Conflicts screen's buttons are double-clicked in test_templates.py."""
    main = tab.get_by_test_id("stMain")

    def twice(name, delay=100):
        settle(tab)
        tab.get_by_role("button", name=name).first.dblclick(delay=delay)
        settle(tab)
        assert tab.locator(".tl-error").all_inner_texts() == []

    visit(tab, f"{separate_url}/review?data={graded}&signal=layout")
    for saved, name in ((1, "Same"), (2, "Different"), (3, "Unsure"), (2, "Undo")):
        twice(name)
        expect(tab.locator(".review .count")).to_have_text(f"{saved} of 21 saved")
        assert count("labels") == saved

    for page, name, saved in (("new0", "Split off the second", 1), ("new9", "Merge the two", 2)):
        visit(tab, f"{separate_url}/clusters?data={graded}&page=test/{page}.png")
        twice(name)
        expect(main).to_contain_text(f"include {saved} manual")
        assert count("corrections") == saved
    twice("Withdraw")
    expect(main).to_contain_text("include 1 manual")
    assert count("corrections") == 1
    tab.get_by_role("button", name="Rename").click()
    tab.get_by_role("textbox", name="Name", exact=True).fill("Lease")
    twice("Save")
    lead(tab).to_contain_text("Lease holds 2 pages")
    assert count("template_texts") == 2

    go_to(tab, "Report")
    tab.get_by_role("button", name="Save").click()
    tab.get_by_role("textbox", name="Name").fill("first")
    twice("Save this audit")
    expect(tab.get_by_text("It is saved.")).to_be_visible()
    tab.keyboard.press("Escape")

    write_shops(tmp_path / "shops")
    visit(tab, f"{separate_url}/evaluate?data={tmp_path / 'shops'}")
    tab.get_by_role("tab", name="Lookup baseline").click()
    twice("Run the baseline")
    lead(tab).to_contain_text("Lookup baseline scores")
    tab.get_by_role("tab", name="Source and mapping").click()
    twice("Run again")
    expect(tab.locator("[class*=st-key-job_]")).to_have_count(0)
    assert [job.name[-2:] for job in (home / "jobs").iterdir()] == ["-2"]
    twice("Remove")
    assert len(list((home / "jobs").iterdir())) == 1
    tab.get_by_role("button", name="Remove permanently").click()
    lead(tab).to_contain_text("Add a model")

    visit(tab, f"{separate_url}/fix?data={graded}")
    tab.get_by_role("textbox", name="Folder").fill(str(tmp_path / "clean"))
    tab.keyboard.press("Enter")
    twice("Write the data set")
    expect(main).to_contain_text("to 0%")
    assert len(list((home / "jobs").iterdir())) == 1

    go_to(tab, "Batches")
    twice("Index this data set")
    batch = write_coco(tmp_path / "batch", test={"fresh.png": form(*range(880, 890))})
    tab.get_by_role("textbox", name="Batch").fill(str(batch))
    twice("Check")
    twice("Add it to the index")
    expect(main).to_contain_text("1 page and 1 new template were added")


def test_an_export_outlives_its_screen_and_a_cancelled_one_says_so(tab, url, graded, tmp_path):
    def write(name):
        tab.get_by_role("textbox", name="Folder").fill(str(tmp_path / name))
        tab.get_by_role("button", name="Write the data set").click()
        expect(tab.get_by_text(f"Export to {tmp_path / name}")).to_be_in_viewport()

    main = tab.get_by_test_id("stMain")
    table = tmp_path / "splits.csv"
    load(graded).pages()[["document", "split"]].to_csv(table, index=False)
    visit(tab, f"{url}/overview?data={graded}&splits={table}&signal=layout")
    tab.get_by_role("button", name="Split it again").click()
    expect(main).to_contain_text("No page has an image, so the export will have none.")
    settle(tab)
    write("clean")
    go_to(tab, "Clusters")
    tab.reload()
    settle(tab)
    go_to(tab, "Fix")
    expect(main).to_contain_text(re.compile("went from .* to 0%"))
    assert audit(load(tmp_path / "clean"), signal="layout").overlap.overlap_pages == 0
    settle(tab)
    tab.get_by_role("button", name="Write the data set").click()
    expect(tab.locator(".tl-error")).to_contain_text("is not empty")
    settle(tab)
    expect(tab.get_by_role("button", name="Open the export")).to_be_visible()

    table.unlink()
    os.mkfifo(table)  # The job waits on this pipe, so Cancel never comes too late.
    write("second")
    tab.get_by_role("button", name="Cancel").click()
    expect(main).to_contain_text("Cancelled.")
    expect(main).not_to_contain_text("went from")
    assert not list(tmp_path.glob("*second*"))


def test_a_review_moves_to_an_empty_workspace(tab, separate_url, graded, tmp_path):
    visit(tab, f"{separate_url}/review?data={graded}&signal=layout&tau=0.55&reviewer=first")
    for done in range(1, 16):
        tab.locator(".pane").first.wait_for()
        tab.keyboard.press("sd"[done % 2])
    expect(tab.locator(".review .count")).to_have_text("15 of 21 saved")
    settle(tab)
    before = tab.locator(".tl-lead, .tl-answer").all_inner_texts()
    tab.get_by_role("tab", name="Saved labels").click()
    with tab.expect_download() as download:
        tab.get_by_role("button", name="Export the review").click()
    download.value.save_as(file := tmp_path / "review.json")
    with server(tmp_path / "colleague") as url:
        visit(tab, f"{url}/review?data={graded}&part=Saved+labels&reviewer=second")
        tab.locator("input[type=file]").set_input_files(file)
        expect(tab.get_by_role("note")).to_contain_text("The signal is now layout, at τ = 0.55")
        tab.get_by_role("tab", name="Label pairs").click()
        expect(tab.locator(".review .count")).to_have_text("15 of 21 saved")
        settle(tab)
        assert tab.locator(".tl-lead, .tl-answer").all_inner_texts() == before
