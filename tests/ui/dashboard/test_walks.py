"""Exploring, validating and presenting, from start to finish, as docs/guides/ tells them."""

import re

import pandas as pd
from playwright.sync_api import expect

from templateleak_core import audit, evaluate, load
from templateleak_core._runtime.messages import silent
from templateleak_core.leakage.auditor import Auditor
from templateleak_core.leakage.review.labels import saved_labels
from templateleak_core.leakage.review.queue import Review
from templateleak_core.leakage.review.sampling import build_frame
from tests.reports.reading import body
from tests.ui.dashboard.driver import choose, go_to, lead, load_path, settle, visit
from tests.ui.dashboard.test_evaluating import open_tab, sentence


def test_explore(tab, url, real_data):
    visit(tab, url)
    lead(tab).to_contain_text("57 of 85 test pages (67%) share a template")
    visit(tab, f"{url}/overview?data={real_data('irs-forms')}&signal=layout")
    lead(tab).to_contain_text("39 of 167 annotated test pages")
    expect(tab.locator("button.card image")).to_have_count(6)

    go_to(tab, "Clusters")
    tab.get_by_role("button", name="Download").click()
    with tab.expect_download() as download:
        tab.get_by_role("button", name="These templates").click()
    leaks = pd.read_csv(download.value.path())["overlap_pages"]
    assert leaks.sum() == 39 and leaks.is_monotonic_decreasing
    tab.keyboard.press("Escape")
    tab.locator("button.card").first.click()
    lead(tab).to_contain_text(f"{leaks[0]} test")
    expect(tab.get_by_test_id("stMain")).to_contain_text(re.compile(r"Similarity \d\.\d\d: .*box"))
    expect(tab.locator("figcaption")).to_contain_text(["train", "test"])
    tab.get_by_text("Blended", exact=True).click()
    expect(tab.locator("figure .sheet image")).to_have_count(2)
    tab.go_back()
    expect(tab.locator("button.card")).to_have_count(24)


def test_validate(tab, separate_url, real_data):
    """Label pairs as the text signal would, since it finds copies that `questions` misses."""
    dataset = load(real_data("funsd"))
    by_text, settings = audit(dataset, signal="text"), audit(dataset, signal="questions").settings
    visit(tab, f"{separate_url}/load")
    load_path(tab, real_data("funsd"))
    tab.get_by_role("button", name="Switch to questions").click()
    lead(tab).to_contain_text("8 of 50 annotated")
    go_to(tab, "Review")
    frame = build_frame(Auditor(dataset), settings, silent)
    for count in range(1, 41):
        tab.locator(".pane").first.wait_for()
        row = int(tab.locator(".stage").get_attribute("data-shown").split()[-1])
        first, second = by_text.clusters.labels[list(Review.read(frame).pair(row))]
        tab.keyboard.press("s" if first == second else "d")
        if count % 5 == 0:
            expect(tab.locator(".review .count")).to_have_text(f"{count} of 50 saved")
    assert len(saved_labels(dataset)) == 40
    best = Review.read(frame).estimates.recommended
    assert best < 0.7
    tab.get_by_role("button", name=f"Use τ = {best:g}").click()
    lead(tab).to_contain_text(f"The 40 answers support the present τ = {best:g}")

    go_to(tab, "Clusters")
    tab.locator("button.card").first.click()
    tab.get_by_role("button", name="Split off the second page").click()
    expect(tab.get_by_test_id("stMain")).to_contain_text("include 1 manual correction")
    go_to(tab, "Overview")
    before = audit(dataset, signal="questions", tau=best, corrections=False).overlap.overlap_pages
    assert audit(dataset, signal="questions", tau=best).overlap.overlap_pages == before - 1
    lead(tab).to_contain_text(f"{before - 1} of 50")


def test_present(tab, separate_url, demo, tmp_path):
    def save(name):
        tab.get_by_role("button", name="Save").first.click()
        tab.get_by_role("textbox", name="Name").fill(name)
        tab.get_by_role("button", name="Save this audit").click()
        expect(tab.get_by_text("It is saved.")).to_be_visible()
        tab.keyboard.press("Escape")

    visit(tab, f"{separate_url}/evaluate")
    tab.get_by_text("Add a model", exact=True).click()
    choose(tab, "Device", "cpu")
    tab.get_by_role("button", name=re.compile("Run$")).click()
    job = tab.locator("[class*=st-key-job_detect]")
    job.get_by_role("button", name="Cancel").click()
    expect(job).to_contain_text("Cancelled")
    job.get_by_role("button", name="Resume").click()
    expect(job).to_contain_text(re.compile(r"Detecting on CPU · \d+ of 86 pages · .* left"))
    go_to(tab, "Clusters")
    tab.reload()
    settle(tab)
    go_to(tab, "Evaluate")
    expect(tab.locator(".st-key-slices[data-stale=false]")).to_contain_text("demo-small")
    choose(tab, "Model", "demo-small")
    lead(tab).to_contain_text("demo-small scores")
    expect(tab.get_by_test_id("stDataFrame").first).to_contain_text("Overlap − novel")

    open_tab(tab, "Source and mapping")
    with tab.expect_download() as download:
        tab.get_by_role("button", name="Predictions as COCO results").click()
    [model] = evaluate(demo, download.value.path()).models
    lead(tab).to_contain_text(sentence(model))
    assert model.slices["full"].score > 0.5

    go_to(tab, "Report")
    lead(tab).to_contain_text("57 of 85 test pages (67%) share a template")
    expect(tab.locator(".twins image")).to_have_count(6)
    save("before")
    tab.get_by_text("Boxes only").click()
    expect(tab.locator(".pictures image")).to_have_count(0)
    settle(tab)
    with tab.expect_download() as download:
        tab.get_by_role("button", name="Download the report").click()
    assert "Training twin" in body(download.value.path())
    assert "data:image" not in body(download.value.path())

    go_to(tab, "Fix")
    expect(tab.locator(".tl-figure")).to_have_text(
        ["No page lost", re.compile("of test lost"), re.compile("of training lost")]
    )
    settle(tab)
    tab.get_by_role("textbox", name="Folder").fill(str(tmp_path / "clean"))
    tab.get_by_role("button", name="Write the data set").click()
    expect(tab.get_by_text("the overlap went from 67% to 0%")).to_be_visible()
    assert audit(load(tmp_path / "clean")).overlap.overlap_pages == 0
    tab.get_by_role("button", name="Open the export").click()
    lead(tab).to_contain_text("None of the")
    expect(tab.get_by_text("For comparison, the paper's method")).to_contain_text("finds 0 of")

    go_to(tab, "Report")
    save("after")
    tab.get_by_role("radio", name="Saved audits").click()
    expect(tab.get_by_role("heading", name="2 saved audits")).to_be_visible()
    settle(tab)
    expect(tab.locator("[role=grid]")).to_contain_text(re.compile(r"before.*after", re.S))
    choose(tab, "Reopen", "before")
    expect(tab.locator(".st-key-report .tl-lead")).to_contain_text("67%")
    address = tab.get_by_role("link", name="Audit this data set again").get_attribute("href")
    visit(tab, f"{separate_url}/{address}")
    lead(tab).to_contain_text("57 of 85")
