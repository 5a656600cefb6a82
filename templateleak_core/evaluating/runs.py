"""The jobs that make predictions, as models to score."""

from dataclasses import replace
from pathlib import Path

from templateleak_core.auditing.roles import Roles
from templateleak_core.dataset import Dataset
from templateleak_core.jobs.job import Job, jobs_about
from templateleak_core.loading.fingerprint import fingerprint
from templateleak_core.metric import F1, MAP, Metric
from templateleak_core.models import detection, lookup, text_lookup, title_detection
from templateleak_core.models.pages import pages_digest, pictures_stamp
from templateleak_core.predictions.mapping import Choices
from templateleak_core.predictions.raw import Raw
from templateleak_core.predictions.source import Source
from templateleak_core.progress import Progress
from templateleak_core.training import extraction_job

JOB_METRICS = {
    "detect": MAP,
    lookup.KIND: MAP,
    extraction_job.KIND: F1,
    text_lookup.KIND: F1,
    title_detection.KIND: F1,
}
BASELINES = {MAP: lookup, F1: text_lookup}


def job_source(job: Job, dataset: Dataset, split: str, choices: Choices) -> Source:
    spec, status = job.spec, job.status()

    def read(progress: Progress) -> Raw:
        progress("Reading predictions", 0.0)
        raw, warnings = read_job(job, dataset, split), list(status.warnings)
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


def read_job(job: Job, dataset: Dataset, split: str) -> Raw:
    if job.spec.kind == lookup.KIND:
        return lookup.read_result(job, dataset)
    if job.spec.kind == text_lookup.KIND:
        return text_lookup.read_result(job, dataset, split)
    if job.spec.kind == extraction_job.KIND:
        return extraction_job.read_result(job)
    if job.spec.kind == title_detection.KIND:
        return title_detection.read_result(job)
    return detection.read_result(job)
