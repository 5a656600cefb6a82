"""The default signal: when it is chosen, what it counts, and what it is compared with."""

import json
import shlex
from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest

from templateleak_core import audit, evaluate, load, report, resplit
from templateleak_core.reports.sentences.audit_text import headline
from templateleak_core.similarity.signals.registry import SIGNALS
from templateleak_core.ui.cli import console
from tests.builders import coco, write_coco, write_json
from tests.conftest import REPOSITORY
from tests.reports.reading import text
from tests.scoring.cases import perfect
from tests.scoring.extraction.cases import write_forms
from tests.similarity.signals.scans import fields, scanned

CASES = REPOSITORY / "tests" / "cases"


@pytest.fixture
def shifted(tmp_path):
    """Three of the four test pages are scans of training forms, which `layout` misses."""
    rng = np.random.default_rng(0)
    train = {f"form{n}": fields(rng) for n in range(6)}
    test = {f"scan{n}": scanned(train[f"form{n}"], rng, shift=(25, 15), jitter=1) for n in range(3)}
    return write_coco(tmp_path / "set", train=train, test=test | {"new": fields(rng)})


@pytest.mark.parametrize(
    ("words", "options", "on_boxes", "on_questions"),
    [
        ([], {}, "combined", "combined"),
        (["--tau=0.7", "--linkage=average"], {"tau": 0.7}, "combined", "combined"),
        (["--bins=32"], {"bins": 32}, "layout", "layout"),
        (["--method=exact"], {"method": "exact"}, "layout", "questions"),
        (["--method=minhash", "--no-verify"], {"verify": True}, "layout", "questions"),
        (["--method=exact", "--bins=8"], {"method": "exact", "bins": 8}, "layout", "layout"),
        (["--signal=aligned", "--bins=8"], {"signal": "aligned", "bins": 8}, "aligned", "aligned"),
    ],
)
def test_an_option_implies_its_signal(words, options, on_boxes, on_questions, shifted, run):
    pages = {"a": [("question", "Name:")]}
    asked = write_forms(shifted.with_name("asked"), False, train=pages, test=pages)
    for folder, signal in ((shifted, on_boxes), (asked, on_questions)):
        printed = json.loads(run("audit", folder, "--json", *words)[1])
        assert printed["settings"]["signal"] == audit(load(folder), **options).signal.name == signal


def test_evaluate_and_resplit_imply_it_too(shifted, tmp_path):
    content = json.loads((shifted / "test/_annotations.coco.json").read_text())
    dataset, model = load(shifted), write_json(tmp_path / "model.json", perfect(content))
    for options, signal in (({}, "combined"), ({"bins": 32}, "layout")):
        assert evaluate(dataset, model, **options).audit.signal.name == signal
        assert resplit(dataset, **options).before.signal.name == signal


def test_the_papers_method_is_shown_beside_it_and_decides_nothing(shifted, tmp_path, run):
    file = tmp_path / "report.html"
    status, out, _ = run("audit", shifted, "--fail-above=0.5", "--report", file)
    sentence = "the paper's method (layout, at τ = 0.8 and B = 32) finds 0 of 4 annotated test"
    assert (status, out.startswith("3 of 4 test pages (75%) share")) == (1, True)
    assert sentence in " ".join(out.split())
    assert sentence in text(file).partition("The evidence")[2]
    by_layout = audit(load(shifted), signal="layout").to_dict()
    assert audit(load(shifted)).to_dict()["paper_method"]["overlap"] == by_layout["overlap"]
    assert by_layout["paper_method"] is None


def test_what_was_left_out_is_seen_everywhere(shifted, tmp_path, run, monkeypatch):
    sentence, file = "OCR was left out for 9 pages.", tmp_path / "report.html"
    signal = replace(
        SIGNALS["combined"], coverage_warnings=lambda d: [sentence] * (not d.origin.read_all)
    )
    monkeypatch.setitem(SIGNALS, "combined", signal)
    assert sentence in run("audit", shifted, "--report", file, "--private")[1]
    assert sentence in text(file).partition("The evidence")[0]
    assert sentence in json.loads(run("audit", shifted, "--json")[1])["warnings"]
    assert sentence not in run("audit", shifted, "--read-all", "--report", file)[1]
    assert "--read-all" in shlex.split(text(file, "pre"))


@pytest.fixture
def divided(tmp_path):
    """Every page has its own template, but document d has a page in each split."""
    rng = np.random.default_rng(1)
    documents = {"train": ["d", "a", "b"], "test": ["d", "c"]}
    for split, names in documents.items():
        content = coco({f"{split}-{name}.png": fields(rng) for name in names}, document_id=names)
        write_json(tmp_path / "set" / f"{split}.json", content)
    return load(tmp_path / "set")


def test_a_document_in_both_splits_is_overlap(divided, tmp_path):
    result = audit(divided)
    assert result.pages().query("slice == 'overlap'")["page"].tolist() == ["test-d.png"]
    assert (result.overlap.direct_pages, result.leaks["same_template"].pages) == (1, 0)
    assert result.split_pairs["overlap_pages"].tolist() == [1, 1]
    assert "shares a template or a document with training" in headline(result)
    assert audit(divided, signal="layout").overlap.overlap_pages == 0

    content = json.loads((tmp_path / "set/test.json").read_text())
    scored = evaluate(divided, write_json(tmp_path / "model.json", perfect(content)))
    assert (
        scored.models[0].slices["overlap"].pages == scored.models[0].by_exposure["1-3"].pages == 1
    )
    report(scored, tmp_path / "report.html")
    assert "Training twin" not in text(tmp_path / "report.html")


def test_shuffles_count_a_divided_document_as_the_audit_does(divided):
    parts = ["d", "a", "b", "d", "c"]
    exact = [
        sum(parts[part] == "d" for part in tested) % 2 / 2 for tested in combinations(range(5), 2)
    ]
    test = audit(divided, permutations=4000).permutation
    assert test.null_mean == pytest.approx(np.mean(exact), abs=0.015)


@pytest.mark.slow
def test_copied_files_trip_the_gate(run):
    status, out, _ = run("audit", CASES / "byte-copies", "--fail-above=0.05")
    assert (status, out.startswith("2 of 2 test pages")) == (1, True)


@pytest.mark.slow
def test_scanned_pdfs_need_no_option(run):
    assert run("audit", CASES / "scanned-pdfs")[1].startswith("2 of 4 test pages")


def test_a_log_gets_a_line_of_progress_every_ten_seconds(monkeypatch, capsys):
    clock = [0.0]
    monkeypatch.setattr(console.time, "monotonic", lambda: clock[0])
    progress = console.ConsoleProgress()
    for second in range(30):
        clock[0] = second
        progress(f"Reading, {30 - second} s left", second / 30)
    assert capsys.readouterr().err.splitlines() == [
        "Reading, 28 s left... 7%",
        "Reading, 17 s left... 43%",
        "Reading, 6 s left... 80%",
    ]
