"""The screens under each signal, and data sets whose splits have to be mapped."""

import shutil

import pytest
from playwright.sync_api import expect

from tests.builders import coco, form, write_json
from tests.datasets.formats.writers import write_yolo
from tests.ui.dashboard.driver import choose, go_to, lead, settle, visit


@pytest.fixture
def forms(tmp_path):
    """The test page has one training page's questions, and another's vendor."""
    pages = {
        "train": {"a": (form(1, 2), "Name:", "Acme"), "b": (form(3, 4), "Total", "Bolt Supplies")},
        "test": {"c": (form(5, 6), "NAME", "BOLT SUPPLIES.")},
    }
    for split, by_name in pages.items():
        vendors = [vendor for _, _, vendor in by_name.values()]
        content = coco(
            {name: page[0] for name, page in by_name.items()}, ["question"], vendor=vendors
        )
        for entry in content["annotations"]:
            entry["text"] = list(by_name.values())[entry["image_id"]][1]
        write_json(tmp_path / f"{split}.json", content)
    return tmp_path


@pytest.mark.parametrize(
    ("signal", "tau", "evidence"),
    [("questions", 0.7, "1 question shared"), ("business", 0.9, "“BOLT SUPPLIES.” on the second")],
)
def test_every_screen_works_with_each_signal(signal, tau, evidence, tab, url, forms):
    visit(tab, f"{url}/overview?data={forms}&signal=layout")
    lead(tab).to_contain_text("The 1 annotated test page matches no training page")
    choose(tab, "Signal", signal)
    lead(tab).to_contain_text("1 of 1")
    expect(tab.get_by_role("slider", name="Bins B")).to_be_hidden()
    expect(tab.get_by_test_id("stMain")).to_contain_text(evidence)
    go_to(tab, "Tune")
    tab.reload()
    lead(tab).to_contain_text(f"At τ = {tau}: 1 of 1")
    settle(tab)
    tab.get_by_role("button", name="Splits, method, linkage").click()
    choose(tab, "Linkage", "average")
    go_to(tab, "Clusters")
    tab.locator("button.card").click()
    expect(tab.get_by_test_id("stMain")).to_contain_text(evidence)
    for screen in ("Permutation test", "Evaluate", "Load"):
        go_to(tab, screen)
    assert "linkage=average" in tab.url


def test_an_uploaded_zip_with_a_split_that_needs_mapping(tab, url, tmp_path):
    write_yolo(tmp_path / "set")
    (tmp_path / "set/test").rename(tmp_path / "set/holdout")
    visit(tab, f"{url}/load")
    tab.get_by_role("tab", name="Upload").click()
    archive = shutil.make_archive(tmp_path / "scans", "zip", tmp_path / "set")
    tab.locator(".st-key-uploaded_files input[type=file]").set_input_files(archive)
    expect(tab.locator(".st-key-uploaded_files")).to_contain_text("scans.zip")
    settle(tab)
    tab.get_by_role("button", name="Load the upload").click()
    lead(tab).to_contain_text("scans.zip has 9 pages")
    choose(tab, "holdout", "test")
    go_to(tab, "Overview")
    tab.get_by_role("button", name="Switch to layout").click()
    lead(tab).to_contain_text("annotated")
    tab.reload()
    lead(tab).to_contain_text("2 of 4 annotated test pages")


@pytest.mark.parametrize(
    ("name", "signal", "wanted", "tau"),
    [("sroie", "business", "of 347", 0.9), ("cheques-yolo", "layout", "None of the 20", 0.8)],
)
def test_real_data_opens_with_the_papers_signal(name, signal, wanted, tau, tab, url, real_data):
    visit(tab, f"{url}/overview?data={real_data(name)}&signal={signal}")
    lead(tab).to_contain_text(wanted)
    expect(tab.locator(".st-key-sizes .js-plotly-plot")).to_be_visible()
    expect(tab.get_by_role("slider", name="Similarity threshold")).to_have_value(str(tau))


@pytest.mark.parametrize(
    ("setting", "signal", "tau"),
    [
        ("tau=0.6", "combined", 0.6),
        ("bins=32", "layout", 0.8),
        ("method=MinHash, verified", "questions", 0.7),
        ("field=vendor&tau=0.85", "business", 0.85),
    ],
)
def test_a_setting_in_a_link_implies_its_signal(setting, signal, tau, tab, url, forms):
    visit(tab, f"{url}/tune?data={forms}&{setting}")
    for _ in range(2):
        lead(tab).to_contain_text(f"At τ = {tau}")
        expect(tab.get_by_role("combobox", name="Signal")).to_have_value(signal)
        tab.reload()


def test_a_method_in_a_link_implies_layout_where_there_are_no_questions(tab, url, graded):
    visit(tab, f"{url}/tune?data={graded}&method=Exact")
    lead(tab).to_contain_text("At τ = 0.8 and B = 32: 3 of 21")
    tab.get_by_role("button", name="Use the default signal").click()
    expect(tab.get_by_role("combobox", name="Signal")).to_have_value("combined")
