"""The child processes of one task on one machine. One that dies is replaced.

They are plain subprocesses. multiprocessing's would import the user's script again, and a Dask
worker may not start them at all.
"""

import contextlib
import os
import pickle
import subprocess
import sys
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from templateleak_core._runtime import __version__
from templateleak_core._runtime.errors import InputError
from templateleak_core._runtime.pool.child import receive, send
from templateleak_core._runtime.pool.work import SECONDS_VARIABLE, Failure, FileWork

Child = subprocess.Popen[bytes]


@dataclass(frozen=True)
class Packed:
    """A task, with nothing to import for whoever only passes it on."""

    content: bytes
    seconds: float
    heavy: bool

    @staticmethod
    def of(task: FileWork[Any, Any]) -> "Packed":
        return Packed(pickle.dumps((__version__, pickle.dumps(task))), task.seconds, task.heavy)


class Processes:
    """Threads may share it. It starts a process for each that calls at once, or one if heavy."""

    def __init__(self, task: Packed) -> None:
        self._task, self._closed = task, False
        self._idle: list[Child] = []
        self._all: set[Child] = set()
        self._lock = threading.Lock()
        self._turn = threading.Lock() if task.heavy else contextlib.nullcontext()

    def run(self, items: Sequence[bytes]) -> list[bytes]:
        """A pickled (result, error) for each pickled item."""
        with self._turn:
            return [self._reply(item) for item in items]

    def close(self) -> None:
        with self._lock:
            self._closed, idle, self._idle = True, self._idle, []
            for child in self._all:
                child.kill()
        for child in idle:
            self._end(child)

    def _reply(self, item: bytes) -> bytes:
        # A first death may not be the item's doing: the system kills when memory is short.
        for _ in range(2):
            child = self._take()
            started = time.monotonic()
            if (reply := self._ask(child, item)) is not None:
                self._put_back(child)
                return reply
            if time.monotonic() - started >= self._task.seconds:
                return _failed(
                    f"it was not done after {self._task.seconds:g} s (see {SECONDS_VARIABLE})",
                    False,
                )
        return _failed("it crashed the process that read it", True)

    def _take(self) -> Child:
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
        if (ready := self._ask(child, self._task.content)) is None:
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
        assert child.stdin is not None and child.stdout is not None
        try:
            send(child.stdin, message)
            return receive(child.stdout)
        except (OSError, EOFError):
            self._end(child)
            return None

    def _end(self, child: Child) -> None:
        child.kill()
        with contextlib.suppress(OSError), child:  # Closes its pipes.
            child.wait()
        with self._lock:
            self._all.discard(child)


def _failed(cause: str, crashed: bool) -> bytes:
    return pickle.dumps((Failure(cause, crashed), None))
