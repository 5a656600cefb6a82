"""A page that could not be compared is counted and named, and never passes for clean."""

import json

import numpy as np
import pytest
from PIL import Image

from templateleak_core import audit, evaluate, load, report, resplit
from tests.builders import SIDE, text_field, write_coco, write_json, write_pdf
from tests.reports.reading import body, text
from tests.scoring.cases import perfect
from tests.similarity.signals.scans import fields

pytestmark = pytest.mark.slow

FORMS = [fields(np.random.default_rng(seed)) for seed in range(8)]
TEST = {f"new{n}.png": FORMS[n] for n in range(4, 8)}


def write_set(folder, torn=(), twin=False):
    """Four forms in each split, a blank test page, and a damaged picture in each `torn` split."""
    splits = {
        "train": {f"old{n}.png": FORMS[n] for n in range(4)},
        "valid": {"other.png": fields(np.random.default_rng(9))},
        "test": TEST | {"blank.png": []} | ({"twin.png": FORMS[0]} if twin else {}),
    }
    for split in torn:
        splits[split][f"torn-{split}.png"] = []
    write_coco(folder, **splits)
    Image.new("L", (SIDE, SIDE), 255).save(folder / "test" / "blank.png")
    for split in torn:
        (folder / split / f"torn-{split}.png").write_bytes(split.encode() * 40)
    return folder


def test_the_page_is_named_with_its_cause_and_is_neither_novel_nor_empty(tmp_path):
    result = audit(load(write_set(tmp_path, ["train", "test"])))
    slices = result.pages().set_index("page")["slice"]
    assert slices[["torn-test.png", "blank.png"]].tolist() == ["not_compared", "empty"]
    assert (result.overlap.test_pages, result.overlap.novel_pages) == (4, 4)
    found = json.loads(json.dumps(result.to_dict(), allow_nan=False))["not_compared"]
    for role, split in (("target", "test"), ("reference", "train")):
        (page,) = found[role]["pages"]
        assert (found[role]["count"], page["page"]) == (1, f"torn-{split}.png")
        assert page["cause"] in result.warnings[0]
    assert (found["other"]["count"], found["highest_fraction"]) == (0, 1)


def test_the_papers_signals_still_call_it_empty(tmp_path, run):
    result = audit(load(write_set(tmp_path, ["train", "test"])), signal="layout")
    assert result.pages().set_index("page")["slice"]["torn-test.png"] == "empty"
    assert run("audit", tmp_path, "--signal=layout", "--fail-above=0")[0] == 0


@pytest.mark.parametrize(
    ("torn", "twin", "limit", "status"),
    [
        ([], False, 0, 0),
        (["valid"], False, 0, 0),
        (["test"], False, 0.19, 2),
        (["test"], False, 0.2, 0),
        (["test"], True, 0.19, 1),
        (["test"], True, 0.3, 2),
        (["test"], True, 0.34, 0),
        (["train"], False, 0.99, 2),
        (["train"], True, 0.19, 1),
        (["train"], False, 1, 0),
    ],
)
def test_the_gate_passes_only_if_they_cannot_cross_it(torn, twin, limit, status, tmp_path, run):
    found, out, err = run("audit", write_set(tmp_path, torn, twin), "--json", "--fail-above", limit)
    assert found == status
    assert json.loads(out)["overlap"]["overlap_pages"] == twin
    assert ("which could take it to" in err) == (status == 2)


@pytest.mark.parametrize(
    ("split", "highest"), [("train", 1), ("test", 0.5), ("valid", 0), ("elsewhere", 1)]
)
def test_a_rejected_file_counts_in_the_split_of_its_folder(split, highest, tmp_path):
    for folder, forms in (("train", FORMS[:2]), ("valid", FORMS[2:3]), ("test", FORMS[3:5])):
        pages = [
            [text_field(f"f{n}", (x, y, x + w, y + h)) for n, (_, x, y, w, h) in enumerate(form)]
            for form in forms
        ]
        write_pdf(tmp_path / folder / f"{folder}.pdf", pages)
    (tmp_path / split).mkdir(exist_ok=True)
    (tmp_path / split / "torn.pdf").write_bytes(b"%PDF-1.4 torn")
    result = audit(load(tmp_path))
    assert (result.overlap.fraction, result.highest_fraction) == (0, highest)
    assert "1 file could not be loaded" in result.warnings[0]


def test_no_headline_reads_as_clean(tmp_path, run):
    folder, file = write_set(tmp_path / "set", ["test"]), tmp_path / "report.html"
    out = " ".join(run("audit", folder, "--report", file)[1].split())
    assert out.startswith("We cannot tell whether test shares a template with training: 1 page")
    assert "torn-test.png" in out
    assert "as high as 20%" in out
    assert text(file, "h1").startswith("We cannot tell whether test shares a template with")
    assert "How much of test leaks? Not known" in text(file)
    assert "torn-test.png" in body(file)
    report(audit(load(folder)), file, private=True)
    assert "1 page could not be compared" in text(file)
    assert "torn" not in body(file)


def test_scores_leave_it_out_of_both_slices(tmp_path):
    dataset = load(write_set(tmp_path / "set", ["test"], twin=True))
    content = json.loads((tmp_path / "set/test/_annotations.coco.json").read_text())
    result = evaluate(dataset, write_json(tmp_path / "model.json", perfect(content)))
    pages = {name: part.pages for name, part in result.models[0].slices.items()}
    assert pages == {"full": 7, "annotated": 5, "overlap": 1, "novel": 4}
    assert result.to_dict()["not_compared"]["target"]["count"] == 1
    assert any("torn-test.png" in warning for warning in result.warnings)


def test_filter_test_drops_it_and_the_other_strategies_say_that_it_stays(tmp_path, run):
    dataset = load(write_set(tmp_path / "set", ["test"], twin=True))
    filtered = resplit(dataset, strategy="filter-test", out=tmp_path / "filtered")
    assert set(filtered.pages().query("split == 'test'")["page"]) == set(TEST)
    assert (filtered.after.highest_fraction, filtered.warnings) == (0, ())
    _, out, err = run("split", dataset.root, "--strategy=prune-train", "--out", tmp_path / "pruned")
    assert "keep 1 page that could not be compared" in err
    assert "1 page could not be compared, and may still leak" in " ".join(out.split())
