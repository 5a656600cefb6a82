"""Every kind of prediction goes on from where it was cancelled.

The work runs in this process, so that it can be cancelled at an exact count.
"""

import shutil
from contextlib import contextmanager, suppress
from types import SimpleNamespace

import numpy as np
import pytest

from templateleak_core import load
from templateleak_core._runtime import jobs
from templateleak_core._runtime.jobs import Reporter, Status
from templateleak_core._runtime.messages import silent
from templateleak_core.datasets.dataset import Title
from templateleak_core.experiments.models import (
    detection,
    lookup,
    pages,
    saving,
    text_lookup,
    title_detection,
)
from templateleak_core.experiments.models.detector import DetectorOutput
from templateleak_core.experiments.models.weights import find_weights
from templateleak_core.experiments.predictors import job_source, predictor_of
from templateleak_core.experiments.training import extraction_job, extractor
from templateleak_core.experiments.training.config import training_config
from templateleak_core.scoring.extraction.schema import schema_of
from templateleak_core.scoring.predictions.raw import MappingChoices, PageExtraction
from templateleak_core.titles import examples, fitting
from templateleak_core.titles.model import default_model
from templateleak_core.titles.outlines import Outline
from tests.scoring.extraction.cases import write_shops

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def no_timers(monkeypatch):
    """Store every count, and save nothing because time has passed."""
    monkeypatch.setattr(jobs, "_STATUS_EVERY_SECONDS", -1)
    monkeypatch.setattr(saving, "_SAVE_SECONDS", float("inf"))


def run(module, job, cancel_at=None):
    """Do what a job's process does, and return the counts that it reported."""
    counts, frozen = [], job.folder.with_name("frozen")

    class Cancelling(Reporter):
        def count(self, done, total):
            super().count(done, total)
            counts.append(done)
            if cancel_at and done >= cancel_at:
                self.update(state="cancelled")
                shutil.copytree(job.folder, frozen)  # A real process ends here, with no clean-up.
                raise SystemExit

    with suppress(SystemExit):
        module.work(job, reporter := Cancelling(job))
        reporter.update(state="done")
    if cancel_at:
        shutil.rmtree(job.folder)
        frozen.rename(job.folder)
    return counts


def check_resumes(module, job, dataset, cancel_at, done_so_far):
    """Run the job; then run it again, cancel that, and ask for the same once more.

    `done_so_far` is a list to which the work adds each item that it does.
    """
    predictor = predictor_of(job)

    def result(job):
        raw = predictor.read(job, dataset, "test")
        return b"".join(predictor.task.write(raw, dataset, "test").pieces)

    total = run(module, job)[-1]
    whole = list(done_so_far)
    done_so_far.clear()
    again = predictor.run_again(job, dataset, "test")
    stopped = run(module, again, cancel_at)[-1]
    assert (again.status().state, again.status().done) == ("cancelled", stopped)
    assert stopped < total
    resumed = predictor.run_again(job, dataset, "test")
    assert resumed == again != job
    done_so_far.clear()
    counts = run(module, resumed)
    assert (min(counts), counts[-1]) == (stopped, total)
    assert result(resumed) == result(job)
    return whole, done_so_far


@pytest.fixture
def detected(monkeypatch):
    """Stands in for a detector, and lists the pages that it is given."""
    given = []

    def detect(sources):
        given.extend(sources)
        rows = [np.array([[0, 0, 0.5, 0.5, 1 / len(page.file), 0]]) for page in sources]
        return DetectorOutput(rows, ["Text"], "CPU", 640, 1, 0.0)

    @contextmanager
    def executor(work):
        yield SimpleNamespace(map=lambda pieces: map(detect, pieces))

    monkeypatch.setattr(detection, "executor", executor)
    return given


def demo_job(dataset, device="cpu", **options):
    return detection.detection_job(
        dataset, "test", find_weights("demo-small"), device, None, **options
    )


def test_a_detector(few_forms, detected):
    whole, rest = check_resumes(detection, demo_job(few_forms), few_forms, 6, detected)
    assert rest == whole[6:]


def test_precision_is_part_of_a_detectors_identity_and_the_device_is_not(few_forms):
    full, half = demo_job(few_forms), demo_job(few_forms, half=True)
    assert demo_job(few_forms, "cuda") == full != half
    assert detection.run_again(half, few_forms, "test") == half


def test_a_run_from_before_precision_was_stored_opens_but_is_not_added_to(few_forms, detected):
    job, count = demo_job(few_forms), len(few_forms.split_pages("test"))
    assert set(job.spec.inputs) == {"weights", "image_size"}  # These name its folder.
    rows = np.array([[0, 0, 1, 1, 1, 0]], np.float32)
    job.save_part("000000000", pages=[0], counts=[1], rows=rows, class_names=["Text"])
    job.save_part("end", pages=np.zeros(0, int), expected=1)
    assert detection.read_result(job).scores.tolist() == [1]
    for device, warned in (("CPU", 0), ("A100 (CUDA), half precision", 1)):
        job.write_status(jobs.Status(device=device))
        source = job_source(job, few_forms, "test", MappingChoices())
        assert len(source.read(silent).warnings) == warned
    run(detection, job)
    assert len(detected) == len(detection.read_result(job).scores) == count


@pytest.mark.parametrize("beyond_test_pages", [-3, 2, 6])
def test_the_lookup_baseline(few_forms, beyond_test_pages, monkeypatch):
    opened, pictures = [], pages.PageList.pictures

    def noting(self, wanted, *how):
        opened.extend((self.split, page) for page in wanted)
        return pictures(self, wanted, *how)

    monkeypatch.setattr(pages.PageList, "pictures", noting)
    monkeypatch.setattr(lookup, "_CHUNK", 4)
    job = lookup.lookup_job(few_forms, "train", "test")
    stop = len(few_forms.split_pages("test")) + beyond_test_pages
    whole, rest = check_resumes(lookup, job, few_forms, stop, opened)
    assert rest == whole[stop:]
    assert len(list(job.parts())) == 1


def test_the_lookup_baseline_for_text(tmp_path, monkeypatch):
    write_shops(tmp_path)
    monkeypatch.setattr(text_lookup, "_MAX_SIMILARITIES", 64)
    job = text_lookup.lookup_job(dataset := load(tmp_path), "train", "test")
    check_resumes(text_lookup, job, dataset, 6, [])


def test_an_extractor(tmp_path, monkeypatch):
    write_shops(tmp_path / "shops")
    dataset, tagged = load(tmp_path / "shops"), []

    def predict(pages):
        for page in pages:
            tagged.append(page)
            yield PageExtraction(fields={"total": [str(page)]})

    def stand_in(self, *_):
        schema, self.device = schema_of(dataset), "CPU"
        self.tagger = SimpleNamespace(load=lambda fresh: None, predict=predict, schema=schema)
        self.tagger.without_image = set()

    monkeypatch.setattr(extractor.ExtractorTrainer, "__init__", stand_in)
    (tmp_path / "config.json").touch()
    job = extraction_job.extraction_job(dataset, "test", training_config(str(tmp_path)), [])
    whole, rest = check_resumes(extraction_job, job, dataset, 5, tagged)
    assert rest == whole[5:]


def test_the_title_detector_which_is_also_not_trained_twice(few_forms, monkeypatch):
    done = []

    def read_outlines(root, pdfs, model, cache, progress):
        for place, pdf in enumerate(pdfs):
            progress("Finding titles", sum(p.pages for p in pdfs[:place]) / total_pages(pdfs))
            done.append(pdf.file)
            yield Outline([Title(pdf.file, 1, 1)], [])
        progress("Finding titles", 1)

    def total_pages(pdfs):
        return sum(pdf.pages for pdf in pdfs)

    monkeypatch.setattr(title_detection, "read_outlines", read_outlines)
    monkeypatch.setattr(examples, "read_examples", lambda *_: ({}, ["A warning."]))
    monkeypatch.setattr(fitting, "fit", lambda *_: done.append("training") or default_model())
    job = title_detection.titles_job(few_forms, "train", "test", "default")
    run(title_detection, job)
    whole, result = list(done), job.result(list[list[str]])
    done.clear()
    again = title_detection.run_again(job, few_forms, "test")
    stopped = run(title_detection, again, 3)[-1]
    assert min(run(title_detection, again)) == stopped
    assert done == whole and whole.count("training") == 1
    assert (again.result(list[list[str]]), again.status().warnings) == (result, ("A warning.",))


def test_a_resumed_job_shows_its_count_while_it_starts(few_forms, monkeypatch):
    job = lookup.lookup_job(few_forms, "train", "test")
    job.write_status(Status("cancelled", done=7, total=20))
    with monkeypatch.context() as patch:
        patch.setattr(jobs.subprocess, "Popen", lambda *_, **__: SimpleNamespace(wait=int))
        job.start()
    assert (job.status().state, job.status().done) == ("starting", 7)
    Reporter(job).step("Loading the model")
    assert job.status().done == 7
