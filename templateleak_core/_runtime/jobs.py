"""Long work that runs in a background process, outlives its caller, and can be resumed.

A job is a folder: its `Spec` and other records, its `Status`, a log, and the parts of the work that
are finished. Its process holds a lock on the folder. The system releases the lock however the
process ends, so a job whose status says "running" while nothing holds its lock has crashed.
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
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import numpy as np
from filelock import FileLock, Timeout

from templateleak_core._runtime.cache import key
from templateleak_core._runtime.files import retry_while_in_use, write_whole
from templateleak_core._runtime.messages import InputError, Progress
from templateleak_core._runtime.workspace import home

T = TypeVar("T")
MIGRATIONS: list[Callable[[str, str, Any], Any]] = []
"""Step i takes a job's stored records from version i + 1 to version i + 2.

A step is given the job's kind, a record's file name, and its content as plain lists and dicts, and
returns the new content. So a stored class may change in any way, if a step is appended here. A step
must not change a record that is already in the new form, since a resumed job writes new records
beside its old ones.
"""
_WORKER = "templateleak_core.experiments.worker"
"""The program that a job's process runs. It has the table of the kinds of job."""
_STARTING_SECONDS = 60
"""How long a new process may take to get the lock before its job counts as interrupted."""
_STATUS_EVERY_SECONDS = 0.3
_LOG_BYTES = 8000
_KEEP_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(1 << 30), "MALLOC_TRIM_THRESHOLD_": str(1 << 31)}
"""Otherwise glibc hands every large tensor back to the system, which slows a network by a fifth."""
_CREATE_NEW_PROCESS_GROUP, _CREATE_NO_WINDOW = 0x200, 0x8000000
"""Windows' flags for a process that outlives Ctrl-C and its terminal, and opens no window."""


def current_version() -> int:
    return len(MIGRATIONS) + 1


class Spec(msgspec.Struct, frozen=True):
    """What a job is to do. It is stored as `job.json`."""

    kind: str
    """A key of `KINDS` in `experiments/worker.py`."""
    title: str
    subject: str
    """A key for the data that the job is about, by which `jobs_about` finds it."""
    inputs: dict[str, Any]
    """The settings that decide the result. Asking again with the same inputs finds the same job."""
    options: dict[str, Any]
    """The settings that do not affect the result, and so may change when the job is resumed."""
    stamp: str = ""
    """A stamp of the files that the job reads. If it changes, the finished parts are dropped."""
    created: float = msgspec.field(default_factory=time.time)
    version: int = msgspec.field(default_factory=current_version)


class _Header(msgspec.Struct):
    """The keys of `job.json` that no migration may change."""

    kind: str
    version: int = 1


class Status(msgspec.Struct, frozen=True):
    """How far a job has come. It is stored as `status.json`."""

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
    """When the status was written, in seconds since the epoch."""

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
    """One run of a piece of work, in a folder named `<kind>-<hash of its inputs>-<run number>`."""

    folder: Path

    @staticmethod
    def create(spec: Spec, records: Mapping[str, object], parent: Path | None = None) -> "Job":
        """Return the unfinished run of this work, or else a new run. Neither is started.

        `records` are stored in the folder by name. A finished run stays until a new one finishes.
        """
        parent, work = parent or home() / "jobs", _work_name(spec)
        runs = _runs(parent, work)
        job = runs[-1] if runs else Job(parent / f"{work}-1")
        earlier = None
        with contextlib.suppress(OSError, msgspec.MsgspecError):
            earlier = Job(job.folder).spec  # `job` must not cache the old spec.
        if job.status().state == "done" or (earlier and earlier.version > spec.version):
            job, earlier = Job(parent / f"{work}-{job.number + 1}"), None
        if not job.status().active:
            if earlier:  # It keeps its version, since its other records still need migrating.
                spec = msgspec.structs.replace(spec, version=earlier.version)
                if earlier.stamp != spec.stamp:
                    job.drop_parts()
                    job.write_status(Status())
            try:
                (job.folder / "parts").mkdir(parents=True, exist_ok=True)
            except OSError as error:
                raise InputError(f"{job.folder}: cannot be written ({error.strerror}).") from error
            for name, record in {**records, "job.json": spec}.items():
                job.save_record(name, record)
        return job

    @property
    def work_name(self) -> str:
        """The folder's name without the run number, which all runs of the same work share."""
        return self.folder.name.rpartition("-")[0]

    @property
    def number(self) -> int:
        return int(self.folder.name.rpartition("-")[2])

    @cached_property
    def spec(self) -> Spec:
        stored = self._read("job.json")
        return _decode("job.json", stored, Spec, msgspec.json.decode(stored, type=_Header))

    def record(self, name: str, type: type[T]) -> T:
        """Read one of the job's records, migrated to the current version."""
        return _decode(name, self._read(name), type, self.spec)

    def save_record(self, name: str, record: object) -> None:
        write_whole(self.folder / name, [_codec(name).encode(record)])

    def status(self) -> Status:
        """Return the stored status, or "interrupted" if the process died without storing one."""
        status = self._written_status()
        launching = (
            status.state == "starting" and abs(time.time() - status.time) < _STARTING_SECONDS
        )
        if not status.active or launching or self._locked():
            return status
        status = self._written_status()  # It may have ended properly since the first look.
        return msgspec.structs.replace(status, state="interrupted") if status.active else status

    def start(self) -> None:
        """Start or resume the job in a new process, unless it is running or finished."""
        status = self.status()
        if status.active or status.state == "done":
            return
        self.write_status(Status("starting", "Starting", status.done, status.total))
        (self.folder / "cancel").unlink(missing_ok=True)
        detached = _CREATE_NEW_PROCESS_GROUP | _CREATE_NO_WINDOW if sys.platform == "win32" else 0
        with (self.folder / "log.txt").open("ab") as log:
            process = subprocess.Popen(
                [sys.executable, "-u", "-P", "-m", _WORKER],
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
                start_new_session=True,  # Windows ignores this.
                creationflags=detached,
            )
        threading.Thread(target=self._reap, args=(process,), daemon=True).start()

    def cancel(self) -> None:
        """Ask the job's process to stop. Finished parts are kept."""
        with contextlib.suppress(OSError):
            (self.folder / "cancel").touch()

    def wait(self, watch: Callable[[Status], None] = lambda status: None) -> Status:
        """Wait for the job to end. If `watch` raises, or the user interrupts, it is cancelled."""
        try:
            while (status := self.status()).active:
                watch(status)
                time.sleep(0.1)
        except BaseException:
            self.cancel()
            raise
        return status

    def finish(self, watch: Callable[[Status], None]) -> Status:
        """Start the job if need be, and wait for it. Raise an `InputError` unless it succeeds."""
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
        for run in _runs(self.folder.parent, self.work_name):
            if run.number < self.number:
                shutil.rmtree(run.folder, ignore_errors=True)

    def log(self) -> str:
        """Return the end of the job's log."""
        try:
            with (self.folder / "log.txt").open("rb") as file:
                file.seek(max(0, file.seek(0, os.SEEK_END) - _LOG_BYTES))
                return file.read().decode(errors="replace")
        except OSError:
            return ""

    def save_part(self, name: str, /, **arrays: Any) -> None:
        """Store a finished part of the work, which a resumed job need not do again."""
        buffer = io.BytesIO()
        np.savez(buffer, **arrays)
        write_whole(self.folder / "parts" / f"{name}.npz", [buffer.getvalue()])

    def parts(self, prefix: str = "") -> Iterator[dict[str, np.ndarray]]:
        """Yield the finished parts whose names begin with `prefix`, in the order of their names.

        One that a power cut has damaged counts as not done.
        """
        for path in sorted((self.folder / "parts").glob(f"{prefix}*.npz")):
            try:
                with path.open("rb") as file, np.load(file, allow_pickle=False) as archive:
                    part = {name: archive[name] for name in archive.files}
            except (OSError, ValueError, EOFError, zipfile.BadZipFile):
                continue
            yield part

    def save_result(self, result: object) -> None:
        self.save_record("result.json", result)

    def result(self, kind: type[T]) -> T:
        try:
            return self.record("result.json", kind)
        except (OSError, msgspec.MsgspecError) as error:
            raise InputError(
                f"{self.folder}: its result is damaged. Remove it, and run it again."
            ) from error

    def drop_parts(self) -> None:
        shutil.rmtree(self.folder / "parts", ignore_errors=True)
        (self.folder / "parts").mkdir(exist_ok=True)

    def drop_parts_named(self, prefix: str) -> None:
        for path in (self.folder / "parts").glob(f"{prefix}*.npz"):
            path.unlink()

    def write_status(self, status: Status) -> None:
        self.save_record("status.json", msgspec.structs.replace(status, time=time.time()))

    def lock(self) -> FileLock:
        return FileLock(self.folder / "lock")

    def _read(self, name: str) -> bytes:
        return retry_while_in_use((self.folder / name).read_bytes)

    def _written_status(self) -> Status:
        try:
            return msgspec.json.decode(self._read("status.json"), type=Status)
        except (OSError, msgspec.MsgspecError):
            return Status()

    def _locked(self) -> bool:
        try:
            with self.lock().acquire(timeout=0.02, poll_interval=0.005):
                return False
        except Timeout:
            return True

    def _reap(self, process: subprocess.Popen[bytes]) -> None:
        """Wait for the process to exit. If it failed while starting, mark the job interrupted."""
        if process.wait() and self._written_status().state == "starting" and not self._locked():
            self.write_status(Status())


def has_jobs(kind: str = "*") -> bool:
    """Whether there is any job, or any of one kind. A large data set's subject takes seconds."""
    return any((home() / "jobs").glob(f"{kind}-*/job.json"))


def jobs_about(subject: str) -> list[Job]:
    """Return the jobs with this subject, oldest first, except those of a newer TemplateLeak."""
    found = []
    for path in (home() / "jobs").glob("*/job.json"):
        with contextlib.suppress(OSError, msgspec.MsgspecError):
            job = Job(path.parent)
            if job.spec.subject == subject and job.spec.version <= current_version():
                found.append(job)
    return sorted(found, key=lambda job: job.spec.created)


def _codec(name: str) -> Any:
    """Choose JSON for a record named *.json, and otherwise MessagePack, which can hold bytes."""
    return msgspec.json if name.endswith(".json") else msgspec.msgpack


def _decode(name: str, stored: bytes, type: type[T], job: Spec | _Header) -> T:
    codec = _codec(name)
    for migrate in MIGRATIONS[job.version - 1 :]:
        stored = codec.encode(migrate(job.kind, name, codec.decode(stored)))
    record: T = codec.decode(stored, type=type)
    return record


def _work_name(spec: Spec) -> str:
    # The 1 is not the version: changing it would hide every stored job from `Job.create`.
    return f"{spec.kind}-{key(1, spec.subject, spec.inputs)[:20]}"


def _runs(parent: Path, work: str) -> list[Job]:
    folders = (f for f in parent.glob(f"{work}-*") if f.name.rpartition("-")[2].isdecimal())
    return sorted(map(Job, folders), key=lambda job: job.number)


class Reporter:
    """Writes a job's log and status from inside the job's process. Threads may share it."""

    def __init__(self, job: Job) -> None:
        earlier = job.status()  # A resumed job shows how far it had come, while it loads.
        self._job, self._status = job, Status("running", done=earlier.done, total=earlier.total)
        self._lock = threading.Lock()
        self.on_cancel: list[Callable[[], None]] = []
        """Calls that save unsaved work when the job is cancelled. Another thread makes them."""
        self._first_count: tuple[float, int] | None = None
        self._written_at = 0.0

    def log(self, message: str) -> None:
        print(time.strftime("%H:%M:%S"), message, flush=True)

    def step(self, step: str) -> None:
        self.log(step)
        self._first_count = None
        self.update(step=step, rate=None)

    def count(self, done: int, total: int) -> None:
        """Report items done. The rate leaves out those that were done at the step's first call."""
        now = time.monotonic()
        since, before = self._first_count = self._first_count or (now, done)
        if now - self._written_at > _STATUS_EVERY_SECONDS or done in (before, total):
            rate = (done - before) / (now - since) if done > before and now > since else None
            self.update(done=done, total=total, rate=rate)

    def progress(self, total: int, done: int = 0) -> Progress:
        """Return a progress callback that reports fractions as counts from `done` to `total`."""

        def report(step: str, fraction: float) -> None:
            if step != self._status.step:
                self.step(step)
            self.count(done + round(fraction * (total - done)), total)

        return report

    def warn(self, warning: str) -> None:
        self.log(warning)
        self.update(warnings=(*self._status.warnings, warning))

    def update(self, **changes: Any) -> None:
        """Change fields of the status and store it, unless the job has already ended."""
        with self._lock:
            if self._status.active:
                if changes.get("state") == "cancelled":  # The lock holds the count still.
                    for save in self.on_cancel:
                        with contextlib.suppress(InputError):  # A full disk must not stop Cancel.
                            save()
                self._status = msgspec.structs.replace(self._status, **changes)
                self._job.write_status(self._status)
                self._written_at = time.monotonic()
