"""Per-file work, and the child processes that run it on one machine. Any that dies is replaced."""

import contextlib
import math
import os
import pickle
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Generic, TypeVar

from templateleak_core._runtime import __version__
from templateleak_core._runtime.messages import InputError
from templateleak_core._runtime.pool.child import receive, send
from templateleak_core._runtime.pool.folders import SharedFolders

T = TypeVar("T")
R = TypeVar("R")
SECONDS_VARIABLE = "TEMPLATELEAK_FILE_SECONDS"
_DEFAULT_SECONDS, _MAX_SECONDS = 120.0, 1e6
_PIPE_ERRORS = (OSError, EOFError, ValueError)
"""What a dead child's pipe raises. It is a ValueError once another thread has closed the pipe."""
Child = subprocess.Popen[bytes]


def file_seconds() -> float:
    """Return how many seconds one file may take before it counts as hung."""
    text = os.environ.get(SECONDS_VARIABLE) or _DEFAULT_SECONDS
    try:
        seconds = float(text)
    except ValueError:
        seconds = math.nan
    if not seconds > 0:
        raise InputError(f"{SECONDS_VARIABLE} must be a number of seconds above 0, not {text}.")
    return min(seconds, _MAX_SECONDS)


@dataclass(frozen=True)
class FileWork(Generic[T, R]):
    """A function to call on each item in a child process, and how to run it."""

    function: Callable[[T], R]
    """Pickled once for each process, so an object can keep what it loads between items."""
    folders: tuple[Path, ...]
    """The folders that every worker must be able to see."""
    batch: int = 8
    """How many items are sent to a worker together."""
    heavy: bool = False
    """Whether the function uses every core, or a GPU, so that a worker runs only one process."""
    seconds: float = field(default_factory=file_seconds)
    """The time limit for one item."""
    prepare: Callable[[T], Any] | None = None
    """Turns an item into the function's argument. Heavy work prepares one item while it runs the
    one before, so that a GPU need not wait for pictures to be decoded."""


@dataclass(frozen=True)
class Failure:
    """What an item gives in place of a result, as when its process crashes or runs out of time."""

    cause: str
    """A clause to follow "because", such as "it crashed the process that read it"."""


@dataclass(frozen=True)
class PickledWork:
    """A pickled `FileWork`, which a Dask worker can pass on without importing its function."""

    content: bytes
    seconds: float
    heavy: bool

    @staticmethod
    def of(work: FileWork[Any, Any], folders: SharedFolders) -> "PickledWork":
        content = pickle.dumps((__version__, pickle.dumps((work, folders))))
        return PickledWork(content, work.seconds, work.heavy)


class Processes:
    """The children of one `FileWork`: one for each calling thread, or one in all if it is heavy."""

    def __init__(self, work: PickledWork) -> None:
        self._work, self._closed = work, False
        self._idle: list[Child] = []
        self._all: set[Child] = set()
        self._lock = threading.Lock()
        self._turn, self._next_in_line = threading.Lock(), threading.Lock()

    def run(self, items: Sequence[bytes]) -> list[bytes]:
        """Return a pickled (result, error) for each pickled item."""
        return list(map(self._reply_in_turn if self._work.heavy else self._reply, items))

    def close(self) -> None:
        with self._lock:
            self._closed, idle, self._idle = True, self._idle, []
            for child in self._all:
                child.kill()
        for child in idle:
            self._end(child)

    def _reply_in_turn(self, item: bytes) -> bytes:
        """Send an item to the only child while that works on the one before, and wait for it.

        The thread that has the turn reads the next reply. One more thread may have sent its item.
        """
        with contextlib.ExitStack() as turn:
            with self._next_in_line:
                child = self._send_to_shared(item)
                turn.enter_context(self._turn)
                if child not in self._idle:  # There was none yet, or it has died since.
                    child = self._send_to_shared(item)
            if child:
                assert child.stdout is not None
                with contextlib.suppress(*_PIPE_ERRORS):
                    return receive(child.stdout)
                with self._lock:
                    self._idle = []
                self._end(child)
            # Alone in a new child, so that it is not blamed for a crash in preparing the next item.
            return self._reply(item)

    def _send_to_shared(self, item: bytes) -> Child | None:
        """Send an item to heavy work's child, which stays in `_idle` while threads may share it."""
        with self._lock:
            child = self._idle[0] if self._idle else None
        if child:
            assert child.stdin is not None
            with contextlib.suppress(*_PIPE_ERRORS):  # Reading its reply will fail too.
                send(child.stdin, item)
        return child

    def _reply(self, item: bytes) -> bytes:
        # Try twice: the first crash may be the system killing a process to free memory.
        for _ in range(2):
            child = self._take()
            started = time.monotonic()
            if (reply := self._ask(child, item)) is not None:
                self._put_back(child)
                return reply
            if time.monotonic() - started >= self._work.seconds:
                cause = f"it was not done after {self._work.seconds:g} s (see {SECONDS_VARIABLE})"
                return pickle.dumps((Failure(cause), None))
        return pickle.dumps((Failure("it crashed the process that read it"), None))

    def _take(self) -> Child:
        """Return an idle child, or start one and send it the work."""
        with self._lock:
            if self._closed:
                raise InputError("The work was stopped.")
            if self._idle:
                return self._idle.pop()
            child = subprocess.Popen(
                [sys.executable, "-P", "-m", "templateleak_core._runtime.pool.child"],
                env={**os.environ, "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
            )
            self._all.add(child)
        if (ready := self._ask(child, self._work.content)) is None:
            raise InputError(
                f"A worker process ended as it started, with status {child.returncode}."
            )
        if error := pickle.loads(ready)[1]:
            self._end(child)
            raise error
        return child

    def _put_back(self, child: Child) -> None:
        with self._lock:
            if not self._closed:
                self._idle.append(child)
                return
        self._end(child)

    def _ask(self, child: Child, message: bytes) -> bytes | None:
        """Send a message and return the reply, or None if the child died."""
        assert child.stdin is not None and child.stdout is not None
        try:
            send(child.stdin, message)
            return receive(child.stdout)
        except _PIPE_ERRORS:
            self._end(child)
            return None

    def _end(self, child: Child) -> None:
        child.kill()
        with contextlib.suppress(OSError), child:  # Closes its pipes.
            child.wait()
        with self._lock:
            self._all.discard(child)
