"""What a check calls known and new, what it picks, and what it expects of a model."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from benchmarks.batches import write_boxes
from benchmarks.paperwork import write_paperwork
from templateleak_core import InputError, audit, check, evaluate, index, load
from templateleak_core.leakage.indexing import checking, keys
from templateleak_core.leakage.indexing.forecast import forecast, read_evaluation
from templateleak_core.leakage.indexing.picking import pick_pages
from tests.builders import random_splits, write_coco, write_json
from tests.leakage.indexing.cases import invoices, write_weeks
from tests.leakage.templates.cases import small_print, write_sheets
from tests.scoring.cases import perfect


@pytest.fixture
def weeks(tmp_path):
    known, batch = write_weeks(tmp_path / "set")
    return index(load(known), tmp_path / "known.index").path, batch


def direct_pages(result):
    return set(result.pages()["page"][result.slices.direct])


def known_pages(result):
    return set(result.pages().query("status == 'known'")["page"])


@pytest.mark.parametrize("private", [False, True])
def test_a_check_needs_neither_the_data_nor_the_workspace(tmp_path, home, private):
    known, batch = write_weeks(tmp_path / "set")
    file = index(load(known), tmp_path / "known.index", private=private).path
    shutil.rmtree(known)
    shutil.rmtree(home)
    result = check(load(batch), file)
    table = result.pages().fillna({"edition_of": ""}).groupby(["status", "template", "edition_of"])
    acme, form = (
        ("Template 1", "Template 3")
        if private
        else ("Acme Tools Ltd", "Form 77: Application for a Permit")
    )
    assert table.size().to_dict() == {
        ("known", acme, ""): 2,
        ("new", "Cobalt Mining Inc", ""): 5,
        ("new", "Form 77: Application for a Permit" + " #2" * (not private), form): 2,
    }
    assert result.new_share == 7 / 9
    assert result.pages()["nearest_known_page"][0].startswith("page" if private else "Acm")


@pytest.mark.parametrize("options", [{"signal": "layout"}, {"bins": 8, "tau": 0.6}, {}], ids=str)
@pytest.mark.parametrize("seed", range(4))
def test_known_pages_are_the_audit_s_direct_overlap(tmp_path, seed, options):
    splits = random_splits(seed)
    folder = write_coco(tmp_path / "set", train=splits["train"], test=splits["test"])
    result = check(load(folder / "test"), index(load(folder / "train"), tmp_path / "i", **options))
    assert known_pages(result) == direct_pages(audit(load(folder), **options))


@pytest.mark.parametrize("stale", [False, True], ids=["stored keys", "keys of another version"])
@pytest.mark.parametrize("kind", ["boxes", "words"])
def test_a_large_index_is_searched_and_still_agrees_with_the_audit(
    tmp_path, monkeypatch, kind, stale
):
    if kind == "boxes":
        monkeypatch.setattr("benchmarks.batches.BATCH", 100)
        write_boxes(tmp_path / "set", 500)
    else:
        write_paperwork(tmp_path / "set", 500, 80)
    test, train = sorted((tmp_path / "set").iterdir())
    known = index(load(train), tmp_path / "i")
    monkeypatch.setattr(checking, "SMALL_INDEX", 50)
    if stale:
        monkeypatch.setattr(keys, "VERSION", "another")
        monkeypatch.setattr(keys, "_KEYS_PER_PAGE", 40)
    direct = direct_pages(audit(load(tmp_path / "set")))
    assert len(direct) > 30 and len(known_pages(check(load(test), known)) ^ direct) <= 3


def test_tables_of_text_are_checked_as_they_are_audited(tmp_path):
    texts = ["\n".join([*small_print(n % 4), f"total {n}.50"]) for n in range(8)]
    table = pd.DataFrame({"page": list("abcdefgh"), "text": texts})
    for private in (False, True):
        known = index(load(table[:3]), tmp_path / f"{private}", private=private)
        statuses = check(load(table[3:]), known).pages()["status"]
        assert statuses.tolist() == ["new", "known", "known", "known", "new"]


def test_a_page_with_no_evidence_in_common_is_not_new(tmp_path, run):
    boxes = write_coco(tmp_path / "boxes", train=random_splits(0)["train"])
    index(load(boxes), file := tmp_path / "i")
    pd.DataFrame({"page": ["a"], "text": [" ".join(small_print(0))]}).to_csv(tmp_path / "t.csv")
    result = check(load(tmp_path / "t.csv"), file)
    assert result.pages()["status"].tolist() == ["not_compared"]
    assert "knows pages by their boxes" in result.warnings[0]
    assert run("check", tmp_path / "t.csv", "--index", file, "--fail-above=1")[0] == 2


def test_a_batch_must_have_what_the_signal_compares(tmp_path):
    index(load(write_coco(tmp_path / "set", **random_splits(0))), tmp_path / "i", signal="aligned")
    (tmp_path / "scans").mkdir()
    Image.new("L", (60, 60)).save(tmp_path / "scans" / "a.png")
    with pytest.raises(InputError, match="compares by aligned"):
        check(load(tmp_path / "scans"), tmp_path / "i")


def test_the_gate_counts_what_could_not_be_read(weeks, run):
    file, batch = weeks

    def status(limit):
        return run("check", batch, "--index", file, f"--fail-above={limit}")[0]

    assert [status(0.77), status(0.78), status(2)] == [1, 0, 2]
    (batch / "scans").mkdir()
    (batch / "scans" / "damaged.pdf").write_text("%PDF-")
    assert [status(0.77), status(0.78), status(0.81)] == [1, 2, 0]


def test_the_command_writes_its_pages_and_picks(weeks, run, tmp_path):
    file, batch = weeks
    _, out, _ = run(
        "check", batch, "--index", file, "--json", "--pick=3", "--pages", tmp_path / "p.csv"
    )
    table = pd.read_csv(tmp_path / "p.csv")
    assert table.columns[:5].tolist() == ["page", "document", "status", "template", "similarity"]
    assert json.loads(out) == check(load(batch), file).to_dict(3)
    picked = table.dropna(subset="pick").sort_values("pick")["page"]
    assert picked.tolist() == [row["page"] for row in json.loads(out)["picked"]]
    assert picked.str[:3].tolist() == ["Cob", "F20", "Cob"]
    out = run("check", batch, "--index", file)[1]
    assert out.startswith("7 of 9 pages (78%) are new, of 2 new templates.")
    assert run("check", batch, "--index", file, "--pages", file)[0] == 2
    assert "Cobalt" in check(load(batch), file)._repr_html_()


def test_picks_cover_new_templates_first_and_are_typical():
    templates = np.array([0] * 30 + [1] * 6 + [2] * 5 + [3, -1])
    places = np.arange(len(templates))
    picked = pick_pages(
        templates, np.array([50, 1, 0, 0]), 99, lambda a, b: -abs(places[a] - places[b])
    )
    assert picked[:2] == [38, 41]
    assert templates[picked[2:6]].tolist() == [1, 2, 1, 2]
    assert sorted(picked) == list(range(42))


def test_the_expected_score_mixes_seen_and_unseen_templates(tmp_path, run):
    known, _ = write_weeks(tmp_path / "set")
    dataset = load(known.parent)
    content = json.loads((known.parent / "test" / "_annotations.coco.json").read_text())
    results = write_json(tmp_path / "model.json", perfect(content, ["Acm10x.png", "Acm11x.png"]))
    scores = write_json(tmp_path / "scores.json", evaluate(dataset, results).to_dict())
    # Cobalt is in the index, but only from the test split, so the model has not seen it.
    pages = invoices("Acme Tools Ltd", range(40, 43)) | invoices("Cobalt Mining Inc", [44])
    batch = write_sheets(tmp_path / "batch", test=pages)
    file = index(dataset, tmp_path / "i").path
    found = json.loads(run("check", batch, "--index", file, "--evaluation", scores, "--json")[1])
    (expected,) = found["expected"]
    assert (found["new"], expected["score"]) == (0, 0.75)
    assert 0 <= expected["low"] < 0.75 < expected["high"] <= 1
    status, _, errors = run("check", batch, "--index", file, "--evaluation", results)
    assert status == 2 and "model.json: is not what evaluate --json prints" in errors


@pytest.mark.parametrize(
    "other", [{"tau": 0.99}, {"signal": "layout"}, {"linkage": "average"}, {"reference": "test"}]
)
@pytest.mark.parametrize("private", [False, True])
def test_no_score_is_expected_from_slices_made_another_way(tmp_path, run, other, private):
    known, batch = write_weeks(tmp_path / "set")
    dataset = load(known.parent)
    content = json.loads((known.parent / "test" / "_annotations.coco.json").read_text())
    results = write_json(tmp_path / "model.json", perfect(content, ["Acm10x.png"]))
    scores = write_json(tmp_path / "scores.json", evaluate(dataset, results).to_dict())
    ((key, value),) = other.items()
    file = index(dataset, tmp_path / "i", private=private, **other).path
    status, _, errors = run("check", batch, "--index", file, "--evaluation", scores)
    assert status == 2 and "scores.json: was made with" in errors
    with pytest.raises(InputError, match=f"the index with {key} {value}"):
        check(load(batch), file).expected_scores(scores)


def test_the_slices_intervals_add_as_independent_errors():
    slices = {
        "overlap": {"score": 0.9, "low": 0.84, "high": 0.96},
        "novel": {"score": 0.5, "low": 0.42, "high": 0.58},
    }
    scores = {"metric": "f1", "models": [{"name": "m", "slices": slices}]}
    (found,) = forecast(read_evaluation(scores, {}), 0.5)
    assert (found.low, found.score, found.high) == pytest.approx((0.65, 0.7, 0.75))
    slices["novel"] = {"score": None}
    evaluation = read_evaluation(scores, {})
    assert [forecast(evaluation, share)[0].score for share in (0, 0.5)] == [0.9, None]
