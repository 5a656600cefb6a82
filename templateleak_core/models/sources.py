"""A model as the evaluator takes it, from a file of predictions or from a finished job."""

import os
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from functools import partial

from templateleak_core.dataset import Dataset
from templateleak_core.errors import InputError
from templateleak_core.jobs.job import Job, Status
from templateleak_core.loading.files import stamp
from templateleak_core.models import detection, lookup
from templateleak_core.models.pages import pictures_stamp
from templateleak_core.predictions.files import prediction_files, read_predictions
from templateleak_core.predictions.mapping import Choices
from templateleak_core.predictions.raw import RawPredictions
from templateleak_core.progress import Progress


@dataclass(frozen=True)
class Source:
    name: str
    version: Hashable
    """Changes whenever `read` would give something else."""
    read: Callable[[Progress], RawPredictions] = field(compare=False)
    choices: Choices = field(default_factory=Choices)
    baseline: bool = False
    path: str = ""
    """Of its predictions, unless a job made them."""


def file_source(name: str, path: str | os.PathLike[str], choices: Choices) -> Source:
    version, place = stamp(prediction_files(path)), os.path.abspath(os.path.expanduser(path))
    return Source(name, version, partial(read_predictions, path), choices, path=place)


def job_source(job: Job, dataset: Dataset, split: str, choices: Choices) -> Source:
    spec, status = job.spec, job.status()
    baseline = spec.kind == lookup.KIND

    def read(progress: Progress) -> RawPredictions:
        progress("Reading predictions", 0.0)
        raw = lookup.read_result(job, dataset) if baseline else detection.read_result(job)
        warnings = list(status.warnings)
        splits = [spec.options["reference"], split] if baseline else [split]
        if spec.stamp != pictures_stamp(dataset, splits):
            warnings.append(
                "The files that hold the pictures have changed since this ran. Run it again."
            )
        return replace(raw, warnings=warnings)

    return Source(spec.title, (job.folder, status.time), read, choices, baseline)


def run_to_end(job: Job, watch: Callable[[Status], None]) -> Status:
    """Start, resume or join the job, and wait for it. Anything but success is an error."""
    job.start()
    status = job.wait(watch)
    if status.state != "done":
        stopped = f"{job.spec.title} was {status.state}. Run the same command to resume it."
        raise InputError(status.error or stopped)
    return status
