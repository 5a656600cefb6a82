"""How a task tells the outside how it is doing."""

import threading
import time
from typing import Any

import msgspec

from templateleak_core.jobs.job import Job, Status
from templateleak_core.progress import Progress

_WRITE_SECONDS = 0.3


class Reporter:
    def __init__(self, job: Job) -> None:
        self._job, self._status = job, Status("running")
        self._lock = threading.Lock()
        self._first: tuple[float, int] | None = None
        self._written = 0.0

    def log(self, message: str) -> None:
        print(time.strftime("%H:%M:%S"), message, flush=True)

    def step(self, step: str) -> None:
        self.log(step)
        self._first = None
        self.update(step=step, rate=None)

    def count(self, done: int, total: int) -> None:
        """The rate counts from a step's first call, so that parts from earlier runs do not."""
        now = time.monotonic()
        since, before = self._first = self._first or (now, done)
        if now - self._written > _WRITE_SECONDS or done in (before, total):
            rate = (done - before) / (now - since) if done > before and now > since else None
            self.update(done=done, total=total, rate=rate)

    def progress(self, total: int) -> Progress:
        """For work that gives fractions of so many pages."""

        def report(step: str, fraction: float) -> None:
            if step != self._status.step:
                self.step(step)
            self.count(round(fraction * total), total)

        return report

    def warn(self, warning: str) -> None:
        self.log(warning)
        self.update(warnings=(*self._status.warnings, warning))

    def update(self, **changes: Any) -> None:
        """Once the job has ended, nothing changes its status."""
        with self._lock:
            if self._status.active:
                self._status = msgspec.structs.replace(self._status, **changes)
                self._job.write_status(self._status)
                self._written = time.monotonic()
