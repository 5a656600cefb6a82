"""The Batches screen, from indexing a data set to adding a batch."""

import json
import shutil
import zipfile

import pandas as pd
from playwright.sync_api import expect

from templateleak_core import audit, check, index, load
from templateleak_core.experiments.model_list import ModelList
from tests.builders import write_json
from tests.leakage.templates.cases import write_office
from tests.scoring.cases import perfect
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
        expect(tab.locator(".tl-aside")).to_contain_text("The batch week.zip was")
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
        tab.get_by_role("button", name="Add it to the index").click()
        expect(tab.locator(".tl-error")).to_contain_text("has these pages already")
        settle(tab)
        expect(tab.get_by_role("tab", name="Known pages")).to_be_visible()


def test_the_expected_score_is_by_the_indexs_settings_and_not_the_sidebars(tab, home, tmp_path):
    office = write_office(tmp_path / "office")
    dataset, content = load(office), json.loads(next(office.glob("test/*.json")).read_text())
    results = write_json(tmp_path / "model.json", perfect(content, ["A4x.png", "A5x.png"]))
    ModelList(dataset, audit(dataset).settings).add(results, "model")
    with server(home, office) as url:
        visit(tab, f"{url}/batches?batch={office / 'test'}")
        tab.get_by_role("button", name="Index this data set").click()
        forecast = tab.get_by_role("note").filter(has_text="Expect model")
        expect(forecast).to_contain_text("to score 50.0 mAP")
        for other in ("signal=layout&tau=1", "tau=0.1", "reference=test&target=train"):
            visit(tab, f"{url}/batches?batch={office / 'test'}&{other}")
            expect(forecast).to_contain_text("to score 50.0 mAP")
        settle(tab)
        tab.get_by_role("button", name="Add it to the index").click()
        expect(tab.get_by_role("note").filter(has_text="were added")).to_have_text(
            "0 pages and 0 new templates were added to the index. "
            "It had 4 pages of the batch already."
        )
