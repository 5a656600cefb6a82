"""Training inside a job's process: load the data set and the model, and train each run in turn."""

import contextlib
import os
import shutil
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import msgspec
import numpy as np
from filelock import FileLock, Timeout

from templateleak_core._runtime.jobs import Job, Reporter
from templateleak_core._runtime.messages import InputError
from templateleak_core._runtime.workspace import home
from templateleak_core.datasets.dataset import Dataset, Origin
from templateleak_core.datasets.fetching import require_pictures
from templateleak_core.datasets.hub_models import pin
from templateleak_core.datasets.loading.fingerprint import fingerprint
from templateleak_core.datasets.loading.load import plan
from templateleak_core.experiments.training.config import TrainingConfig
from templateleak_core.experiments.training.runs import Fit, Run, Trainer


def job_options(dataset: Dataset, config: TrainingConfig, cache: bool) -> dict[str, Any]:
    """Return the options from which a job's process builds its `TrainingSession`."""
    origin = replace(dataset.origin, files=())
    options = msgspec.to_builtins({"origin": origin, "learner": config})
    return {**options, "content": fingerprint(dataset), "cache": cache}


def config_of(job: Job) -> TrainingConfig:
    return msgspec.convert(job.spec.options["learner"], TrainingConfig)


@dataclass(frozen=True)
class TrainingSession:
    job: Job
    reporter: Reporter
    dataset: Dataset
    config: TrainingConfig
    trainer: Trainer

    @staticmethod
    def of(job: Job, reporter: Reporter) -> "TrainingSession":
        from templateleak_core.experiments.training.detector import DetectorTrainer
        from templateleak_core.experiments.training.extractor import ExtractorTrainer

        options, config = job.spec.options, config_of(job)
        origin = msgspec.convert(options["origin"], Origin)
        reporter.step("Loading the data set")
        how = origin.splits, origin.document_pattern, origin.split_names, origin.images
        dataset = plan(origin.path, *how, read_all=origin.read_all).load(options["cache"])
        if fingerprint(dataset) != options["content"]:
            raise InputError(f"{origin.path}: has changed since this began. Start it again.")
        reporter.step("Loading the model")
        commit = None
        if config.encoder and not os.path.isabs(config.encoder):  # A folder's path is absolute.
            commit = pin(config.encoder, None, job.folder, reporter.warn).commit
            reporter.log(f"Using {config.encoder} at commit {commit}")
        trainer = (
            ExtractorTrainer(config, dataset, commit)
            if config.encoder
            else DetectorTrainer(config, dataset, job.folder / "parts")
        )
        reporter.update(device=trainer.device)
        return TrainingSession(job, reporter, dataset, config, trainer)

    def fetch_pictures(self, pages: Collection[int]) -> None:
        """Fetch these pages' pictures, if they are on Hugging Face and the model reads them."""
        if pages and self.trainer.reads_pictures:
            sources = self.dataset.page_sources(np.array(sorted(pages)))
            require_pictures(sources, self.reporter.progress(len(pages)))

    def train_runs(self, runs: Sequence[Run], finished: set[str]) -> Iterator[tuple[Run, Fit]]:
        """Train and yield each unfinished run. Save its result before taking the next."""
        epochs = self.config.recipe.fewest_epochs
        total = epochs * sum(len(run.train) for run in runs)
        done = epochs * sum(len(run.train) for run in runs if run.name in finished)
        waiting = [run for run in runs if run.name not in finished]
        self.fetch_pictures({p for run in waiting for p in (*run.train, *run.valid, *run.test)})
        self.reporter.step("Training")
        for place, run in enumerate(runs, 1):
            if run.name in finished:
                continue
            title = f"Run {place} of {len(runs)}"

            def watch(
                epoch: int, pages: int, run: Run = run, title: str = title, done: int = done
            ) -> None:
                if not pages:
                    self.reporter.update(step=f"{title}, epoch {epoch + 1}")
                in_run = min(epoch * len(run.train) + pages, epochs * len(run.train))
                self.reporter.count(done + in_run, total)

            self.reporter.log(f"{title}: {run.name}, on {len(run.train):,} pages")
            (folder := self.job.folder / "parts" / run.name).mkdir(exist_ok=True)
            yield run, self.trainer.fit(run, folder, watch)
            shutil.rmtree(folder)
            done += epochs * len(run.train)
        for warning in self.trainer.warnings():
            self.reporter.warn(warning)


@contextlib.contextmanager
def turn_to_train(reporter: Reporter) -> Iterator[None]:
    """Wait until no other job trains: two would each take over twice as long, or lack memory."""
    lock = FileLock(home() / "training.lock")
    try:
        lock.acquire(timeout=0)
    except Timeout:
        reporter.step("Waiting for another training to finish")
        lock.acquire(poll_interval=0.5)
    try:
        yield
    finally:
        lock.release()
