"""Follow a background job on standard error. This loads pandas, so import it inside `run`."""

import sys
import time
from collections.abc import Callable, Mapping, Sequence

from templateleak_core._runtime.jobs import Status
from templateleak_core.datasets.dataset import Dataset
from templateleak_core.experiments.study.timing import TrainingSpeed, measure_speeds
from templateleak_core.experiments.training.config import TrainingConfig
from templateleak_core.experiments.training.runs import Run
from templateleak_core.reports.sentences.training_text import job_progress, time_estimate
from templateleak_core.ui.cli.console import ConsoleProgress, say

_LOG_SECONDS = 30


def watcher(progress: ConsoleProgress) -> Callable[[Status], None]:
    """Return a callback that shows a job's status. A log gets each step, and a line every 30 s."""
    last_step, last_time = "", 0.0

    def watch(status: Status) -> None:
        nonlocal last_step, last_time
        if sys.stderr.isatty():
            progress(job_progress(status), status.fraction)
        elif status.step != last_step or time.monotonic() - last_time > _LOG_SECONDS:
            last_step, last_time = status.step, time.monotonic()
            say(job_progress(status))

    return watch


def announce_time(
    dataset: Dataset,
    runs: Mapping[TrainingConfig, Sequence[Run]],
    cache: bool,
    progress: ConsoleProgress,
) -> dict[TrainingConfig, TrainingSpeed]:
    """Time each model on a few pages, and say how long its training runs will take."""
    speeds = measure_speeds(dataset, runs, cache, watcher(progress))
    say(time_estimate(runs, speeds))
    return speeds
