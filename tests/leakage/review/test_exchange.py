"""A review moves to a colleague whole."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from templateleak_core import InputError, audit, conflicts, load
from templateleak_core._runtime import workspace
from templateleak_core.leakage.conflicts.decisions import save_decision
from templateleak_core.leakage.corrections import save_correction, saved_corrections
from templateleak_core.leakage.review.exchange import export_review, import_review
from templateleak_core.leakage.review.labels import import_labels, save_labels, saved_labels
from templateleak_core.leakage.review.queue import Review
from templateleak_core.leakage.templates.saved import by_cluster, save_text, saved_texts
from tests.builders import form, write_coco
from tests.leakage.review.test_labels import opened
from tests.leakage.test_conflicts import write_faults


@pytest.fixture
def move(tmp_path, monkeypatch):
    """Exports a review, switches to the named workspace, and returns the file."""

    def move(dataset, to, **options):
        path = tmp_path / f"for-{to}.json"
        path.write_bytes(export_review(dataset, audit(dataset, **options).settings))
        monkeypatch.setenv("TEMPLATELEAK_HOME", str(tmp_path / to))
        return path

    return move


def label(review, count, reviewer, seed=0):
    rng = np.random.default_rng(seed)
    for _ in range(count):
        if not review.waiting(None):
            review = review.with_next_batch(0.8, seed)
        row = review.waiting(None)[0]
        answer = "same" if rng.random() < 0.2 + review.frame.similarity[row] else "different"
        save_labels([review.label(f"{reviewer}{row}", row, answer, reviewer, "settings")])
        review = Review.read(review.frame)
    return review


def figures(review):
    estimates = review.estimates
    tables = [estimates.table(measure) for measure in ("precision", "recall", "f1")]
    return np.vstack([estimates.overlap, *tables]), estimates.recommended, estimates.answers


def test_40_labels_of_funsd_give_the_same_estimates_elsewhere(real_data, move):
    before = label(opened(real_data("funsd"), signal="questions"), 40, "first")
    path = move(before.frame.dataset, "colleague", signal="questions")
    assert import_review(path, load(real_data("funsd"))).labels == 40
    after = opened(real_data("funsd"), signal="questions")
    np.testing.assert_equal(figures(after), figures(before))
    assert not set(after.with_next_batch(0.8, 0).waiting(None)) & set(before.frame_labels["row"])


@pytest.mark.parametrize("seed", range(3))
def test_two_samples_join_and_stand_for_every_page_once(seed, graded, move):
    dataset = load(graded)
    first = label(opened(graded), 9, "first", seed)
    path = move(dataset, "colleague", signal="layout")
    label(opened(graded), 12, "second", seed + 10)
    assert [import_review(path, dataset).labels for _ in range(2)] == [9, 0]
    joined = opened(graded)
    strata, answered = joined.frame.strata, joined.sample.rows[joined.weights > 0]
    assert set(answered) >= set(first.frame_labels["row"])
    wanted = np.bincount(strata)[strata[answered]] / np.bincount(strata[answered])[strata[answered]]
    assert joined.weights[joined.weights > 0] == pytest.approx(wanted)


def test_corrections_names_and_tau_reach_a_copy_in_another_folder(graded, move, tmp_path):
    dataset, options = load(graded), {"signal": "layout", "tau": 0.55, "bins": 16}
    rows = dataset.page_table["name"].tolist().index
    save_correction(dataset, rows("new15.png"), rows("old15.png"), "first")
    save_correction(dataset, rows("new0.png"), None, "first")
    save_text(dataset, np.array([rows("old1.png")]), "name", "Bail à céder", "first")
    before = audit(dataset, **options)
    pages, path = before.pages(), move(dataset, "colleague", **options)
    assert str(graded) not in path.read_text("utf-8")
    copy = load(shutil.copytree(graded, tmp_path / "copy"))
    imported, again = import_review(path, copy), import_review(path, copy)
    assert (imported.corrections, imported.texts, again.corrections, again.texts) == (2, 1, 0, 0)
    assert (imported.settings.grouping, imported.settings.tau) == (before.settings.grouping, 0.55)
    after = audit(copy, **options)
    assert after.pages().equals(pages) and after.corrections == before.corrections


@pytest.mark.parametrize("split_at", ["2020", "2040"])
def test_the_later_of_two_colleagues_corrections_holds(split_at, graded, move, monkeypatch):
    dataset = load(graded)
    new, old = map(dataset.page_table["name"].tolist().index, ("new15.png", "old15.png"))
    monkeypatch.setattr(workspace, "now", lambda: "2030-01-01T00:00:00+00:00")
    save_correction(dataset, new, old, "first")
    path = move(dataset, "colleague", signal="layout")
    monkeypatch.setattr(workspace, "now", lambda: f"{split_at}-01-01T00:00:00+00:00")
    save_correction(dataset, new, None, "second")
    import_review(path, dataset)
    assert audit(dataset, signal="layout").slices.overlap[new] == (split_at == "2020")
    save_correction(dataset, new, None, "second")  # What is done after an import always holds.
    assert not audit(dataset, signal="layout").slices.overlap[new]


def test_pages_of_text_are_told_apart_by_their_text(move):
    def table(word):
        texts = [f"{word} number {n}" for n in range(4)]
        return load(
            pd.DataFrame({"page": [*"abcd"], "split": 2 * ["train", "test"], "text": texts})
        )

    save_correction(table("invoice"), 0, 3, "first")
    assert not saved_corrections(table("lease")).entries
    path = move(table("invoice"), "colleague")
    with pytest.raises(InputError, match="other pages"):
        import_review(path, table("lease"))
    assert import_review(path, table("invoice")).corrections == 1


@pytest.mark.parametrize("column", ["reviewer", "made", "second"])
def test_a_label_that_cannot_be_is_refused(column, graded, move):
    label(opened(graded), 1, "first")
    path = move(load(graded), "colleague", signal="layout")
    (entry,) = (content := json.loads(path.read_text()))["labels"]
    entry[column] = {"reviewer": "\ud800", "made": "yesterday", "second": entry["first"]}[column]
    path.write_text(json.dumps(content))
    with pytest.raises(InputError, match=r"for-colleague\.json"):
        import_review(path, load(graded))


def test_decisions_on_conflicts_move_too(tmp_path, move):
    dataset = load(write_faults(tmp_path / "set"))
    save_decision(dataset, conflicts(dataset).found[1], "dismissed", "first")
    import_review(move(dataset, "colleague"), dataset)
    assert conflicts(dataset).decisions() == ["", "dismissed", ""]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": "coco"}, "not a review"),
        ({"version": 2}, "newer TemplateLeak"),
        ({"tau": 7}, "damaged"),
        ({"corrections": [{"first": 1}]}, "damaged"),
        ({"grouping": {"signal": "none"}}, "damaged"),
    ],
)
def test_a_bad_file_is_named_and_imports_nothing(change, message, graded, move):
    label(opened(graded), 3, "first")
    path = move(load(graded), "colleague", signal="layout")
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(InputError, match=f"for-colleague.json.*{message}"):
        import_review(path, load(graded))
    assert saved_labels(load(graded)).empty


def test_a_review_of_other_pages_with_the_same_names_is_refused(graded, move, tmp_path):
    label(opened(graded), 3, "first")
    path = move(load(graded), "colleague", signal="layout")
    names = {"train": "old", "test": "new"}
    splits = {split: {f"{w}{n}.png": form(n) for n in range(21)} for split, w in names.items()}
    with pytest.raises(InputError, match="other pages"):
        import_review(path, load(write_coco(tmp_path / "other", **splits)))


def test_labels_that_the_first_release_exported_still_import():
    old = Path(__file__).parents[2] / "old_workspace"
    assert import_labels(old / "labels.csv", load(old / "forms"), "me").added == 12


def test_an_imported_joint_name_does_not_cover_a_later_name(graded, tmp_path):
    dataset, file = load(graded), tmp_path / "review.json"
    for pages, name in (([0], "Lease"), ([1], "Deed"), ([0, 1], "Property")):
        save_text(dataset, np.array(pages), "name", name, "")
    workspace.execute("UPDATE template_texts SET made = '2020-01-01T00:00:00+00:00'")
    file.write_bytes(export_review(dataset, audit(dataset, signal="layout").settings))
    save_text(dataset, np.array([0]), "name", "Tenancy", "")
    assert import_review(file, dataset).texts == 0
    assert by_cluster(saved_texts(dataset), "name", np.array([0, 0])) == {0: "Deed / Tenancy"}
