"""Whole studies, with real training on the CPU."""

import json
import time

import msgspec
import pytest

from templateleak_core import audit, load
from templateleak_core._runtime.messages import silent
from templateleak_core.experiments.settings import StudySettings
from templateleak_core.experiments.study import job as study
from templateleak_core.experiments.study.design import design_experiments
from templateleak_core.experiments.study.job import runs_left, study_job
from templateleak_core.experiments.study.result import Finding
from templateleak_core.experiments.training.config import training_config
from templateleak_core.leakage.auditor import Auditor
from templateleak_core.reports.sentences.study_text import headline, model_table
from tests.scoring.extraction.cases import write_shops

pytestmark = pytest.mark.slow

VERSION_1 = """{"experiment": "withheld", "model": "tiny", "metric": "f1", "grouping": "By name",
"recipe": {"preset": "quick", "batch": 4, "rate": 0.0003, "epochs": 3, "splits": 1, "thrifty": true,
"patience": 10, "lowest_rate": 1e-7}, "seed": 0, "device": "CPU", "warnings": [], "schema": 1,
"effect": {"value": 0.25, "low": 0.1, "high": 0.4},
"aligned": {"exact": 3, "close": 1, "missing": 0},
"draws": [{"templates": 2, "documents": 4, "pages": 2, "effect": 0.25}],
"runs": [{"arm": "with", "number": 1, "train_pages": 9, "test_pages": 5, "epochs": 3,
"validation": 0.5, "score": 0.5, "precision": 0.5, "recall": 0.5, "drawn": 0.75, "novel": 0.5}]}"""


def test_a_stored_finding_of_version_1_opens():
    finding = msgspec.json.decode(VERSION_1, type=Finding)
    assert "+25.0 F1 points" in headline(finding)
    assert model_table([finding])["Drawn, with"].tolist() == ["75.0"]


def test_the_command_estimates_trains_once_and_reports(tiny_models, tmp_path, run):
    write_shops(data := tmp_path / "shops")
    command = ["study", data, "--model", tiny_models / "bert", "--runs", 2, "--device", "cpu"]
    command.append("--signal=business")  # All the shops print their receipts from one template.
    status, out, err = run(*command, "--learning-rate", 0.01, "--json")
    assert status == 0 and "10 training runs will take about" in err
    resampled, withheld = json.loads(out)["findings"]
    drop = resampled["arms"]["official"]["mean"] - resampled["arms"]["resampled"]["mean"]
    assert resampled["effect"]["value"] == pytest.approx(drop)
    effects = [
        seen["drawn"] - unseen["drawn"] - (seen["novel"] - unseen["novel"])
        for seen, unseen in zip(withheld["runs"][::2], withheld["runs"][1::2], strict=True)
    ]
    assert withheld["effect"]["value"] == pytest.approx(sum(effects) / 3)

    _, out, err = run(*command, "--learning-rate", 0.01, "--report", tmp_path / "report.html")
    assert "will take" not in err and "Having seen a page" in out
    assert "with and without its templates" in (tmp_path / "report.html").read_text("utf-8")


def test_a_study_stopped_inside_a_run_ends_as_if_it_had_not_been(
    tiny_models, tmp_path, monkeypatch
):
    write_shops(tmp_path / "shops")
    dataset = load(tmp_path / "shops")
    settings, study_settings = audit(dataset, signal="business").settings, StudySettings(runs=2)
    (design,), _ = design_experiments(
        Auditor(dataset), settings, study_settings, ["resampled"], silent
    )
    config = training_config(str(tiny_models / "bert"), epochs=12, rate=0.003, device="cpu")
    (job := study_job(dataset, design, config)).start()
    while not (job.folder / "parts" / "resampled-1" / "checkpoint.pt").exists():
        assert job.status().state in ("starting", "running")
        time.sleep(0.005)
    job.cancel()
    job.wait(lambda _: None)
    assert 0 < len(runs_left(dataset, [design], config)) < 4
    job.start()
    assert job.wait(lambda _: None).state == "done"

    with monkeypatch.context() as patch:
        patch.setenv("TEMPLATELEAK_HOME", str(tmp_path / "elsewhere"))
        (whole := study_job(dataset, design, config)).start()
        whole.wait(lambda _: None)
    assert job.result(Finding) == whole.result(Finding)


def test_a_detector_is_studied_by_the_same_command(few_forms, run):
    recipe = ["--epochs", 1, "--image-size", 96, "--runs", 2, "--experiment", "resampled"]
    status, out, err = run(
        "study", few_forms.root, "--signal=layout", "--model", "yolo-small", *recipe, "--json"
    )
    assert status == 0, err
    (finding,) = json.loads(out)["findings"]
    assert finding["metric"] == "map"
    assert [trained["arm"] for trained in finding["runs"]] == ["official", "resampled"] * 2
    assert all(0 <= trained["score"] <= 1 for trained in finding["runs"])


def test_a_study_stays_while_its_files_do_even_if_they_come_to_be_read_differently(
    tiny_models, tmp_path, monkeypatch
):
    write_shops(tmp_path)
    dataset = load(tmp_path)
    result = audit(dataset, signal="business")
    config = training_config(str(tiny_models / "bert"), device="cpu")
    (design,), _ = design_experiments(
        Auditor(dataset), result.settings, StudySettings(runs=2), ["resampled"], silent
    )
    job = study_job(dataset, design, config)
    monkeypatch.setattr(study, "fingerprint", lambda dataset: "as a later release reads them")
    assert [found.folder for found in study.study_jobs(dataset, result.roles)] == [job.folder]
    (tmp_path / dataset.origin.files[0]).touch()
    assert not study.study_jobs(dataset, result.roles)
