"""The Batches screen, from indexing a data set to adding a batch."""

import shutil
import zipfile

import pandas as pd
from playwright.sync_api import expect

from templateleak_core import check, index, load
from tests.ui.dashboard.driver import lead, server, settle, visit


def test_index_check_an_upload_pick_pages_and_add_it(tab, home, tmp_path, demo_folder):
    known, batch = tmp_path / "known", tmp_path / "week"
    for folder, patterns in (
        (known, ["train/expense-1[78]*"]),
        (batch, ["test/expense-[127]*", "test/patient-[09]*"]),
    ):
        folder.mkdir()
        for file in (file for pattern in patterns for file in demo_folder.glob(pattern)):
            shutil.copy(file, folder)
    expected = check(load(batch), index(load(known), tmp_path / "reference.index"))
    new, pages, templates = expected.new_pages, expected.compared_pages, len(expected.new.names)
    assert 0 < new < pages <= 12
    with server(home, known) as url:
        visit(tab, f"{url}/batches")
        tab.get_by_role("button", name="Index this data set").click()
        expect(tab.locator(".tl-aside")).to_contain_text(
            f"holds {len(expected.index.templates())} template"
        )
        tab.get_by_role("textbox", name="Batch").fill(str(tmp_path / "nothing"))
        tab.get_by_role("button", name="Check", exact=True).click()
        expect(tab.locator(".tl-error")).to_contain_text("nothing")

        archive = shutil.make_archive(str(tmp_path / "week"), "zip", batch)
        tab.locator(".st-key-batch_files input[type=file]").set_input_files(archive)
        expect(tab.get_by_text("week.zip")).to_be_visible()
        settle(tab)
        tab.get_by_role("button", name="Check the upload").click()
        lead(tab).to_contain_text(f"{new} of {pages} pages")
        expect(tab.locator(".st-key-new_templates .card")).to_contain_text(["a stranger"])
        expect(tab.locator(".st-key-new_templates .card")).to_have_count(templates)
        tab.get_by_role("tab", name="Known pages").click()
        expect(tab.locator(".st-key-known_pages image")).to_have_count(2 * (pages - new))

        tab.get_by_role("tab", name="Pages to label").click()
        with tab.expect_download() as download:
            tab.get_by_role("button", name="These pages").click()
        with zipfile.ZipFile(download.value.path()) as files:
            picked = pd.read_csv(files.open("pages.csv"))
            assert picked["page"].tolist() == expected.pick(templates)["page"].tolist()
            assert set(picked["picture"]) < set(files.namelist())

        tab.get_by_role("button", name="Add it to the index").click()
        expect(tab.locator(".tl-aside")).to_contain_text("with 1 batch added")
        expect(tab.locator(".st-key-drift")).to_contain_text(f"{new} of {pages}")
        visit(tab, f"{url}/batches?batch={batch}")
        lead(tab).to_have_text(f"No new template was found on {pages} pages.")
