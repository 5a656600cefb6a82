"""What a kind of job provides, if its result is a model's predictions for a split."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from templateleak_core._runtime.jobs import Job
from templateleak_core.datasets.dataset import Dataset
from templateleak_core.scoring.predictions.raw import Raw
from templateleak_core.scoring.task import Task


@dataclass(frozen=True, kw_only=True)
class Predictor:
    """Each function takes a job of this kind, its data set, and the split that it predicted."""

    kind: str
    task: Task
    inputs: str
    """What the job reads of the pages, as "pictures", for the warning that they have changed."""
    read: Callable[[Job, Dataset, str], Raw]
    """Returns the predictions of a finished job."""
    stamp: Callable[[Job, Dataset, str], str]
    """Returns the stamp that the job would get now. If that differs from its own, it is stale."""
    run_again: Callable[[Job, Dataset, str], Job]
    """Creates the same job for the files as they are now."""


@dataclass(frozen=True, kw_only=True)
class Baseline(Predictor):
    """A task's lookup baseline, which copies the labels of the most similar training page."""

    about: str
    """What it does, in a sentence or two."""
    suits: Callable[[Dataset], bool]
    """Whether to run it on this data set when the user names no metric."""
    create: Callable[[Dataset, str, str, Path | None], Job]
    """Takes the reference and target splits, and a folder to use in place of the workspace."""
