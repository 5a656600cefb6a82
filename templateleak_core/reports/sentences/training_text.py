"""Sentences about training and other jobs: time estimates, progress and results."""

import statistics
from collections.abc import Mapping, Sequence

import numpy as np

from templateleak_core._runtime.jobs import Job, Status
from templateleak_core._runtime.messages import counted, duration, joined
from templateleak_core.datasets.dataset import Dataset
from templateleak_core.experiments.study.timing import TrainingSpeed
from templateleak_core.experiments.training.config import TrainingConfig
from templateleak_core.experiments.training.examples import AlignmentCounts
from templateleak_core.experiments.training.extraction_job import read_alignment_counts
from templateleak_core.experiments.training.recipe import Recipe
from templateleak_core.experiments.training.runs import Run, saved_runs
from templateleak_core.reports.sentences.score_text import points
from templateleak_core.scoring.extraction.schema import EntityTruth
from templateleak_core.scoring.extraction.task import EXTRACTION
from templateleak_core.scoring.predictions.raw import MappingChoices


def job_step(status: Status) -> str:
    """Say what a job is doing, or how it ended, with no counts."""
    return f"{status.step}…" if status.active else f"{status.state.capitalize()}."


def job_progress(status: Status) -> str:
    count = f"{status.done:,} of {status.total:,} pages" if status.total else ""
    if not status.active:
        return f"{status.state.capitalize()}{f' after {count}' if count else ''}"
    parts = [status.step + (f" on {status.device}" if status.device else ""), count]
    if status.rate and status.seconds_left is not None:
        speed = (
            f"{status.rate:,.1f} pages a second"
            if status.rate >= 1
            else f"{1 / status.rate:.1f} s a page"
        )
        parts += [speed, f"about {duration(status.seconds_left)} left"]
    return " · ".join(filter(None, parts))


def time_estimate(
    work: Mapping[TrainingConfig, Sequence[Run]], speeds: Mapping[TrainingConfig, TrainingSpeed]
) -> str:
    seconds = sum(speeds[config].seconds(runs, config.recipe) for config, runs in work.items())
    runs = counted(sum(map(len, work.values())), "training run")
    devices = joined(sorted({speeds[config].device for config in work}))
    if all(config.recipe.epochs for config in work):
        return f"{runs} will take about {duration(seconds)} on {devices}."
    return (
        f"{runs} will take at least {duration(seconds)} on {devices}: "
        "each continues as long as its validation score improves."
    )


def preset(recipe: Recipe) -> str:
    until = f"until the rate falls below {recipe.lowest_rate:g}"
    length = counted(recipe.epochs, "epoch") if recipe.epochs else until
    return f"{recipe.preset} preset: batch {recipe.batch}, learning rate {recipe.rate:g}, {length}"


def alignment(aligned: AlignmentCounts | None) -> str:
    """Say how many field values a model that tags words can never get right."""
    if not aligned or not aligned.total:
        return ""
    return (
        f"Of {counted(aligned.total, 'field value')}, {aligned.missing / aligned.total:.1%} could "
        f"not be aligned to their page's words. Another {aligned.close / aligned.total:.1%} are "
        "spelt differently there, so a model that tags words cannot get those right either."
    )


def training_summary(job: Job, dataset: Dataset, split: str) -> str:
    truth, lines, scores = EntityTruth.of(dataset, split), [], []
    for number, (fit, raw) in enumerate(saved_runs(job).values(), 1):
        score = EXTRACTION.match(raw, truth, MappingChoices()).score(np.ones(len(truth), bool), 0)
        scores += [] if score is None else [score]
        lines.append(
            f"Run {number}: F1 {points(score)} on {split}, and {points(fit.validation)} in "
            f"validation, after {counted(fit.epochs, 'epoch')}."
        )
    if len(scores) > 1:
        lines.append(
            f"Mean F1 {points(statistics.fmean(scores))} ± {points(statistics.stdev(scores))}. The "
            "model that is kept is the best in validation."
        )
    return "\n".join(filter(None, [*lines, alignment(read_alignment_counts(job))]))
