"""Find the predictions at a path, and present them as a `Source` for the evaluator."""

import os
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from templateleak_core._runtime.files import existing_path, stamp, walk
from templateleak_core._runtime.messages import InputError, Progress, printable
from templateleak_core.scoring.predictions.raw import MappingChoices, RawPredictions
from templateleak_core.scoring.registry import DEFAULT_TASK, TASKS
from templateleak_core.scoring.task import Task

_SAMPLED = 50
_GENERIC_NAMES = ("predictions", "labels", "results")


@dataclass(frozen=True)
class Source:
    """A model to evaluate: its name, its task, and how to read its predictions."""

    name: str
    version: Hashable
    """Changes whenever `read` would give something else."""
    read: Callable[[Progress], RawPredictions] = field(compare=False)
    choices: MappingChoices = field(default_factory=MappingChoices)
    baseline: bool = False
    path: str = ""
    """The file or folder of predictions. Empty if a job made them."""
    task: Task = DEFAULT_TASK


def file_source(
    name: str, path: str | os.PathLike[str], choices: MappingChoices, task: Task | None = None
) -> Source:
    """Present a file or folder as a model. With no task, it is recognised from the files."""
    files, absolute = prediction_files(path, task), os.path.abspath(os.path.expanduser(path))
    task = task or task_of(files)

    def read(progress: Progress) -> RawPredictions:
        return task.read(prediction_files(path, task), printable(os.fspath(path)), progress)

    return Source(name, (stamp(files), task.key), read, choices, path=absolute, task=task)


def prediction_files(path: str | os.PathLike[str], wanted: Task | None = None) -> list[Path]:
    """Return the file at this path, or a folder's files of predictions, preferring `wanted`'s."""
    given = existing_path(path)
    if not given.is_dir():
        return [given]
    files = [given / file for file in sorted(walk(given))]
    try:
        selected = next(filter(None, (task.select_files(files) for task in TASKS)), None)
        if wanted and selected and not wanted.select_files(selected[:_SAMPLED]):
            selected = wanted.select_files(sorted(set(files) - set(selected))) or selected
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    if not selected:
        raise InputError(f"{path}: holds neither YOLO .txt files nor JSON files of results.")
    return selected


def task_of(files: Sequence[Path]) -> Task:
    """Recognise the task of the files that `prediction_files` gave, from the first few."""
    return next((task for task in TASKS if task.select_files(files[:_SAMPLED])), DEFAULT_TASK)


def model_names(paths: Sequence[str | os.PathLike[str]]) -> list[str]:
    """Name each model after its file, adding the folder's name where that would be unclear."""
    files = [Path(path).absolute() for path in paths]
    stems = [
        file.name if file.is_dir() else Path(file.name.removesuffix(".gz")).stem for file in files
    ]
    counts = Counter(stems)
    names: list[str] = []
    for file, stem in zip(files, stems, strict=True):
        unclear = counts[stem] > 1 or (stem in _GENERIC_NAMES and len(files) > 1)
        name = f"{file.parent.name}/{stem}" if unclear else stem
        names.append(unique_name(printable(name), names))
    return names


def unique_name(name: str, taken: Sequence[str]) -> str:
    """Return this name, or else the first of `name (2)`, `name (3)`… that is not taken."""
    options = (name, *(f"{name} ({number})" for number in range(2, len(taken) + 2)))
    return next(option for option in options if option not in taken)
