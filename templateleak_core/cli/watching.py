"""Show a job's progress on standard error."""

import sys
import time
from collections.abc import Callable, Mapping, Sequence

from templateleak_core.cli.console import ConsoleProgress, say
from templateleak_core.dataset import Dataset
from templateleak_core.jobs.job import Status
from templateleak_core.study.timing import Pace, time_each
from templateleak_core.training.learner import Learner
from templateleak_core.training.runs import Run
from templateleak_core.views.job_wording import job_progress
from templateleak_core.views.training_wording import time_estimate

_LOG_SECONDS = 30


def watcher(progress: ConsoleProgress) -> Callable[[Status], None]:
    """On a terminal, one updating line. In a log, a line for each step and every half minute."""
    step, said = "", 0.0

    def watch(status: Status) -> None:
        nonlocal step, said
        if sys.stderr.isatty():
            progress(job_progress(status), status.fraction)
        elif status.step != step or time.monotonic() - said > _LOG_SECONDS:
            step, said = status.step, time.monotonic()
            say(job_progress(status))

    return watch


def announce_time(
    dataset: Dataset, work: Mapping[Learner, Sequence[Run]], cache: bool, progress: ConsoleProgress
) -> dict[Learner, Pace]:
    paces = time_each(dataset, work, cache, watcher(progress))
    say(time_estimate(work, paces))
    return paces
