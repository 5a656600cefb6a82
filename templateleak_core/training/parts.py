"""A finished run as a part of its job: how it went, and what it predicted."""

from typing import Any

import msgspec
import numpy as np

from templateleak_core.jobs.job import Job
from templateleak_core.predictions.raw import (
    Extracted,
    Raw,
    RawExtractions,
    RawPredictions,
    made_here,
)
from templateleak_core.training.trainer import Fit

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
