"""A job is a folder: what to do, how far it has come, a log, and the parts that are finished.

Its process holds a lock on the folder. The system releases that however the process ends, so a
job that claims to be running but holds no lock has crashed.
"""

import contextlib
import io
import os
import shutil
import subprocess
import sys
import threading
import time
import zipfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import numpy as np
from filelock import FileLock, Timeout

from templateleak_core.errors import InputError
from templateleak_core.workspace.cache import key
from templateleak_core.workspace.files import write_whole
from templateleak_core.workspace.home import home

T = TypeVar("T")
VERSION = 1
_STARTING_SECONDS = 60
_LOG_BYTES = 8000
_KEEP_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(1 << 30), "MALLOC_TRIM_THRESHOLD_": str(1 << 31)}
"""Otherwise glibc hands every large tensor back to the system, which slows a network by a fifth."""


class Spec(msgspec.Struct, frozen=True):
    kind: str
    """A key of `worker.TASKS`."""
    title: str
    subject: str
    """What the job is about, so that a screen can list its own."""
    inputs: dict[str, Any]
    """What decides the result. Asking again with the same inputs finds the same job."""
    options: dict[str, Any]
    """What does not, and so may change when the job is resumed."""
    stamp: str = ""
    """Changes when the files that it reads do, which makes its parts stale."""
    created: float = msgspec.field(default_factory=time.time)
    version: int = VERSION


class Status(msgspec.Struct, frozen=True):
    state: str = "interrupted"
    """starting, running, done, failed, cancelled or interrupted."""
    step: str = ""
    done: int = 0
    total: int = 0
    rate: float | None = None
    """Items a second."""
    device: str = ""
    warnings: tuple[str, ...] = ()
    error: str = ""
    time: float = 0.0

    @property
    def active(self) -> bool:
        return self.state in ("starting", "running")

    @property
    def fraction(self) -> float:
        return min(self.done / self.total, 1.0) if self.total else 0.0

    @property
    def seconds_left(self) -> float | None:
        return (self.total - self.done) / self.rate if self.rate else None


@dataclass(frozen=True)
class Job:
    folder: Path

    @staticmethod
    def create(spec: Spec, files: dict[str, bytes], parent: Path | None = None) -> "Job":
        """The unfinished run of this work, or else a new one.

        A finished run is left as it is, until the new one has finished too.
        """
        parent, work = parent or home() / "jobs", _work_name(spec)
        *_, job = Job(parent / f"{work}-1"), *_runs(parent, work)
        if job.status().state == "done":
            job = Job(parent / f"{work}-{job.number + 1}")
        if not job.status().active:
            with contextlib.suppress(OSError, msgspec.MsgspecError):
                if Job(job.folder).spec.stamp != spec.stamp:
                    job.drop_parts()
            try:
                (job.folder / "parts").mkdir(parents=True, exist_ok=True)
            except OSError as error:
                raise InputError(f"{job.folder}: cannot be written ({error.strerror}).") from error
            for file, content in {**files, "job.json": msgspec.json.encode(spec)}.items():
                write_whole(job.folder / file, [content])
        return job

    @property
    def work(self) -> str:
        """The name that runs of the same work share."""
        return self.folder.name.rpartition("-")[0]

    @property
    def number(self) -> int:
        return int(self.folder.name.rpartition("-")[2])

    @cached_property
    def spec(self) -> Spec:
        return msgspec.json.decode((self.folder / "job.json").read_bytes(), type=Spec)

    def status(self) -> Status:
        status = self._written_status()
        launching = (
            status.state == "starting" and abs(time.time() - status.time) < _STARTING_SECONDS
        )
        if not status.active or launching or self._locked():
            return status
        status = self._written_status()  # It may have ended properly since the first look.
        return msgspec.structs.replace(status, state="interrupted") if status.active else status

    def start(self) -> None:
        """Run or resume it, unless it is running or finished."""
        status = self.status()
        if status.active or status.state == "done":
            return
        self.write_status(Status("starting", "Starting"))
        (self.folder / "cancel").unlink(missing_ok=True)
        with (self.folder / "log.txt").open("ab") as log:
            process = subprocess.Popen(
                [sys.executable, "-u", "-P", "-m", "templateleak_core.jobs.worker"],
                cwd=self.folder,
                env={
                    **_KEEP_MEMORY,
                    **os.environ,
                    "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path)),
                    "PYTHONIOENCODING": "utf-8",
                    "TEMPLATELEAK_HOME": str(home()),
                },
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        threading.Thread(target=self._reap, args=(process,), daemon=True).start()

    def cancel(self) -> None:
        """Ask its process to stop. Finished parts are kept."""
        with contextlib.suppress(OSError):
            (self.folder / "cancel").touch()

    def wait(self, watch: Callable[[Status], None] = lambda status: None) -> Status:
        """Until it ends. If `watch` raises, or the user interrupts, the job is cancelled."""
        try:
            while (status := self.status()).active:
                watch(status)
                time.sleep(0.1)
        except BaseException:
            self.cancel()
            raise
        return status

    def finish(self, watch: Callable[[Status], None]) -> Status:
        """Start, resume or join it, and wait. Anything but success is an error."""
        self.start()
        if (status := self.wait(watch)).state != "done":
            stopped = f"{self.spec.title} was {status.state}. Run the same command to resume it."
            raise InputError(status.error or stopped)
        return status

    def remove(self) -> None:
        self.cancel()
        self.wait()
        shutil.rmtree(self.folder, ignore_errors=True)

    def remove_earlier_runs(self) -> None:
        for run in _runs(self.folder.parent, self.work):
            if run.number < self.number:
                shutil.rmtree(run.folder, ignore_errors=True)

    def log(self) -> str:
        """Its last lines."""
        try:
            with (self.folder / "log.txt").open("rb") as file:
                file.seek(max(0, file.seek(0, os.SEEK_END) - _LOG_BYTES))
                return file.read().decode(errors="replace")
        except OSError:
            return ""

    def save_part(self, name: str, /, **arrays: Any) -> None:
        buffer = io.BytesIO()
        np.savez(buffer, **arrays)
        write_whole(self.folder / "parts" / f"{name}.npz", [buffer.getvalue()])

    def parts(self) -> Iterator[dict[str, np.ndarray]]:
        """In order of their names. One that a power cut has damaged counts as not done."""
        for path in sorted((self.folder / "parts").glob("*.npz")):
            try:
                with path.open("rb") as file, np.load(file, allow_pickle=False) as archive:
                    part = {name: archive[name] for name in archive.files}
            except (OSError, ValueError, EOFError, zipfile.BadZipFile):
                continue
            yield part

    def save_result(self, result: object) -> None:
        write_whole(self.folder / "result.json", [msgspec.json.encode(result)])

    def result(self, kind: type[T]) -> T:
        try:
            return msgspec.json.decode((self.folder / "result.json").read_bytes(), type=kind)
        except (OSError, msgspec.MsgspecError) as error:
            raise InputError(
                f"{self.folder}: its result is damaged. Remove it, and run it again."
            ) from error

    def drop_parts(self) -> None:
        shutil.rmtree(self.folder / "parts")
        (self.folder / "parts").mkdir()

    def write_status(self, status: Status) -> None:
        stamped = msgspec.structs.replace(status, time=time.time())
        write_whole(self.folder / "status.json", [msgspec.json.encode(stamped)])

    def lock(self) -> FileLock:
        return FileLock(self.folder / "lock")

    def _written_status(self) -> Status:
        try:
            return msgspec.json.decode((self.folder / "status.json").read_bytes(), type=Status)
        except (OSError, msgspec.MsgspecError):
            return Status()

    def _locked(self) -> bool:
        try:
            with self.lock().acquire(timeout=0.02, poll_interval=0.005):
                return False
        except Timeout:
            return True

    def _reap(self, process: "subprocess.Popen[bytes]") -> None:
        if process.wait() and self._written_status().state == "starting" and not self._locked():
            self.write_status(Status())


def jobs_about(subject: str) -> list[Job]:
    """Oldest first. Jobs of a newer TemplateLeak are left alone."""
    found = []
    for path in (home() / "jobs").glob("*/job.json"):
        with contextlib.suppress(OSError, msgspec.MsgspecError):
            job = Job(path.parent)
            if job.spec.subject == subject and job.spec.version <= VERSION:
                found.append(job)
    return sorted(found, key=lambda job: job.spec.created)


def _work_name(spec: Spec) -> str:
    return f"{spec.kind}-{key(VERSION, spec.subject, spec.inputs)[:20]}"


def _runs(parent: Path, work: str) -> list[Job]:
    folders = (f for f in parent.glob(f"{work}-*") if f.name.rpartition("-")[2].isdecimal())
    return sorted(map(Job, folders), key=lambda job: job.number)
