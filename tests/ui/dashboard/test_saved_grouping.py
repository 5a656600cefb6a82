"""Grouping settings are saved with their data set, and come back when it is opened again."""

import shutil
from urllib.parse import parse_qs, urlparse

import pytest
from playwright.sync_api import expect

from tests.builders import coco, form, write_json
from tests.ui.dashboard.driver import choose, go_to, lead, load_path, server, settle, visit

TUNED = {"signal": "layout", "tau": "0.18", "bins": "16", "linkage": "average"}
TUNED |= {"method": "MinHash, verified"}


@pytest.fixture
def other(graded):
    return shutil.copytree(graded, graded.with_name("other"))


def link(url, data, **settings):
    return f"{url}/tune?" + "&".join(f"{k}={v}" for k, v in ({"data": data} | settings).items())


def in_address(tab):
    return {k: v[0] for k, v in parse_qs(urlparse(tab.url).query).items() if k != "data"}


def open_from_load(tab, path):
    go_to(tab, "Load")
    load_path(tab, path)
    expect(tab).to_have_title("Overview · TemplateLeak")
    go_to(tab, "Tune")


def test_settings_stay_behind_and_come_back(tab, url, graded, other):
    visit(tab, link(url, graded, **TUNED))
    tab.get_by_role("slider", name="Similarity threshold").press("ArrowRight")
    lead(tab).to_contain_text("At τ = 0.19 and B = 16")

    open_from_load(tab, other)
    assert in_address(tab) == {}
    choose(tab, "Signal", "layout")
    lead(tab).to_contain_text("At τ = 0.8 and B = 32: 3 of 21")

    open_from_load(tab, f"{other}/../{graded.name}/")
    lead(tab).to_contain_text("At τ = 0.19 and B = 16")
    assert in_address(tab) == TUNED | {"tau": "0.19"}


def test_settings_come_back_after_a_restart_unless_the_link_names_some(tab, home, graded):
    with server(home) as url:
        visit(tab, link(url, graded, **TUNED))
    with server(home, graded) as url:
        visit(tab, f"{url}/tune")
        lead(tab).to_contain_text("At τ = 0.18 and B = 16")
        assert in_address(tab) == TUNED
        visit(tab, link(url, graded, signal="layout", tau=0.6))
        lead(tab).to_contain_text("At τ = 0.6 and B = 32: 6 of 21")
        assert in_address(tab) == {"signal": "layout", "tau": "0.6"}


def test_a_signal_and_its_field_come_back_with_their_tau(tab, url, graded, tmp_path):
    for split in ("train", "test"):
        content = coco({f"{split}.png": form(1)}, vendor=["Acme"], town=[split])
        write_json(tmp_path / "shops" / f"{split}.json", content)
    visit(tab, link(url, tmp_path / "shops", signal="business", field="town", tau=0.55))
    open_from_load(tab, graded)
    assert in_address(tab) == {}
    open_from_load(tab, tmp_path / "shops")
    lead(tab).to_contain_text("At τ = 0.55")
    assert in_address(tab) == {"signal": "business", "field": "town", "tau": "0.55"}


def test_a_failed_load_passes_nothing_on(tab, url, graded, other):
    visit(tab, link(url, graded, **TUNED))
    go_to(tab, "Load")
    load_path(tab, graded / "missing")
    expect(tab.get_by_role("alert")).to_contain_text("no such file")
    open_from_load(tab, other)
    assert in_address(tab) == {}


def test_the_back_button_mixes_nothing_up(tab, url, graded, other):
    visit(tab, link(url, graded, **TUNED))
    open_from_load(tab, other)
    while "/tune" not in tab.url or f"{graded.name}&" not in tab.url + "&":
        tab.go_back()
        settle(tab)
    lead(tab).to_contain_text("At τ = 0.18 and B = 16")
    open_from_load(tab, other)
    assert in_address(tab) == {}
    visit(tab, link(url, other))
    assert in_address(tab) == {}
    visit(tab, link(url, graded))
    assert in_address(tab) == TUNED


def test_an_export_opens_with_the_grouping_that_made_it(tab, url, graded, tmp_path):
    visit(tab, link(url, graded, signal="layout", tau=0.6, bins=16))
    go_to(tab, "Fix")
    tab.get_by_role("textbox", name="Folder").fill(str(tmp_path / "clean"))
    tab.get_by_role("button", name="Write the data set").click()
    tab.get_by_role("button", name="Open the export").click()
    expect(tab).to_have_title("Overview · TemplateLeak")
    go_to(tab, "Tune")
    expect(tab.get_by_test_id("stSidebar")).to_contain_text("clean")
    lead(tab).to_contain_text("At τ = 0.6 and B = 16")
