"""Scores by template: their values, intervals and order, and the regression gate."""

import json

import numpy as np
import pytest

from templateleak_core import InputError, evaluate, load, report
from templateleak_core.scoring.by_template import (
    ScoredTemplates,
    TemplateScores,
    compare_models,
    has_fallen,
)
from tests.builders import coco, form, write_coco, write_json
from tests.leakage.templates.cases import write_office
from tests.reports.reading import body
from tests.scoring.cases import perfect, pycocotools_scores, write_case
from tests.scoring.extraction.cases import SHOPS, write_receipts

SIZES = np.array([40, 25, 12, 12, 8, 5, 5, 3, 3, *[2] * 15, *[1] * 60])
"""The test documents of each simulated template."""
OWNERS = np.repeat(np.arange(len(SIZES)), SIZES)
TEMPLATES = ScoredTemplates(
    np.arange(len(SIZES)), OWNERS, np.arange(len(OWNERS)), OWNERS, np.full(len(OWNERS), 4.0)
)


def simulated(rng, true_scores, together):
    """Four fields a document, which are right or wrong each by itself, or all `together`."""
    trials = 1 if together else 4
    samples = rng.binomial(trials, np.broadcast_to(true_scores, SIZES.shape)[OWNERS]) / trials
    return TemplateScores(TEMPLATES, TEMPLATES.sums(samples) / SIZES, samples)


@pytest.mark.parametrize("seed", range(5))
def test_a_template_s_map_is_pycocotools(tmp_path, seed):
    content, results = write_case(tmp_path / "set", seed, crowd=0.1)
    file = write_json(tmp_path / "results.json", results)
    result = evaluate(load(tmp_path / "set"), file, signal="layout")
    pages, table = result.audit.pages(), result.by_template()
    assert len(table) > 7
    for row in table.itertuples():
        members = pages[pages["cluster"] == row.cluster]
        names = set(members.query("split == 'test'")["page"])
        assert row.score == pytest.approx(pycocotools_scores(content, results, names)[0])
        assert (row.test_pages, row.train_pages) == (len(names), len(members) - len(names))
        assert row.low <= row.score <= row.high
    (model,) = result.to_dict()["models"]
    assert model["mean_over_templates"] == pytest.approx(table["score"].mean())
    assert model["mean_over_pages"] == pytest.approx(
        np.average(table["score"], weights=table["test_pages"])
    )


def test_a_template_s_f1_is_that_of_its_pages_as_a_slice(tmp_path):
    fields = write_receipts(tmp_path / "set", train=SHOPS[:3], test=SHOPS[:5] * 3)["test"]
    rng, file = np.random.default_rng(0), tmp_path / "answers.jsonl"
    answers = (
        {
            "page": page,
            "fields": {k: v + "0" * rng.integers(2) for k, v in true.items() if rng.random() < 0.8},
        }
        for page, true in fields.items()
    )
    file.write_text("\n".join(map(json.dumps, answers)))
    result = evaluate(load(tmp_path / "set"), file, signal="business")
    table, scored = result.by_template(), result.models[0].scored
    expected = [
        scored.slice_score(result.slicing.clusters == c, 100).score for c in table["cluster"]
    ]
    assert table["score"].tolist() == pytest.approx(expected) and len(set(expected)) > 1


@pytest.mark.parametrize("together", [False, True])
def test_intervals_hold_the_true_score(together):
    rng, held = np.random.default_rng(0), []
    for _ in range(60):
        true = rng.uniform(0.3, 0.98, len(SIZES))
        low, high = simulated(rng, true, together).intervals
        held.append((low <= true) & (true <= high))
    assert np.mean(held) >= 0.94 and np.mean(held, axis=0)[:5].mean() >= 0.92


@pytest.mark.parametrize("together", [False, True])
def test_an_unlucky_page_does_not_outrank_a_weak_template(together):
    rng, true = np.random.default_rng(0), np.where(SIZES == 25, 0.5, 0.85)
    runs = [simulated(rng, true, together) for _ in range(100)]
    assert sum(run.scores.argmin() == 1 for run in runs) < 50  # By the plain score.
    assert sum(run.weakest_first[0] == 1 for run in runs) >= 90


@pytest.mark.parametrize("together", [False, True])
def test_equally_good_models_seldom_fail_the_gate(together):
    rng, true = np.random.default_rng(0), np.random.default_rng(1).uniform(0.3, 1, len(SIZES))
    pairs = ([simulated(rng, true, together) for _ in "ab"] for _ in range(200))
    assert (
        sum(compare_models(*pair, 0)["regressed"].any() or has_fallen(*pair, 0) for pair in pairs)
        <= 10
    )


@pytest.mark.parametrize("together", [False, True])
def test_a_model_that_is_worse_everywhere_fails_the_gate(together):
    rng = np.random.default_rng(0)
    old, worse, broken = (simulated(rng, true, together) for true in (0.95, 0.72, 0.05))
    assert has_fallen(old, worse, 0.05) and not has_fallen(old, worse, 0.4)
    assert not has_fallen(worse, old, 0)
    assert compare_models(old, broken, 0.05)["regressed"][SIZES >= 12].all()


def write_models(folder):
    """Write three templates of 12 test pages, a perfect model, and one that misses the second."""
    test = {
        f"t{t}n{n}x.png": form(*range(40 * t, 40 * t + 8 + t)) for t in range(3) for n in range(12)
    }
    write_coco(folder / "set", train={"old.png": test["t0n0x.png"]}, test=test)
    results = {"old": perfect(coco(test), score=0.9)}
    results["new"] = perfect(coco(test), [name for name in test if name[1] != "1"], 0.9)
    return folder / "set", *(write_json(folder / f"{n}.json", r) for n, r in results.items())


def test_the_gate_names_the_template_that_dropped(tmp_path, run):
    folder, old, new = write_models(tmp_path)

    def gate(*files, amount=0.05):
        options = "--json", "--signal=layout", f"--fail-on-regression={amount}"
        return run("evaluate", folder, *options, "--predictions", *files)

    status, out, errors = gate(old, new)
    (row,) = json.loads(out)["regressions"]
    assert (status, row["template"], row["old"], row["new"]) == (1, "Layout of 9 Text", 1, 0)
    assert "Regression on Layout of 9 Text: 100.0 → 0.0 mAP on 12 pages." in errors
    assert [gate(new, old)[0], gate(old, new, amount=1)[0]] == [0, 0]
    assert [gate(old)[0], gate(old, new, amount=5)[0]] == [2, 2]
    status, out, _ = run("evaluate", folder, "--signal=layout", "--predictions", old, new)
    assert status == 0 and "and on Layout of 9 Text (100.0 → 0.0)" in " ".join(out.split())


def test_one_model_has_nothing_to_compare_with(tmp_path):
    folder, old, _ = write_models(tmp_path)
    result = evaluate(load(folder), old, signal="layout")
    assert result.to_dict()["regressions"] is None
    with pytest.raises(InputError, match="two models"):
        result.compare()


def test_only_a_private_report_has_no_names(tmp_path):
    dataset = load(write_office(tmp_path / "office"))
    content = json.loads((dataset.root / "test" / "_annotations.coco.json").read_text())
    result = evaluate(dataset, write_json(tmp_path / "results.json", perfect(content)))
    for private in (False, True):
        report(result, file := tmp_path / "report.html", private=private)
        assert "template by template" in body(file)
        assert [name in body(file) for name in ("Acme", "Form 77")] == [not private] * 2


def test_with_one_document_a_template_small_drops_name_none():
    rows, rng = np.arange(150), np.random.default_rng(0)
    templates = ScoredTemplates(rows, rows, rows, rows, np.full(150, 50.0))
    old, new = (
        TemplateScores(templates, *2 * [rng.normal(mean, 0.06, 150)]) for mean in (0.79, 0.75)
    )
    assert has_fallen(old, new, 0) and not compare_models(old, new, 0)["regressed"].any()
