"""The catalogue's counts, its families and editions, and the `templates` command."""

import json

import pandas as pd
import pytest

from templateleak_core import audit, load, resplit, templates
from templateleak_core.leakage.templates.editions import find_changes
from templateleak_core.leakage.templates.saved import save_text
from tests.builders import random_splits, write_coco
from tests.leakage.templates.cases import sheet, small_print, write_office, write_sheets
from tests.reports.reading import body, text


@pytest.fixture
def office(tmp_path):
    return write_office(tmp_path / "office")


@pytest.mark.parametrize("seed", range(5))
def test_the_counts_agree_with_the_pages_table(tmp_path, seed):
    dataset = load(write_coco(tmp_path, **random_splits(seed)))
    catalogue, pages = templates(dataset, signal="layout"), audit(dataset, signal="layout").pages()
    counts = pd.crosstab(pages["cluster"], pages["split"])
    table = catalogue.table().set_index("cluster").sort_index()
    for split in counts:
        assert table[f"pages_in_{split}"].tolist() == counts[split].tolist()
    sizes, half = sorted(counts.sum(axis=1), reverse=True), catalogue.templates_in_half
    assert sum(sizes[: half - 1]) < sum(sizes) / 2 <= sum(sizes[:half])
    found = catalogue.to_dict()
    assert found["missing_from"]["train"] == counts.query("train == 0 < test").index.tolist()
    assert found["missing_from"]["test"] == counts.query("test == 0 < train").index.tolist()
    related = pages["family"].isin(pages.query("split == 'train'")["family"].dropna())
    by_family = int((related & (pages["split"] == "test")).sum())
    assert found["family_overlap"]["overlap_pages"] == by_family
    assert catalogue.families()["overlap_pages"].sum() == by_family


def test_editions_are_one_family_and_leak_only_as_one(office):
    found = templates(load(office)).to_dict()
    assert [(f["name"], f["templates"], f["overlap_pages"]) for f in found["families"]] == [
        ("Acme Tools Ltd", 1, 2),
        ("Form 77: Application for a Permit", 2, 2),
        ("Borealis Foods GmbH", 1, 0),
    ]
    assert (found["overlap"]["fraction"], found["family_overlap"]["fraction"]) == (0.5, 1)


def test_two_form_numbers_are_two_families_however_alike(tmp_path):
    body = small_print("shared")
    pages = {
        "a.png": sheet(["Tax Return", "Form 40 (2024)"], body, 0),
        "b.png": sheet(["Tax Return", "Form 40-SR (2024)"], body, 1, spacing=31),
    }
    catalogue = templates(load(write_sheets(tmp_path, train=pages)), signal="layout")
    assert (len(catalogue), catalogue.family_count) == (2, 2)


@pytest.mark.parametrize(("second", "families"), [("return_page2.png", 2), ("other_page1.png", 1)])
def test_two_pages_of_one_document_are_not_editions_of_each_other(tmp_path, second, families):
    body = small_print("shared")
    pages = {
        "return_page1.png": sheet(["Schedule of Assets"], body, 0),
        second: sheet(["Schedule of Debts"], body, 1, spacing=31),
    }
    dataset = load(write_sheets(tmp_path, train=pages), document_pattern="(.+)_page")
    catalogue = templates(dataset, signal="layout")
    assert (len(catalogue), catalogue.family_count) == (2, families)


def test_the_changes_are_fixed_words_and_not_values_or_moved_lines(office):
    result = audit(load(office))
    clusters = result.pages().set_index("page")["cluster"]
    changes = find_changes(result.templates, clusters["F0x.png"], clusters["F2x.png"])
    removed, added = (" ".join(side.phrases).split() for side in (changes.removed, changes.added))
    assert "cheque" in removed and "message" in added
    assert set(" ".join(small_print("form", 5)).split()).isdisjoint(removed + added)
    assert not any("." in word for word in removed + added)
    assert changes.boxes == {"text": 2}


@pytest.mark.parametrize("seed", range(4))
def test_a_split_can_keep_families_whole(office, seed):
    plan = resplit(load(office), families=True, seed=seed)
    families = plan.before.pages()["family"]
    assert plan.pages().groupby(families)["split"].nunique().max() == 1


@pytest.mark.parametrize(
    "options",
    [{"seed": seed} for seed in range(4)]
    + [{"folds": 2}, {"shares": {"train": 1, "valid": 1}}, {"families": True}]
    + [{"strategy": "prune-train"}, {"strategy": "filter-test"}],
)
def test_a_plan_counts_the_test_pages_with_another_edition_in_training(office, options):
    plan = resplit(load(office), **options)
    pages = plan.pages().merge(plan.before.pages()[["page", "family"]])
    target, counts = "valid" if "shares" in options else "test", []
    for _, fold in pages.groupby(pages.get("fold", lambda row: 1)):
        trained, tested = (list(fold["family"][fold["split"] == s]) for s in ("train", target))
        counts.append((sum(family in trained for family in tested), len(tested)))
    assert plan.family_overlap() == ("train", target, *max(counts, key=lambda c: c[0] / c[1]))


def test_split_says_that_editions_remain_unless_families_are_kept_whole(office, run):
    def printed(*options):
        return " ".join(run("split", office, "--strategy=prune-train", *options)[1].split())

    assert "2 of 4 test pages (50%) will have another edition of their form in train" in printed()
    assert "another edition" not in printed("--families")
    assert "In the worst fold," in run("split", office, "--folds=4")[1]
    assert json.loads(printed("--json"))["family_overlap"]["overlap_pages"] == 2


def test_pruning_by_family_drops_the_older_edition_too(office, run):
    def kept(*options):
        found = json.loads(run("split", office, "--strategy=prune-train", "--json", *options)[1])
        return found["splits"][0]["pages_after"]

    assert (kept(), kept("--families")) == (4, 2)


def test_the_command_writes_a_table_and_a_gallery_in_which_names_stay_text(office, run, tmp_path):
    dataset = load(office)
    members = audit(dataset).clusters.members(0)
    save_text(dataset, members, "name", "=<b>Acme</b>", "")
    save_text(dataset, members, "note", "<img src=x>", "")
    table, gallery = tmp_path / "t.csv", tmp_path / "t.html"
    status, out, _ = run("templates", office, "--json", "--out", table, "--gallery", gallery)
    assert (status, json.loads(out)) == (0, templates(dataset).to_dict())
    assert pd.read_csv(table).loc[0, ["template", "pages"]].tolist() == ["'=<b>Acme</b>", 6]
    assert body(gallery).count('class="card"') == 4
    assert "=<b>Acme</b>" in text(gallery) and "<img" not in body(gallery)
    assert run("templates", office)[1].startswith("4 templates: 4 on more than one page, and 1 in")
    assert "Borealis" in templates(dataset)._repr_html_()


@pytest.mark.parametrize("words", [("templates", "--gallery"), ("conflicts", "--out")])
def test_an_output_never_overwrites_the_data(office, run, words):
    file = office / "test" / "_annotations.coco.json"
    status, _, errors = run(words[0], office, words[1], file)
    assert status == 2 and "own files" in errors and "images" in json.loads(file.read_text())
