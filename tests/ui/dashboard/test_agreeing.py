"""Every screen, the JSON and the report show one result."""

import json
import re

from playwright.sync_api import expect

from templateleak_core import audit, load
from templateleak_core.experiments.model_list import ModelList
from tests.builders import form, write_json
from tests.reports.reading import text
from tests.ui.dashboard.driver import choose, go_to, lead, settle, visit


def add_models(graded, folder):
    """Add a model that gets the first ten test pages right, and a better one that gets most."""
    dataset, files = load(graded), []
    for name, right in (("rote", range(10)), ("better", [n for n in range(21) if n % 7 != 3])):
        rows = [
            {"image_id": n, "category_id": 0, "bbox": box[1:], "score": 0.9}
            for n in right
            for box in form(*range(41 * n, 41 * n + 20))
        ]
        files.append(write_json(folder / f"{name}.json", rows))
        ModelList(dataset, audit(dataset).settings).add(files[-1], name)
    return files


def test_after_a_correction_and_each_setting_all_figures_agree(
    tab, separate_url, graded, run, tmp_path
):
    files, options = add_models(graded, tmp_path), []
    main = tab.get_by_test_id("stMain")

    def scores():
        words = "evaluate", graded, "--predictions", *files, "--json", *options
        return json.loads(run(*words)[1])

    def changed(*words):
        """Add the command's options for what was just chosen, and compare the headline."""
        options.extend(words)
        overlap = scores()["overlap"]
        lead(tab).to_contain_text(f"{overlap['overlap_pages']} of {overlap['test_pages']} ")
        settle(tab)

    visit(tab, f"{separate_url}/clusters?data={graded}&page=test/new0.png")
    tab.get_by_role("button", name="Split off the second page").click()
    expect(main).to_contain_text("include 1 manual correction")
    go_to(tab, "Evaluate")
    choose(tab, "Model", "rote")
    go_to(tab, "Permutation test")
    for label, value in (("Shuffles N", ""), ("Seed", "3"), ("Shuffles N", "300")):
        tab.get_by_role("spinbutton", name=label).fill(value)
        tab.keyboard.press("Enter")
        settle(tab)
        expect(tab.locator(".st-key-null")).to_contain_text(re.compile(r"splits \((1,?000|300)\)"))
    go_to(tab, "Tune")
    changed("--permutations", 300, "--seed", 3)
    choose(tab, "Signal", "layout")
    changed("--signal", "layout")
    for _ in range(20):
        tab.get_by_role("slider", name="Similarity threshold").press("ArrowLeft")
    changed("--tau", 0.6)
    tab.get_by_role("slider", name="Bins B").press("ArrowRight")
    changed("--bins", 33)
    tab.locator(".st-key-more button").first.click()
    for label, option, words in (
        ("Linkage", "complete", ["--linkage", "complete"]),
        ("Method", "MinHash, verified", ["--method", "minhash"]),
        ("Scored on", "train", None),
        ("Scored on", "test", ["--reference", "train", "--target", "test"]),
    ):
        choose(tab, label, option)
        changed(*words) if words else lead(tab).to_contain_text("training pages")
    tab.keyboard.press("Escape")

    found = scores()
    overlap, test, slices = found["overlap"], found["permutation"], found["models"][0]["slices"]
    assert overlap["overlap_pages"] == 5
    headline = f"5 of 21 annotated test pages ({overlap['fraction']:.0%})"
    seen, new = (f"{100 * slices[name]['score']:.1f}" for name in ("overlap", "novel"))
    # The map has a row for each B, and 0.6 is its second column. B = 33 is its fifth row.
    expect(tab.locator(".st-key-map .textpoint").nth(4 * 7 + 1)).to_have_text("24%")
    wanted = {
        "Overview": [headline, f"{new} out of 100", "rote scores", f"{test['null_mean']:.0%}"],
        "Tune": [headline],
        "Permutation test": ["overlap of 24%", f"{test['null_mean']:.0%}", found["verdict"]],
        "Evaluate": [f"rote scores {seen} mAP", f"{new} on new ones"],
        "By template": ["rote"],
        "Clusters": [f"{len(found['models'][0]['by_template']) + 16} templates"],
        "Fix": [headline, "Keeps 16 of 21"],
        "Report": [headline, f"{new} out of 100", "rote scores"],
    }
    first_pages = {}
    for screen, phrases in wanted.items():
        go_to(tab, screen)
        for phrase in (*phrases, "1 manual correction"):
            expect(main).to_contain_text(phrase)
        expect(main).not_to_contain_text("on the way")
        first_pages[screen] = tab.locator(".tl-lead, .tl-answer").all_inner_texts()
    assert first_pages["Overview"] == first_pages["Report"]
    with tab.expect_download() as download:
        tab.get_by_role("button", name="Download the report").click()
    words = "evaluate", graded, "--predictions", *files, *options, "--report-model", "rote"
    run(*words, "--report", tmp_path / "report.html")
    from_screen, from_command = (
        text(file).partition("The evidence")[0]
        for file in (download.value.path(), tmp_path / "report.html")
    )
    assert from_screen == from_command and headline in from_screen
    go_to(tab, "Review")
    expect(main).to_contain_text("leaves out your corrections")
