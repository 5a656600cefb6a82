"""Splitting a page off its cluster, and merging two clusters."""

import json
from random import Random

import pytest

from templateleak_core import audit, evaluate, load
from templateleak_core.leakage.corrections import (
    save_correction,
    saved_corrections,
    withdraw_correction,
)
from templateleak_core.ui.cli.main import main
from tests.builders import form, random_splits, write_coco, write_json


def row(dataset, name):
    return dataset.page_table["name"].tolist().index(name)


def groups(result):
    pages = result.pages().dropna(subset="cluster")
    return {frozenset(names) for _, names in pages.groupby("cluster")["page"]}


@pytest.mark.parametrize("seed", range(12))
def test_splitting_pages_off_is_clustering_without_them(seed, tmp_path):
    splits, rng = random_splits(seed), Random(seed)
    options = {
        "tau": rng.choice([0.5, 0.8]),
        "linkage": rng.choice(["single", "single", "complete"]),
    }
    gone = rng.sample([name for pages in splits.values() for name in pages if pages[name]], 4)
    rest = {s: {n: [] if n in gone else b for n, b in pages.items()} for s, pages in splits.items()}
    wanted = audit(load(write_coco(tmp_path / "rest", **rest)), signal="layout", **options)
    dataset = load(write_coco(tmp_path / "all", **splits))
    for name in gone:
        save_correction(dataset, row(dataset, name), None, "me")
    found = audit(dataset, signal="layout", **options)
    assert groups(found) == groups(wanted) | {frozenset([name]) for name in gone}
    assert found.pages()["nearest_train_page"].equals(wanted.pages()["nearest_train_page"])


@pytest.fixture
def dataset(tmp_path):
    train = {"a": form(1, 2, 3, 4, 5), "b": form(40, 41)}
    test = {"copy": form(1, 2, 3, 4, 5), "like-b": form(70, 71), "new": form(90)}
    return load(write_coco(tmp_path / "set", train=train, test=test))


def overlap(dataset, **options):
    return audit(dataset, **options).pages().query("slice == 'overlap'")["page"].tolist()


def test_corrections_hold_in_order_under_every_signal_and_can_be_withdrawn(dataset):
    save_correction(dataset, row(dataset, "b"), row(dataset, "like-b"), "me")
    assert overlap(dataset) == overlap(dataset, signal="aligned") == ["copy", "like-b"]
    assert audit(dataset).overlap.direct_pages == 2
    for name in ("copy", "like-b"):
        save_correction(dataset, row(dataset, name), None, "me")
    assert overlap(dataset) == overlap(dataset, signal="aligned") == []
    assert [entry["applied"] for entry in audit(dataset).to_dict()["corrections"]] == [
        False,
        True,
        True,
    ]
    save_correction(dataset, row(dataset, "like-b"), row(dataset, "a"), "me")
    assert overlap(dataset) == ["like-b"]
    assert overlap(dataset, corrections=False) == ["copy"]
    for entry in saved_corrections(dataset).entries:
        withdraw_correction(entry)
    assert overlap(dataset) == ["copy"]
    assert "correction" not in audit(dataset).pages()


@pytest.mark.slow
def test_corrections_reach_scores_and_exports_and_are_listed_there(dataset, tmp_path, capsys):
    found = [
        {"image_id": 1, "category_id": 0, "bbox": list(box[1:]), "score": 1} for box in form(70, 71)
    ]
    predictions = write_json(tmp_path / "model.json", found)
    assert evaluate(dataset, predictions).models[0].slices["overlap"].score == 0
    save_correction(dataset, row(dataset, "b"), row(dataset, "like-b"), "me")
    save_correction(dataset, row(dataset, "copy"), None, "me")
    moved = str(dataset.root.rename(tmp_path / "moved"))
    assert evaluate(load(moved), predictions).models[0].slices["overlap"].score == 1
    pages = tmp_path / "pages.csv"
    for words in (
        ["audit", "--pages", str(pages)],
        ["evaluate", "--predictions", str(predictions)],
    ):
        assert main([words[0], moved, *words[1:]]) == 0
        printed = capsys.readouterr().out
        assert "2 manual corrections" in printed
        assert "me merged the clusters of b (train) and like-b (test)" in printed
        assert main([words[0], moved, *words[1:], "--json"]) == 0
        listed = json.loads(capsys.readouterr().out)["corrections"]
        assert [entry["pages"] for entry in listed] == [["b", "like-b"], ["copy"]]
    assert ",merged with b," in pages.read_text()
    assert ",split off," in pages.read_text()
    assert main(["audit", moved, "--no-corrections", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["corrections"] == []


def test_a_damaged_workspace_is_a_warning(dataset, home):
    (home / "workspace.sqlite").write_bytes(b"not a database" * 20)
    assert "No saved correction is applied" in audit(dataset).warnings[0]
