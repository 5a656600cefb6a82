"""Score an experiment's runs, and estimate its effect with an interval."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from templateleak_core._runtime.arrays import Flags, Floats, Ints
from templateleak_core.datasets.dataset import Dataset
from templateleak_core.experiments.study.design import ARMS, WITHHELD, Design
from templateleak_core.experiments.study.result import DrawScore, RunScore
from templateleak_core.experiments.training.runs import Fit, Run
from templateleak_core.scoring.intervals import (
    MIN_EFFECTIVE,
    RESAMPLES,
    effective_size,
    resampled_weights,
    t_quantile,
)
from templateleak_core.scoring.predictions.raw import MappingChoices, RawPredictions
from templateleak_core.scoring.result import Estimate
from templateleak_core.scoring.settings import DEFAULT_MAX_DETS
from templateleak_core.scoring.task import Task


class StudyScorer:
    """Scores the predictions of every run of one experiment.

    Weights and flags are over all of the data set's pages, since the arms may have different tests.
    """

    def __init__(
        self, dataset: Dataset, design: Design, task: Task, raw: Mapping[str, RawPredictions]
    ) -> None:
        self._design, self._page_count = design, len(dataset)
        tests = {tuple(run.test) for run in design.runs}
        truths = {test: task.truth(dataset, design.roles.target, np.array(test)) for test in tests}
        self._models = {
            run.name: task.match(raw[run.name], truths[tuple(run.test)], MappingChoices())
            for run in design.runs
        }
        self._items = np.zeros(len(dataset))
        for truth in truths.values():
            self._items[truth.pages] = truth.page_counts
        self._novel = self._flags(design.novel)
        self._drawn = [self._flags(draw.pages) for draw in design.draws]

    def effect(self) -> Estimate:
        design, groups = self._design, np.array(self._design.groups)
        parts = [self._flags(run.test) for run in design.runs]
        if design.experiment == WITHHELD:
            parts = [np.any(self._drawn, axis=0), self._novel]
        fewest = min(effective_size(np.bincount(groups[part], self._items[part])) for part in parts)
        used, units = np.any(parts, axis=0), np.full(self._page_count, -1)
        units[used] = np.unique(groups[used], return_inverse=True)[1]
        return mean_with_interval(self._effects, units, fewest, design.seed)

    def run_score(self, run: Run, fit: Fit) -> RunScore:
        whole = self._models[run.name].slice_score(np.ones(len(run.test), bool), DEFAULT_MAX_DETS)
        figures: dict[str, Any] = {name: whole.row().get(name) for name in ("precision", "recall")}
        if self._drawn:
            for name, pages in (("drawn", self._drawn[run.number - 1]), ("novel", self._novel)):
                figures[name] = _or_none(self._score(run.name, pages.astype(np.float64)))
        sizes = len(run.train), len(run.test)
        return RunScore(
            run.arm, run.number, *sizes, fit.epochs, fit.validation, whole.score, **figures
        )

    def draw_scores(self) -> list[DrawScore]:
        effects = self._effects(np.ones(self._page_count))
        return [
            DrawScore(draw.templates, draw.documents, len(draw.pages), _or_none(effect))
            for draw, effect in zip(self._design.draws, effects, strict=False)
        ]

    def _effects(self, weights: Floats) -> list[float]:
        """Return the effect in each pair of runs, under these page weights."""
        seen, unseen = ARMS[self._design.experiment]

        def difference(number: int, pages: Floats) -> float:
            return self._score(f"{seen}-{number}", pages) - self._score(f"{unseen}-{number}", pages)

        if not self._drawn:
            return [difference(run.number, weights) for run in self._design.runs if run.arm == seen]
        return [
            difference(number, weights * drawn) - difference(number, weights * self._novel)
            for number, drawn in enumerate(self._drawn, 1)
        ]

    def _score(self, run: str, weights: Floats) -> float:
        model = self._models[run]
        score = model.weighted_score(weights[model.truth.pages], DEFAULT_MAX_DETS)
        return math.nan if score is None else score

    def _flags(self, pages: list[int]) -> Flags:
        return np.isin(np.arange(self._page_count), pages)


def mean_with_interval(
    by_run: Callable[[Floats], Sequence[float]], groups: Ints, effective: float, seed: int
) -> Estimate:
    """Estimate the mean over runs, with an interval that covers both runs and test groups.

    `by_run` takes a weight for each of the data set's pages, and gives each run's figure or NaN.
    `groups` is each page's group or -1, and `effective` is the effective number of groups.

    The mean's variance is that between runs plus that from resampling the groups. Welch and
    Satterthwaite give the degrees of freedom.
    """
    values = np.ma.masked_invalid(by_run(np.ones(len(groups)))).compressed()
    if len(values) < 2 or effective < MIN_EFFECTIVE:
        return Estimate(float(values.mean()) if len(values) else None)
    rng = np.random.default_rng(seed)
    resamples = [by_run(resampled_weights(groups, rng)) for _ in range(RESAMPLES)]
    means = np.ma.masked_invalid(resamples).mean(axis=1)
    runs = float(values.var(ddof=1)) / len(values)
    pages = float(means.var(ddof=1)) * effective / (effective - 1)
    spread = runs**2 / (len(values) - 1) + pages**2 / (effective - 1)
    if not spread:
        return Estimate(float(values.mean()))
    freedom = (runs + pages) ** 2 / spread
    margin = t_quantile(freedom) * math.sqrt(runs + pages)
    mean = float(values.mean())
    return Estimate(mean, mean - margin, mean + margin)


def _or_none(value: float) -> float | None:
    return None if math.isnan(value) else value
