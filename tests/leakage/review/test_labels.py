"""Drawing pairs, and saving, exporting and importing their labels."""

import hashlib
import json
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from templateleak_core import InputError, audit, load
from templateleak_core._runtime.files import write_csv
from templateleak_core._runtime.messages import silent
from templateleak_core._runtime.workspace import MIGRATIONS
from templateleak_core.leakage.auditor import Auditor
from templateleak_core.leakage.identity import digest
from templateleak_core.leakage.review.estimates import agreement
from templateleak_core.leakage.review.labels import (
    import_labels,
    label_table,
    remove_labels,
    save_labels,
    saved_labels,
)
from templateleak_core.leakage.review.queue import Review
from templateleak_core.leakage.review.sampling import build_frame
from templateleak_core.ui.dashboard.recent import recents
from tests.builders import form, write_coco


def opened(folder, **options):
    dataset, options = load(folder), {"signal": "layout"} | options
    return Review.read(build_frame(Auditor(dataset), audit(dataset, **options).settings, silent))


def answer(review, count, reviewer="first", verdict=lambda place: "same"):
    review = review if len(review.draws) else review.with_next_batch(0.8, 0)
    rows = review.waiting(reviewer)[:count]
    for place, row in enumerate(rows):
        save_labels([review.label(f"{reviewer}{row}", row, verdict(place), reviewer, "layout")])
    return Review.read(review.frame)


def test_pairs_come_from_both_sides_of_tau_and_from_below_the_floor(graded):
    review = opened(graded).with_next_batch(0.8, 0).with_next_batch(0.8, 0)
    dataset, similarity = review.frame.dataset, {}
    for row, value in zip(review.draws["row"], review.draws["similarity"], strict=True):
        old, new = map(dataset.page_name, review.pair(row))
        similarity[new] = value
        assert old[3:] == new[3:] or value == 0
    assert similarity == pytest.approx({f"new{n}.png": (20 - n) / (20 + n) for n in range(21)})


@pytest.mark.slow
def test_labels_survive_a_move_and_keep_their_weight_under_another_tau(graded):
    before = answer(opened(graded), 12)
    after = opened(graded.rename(graded.with_name("moved")), tau=0.35, linkage="average")
    assert after.estimates.answers == 12
    assert after.weights.tolist() == before.weights.tolist()
    assert after.waiting("first") == before.waiting("first")


@pytest.mark.parametrize(
    "options", [{"bins": 16}, {"signal": "aligned"}, {"reference": "test", "target": "train"}]
)
def test_under_other_settings_labels_are_kept_but_not_weighted(graded, options):
    answer(opened(graded), 5)
    other = opened(graded, **options)
    assert (len(other.labels), other.estimates) == (5, None)


def test_labels_follow_an_edited_page_but_not_a_namesake(graded, tmp_path):
    answer(opened(graded), 20)
    path = graded / "test/_annotations.coco.json"
    content = json.loads(path.read_text())
    path.write_text(json.dumps(content | {"annotations": content["annotations"][::2]}))
    assert len(saved_labels(load(graded))) == 20
    splits = {
        s: {f"{w}{n}.png": form(n) for n in range(21)}
        for s, w in (("train", "old"), ("test", "new"))
    }
    assert len(saved_labels(load(write_coco(tmp_path / "other", **splits)))) == 0
    assert len(saved_labels(load(write_coco(graded, **splits)))) == 0


def test_a_stored_digest_never_changes(tmp_path):
    dataset = load(write_coco(tmp_path, train={"a": [(0, 320, 64, 160, 32), (1, 0, 0, 64, 64)]}))
    assert (
        digest(dataset, 0)
        == hashlib.sha256(b"[[0, 0, 100, 100], [500, 100, 250, 50]]").hexdigest()[:16]
    )


def test_two_tabs_share_one_batch_and_lose_nothing(graded):
    tabs = [opened(graded) for _ in range(2)]
    with ThreadPoolExecutor(2) as pool:
        tabs = list(pool.map(lambda tab, seed: tab.with_next_batch(0.8, seed), tabs, (1, 2)))
        assert tabs[0].draws.equals(tabs[1].draws)
        list(pool.map(answer, tabs, (20, 20), ("first", "second")))
    remove_labels([f"first{tabs[0].draws['row'][0]}"])
    counts = opened(graded).labels["reviewer"].value_counts().to_dict()
    assert counts == {"first": 19, "second": 20}


def test_reviewers_who_disagree_make_a_pair_unsure(graded):
    review = answer(opened(graded), 10, "first", lambda place: "same" if place < 6 else "different")
    review = answer(review, 10, "second", lambda place: "same" if place < 4 else "different")
    assert (review.estimates.answers, review.estimates.unsure) == (10, 2)
    chance = 0.6 * 0.4 + 0.4 * 0.6
    (row,) = agreement(review.labels).to_numpy().tolist()
    assert row == ["first", "second", 10, 0.8, pytest.approx((0.8 - chance) / (1 - chance))]


def test_an_export_imports_whole_and_once(graded, tmp_path, monkeypatch):
    review = answer(opened(graded), 7, "=cmd, é", lambda place: ("same", "unsure")[place % 2])
    dataset, path = review.frame.dataset, tmp_path / "labels.csv"
    write_csv(table := label_table(dataset, review.labels), path)
    assert ',"\'=cmd, é",' in path.read_text()
    assert import_labels(path, dataset, "me").known == 7
    monkeypatch.setenv("TEMPLATELEAK_HOME", str(tmp_path / "elsewhere"))
    assert [import_labels(path, dataset, "me").added for _ in range(2)] == [7, 0]
    after, kept = opened(graded), list(table.columns[:7])
    assert label_table(dataset, after.labels)[kept].equals(table[kept])
    assert after.estimates.overlap == review.estimates.overlap


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a,b\n1,2", "expected a CSV with the columns first_page, second_page and answer"),
        ("first_page,second_page,answer\nold1,new1,same\nold2,new2,maybe", "line 3: the answer"),
        ("first_page,second_page,answer\nold1,gone,same", r"There is no gone \(line 2\)"),
        ("first_page,second_page,answer\nold1,old1,same", "line 2: a pair needs two pages"),
        ("first_page,second_page,answer,version\nold1,new1,same,3", "newer TemplateLeak"),
    ],
)
def test_a_bad_file_is_named_and_imports_nothing(content, message, graded, tmp_path):
    (path := tmp_path / "mine.csv").write_text(content)
    with pytest.raises(InputError, match=f"mine.csv.*{message}"):
        import_labels(path, load(graded), "me")
    assert len(saved_labels(load(graded))) == 0


def test_an_import_keeps_an_answer_that_was_changed_back(graded, tmp_path):
    rows = "".join(f"old1,new1,{word}\n" for word in ("same", "different", "same"))
    (path := tmp_path / "mine.csv").write_text(f"first_page,second_page,answer\n{rows}")
    assert [import_labels(path, load(graded), "me").added for _ in range(2)] == [3, 0]
    assert saved_labels(load(graded))["answer"].tolist() == ["same", "different", "same"]


def test_a_workspace_of_schema_3_opens_whole(graded, home):
    with closing(sqlite3.connect(home / "workspace.sqlite")) as database, database:
        for statement in (statement for step in MIGRATIONS[:3] for statement in step):
            database.execute(statement)
        database.execute("INSERT INTO recent VALUES ('/data', '', '', 'coco', 4, 1, '{}', '/i')")
        database.execute("PRAGMA user_version = 3")
    assert len(answer(opened(graded), 2).labels) == 2
    assert [(recent.path, recent.images) for recent in recents()] == [("/data", "/i")]
