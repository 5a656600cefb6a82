"""Loading, tuning and browsing clusters, and the links that keep a view."""

import re

import pandas as pd
import pytest
from playwright.sync_api import expect

from templateleak_core import audit
from tests.ui.dashboard.driver import go_to, lead, listed_screens, load_path, server, settle, visit


def sentence(result):
    pages = result.signal.pages_phrase.format("test pages")
    return f"{result.overlap.overlap_pages} of {result.overlap.test_pages} {pages}"


def nudge(tab, label, key, times):
    slider = tab.get_by_role("slider", name=label)
    for _ in range(times):
        slider.press(key)


def test_load_tune_open_a_cluster_and_read_the_histogram(tab, url, demo, demo_folder):
    visit(tab, f"{url}/load")
    load_path(tab, demo_folder)
    lead(tab).to_contain_text(sentence(audit(demo)))
    go_to(tab, "Load")
    lead(tab).to_contain_text(f"{demo_folder.name} has {len(demo)} pages")
    expect(tab.locator(".sheet image")).to_have_count(4)
    tab.get_by_role("button", name="See the audit").click()
    lead(tab).to_contain_text(sentence(audit(demo)))

    go_to(tab, "Tune")
    tab.get_by_role("button", name="Tune τ and B with layout").click()
    lead(tab).to_contain_text("τ = 0.8 and B = 32")
    nudge(tab, "Similarity threshold", "ArrowRight", 10)
    lead(tab).to_contain_text(f"τ = 0.9 and B = 32: {sentence(audit(demo, tau=0.9, bins=32))}")
    nudge(tab, "Bins B", "ArrowLeft", 24)
    result = audit(demo, tau=0.9, bins=8)
    lead(tab).to_contain_text(f"τ = 0.9 and B = 8: {sentence(result)}")
    settle(tab)
    expect(tab.locator(".js-plotly-plot")).to_have_count(4)

    go_to(tab, "Clusters")
    expect(tab.locator("button.card")).to_have_count(24)
    tab.locator("button.card").first.click()
    lead(tab).to_contain_text("holds")
    expect(tab.locator(".st-key-pair figure .sheet")).to_have_count(2)
    tab.get_by_text("Blended", exact=True).click()
    expect(tab.locator(".st-key-pair figure .sheet")).to_have_count(1)
    tab.get_by_role("slider", name="Blend").fill("1")
    expect(tab.locator(".st-key-pair figure .under")).to_have_css("opacity", "0")
    tab.go_back()
    expect(tab.locator("button.card")).to_have_count(24)

    go_to(tab, "Permutation test")
    tab.reload()
    settle(tab)
    histogram = tab.locator(".st-key-null .js-plotly-plot")
    expect(histogram).to_contain_text("Observed")
    bars, *lines = histogram.evaluate("plot => plot.data.map(({x, y}) => ({x, y}))")
    test = result.permutation
    assert sum(bars["y"]) == 1000
    mean = sum(x * y for x, y in zip(bars["x"], bars["y"], strict=True)) / 1000
    assert mean == pytest.approx(test.null_mean, abs=0.003)
    assert [line["x"][0] for line in lines] == [test.observed, test.null_mean, test.chance_limit]

    tab.get_by_role("spinbutton", name="Shuffles N").fill("200")
    tab.keyboard.press("Enter")
    expect(histogram.filter(has_text="Random splits (200)")).to_have_count(1)
    go_to(tab, "Overview")
    assert "n=200" in tab.url


def test_a_deep_link_is_the_first_request_to_a_fresh_server(tab, home, demo):
    with server(home) as url:
        tab.goto(f"{url}/tune?tau=0.6&bins=16")
        lead(tab).to_contain_text(f"τ = 0.6 and B = 16: {sentence(audit(demo, tau=0.6, bins=16))}")
        settle(tab)
        assert ", ".join(listed_screens(tab)) == (
            "Load, Overview, Evaluate, By template, Study, Clusters, Conflicts, Titles, Tune, "
            "Review, Permutation test, Fix, Report, Batches"
        )
        expect(tab.get_by_role("dialog")).to_have_count(0)
        expect(tab.get_by_test_id("stSidebar")).to_contain_text("synthetic")


def test_a_cell_of_the_map_sets_tau_and_b(tab, url):
    visit(tab, f"{url}/tune?signal=layout")
    cell = tab.locator(".st-key-map .scatterlayer .point").first.bounding_box()
    tab.mouse.move(cell["x"] + 12, cell["y"] + 12)
    expect(tab.locator(".st-key-map .hoverlayer")).to_contain_text("Use τ = 0.50, B = 8")
    tab.mouse.click(cell["x"] + 15, cell["y"] + 15)
    lead(tab).to_contain_text("τ = 0.5 and B = 8")
    tab.get_by_text("Compare the methods").click()
    expect(tab.get_by_test_id("stDataFrame")).to_contain_text("MinHash, unverified")


def test_search_page_and_export_clusters(tab, url, demo):
    visit(tab, f"{url}/clusters")
    tab.get_by_role("button", name="Next page").click()
    expect(tab.get_by_text("25–48 of")).to_be_visible()
    pages = audit(demo).pages()
    wanted = set(pages.loc[pages["page"].str.contains("rental-"), "cluster"].dropna())
    tab.get_by_role("textbox", name="Search").fill("RENTAL-")
    tab.keyboard.press("Enter")
    expect(tab.get_by_text(f"of {len(wanted)} templates")).to_be_visible()
    settle(tab)
    tab.get_by_role("button", name="Download").click()
    with tab.expect_download() as download:
        tab.get_by_role("button", name="These templates").click()
    assert set(pd.read_csv(download.value.path())["cluster"]) == wanted


def test_real_data_shows_the_same_figures_with_its_images(tab, url, real_data):
    visit(tab, f"{url}/overview?data={real_data('invoices-coco')}&signal=layout")
    lead(tab).to_contain_text("76 files could not be compared. No match was found among the rest.")
    expect(tab.locator("button.card image")).to_have_count(4)


def test_a_compared_pair_survives_a_reload(tab, url):
    visit(tab, f"{url}/clusters?tau=0.7&signal=layout")
    tab.locator("button.card").first.click()
    lead(tab).to_contain_text("holds")
    tab.get_by_role("button", name="Weakest link", exact=True).click()
    expect(tab).to_have_url(re.compile("beside="))
    settle(tab)
    names = tab.locator(".st-key-pair figcaption .name").all_inner_texts()
    lead_aside = tab.locator(".tl-aside").inner_text()
    assert all(name in lead_aside for name in names)
    tab.reload()
    expect(tab.locator(".st-key-pair figcaption .name")).to_have_text(names)
    assert "tau=0.7" in tab.url
