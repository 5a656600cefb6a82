"""Find the predictions at a path, and present them as a `Source` for the evaluator."""

import os
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from templateleak_core._runtime.errors import InputError
from templateleak_core._runtime.files import existing_path, stamp, walk
from templateleak_core._runtime.phrases import printable
from templateleak_core._runtime.progress import Progress, silent
from templateleak_core.scoring.predictions.raw import Choices, Raw
from templateleak_core.scoring.registry import DEFAULT_TASK, TASKS
from templateleak_core.scoring.task import Task

_SAMPLED = 50
_GENERIC_NAMES = ("predictions", "labels", "results")


def prediction_files(path: str | os.PathLike[str]) -> list[Path]:
    """The files that this path stands for."""
    given = existing_path(path)
    if not given.is_dir():
        return [given]
    files = [given / file for file in sorted(walk(given))]
    try:
        selected = next(filter(None, (task.select(files) for task in TASKS)), None)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    if not selected:
        raise InputError(f"{path}: holds neither YOLO .txt files nor JSON files of results.")
    return selected


def task_of(files: Sequence[Path]) -> Task:
    """Recognise the task of the files that `prediction_files` gave, from the first few."""
    return next((task for task in TASKS if task.select(files[:_SAMPLED])), DEFAULT_TASK)


def read_predictions(path: str | os.PathLike[str], task: Task, progress: Progress = silent) -> Raw:
    return task.read(prediction_files(path), printable(os.fspath(path)), progress)


def model_names(paths: Sequence[str | os.PathLike[str]]) -> list[str]:
    """A different name for each: the file's own, with its folder's where that is needed."""
    files = [Path(path).absolute() for path in paths]
    stems = [
        file.name if file.is_dir() else Path(file.name.removesuffix(".gz")).stem for file in files
    ]
    counts = Counter(stems)
    names: list[str] = []
    for file, stem in zip(files, stems, strict=True):
        unclear = counts[stem] > 1 or (stem in _GENERIC_NAMES and len(files) > 1)
        names.append(unused(printable(f"{file.parent.name}/{stem}" if unclear else stem), names))
    return names


def unused(name: str, taken: Sequence[str]) -> str:
    """This name, or else the first of `name (2)`, `name (3)`… that is free."""
    options = (name, *(f"{name} ({number})" for number in range(2, len(taken) + 2)))
    return next(option for option in options if option not in taken)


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
    task: Task = DEFAULT_TASK


def file_source(
    name: str, path: str | os.PathLike[str], choices: Choices, task: Task | None = None
) -> Source:
    """With no metric, the files show which is meant."""
    files, place = prediction_files(path), os.path.abspath(os.path.expanduser(path))
    task = task or task_of(files)
    read = partial(read_predictions, path, task)
    return Source(name, (stamp(files), task.key), read, choices, path=place, task=task)
