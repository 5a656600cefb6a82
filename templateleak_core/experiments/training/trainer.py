"""What the extractor's and the detector's trainers share, and how a job stores a finished run."""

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
    PageExtraction,
    RawDetections,
    RawExtractions,
    RawPredictions,
)

Watch = Callable[[int, int], None]
"""Takes the epoch, from 0, and the number of that epoch's pages that are done."""
_ARRAYS = ("box_pages", "xywh", "frames", "scores", "box_classes")
"""The fields of `RawDetections` that a job's part stores, under the same names."""


@dataclass(frozen=True)
class Fit:
    epochs: int
    validation: float
    """The validation score of the checkpoint that was kept."""


class Trainer(ABC):
    device: str
    """The device's name for users, such as "CPU"."""

    @abstractmethod
    def fit(self, run: Run, folder: Path, watch: Watch) -> Fit:
        """Train afresh, or go on from the checkpoint in the folder. The best epoch is kept."""

    @abstractmethod
    def predict(self, pages: Sequence[int]) -> RawPredictions:
        """Predict these rows of the data set, with the model that was fitted last."""

    @abstractmethod
    def warnings(self) -> list[str]: ...


def save_run(job: Job, name: str, fit: Fit, raw: RawPredictions) -> None:
    if isinstance(raw, RawDetections):
        arrays: dict[str, Any] = {key: getattr(raw, key) for key in _ARRAYS}
        arrays["classes"] = list(raw.class_names.values())
    else:
        assert isinstance(raw, RawExtractions)
        arrays = {"extracted": np.frombuffer(msgspec.json.encode(raw.pages), np.uint8)}
    job.save_part(name, run=name, epochs=fit.epochs, validation=fit.validation, **arrays)


def saved_runs(job: Job) -> dict[str, tuple[Fit, RawPredictions]]:
    """Return each finished run's outcome and test predictions, by the run's name."""
    return {
        str(part["run"]): (Fit(int(part["epochs"]), float(part["validation"])), _predictions(part))
        for part in job.parts()
    }


def _predictions(part: dict[str, np.ndarray]) -> RawPredictions:
    if "extracted" in part:
        pages = msgspec.json.decode(part["extracted"].tobytes(), type=list[PageExtraction])
        return RawExtractions.from_job(pages)
    arrays = {key: part[key] for key in _ARRAYS}
    return RawDetections.from_job(range(len(part["frames"])), part["classes"].tolist(), **arrays)
