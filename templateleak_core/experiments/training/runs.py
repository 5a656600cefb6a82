"""A training run: its pages, the `Trainer` that fits a model to them, and its stored result."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from templateleak_core._runtime.arrays import Flags
from templateleak_core._runtime.jobs import Job
from templateleak_core._runtime.messages import InputError
from templateleak_core.datasets.dataset import Dataset
from templateleak_core.leakage.groups import whole_documents
from templateleak_core.scoring.predictions.raw import (
    PageExtraction,
    RawDetections,
    RawExtractions,
    RawPredictions,
)

_FOLDS = 5
Watch = Callable[[int, int], None]
"""Takes the epoch, from 0, and the number of that epoch's pages that are done."""
_ARRAYS = ("box_pages", "xywh", "frames", "scores", "box_classes")
"""The fields of `RawDetections` that a job's part stores, under the same names."""


class Run(msgspec.Struct, frozen=True):
    """One training. `train`, `valid` and `test` are rows of the data set, in rising order."""

    arm: str
    number: int
    train: list[int]
    valid: list[int]
    test: list[int]
    seed: int

    @staticmethod
    def of(arm: str, number: int, seed: int, *pages: Flags) -> "Run":
        train, valid, test = (np.flatnonzero(flags).tolist() for flags in pages)
        return Run(arm, number, train, valid, test, (seed * 1000 + number) % 2**31)

    @property
    def name(self) -> str:
        return f"{self.arm}-{self.number}"


def validation_part(dataset: Dataset, pool: Flags, number: int, seed: int) -> Flags:
    """Flag a random fifth of the pool's documents. Numbers 1 to 5 give five different fifths."""
    documents = whole_documents(dataset)
    rng = np.random.default_rng([seed, (number - 1) // _FOLDS])
    shuffled = rng.permutation(np.unique(documents[pool]))
    if len(shuffled) < _FOLDS:
        raise InputError(f"Training needs at least {_FOLDS} documents, but has {len(shuffled)}.")
    return pool & np.isin(documents, shuffled[(number - 1) % _FOLDS :: _FOLDS])


@dataclass(frozen=True)
class Fit:
    epochs: int
    validation: float
    """The validation score of the checkpoint that was kept."""


class Trainer(ABC):
    device: str
    """The device's name for users, such as "CPU"."""
    reads_pictures: bool = True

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
        if "run" in part
    }


def _predictions(part: dict[str, np.ndarray]) -> RawPredictions:
    if "extracted" in part:
        pages = msgspec.json.decode(part["extracted"].tobytes(), type=list[PageExtraction])
        return RawExtractions.from_job(pages)
    arrays = {key: part[key] for key in _ARRAYS}
    return RawDetections.from_job(range(len(part["frames"])), part["classes"].tolist(), **arrays)
