"""Estimate how long training will take, from a trial on a few pages."""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from templateleak_core._runtime.cache import key
from templateleak_core._runtime.jobs import Job, Reporter, Spec, Status
from templateleak_core.datasets.dataset import Dataset
from templateleak_core.experiments.training.config import TrainingConfig
from templateleak_core.experiments.training.recipe import Recipe
from templateleak_core.experiments.training.runs import Run
from templateleak_core.experiments.training.session import TrainingSession, job_options

KIND = "timing"
_PAGES, _TESTED = 32, 8


@dataclass(frozen=True)
class TrainingSpeed:
    """The seconds that one page takes to train on, for one epoch, and to predict."""

    training: float
    predicting: float
    device: str

    def seconds(self, runs: Iterable[Run], recipe: Recipe) -> float:
        """Estimate the time of these runs. For a recipe that stops by itself, it is a minimum."""
        return sum(
            recipe.fewest_epochs
            * (len(run.train) * self.training + len(run.valid) * self.predicting)
            + len(run.test) * self.predicting
            for run in runs
        )


def measure_speeds(
    dataset: Dataset,
    configs: Iterable[TrainingConfig],
    cache: bool,
    watch: Callable[[Status], None],
) -> dict[TrainingConfig, TrainingSpeed]:
    """Time a trial of each model. That also shows at once if a model cannot be trained."""
    speeds = {}
    for config in configs:
        job = _trial_job(dataset, config, cache)
        device = job.finish(watch).device
        part = next(job.parts())
        speeds[config] = TrainingSpeed(float(part["training"]), float(part["predicting"]), device)
        job.remove()
    return speeds


def _trial_job(dataset: Dataset, config: TrainingConfig, cache: bool) -> Job:
    config.check(dataset)
    one_epoch = replace(config, recipe=replace(config.recipe, epochs=1))
    options = job_options(dataset, one_epoch, cache)
    inputs = {"learner": key(one_epoch.identity()), "device": config.device}
    spec = Spec(KIND, config.title, f"{KIND}-{options['content']}", inputs, options)
    return Job.create(spec, {})


def work(job: Job, reporter: Reporter) -> None:
    job.drop_parts()
    session = TrainingSession.of(job, reporter)
    reporter.step("Timing a few pages")
    dataset, marks = session.dataset, list[tuple[float, int]]()
    usable = dataset.box_counts > 0
    has_image = dataset.page_table["image"].to_numpy() >= 0
    if not session.config.encoder and has_image.any():
        usable &= has_image
    pages = np.sort(np.random.default_rng(0).permutation(np.flatnonzero(usable))[:_PAGES]).tolist()
    tested = pages[:: len(pages) // _TESTED + 1]
    (folder := job.folder / "parts" / "trial").mkdir()
    run = Run("trial", 1, pages, tested[:2], tested, 0)
    session.trainer.fit(run, folder, lambda _, done: marks.append((time.monotonic(), done)))
    # The first steps compile kernels, and the first prediction loads the model.
    (begun, before), (ended, after) = marks[min(2, len(marks) - 2)], marks[-1]
    session.trainer.predict(tested[:1])
    started = time.monotonic()
    session.trainer.predict(tested)
    predicting = (time.monotonic() - started) / len(tested)
    job.drop_parts()
    job.save_part("pace", training=(ended - begun) / max(after - before, 1), predicting=predicting)
