"""Say what score to expect on a batch, from a model's scores on seen and on new templates."""

import math
import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Protocol

import msgspec

from templateleak_core._runtime.files import existing_path
from templateleak_core._runtime.messages import InputError
from templateleak_core.datasets.files.text import read_json

_Z = 1.96


class Evaluated(Protocol):
    def to_dict(self) -> dict[str, Any]: ...


Scores = Evaluated | Mapping[str, Any] | str | os.PathLike[str]
"""An `Evaluation`, its JSON, or a file of that."""


class _Slice(msgspec.Struct):
    score: float | None
    low: float | None = None
    high: float | None = None


class _Template(msgspec.Struct):
    train_pages: int


class _Model(msgspec.Struct):
    name: str
    slices: dict[str, _Slice]
    by_template: list[_Template] = []


class _Evaluation(msgspec.Struct):
    metric: str
    models: list[_Model]
    settings: dict[str, Any] = {}


@dataclass(frozen=True)
class Forecast:
    """A model's expected score, from 0 to 1, with its 95% interval. All are None if unknown."""

    model: str
    metric: str
    score: float | None = None
    low: float | None = None
    high: float | None = None


def read_evaluation(scores: Scores, settings: Mapping[str, object]) -> _Evaluation:
    """Read an evaluation, and refuse one whose slices were not made with the index's `settings`."""
    name = "The evaluation"
    if isinstance(scores, str | os.PathLike):
        values = read_json(existing_path(scores), name := os.fspath(scores))
    else:
        values = scores.to_dict() if hasattr(scores, "to_dict") else scores
    try:
        evaluation = msgspec.convert(values, _Evaluation)
    except msgspec.ValidationError as error:
        raise InputError(f"{name}: is not what evaluate --json prints ({error}).") from error
    for key, wanted in settings.items():
        if (found := evaluation.settings.get(key, wanted)) != wanted:
            raise InputError(
                f"{name}: was made with {key} {found}, and the index with {key} {wanted}, so they "
                "differ on which templates are new. Evaluate again with the index's settings."
            )
    return evaluation


def forecast(evaluation: _Evaluation, unseen_share: float | None) -> list[Forecast]:
    """Mix each model's overlap and novel scores, and add their intervals as independent errors."""
    found = []
    for model in evaluation.models:
        shares = (
            {} if unseen_share is None else {"overlap": 1 - unseen_share, "novel": unseen_share}
        )
        parts = [(share, _estimate(model, name)) for name, share in shares.items() if share]
        known = [(share, *estimate) for share, estimate in parts if estimate]
        if not parts or len(known) < len(parts):
            found.append(Forecast(model.name, evaluation.metric))
            continue
        score = sum(share * value for share, value, _, _ in known)
        below = math.hypot(*(share * (value - low) for share, value, low, _ in known))
        above = math.hypot(*(share * (high - value) for share, value, _, high in known))
        found.append(Forecast(model.name, evaluation.metric, score, score - below, score + above))
    return found


def _estimate(model: _Model, name: str) -> tuple[float, float, float] | None:
    """Return a slice's score and interval. If it has none, each template counts as one trial."""
    part = model.slices.get(name)
    if part is None or (score := part.score) is None:
        return None
    if part.low is not None and part.high is not None:
        return score, part.low, part.high
    trials = sum((row.train_pages > 0) == (name == "overlap") for row in model.by_template)
    widening = _Z**2 / max(trials, 1)
    middle = (score + widening / 2) / (1 + widening)
    margin = math.sqrt(widening * score * (1 - score) + widening**2 / 4) / (1 + widening)
    return score, max(middle - margin, 0), min(middle + margin, 1)
