"""The Evaluate screen: adding models, and reading their scores."""

import json
import re
import sys

import pytest
from playwright.sync_api import expect

from templateleak_core import evaluate
from templateleak_core._runtime.install import ASSETS
from tests.builders import coco, form, write_coco, write_json
from tests.scoring.cases import perfect
from tests.ui.dashboard.driver import choose, go_to, lead, server, settle, visit

TEST = {"a.png": form(*range(12)), "b.png": form(*range(40, 52))}


@pytest.fixture
def folder(tmp_path):
    return write_coco(tmp_path / "forms", train={"t.png": TEST["a.png"]}, test=TEST)


def sentence(model):
    overlap, novel = (f"{model.slices[name].score * 100:.1f}" for name in ("overlap", "novel"))
    return f"scores {overlap} mAP on templates shared with training, and {novel} on new ones"


def open_tab(tab, name):
    tab.get_by_role("tab", name=name).click()
    settle(tab)


def bring(tab, path, name=""):
    open_tab(tab, "Bring predictions")
    tab.get_by_role("textbox", name="File or folder").fill(str(path))
    tab.get_by_role("textbox", name="Name").fill(name)
    tab.get_by_role("button", name="Add", exact=True).click()


def test_the_demo_has_three_models_and_follows_tau(tab, url, demo):
    files = [ASSETS / "demo" / f"{size}.json.gz" for size in ("large", "small")]
    visit(tab, f"{url}/evaluate?signal=layout&tau=0.6&model=YOLO+small")
    result = evaluate(demo, files, lookup=True, signal="layout", tau=0.6)
    lead(tab).to_contain_text(sentence(result.models[1]))
    expect(tab.locator(".st-key-slices")).to_contain_text("Lookup baseline")
    choose(tab, "Model", "Lookup baseline")
    lead(tab).to_contain_text(sentence(result.models[2]))
    gap = result.models[2].gap
    interval = f"95% interval {gap.low * 100:+.1f} to {gap.high * 100:+.1f}"
    expect(tab.locator(".tl-answers")).to_contain_text(interval)
    expect(tab.locator(".card .sheet image")).to_have_count(6)

    tab.get_by_role("slider", name="Similarity threshold").press("End")
    lead(tab).to_contain_text(
        sentence(evaluate(demo, lookup=True, signal="layout", tau=1).models[0])
    )
    visit(tab, f"{url}/evaluate?signal=layout")
    open_tab(tab, "Exposure")
    expect(tab.locator(".st-key-gaps .js-plotly-plot")).to_be_visible()
    open_tab(tab, "Confounds")
    expect(tab.get_by_text("With the slices balanced")).to_be_visible()
    open_tab(tab, "Models and verdict")
    tab.get_by_role("spinbutton", name="type G").fill("90")
    tab.keyboard.press("Enter")
    expect(tab.get_by_text("the verdict is “inconclusive”")).to_be_visible()
    go_to(tab, "Overview")
    expect(tab.get_by_test_id("stMain")).to_contain_text(re.compile("“inconclusive”.*YOLO"))


def test_a_mapping_can_be_changed_and_outlives_the_server(tab, home, folder, tmp_path):
    results = [entry | {"category_id": 1} for entry in perfect(coco(TEST))]
    path = write_json(tmp_path / "shifted.json", results)
    with server(home, folder) as url:
        visit(tab, f"{url}/evaluate")
        bring(tab, path)
        lead(tab).to_contain_text("shifted scores 0.0")
        expect(tab.get_by_text("Class ids look off by one")).to_be_visible()
        open_tab(tab, "Source and mapping")
        choose(tab, "is scored as", "Text")
        lead(tab).to_contain_text("shifted scores 100.0")
        choose(tab, "Match pages by", "name")
        expect(tab.get_by_role("alert").filter(has_text="none of its 2 pages")).to_be_visible()
    with server(home, folder) as url:
        visit(tab, f"{url}/evaluate?detail=Source+and+mapping")
        lead(tab).to_contain_text("shifted scores 100.0")
        tab.get_by_role("button", name="Remove").click()
        lead(tab).to_contain_text("Add a model")
    assert json.loads(path.read_text()) == results


def test_uploads_bad_files_and_names_as_text(tab, url, folder, tmp_path):
    markup, requests = "![x](http://127.0.0.1:1/x) <img src=x>", []
    tab.on("request", lambda request: requests.append(request.url))
    visit(tab, f"{url}/evaluate?data={folder}")
    bring(tab, write_json(tmp_path / "bad.json", {"a": 1}), markup)
    expect(tab.get_by_role("alert")).to_contain_text(f"{markup} cannot be scored")
    tab.get_by_role("button", name="Remove").click()
    settle(tab)
    results = [entry | {"category_name": markup} for entry in perfect(coco(TEST))]
    tab.locator("input[type=file]").set_input_files(write_json(tmp_path / "good.json", results))
    expect(tab.get_by_test_id("stFileUploader")).to_contain_text("good.json")
    bring(tab, "", markup)
    lead(tab).to_contain_text(f"{markup} scores 100.0")
    for name in ("Exposure", "Confounds", "Models and verdict", "Source and mapping"):
        open_tab(tab, name)
    assert [address for address in requests if address.endswith("/x")] == []


def test_with_a_data_folder_models_come_only_from_it(tab, home, folder, tmp_path):
    outside = write_json(tmp_path / "outside.json", perfect(coco(TEST)))
    with server(home, folder, "--data-folder", folder) as url:
        visit(tab, f"{url}/evaluate")
        tab.get_by_role("textbox", name="File in the data folder").fill("forms/tiny")
        tab.get_by_role("button", name=re.compile("Run$")).click()
        expect(tab.get_by_role("alert")).to_contain_text("no such file")
        bring(tab, outside)
        expect(tab.get_by_role("alert")).to_contain_text("outside the data folder")
        expect(tab.locator("input[type=file]")).to_have_count(0)


def test_without_the_extra_the_screen_says_how_to_install_it(tab, home, folder, tmp_path):
    hidden = "import sys; sys.modules['ultralytics'] = None; import templateleak_core.__main__"
    with server(home, folder, command=(sys.executable, "-c", hidden)) as url:
        visit(tab, f"{url}/evaluate")
        expect(tab.get_by_role("tab", selected=True)).to_have_text("Bring predictions")
        tab.get_by_role("tab", name="Run a detector").click()
        expect(tab.get_by_test_id("stCode")).to_contain_text("pip install")
        bring(tab, write_json(tmp_path / "mine.json", perfect(coco(TEST))))
        lead(tab).to_contain_text("mine scores 100.0")


def test_the_permutation_screen_says_when_the_verdict_could_go_either_way(tab, url, demo):
    files = [ASSETS / "demo" / f"{size}.json.gz" for size in ("large", "small")]
    gap = evaluate(demo, files, signal="layout").lead.gap
    bar = (max(gap.low, 0) + gap.high) / 2  # The rule's bar is half of G, which is in points.
    visit(tab, f"{url}/permutation?signal=layout&g={200 * bar:.1f}")
    expect(tab.get_by_text("allows either verdict")).to_be_visible()
