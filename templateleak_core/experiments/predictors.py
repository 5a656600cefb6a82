"""The table of the kinds of job that make predictions, and how such a job becomes a `Source`."""

from dataclasses import replace
from pathlib import Path

from templateleak_core._runtime.jobs import Job, jobs_about
from templateleak_core._runtime.messages import InputError, Progress
from templateleak_core.datasets.dataset import Dataset
from templateleak_core.experiments.models import detection, lookup, text_lookup, title_detection
from templateleak_core.experiments.models.pages import pages_digest
from templateleak_core.experiments.models.predictor import Baseline, Predictor
from templateleak_core.experiments.training import extraction_job
from templateleak_core.leakage.roles import SplitRoles
from templateleak_core.scoring.predictions.raw import MappingChoices, RawPredictions
from templateleak_core.scoring.sources import Source
from templateleak_core.scoring.task import Task

PREDICTORS = {
    predictor.kind: predictor
    for predictor in (
        detection.PREDICTOR,
        lookup.PREDICTOR,
        extraction_job.PREDICTOR,
        text_lookup.PREDICTOR,
        title_detection.PREDICTOR,
    )
}
BASELINES = {kind.task: kind for kind in PREDICTORS.values() if isinstance(kind, Baseline)}


def predictor_of(job: Job) -> Predictor:
    return PREDICTORS[job.spec.kind]


def job_source(job: Job, dataset: Dataset, split: str, choices: MappingChoices) -> Source:
    """Present a finished job as a model for the evaluator."""
    predictor, status = predictor_of(job), job.status()

    def read(progress: Progress) -> RawPredictions:
        progress("Reading predictions", 0.0)
        raw, warnings = predictor.read(job, dataset, split), list(status.warnings)
        if is_stale(job, dataset, split):
            warnings.append(
                f"The files that hold the {predictor.inputs} have changed since this ran. "
                "Run it again."
            )
        if "half precision" in (status.device or "") and "precision" not in job.spec.inputs:
            warnings.append("Version 0.1 rounded its boxes, which lowers the score. Run it again.")
        return replace(raw, warnings=warnings)

    version = job.folder, status.time
    return Source(job.spec.title, version, read, choices, is_baseline(job), task=predictor.task)


def is_baseline(job: Job) -> bool:
    return isinstance(PREDICTORS.get(job.spec.kind), Baseline)


def baseline_of(task: Task) -> Baseline:
    if task not in BASELINES:
        raise InputError(f"There is no lookup baseline for {task.metric}.")
    return BASELINES[task]


def baseline_job(
    dataset: Dataset, roles: SplitRoles, task: Task, parent: Path | None = None
) -> Job:
    return baseline_of(task).create(dataset, roles.reference, roles.target, parent)


def baseline_jobs(dataset: Dataset, roles: SplitRoles) -> list[Job]:
    """Return every task's baseline jobs for these reference and target splits, oldest first."""
    return [
        job
        for job in jobs_about(pages_digest(dataset, roles.target))
        if is_baseline(job)
        and job.spec.inputs["reference"] == pages_digest(dataset, roles.reference)
    ]


def is_stale(job: Job, dataset: Dataset, split: str) -> bool:
    """Whether the files that the job read have changed since it ran."""
    return job.spec.stamp != predictor_of(job).stamp(job, dataset, split)
