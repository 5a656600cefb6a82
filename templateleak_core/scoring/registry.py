"""The table of tasks. CONTRIBUTING.md has the steps for adding one."""

from templateleak_core._runtime.messages import InputError
from templateleak_core.datasets.dataset import Dataset
from templateleak_core.scoring.detection.task import DETECTION
from templateleak_core.scoring.extraction.task import EXTRACTION
from templateleak_core.scoring.task import Task

DEFAULT_TASK: Task = DETECTION
"""The task to use when neither the predictions nor the data set point to another."""
TASKS: tuple[Task, ...] = (
    EXTRACTION,
    DETECTION,
)
"""The first task that recognises a set of files gets them.

Detection accepts any JSON file, so a new task that reads JSON must be listed before it.
"""


def task_named(metric: str) -> Task:
    """Return the task that `--metric` names."""
    if task := next((task for task in TASKS if task.key == metric), None):
        return task
    keys = " or ".join(task.key for task in reversed(TASKS))
    raise InputError(f"metric must be {keys}, not {metric!r}.")


def main_task(dataset: Dataset) -> Task:
    """Return the task that the data set was most likely made for."""
    return next((task for task in TASKS if task.is_main_task(dataset)), DEFAULT_TASK)


def has_labels_to_score(dataset: Dataset) -> bool:
    return any(task.applies_to(dataset) for task in TASKS)
