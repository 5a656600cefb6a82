"""A model as the evaluator takes it: a name, and a way to read its predictions."""

import os
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import partial

from templateleak_core.metric import MAP, Metric
from templateleak_core.paths import stamp
from templateleak_core.predictions.files import metric_of, prediction_files, read_predictions
from templateleak_core.predictions.mapping import Choices
from templateleak_core.predictions.raw import Raw
from templateleak_core.progress import Progress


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
