"""Show a job's progress on standard error."""

import re
import sys
import time
from collections.abc import Callable, Mapping, Sequence

from templateleak_core._runtime.jobs import Status
from templateleak_core.datasets.dataset import Dataset
from templateleak_core.experiments.study.timing import Pace, time_each
from templateleak_core.experiments.training.learner import Learner
from templateleak_core.experiments.training.runs import Run
from templateleak_core.reports.sentences.training_text import job_progress, time_estimate

# MERGED: Messages and progress, on standard error.

_CONTROLS = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")
_CLEAR_LINE = "\r\x1b[K"
_QUIET_SECONDS, _LOG_SECONDS = 1.0, 10.0
_WARNINGS_SHOWN = 50


def plain(text: str) -> str:
    """Text that cannot steer a terminal, whatever file names it quotes."""
    return _CONTROLS.sub("?", text)


def say(message: str) -> None:
    print((_CLEAR_LINE if sys.stderr.isatty() else "") + plain(message), file=sys.stderr)


def warn(warnings: Sequence[str]) -> None:
    for warning in warnings[:_WARNINGS_SHOWN]:
        say(f"warning: {warning}")
    if len(warnings) > _WARNINGS_SHOWN:
        say(f"warning: {len(warnings) - _WARNINGS_SHOWN:,} more; audit --json lists them all.")


class ConsoleProgress:
    """One updating line on a terminal. In a log, a line every ten seconds at most."""

    def __init__(self) -> None:
        self._next_line = time.monotonic() + _QUIET_SECONDS

    def __call__(self, step: str, fraction: float) -> None:
        if sys.stderr.isatty():
            print(f"{_CLEAR_LINE}{step} {fraction:.0%}", end="", file=sys.stderr, flush=True)
        elif time.monotonic() > self._next_line:
            self._next_line = time.monotonic() + _LOG_SECONDS
            say(f"{step}... {fraction:.0%}")

    def __enter__(self) -> "ConsoleProgress":
        return self

    def __exit__(self, *_: object) -> None:
        if sys.stderr.isatty():
            print(_CLEAR_LINE, end="", file=sys.stderr, flush=True)


_JOB_LOG_SECONDS = 30


def watcher(progress: ConsoleProgress) -> Callable[[Status], None]:
    """On a terminal, one updating line. In a log, a line for each step and every half minute."""
    step, said = "", 0.0

    def watch(status: Status) -> None:
        nonlocal step, said
        if sys.stderr.isatty():
            progress(job_progress(status), status.fraction)
        elif status.step != step or time.monotonic() - said > _JOB_LOG_SECONDS:
            step, said = status.step, time.monotonic()
            say(job_progress(status))

    return watch


def announce_time(
    dataset: Dataset, work: Mapping[Learner, Sequence[Run]], cache: bool, progress: ConsoleProgress
) -> dict[Learner, Pace]:
    paces = time_each(dataset, work, cache, watcher(progress))
    say(time_estimate(work, paces))
    return paces
