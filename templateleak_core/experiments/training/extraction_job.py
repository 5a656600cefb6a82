"""The job that fine-tunes an extractor, or takes one as it is, and runs it on the test split."""

import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path

import msgspec
import numpy as np

from templateleak_core._runtime.cache import key
from templateleak_core._runtime.jobs import Job, Reporter, Spec
from templateleak_core._runtime.messages import InputError
from templateleak_core.datasets.dataset import Dataset
from templateleak_core.datasets.loading.fingerprint import fingerprint
from templateleak_core.experiments.models.pages import pages_digest
from templateleak_core.experiments.models.predictor import Predictor
from templateleak_core.experiments.models.runtime import explaining_out_of_memory
from templateleak_core.experiments.models.saving import save_results, saved_results, saving
from templateleak_core.experiments.training.config import TrainingConfig
from templateleak_core.experiments.training.examples import AlignmentCounts, count_alignments
from templateleak_core.experiments.training.runs import (
    Fit,
    Run,
    save_run,
    saved_runs,
    validation_part,
)
from templateleak_core.experiments.training.session import (
    TrainingSession,
    config_of,
    job_options,
    turn_to_train,
)
from templateleak_core.experiments.training.tagger import Tagger
from templateleak_core.leakage.roles import SplitRoles
from templateleak_core.scoring.extraction.schema import FIELDS
from templateleak_core.scoring.extraction.task import EXTRACTION
from templateleak_core.scoring.predictions.raw import PageExtraction, RawExtractions, RawPredictions

KIND = "extract"


def training_runs(dataset: Dataset, roles: SplitRoles, count: int, seed: int) -> list[Run]:
    """Plan `count` runs. A single run validates on the data set's valid split, if that is free."""
    trained, tested = roles.pages(dataset)
    if count == 1 and "valid" in set(dataset.splits) - {roles.reference, roles.target}:
        valid = dataset.page_splits == dataset.splits.index("valid")
        return [Run.of("run", 1, seed, trained, valid, tested)]
    parts = (validation_part(dataset, trained, number, seed) for number in range(1, count + 1))
    return [Run.of("run", k, seed, trained & ~v, v, tested) for k, v in enumerate(parts, 1)]


def extraction_job(
    dataset: Dataset, split: str, config: TrainingConfig, runs: list[Run], cache: bool = True
) -> Job:
    """Create the job. With no runs, the model predicts as it is, without training."""
    config.check(dataset)
    options = job_options(dataset, config, cache) | {"split": split}
    inputs = {"learner": key(config.identity()), "runs": key(msgspec.to_builtins(runs))}
    subject = pages_digest(dataset, split)
    spec = Spec(KIND, config.title, subject, inputs, options, stamp=options["content"])
    return Job.create(spec, {"runs.json": runs})


def runs_of(job: Job) -> list[Run]:
    return job.record("runs.json", list[Run])


def model_folder(job: Job) -> Path:
    return job.folder / "model"


def read_alignment_counts(job: Job) -> AlignmentCounts | None:
    """Return how many field values were found in the words; None unless it trained on fields."""
    counted = (job.folder / "aligned.json").exists()
    return job.record("aligned.json", AlignmentCounts) if counted else None


def read_result(job: Job) -> RawPredictions:
    """Return the predictions of the run with the best validation score."""
    if not (saved := saved_runs(job)):
        raise InputError(f"{job.folder}: its saved predictions are damaged. Run the model again.")
    return max(saved.values(), key=lambda run: run[0].validation)[1]


def work(job: Job, reporter: Reporter) -> None:
    from templateleak_core.experiments.training.extractor import ExtractorTrainer

    runs = runs_of(job)
    with turn_to_train(reporter), explaining_out_of_memory():
        session = TrainingSession.of(job, reporter)
        trainer = session.trainer
        assert isinstance(trainer, ExtractorTrainer)
        if not runs:
            trainer.tagger.load(fresh=False)
            pages = session.dataset.split_pages(job.spec.options["split"]).tolist()
            session.fetch_pictures(pages)
            reporter.step("Extracting")
            found = _extract(session, trainer.tagger, "run-1", pages, reporter.count)
            save_run(job, "run-1", Fit(0, 0.0), found)
        elif trainer.tagger.schema.kind == FIELDS:
            used = np.union1d(runs[0].train, runs[0].valid).tolist()
            aligned = count_alignments(map(trainer.tagger.example, used))
            job.save_record("aligned.json", aligned)
        for run, fit in session.train_runs(runs, set(saved_runs(job))):
            if all(fit.validation > earlier.validation for earlier, _ in saved_runs(job).values()):
                trainer.tagger.save(draft := job.folder / "parts" / run.name / "model")
                shutil.rmtree(model_folder(job), ignore_errors=True)
                draft.rename(model_folder(job))
            save_run(job, run.name, fit, _extract(session, trainer.tagger, run.name, run.test))
    job.drop_parts_named("pages-")


def _extract(
    session: TrainingSession,
    tagger: Tagger,
    run: str,
    pages: list[int],
    count: Callable[[int, int], None] = lambda done, total: None,
) -> RawExtractions:
    """Predict the pages that this run has not saved yet, and return the answers for them all."""
    job, name = session.job, f"pages-{run}"
    found = saved_results(job, name, PageExtraction)
    waiting = [page for page in pages if page not in found]
    count(len(found), len(pages))
    with saving(session.reporter, partial(save_results, job, name)) as keep:
        for page, answers in zip(waiting, tagger.predict(waiting), strict=True):
            found[page] = answers
            keep(page, answers)
            count(len(found), len(pages))
    return RawExtractions.from_job([found[page] for page in pages])


PREDICTOR = Predictor(
    kind=KIND,
    task=EXTRACTION,
    inputs="words and labels",
    read=lambda job, dataset, split: read_result(job),
    stamp=lambda job, dataset, split: fingerprint(dataset),
    run_again=lambda job, dataset, split: extraction_job(
        dataset, split, config_of(job), runs_of(job)
    ),
)
