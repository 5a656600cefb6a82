"""Mistakes that users make, on every screen. None may show a traceback."""

import shutil

import numpy as np
from PIL import Image
from playwright.sync_api import expect

from tests.builders import form, write_coco
from tests.ui.dashboard.driver import (
    SCREENS,
    go_to,
    lead,
    listed_screens,
    load_path,
    new_tab,
    settle,
    tour,
    visit,
)


def test_an_empty_folder_and_a_folder_of_photos(tab, url, tmp_path):
    visit(tab, f"{url}/load")
    load_path(tab, tmp_path)
    expect(tab.get_by_role("alert")).to_contain_text("the folder is empty")
    for name, noise in enumerate(np.random.default_rng(0).integers(256, size=(3, 60, 80, 3))):
        Image.fromarray(noise.astype(np.uint8)).save(tmp_path / f"IMG_{name}.jpg")
    load_path(tab, tmp_path)
    lead(tab).to_contain_text("has 3 pages")
    expect(tab.get_by_role("alert").first).to_contain_text("no page is in a split")
    expect(tab.get_by_role("textbox", name="Splits file")).to_be_visible()
    assert listed_screens(tab) == [
        "Load",
        "Overview",
        "Clusters",
        "Tune",
        "Review",
        "Fix",
        "Report",
        "Batches",
    ]
    assert list(tour(tab)) == SCREENS


def test_an_empty_test_split(tab, url, tmp_path):
    write_coco(tmp_path, train={"a": form(1), "b": form(1)}, test={})
    visit(tab, f"{url}/overview?data={tmp_path}")
    expect(tab.get_by_role("alert").first).to_contain_text("split")
    expect(tab.locator(".tl-answers .tl-answer")).to_have_count(0)


def test_a_data_set_that_is_moved_while_it_is_open(tab, url, demo_folder, tmp_path):
    for split in ("train", "test"):
        (tmp_path / "forms" / split).mkdir(parents=True)
        for file in (demo_folder / split).glob("expense-*"):
            shutil.copy(file, tmp_path / "forms" / split)
    visit(tab, f"{url}/overview?data={tmp_path / 'forms'}")
    (tmp_path / "forms").rename(tmp_path / "elsewhere")
    go_to(tab, "Clusters")
    expect(tab.get_by_role("alert")).to_contain_text("has been moved or deleted")
    tab.get_by_role("link", name="Choose a data set").click()
    settle(tab)
    load_path(tab, tmp_path / "elsewhere")
    lead(tab).to_contain_text("share a template")


def test_two_tabs_keep_separate_data_sets_and_settings(tab, browser, url, graded):
    visit(tab, f"{url}/overview?data={graded}&tau=0.5&signal=layout")
    visit(other := new_tab(browser), f"{url}/overview")
    for page, wanted in ((tab, "τ = 0.5 and B = 32: 7 of 21"), (other, "τ = 0.8: 57 of")):
        go_to(page, "Tune")
        lead(page).to_contain_text(wanted)
    other.context.close()
    tab.go_back()
    lead(tab).to_contain_text("7 of 21")
    expect(tab).to_have_title("Overview · TemplateLeak")
