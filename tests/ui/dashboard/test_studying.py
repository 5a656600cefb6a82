"""Extraction on the Evaluate screen, and the Study screen."""

import re

import pytest
from playwright.sync_api import expect

from tests.scoring.extraction.cases import write_lines, write_shops
from tests.ui.dashboard.driver import choose, go_to, lead, settle, visit
from tests.ui.dashboard.test_evaluating import bring, open_tab


@pytest.fixture
def shops(tmp_path):
    return tmp_path / "shops", write_shops(tmp_path / "shops")["test"]


def test_an_extractor_is_scored_by_f1(tab, url, shops, tmp_path):
    folder, fields = shops
    seen = [{"page": name, "fields": values} for name, values in list(fields.items())[:6]]
    visit(tab, f"{url}/evaluate?data={folder}&signal=business")
    bring(tab, write_lines(tmp_path / "memory.jsonl", seen))
    lead(tab).to_contain_text("scores 100.0 F1 on templates shared with training, and 0.0 on new")
    settle(tab)
    for name in tab.get_by_role("tab").all_inner_texts():
        open_tab(tab, name)
        expect(tab.get_by_test_id("stMain")).not_to_contain_text("mAP is")


def test_a_study_is_estimated_run_and_reported(tab, url, shops, tiny_models):
    visit(tab, f"{url}/study?data={shops[0]}&signal=business")
    lead(tab).to_contain_text("Retrain a model")
    models = tab.get_by_role("combobox", name="Model")
    models.press("Backspace")
    settle(tab)
    models.fill(str(tiny_models / "bert"))
    models.press("Enter")
    models.press("Escape")
    settle(tab)
    tab.get_by_role("button", name="Recipe").click()
    choose(tab, "Learning rate", "1e-03")
    tab.get_by_role("spinbutton", name="Epochs").fill("12")
    tab.locator(".tl-lead").click()
    settle(tab)
    tab.get_by_role("button", name="Estimate the time").click()
    expect(tab.get_by_text("14 training runs will take about")).to_be_visible()
    tab.get_by_role("button", name=re.compile("Start$")).click()
    expect(tab.locator("[class*=st-key-job_]")).to_have_count(2)
    tab.reload()
    expect(tab.get_by_test_id("stDataFrame").filter(visible=True)).to_have_count(2)
    lead(tab).to_contain_text("Having seen a page's template in training is worth")
    go_to(tab, "Report")
    expect(tab.get_by_test_id("stMain")).to_contain_text("Retraining")
