"""A finished run as a part of its job: how it went, and what it predicted."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from templateleak_core._runtime.jobs import Job
from templateleak_core.experiments.training.runs import Run
from templateleak_core.scoring.predictions.raw import (
    Extracted,
    Raw,
    RawExtractions,
    RawPredictions,
    made_here,
)

# MERGED: What training an extractor and training a detector have in common, inside a job.

Watch = Callable[[int, int], None]
"""Is told the epoch, from 0, and how many of its pages are done."""


@dataclass(frozen=True)
class Fit:
    epochs: int
    validation: float
    """The score of the checkpoint that was kept."""


class Trainer(ABC):
    device: str
    """In words."""

    @abstractmethod
    def fit(self, run: Run, folder: Path, watch: Watch) -> Fit:
        """Train afresh, or go on from the checkpoint in the folder. The best epoch is kept."""

    @abstractmethod
    def predict(self, pages: Sequence[int]) -> Raw:
        """With the model that was fitted last."""

    def warnings(self) -> list[str]:
        return []


_ARRAYS = ("box_pages", "xywh", "frames", "scores", "box_classes")


def save_run(job: Job, name: str, fit: Fit, raw: Raw) -> None:
    if isinstance(raw, RawPredictions):
        own: dict[str, Any] = {key: getattr(raw, key) for key in _ARRAYS}
        own["classes"] = list(raw.class_names.values())
    else:
        assert isinstance(raw, RawExtractions)
        own = {"extracted": np.frombuffer(msgspec.json.encode(raw.pages), np.uint8)}
    job.save_part(name, run=name, epochs=fit.epochs, validation=fit.validation, **own)


def saved_runs(job: Job) -> dict[str, tuple[Fit, Raw]]:
    return {
        str(part["run"]): (Fit(int(part["epochs"]), float(part["validation"])), _raw(part))
        for part in job.parts()
    }


def _raw(part: dict[str, np.ndarray]) -> Raw:
    if "extracted" in part:
        pages = msgspec.json.decode(part["extracted"].tobytes(), type=list[Extracted])
        return RawExtractions(*made_here(len(pages)), pages)
    names = {str(index): name for index, name in enumerate(part["classes"].tolist())}
    arrays: dict[str, Any] = {key: part[key] for key in _ARRAYS}
    return RawPredictions(
        *made_here(len(part["frames"])), **arrays, class_ids=list(names), class_names=names
    )
