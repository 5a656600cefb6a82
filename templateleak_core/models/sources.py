"""A model as the evaluator takes it, from a file of predictions or from a finished job."""

import os
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from templateleak_core.auditing.roles import Roles
from templateleak_core.dataset import Dataset
from templateleak_core.errors import InputError
from templateleak_core.jobs.job import Job, Status, jobs_about
from templateleak_core.loading.files import stamp
from templateleak_core.loading.fingerprint import fingerprint
from templateleak_core.models import detection, lookup, text_lookup, title_detection
from templateleak_core.models.pages import pages_digest, pictures_stamp
from templateleak_core.predictions.files import metric_of, prediction_files, read_predictions
from templateleak_core.predictions.mapping import Choices
from templateleak_core.predictions.raw import Raw
from templateleak_core.progress import Progress
from templateleak_core.scoring.metric import F1, MAP, Metric
from templateleak_core.training import extraction_job

JOB_METRICS = {
    "detect": MAP,
    lookup.KIND: MAP,
    extraction_job.KIND: F1,
    text_lookup.KIND: F1,
    title_detection.KIND: F1,
}
BASELINES = {MAP: lookup, F1: text_lookup}


@dataclass(frozen=True)
class Source:
    name: str
    version: Hashable
    """Changes whenever `read` would give something else."""
    read: Callable[[Progress], Raw] = field(compare=False)
    choices: Choices = field(default_factory=Choices)
    baseline: bool = False
    path: str = ""
    """Of its predictions, unless a job made them."""
    metric: Metric = MAP


def file_source(
    name: str, path: str | os.PathLike[str], choices: Choices, metric: Metric | None = None
) -> Source:
    """With no metric, the files show which is meant."""
    files, place = prediction_files(path), os.path.abspath(os.path.expanduser(path))
    metric = metric or metric_of(files)
    read = partial(read_predictions, path, metric)
    return Source(name, (stamp(files), metric.key), read, choices, path=place, metric=metric)


def job_source(job: Job, dataset: Dataset, split: str, choices: Choices) -> Source:
    spec, status = job.spec, job.status()

    def read(progress: Progress) -> Raw:
        progress("Reading predictions", 0.0)
        raw, warnings = _read_job(job, dataset, split), list(status.warnings)
        if is_stale(job, dataset, split):
            held = "pictures" if JOB_METRICS[spec.kind] is MAP else "words and labels"
            warnings.append(
                f"The files that hold the {held} have changed since this ran. Run it again."
            )
        return replace(raw, warnings=warnings)

    version, metric = (job.folder, status.time), JOB_METRICS[spec.kind]
    return Source(spec.title, version, read, choices, is_baseline(job), metric=metric)


def is_baseline(job: Job) -> bool:
    return job.spec.kind in (lookup.KIND, text_lookup.KIND)


def baseline_job(dataset: Dataset, roles: Roles, metric: Metric, parent: Path | None = None) -> Job:
    job: Job = BASELINES[metric].lookup_job(dataset, roles.reference, roles.target, parent)
    return job


def baseline_jobs(dataset: Dataset, roles: Roles) -> list[Job]:
    """The runs that there are for these two lists of pages."""
    return [
        job
        for job in jobs_about(pages_digest(dataset, roles.target))
        if is_baseline(job)
        and job.spec.inputs["reference"] == pages_digest(dataset, roles.reference)
    ]


def is_stale(job: Job, dataset: Dataset, split: str) -> bool:
    if job.spec.kind == extraction_job.KIND:
        return job.spec.stamp != fingerprint(dataset)
    if job.spec.kind == title_detection.KIND:
        return job.spec.stamp != dataset.fingerprint
    splits = [job.spec.options["reference"], split] if is_baseline(job) else [split]
    now = text_lookup.words_stamp if job.spec.kind == text_lookup.KIND else pictures_stamp
    return job.spec.stamp != now(dataset, splits)


def _read_job(job: Job, dataset: Dataset, split: str) -> Raw:
    if job.spec.kind == lookup.KIND:
        return lookup.read_result(job, dataset)
    if job.spec.kind == text_lookup.KIND:
        return text_lookup.read_result(job, dataset, split)
    if job.spec.kind == extraction_job.KIND:
        return extraction_job.read_result(job)
    if job.spec.kind == title_detection.KIND:
        return title_detection.read_result(job)
    return detection.read_result(job)


def run_to_end(job: Job, watch: Callable[[Status], None]) -> Status:
    """Start, resume or join the job, and wait for it. Anything but success is an error."""
    job.start()
    status = job.wait(watch)
    if status.state != "done":
        stopped = f"{job.spec.title} was {status.state}. Run the same command to resume it."
        raise InputError(status.error or stopped)
    return status
