"""What commit 70184b8 saved still applies, though the default signal has changed."""

import json
import shutil
from pathlib import Path

import pytest

from templateleak_core import audit, load, report
from templateleak_core._runtime.messages import silent
from templateleak_core.experiments.study.job import _subject
from templateleak_core.leakage.auditor import Auditor
from templateleak_core.leakage.identity import digest
from templateleak_core.leakage.review.queue import Review
from templateleak_core.leakage.review.sampling import build_frame
from templateleak_core.leakage.templates.saved import save_text
from templateleak_core.reports.sentences.review_text import coverage
from tests.reports.reading import text
from tests.scoring.extraction.cases import write_shops

HERE = Path(__file__).parent
EXPECTED = json.loads((HERE / "expected.json").read_text())


@pytest.fixture(autouse=True)
def old_home(home):
    shutil.copytree(HERE / "home", home, dirs_exist_ok=True)


@pytest.fixture(scope="module")
def forms():
    return load(HERE / "forms", cache=False)


def review(dataset, **options):
    return Review.read(build_frame(Auditor(dataset), audit(dataset, **options).settings, silent))


@pytest.mark.slow
def test_page_ids_do_not_change_when_a_page_gains_words(forms):
    assert "tenant" in forms.words("letter.png")["text"].tolist()
    assert [digest(forms, page) for page in range(len(forms))] == EXPECTED["digests"]


def test_layout_gives_the_same_audit_with_the_same_corrections(forms):
    found = audit(forms, signal="layout").to_dict()
    found["dataset"] = {key: found["dataset"][key] for key in EXPECTED["audit"]["dataset"]}
    assert {key: found[key] for key in EXPECTED["audit"]} == EXPECTED["audit"]


@pytest.mark.slow
def test_corrections_apply_under_the_default(forms):
    result = audit(forms)
    slices = result.pages().set_index("page")["slice"]
    assert [entry["applied"] for entry in result.corrections] == [True] * 3
    assert slices[["new0.png", "new11.png", "reply.png"]].tolist() == [
        "novel",
        "overlap",
        "overlap",
    ]


@pytest.mark.slow
def test_labels_keep_their_weight_under_layout_and_still_count_under_the_default(forms):
    old, new = review(forms, signal="layout"), review(forms)
    assert old.weights.tolist() == EXPECTED["weights"]
    assert (old.estimates.answers, old.estimates.recommended) == (12, EXPECTED["recommended"])
    assert len(new.labels) == 12
    assert "12 labels from a file or from other settings" in coverage(new)


def test_the_saved_audit_opens_whole(run, tmp_path):
    (saved,) = json.loads(run("saved", "before", "--json")[1])["audits"]
    assert saved["audit"] == EXPECTED["audit"]
    for options in ([], ["--private"]):
        assert run("saved", "before", "--report", tmp_path / "old.html", *options)[0] == 0
        assert "merged the clusters" in text(tmp_path / "old.html")
        assert "To repeat it" in text(tmp_path / "old.html")
    run("audit", HERE / "forms", "--signal=layout", "--save=after")
    rows = [" ".join(line.split()) for line in run("saved", "before", "after")[1].splitlines()]
    assert "Overlap pages 2 of 12 2 of 12" in rows


@pytest.mark.parametrize("signal", ["business", None])
def test_the_study_is_in_the_report(signal, tmp_path, home):
    write_shops(tmp_path / "shops")
    result = audit(load(tmp_path / "shops"), signal=signal)
    # A study belongs to its data set's folder, which is another in every run of this test.
    (file,) = home.glob("jobs/*/job.json")
    subject = {"subject": _subject(result.dataset, result.roles)}
    file.write_text(json.dumps(json.loads(file.read_text()) | subject))
    report(result, tmp_path / "report.html")
    assert "bert scores 100.0 F1 on the official splits" in text(tmp_path / "report.html")


def test_the_upgraded_workspace_takes_a_name_and_keeps_its_corrections(forms):
    result = audit(forms, signal="layout")
    cluster = result.pages().set_index("page")["cluster"]["old11.png"]
    save_text(forms, result.clusters.members(cluster), "name", "Lease", "")
    assert (
        audit(forms, signal="layout").pages().set_index("page")["template"]["new11.png"] == "Lease"
    )
