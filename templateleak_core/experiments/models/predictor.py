"""What a kind of job provides if its result is predictions, and what the baselines share."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from templateleak_core._runtime.jobs import Job, Spec
from templateleak_core._runtime.messages import InputError
from templateleak_core.datasets.dataset import Dataset
from templateleak_core.experiments.models.pages import pages_digest
from templateleak_core.scoring.predictions.raw import RawPredictions
from templateleak_core.scoring.task import Task

BASELINE_TITLE = "Lookup baseline"


@dataclass(frozen=True, kw_only=True)
class Predictor:
    """A kind of job that predicts. List it in `predictors.PREDICTORS` and `worker.KINDS`.

    Each function takes a job of this kind, its data set, and the split that it predicted.
    """

    kind: str
    task: Task
    inputs: str
    """What the job reads of the pages, such as "pictures", for messages."""
    read: Callable[[Job, Dataset, str], RawPredictions]
    """Returns the predictions of a finished job."""
    stamp: Callable[[Job, Dataset, str], str]
    """Returns the stamp that the job would get today. If the saved one differs, it is stale."""
    run_again: Callable[[Job, Dataset, str], Job]
    """Creates the same job for the files as they are now."""


@dataclass(frozen=True, kw_only=True)
class Baseline(Predictor):
    """A task's lookup baseline, which copies the labels of the most similar training page."""

    about: str
    """What the baseline does, in a sentence or two for users."""
    suits: Callable[[Dataset], bool]
    """Whether to run it on this data set when the user names no metric."""
    create: Callable[[Dataset, str, str, Path | None], Job]
    """Takes the reference and target splits, and a folder to use in place of the workspace."""


def baseline_spec(
    kind: str, version: int, dataset: Dataset, reference: str, target: str, stamp: str
) -> Spec:
    inputs = {"reference": pages_digest(dataset, reference), "version": version}
    subject = pages_digest(dataset, target)
    return Spec(kind, BASELINE_TITLE, subject, inputs, {"reference": reference}, stamp)


def baseline_result(job: Job) -> dict[str, np.ndarray]:
    """Return a baseline's only part. `nearest` is each target page's reference page, or -1."""
    if (part := next(job.parts("nearest"), None)) is None:
        raise InputError(f"{job.folder}: its saved result is damaged. Run the baseline again.")
    return part
