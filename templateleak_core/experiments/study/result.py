"""What one experiment found for one model. `study --json` prints it, with these field names."""

import statistics
from typing import Any

import msgspec

from templateleak_core.experiments.training.examples import AlignmentCounts
from templateleak_core.experiments.training.recipe import Recipe
from templateleak_core.scoring.registry import task_named
from templateleak_core.scoring.result import Estimate
from templateleak_core.scoring.task import Task

SCHEMA = 1
_MIN_VALIDATION = 0.05
"""A run that scores less than this in validation has learnt next to nothing."""


class RunScore(msgspec.Struct, frozen=True):
    """One run's sizes and scores. Scores run from 0 to 1."""

    arm: str
    number: int
    train_pages: int
    test_pages: int
    epochs: int
    validation: float
    score: float | None
    precision: float | None = None
    recall: float | None = None
    drawn: float | None = None
    """The score on the test pages of the withheld templates. `novel` is on the novel pages."""
    novel: float | None = None


class DrawScore(msgspec.Struct, frozen=True):
    templates: int
    documents: int
    pages: int
    effect: float | None


class Finding(msgspec.Struct, frozen=True):
    experiment: str
    model: str
    metric_key: str = msgspec.field(name="metric")
    recipe: Recipe
    grouping: str
    """The audit's grouping, in words."""
    seed: int
    device: str
    effect: Estimate
    """Resampled: the official score minus the resampled one. Withheld: what memorising earns."""
    runs: list[RunScore]
    draws: list[DrawScore]
    aligned: AlignmentCounts | None
    warnings: list[str]
    schema: int = SCHEMA

    @property
    def task(self) -> Task:
        return task_named(self.metric_key)

    @property
    def has_learnt(self) -> bool:
        return all(run.validation >= _MIN_VALIDATION for run in self.runs)

    def scores(self, arm: str, name: str = "score") -> list[float]:
        values = (getattr(run, name) for run in self.runs if run.arm == arm)
        return [value for value in values if value is not None]

    def mean(self, arm: str, name: str = "score") -> float | None:
        return statistics.fmean(values) if (values := self.scores(arm, name)) else None

    def deviation(self, arm: str) -> float | None:
        return statistics.stdev(values) if len(values := self.scores(arm)) > 1 else None

    def to_dict(self) -> dict[str, Any]:
        arms = dict.fromkeys(run.arm for run in self.runs)
        summary = {arm: {"mean": self.mean(arm), "deviation": self.deviation(arm)} for arm in arms}
        return {**msgspec.to_builtins(self), "arms": summary}
