"""What Windows does differently, acted out on any system."""

import os
import stat
import subprocess
import sys
from pathlib import Path
from unittest.mock import Mock

import pytest

from templateleak_core import InputError
from templateleak_core._runtime import files
from templateleak_core._runtime.jobs import Job, Spec, Status
from templateleak_core._runtime.pool.executor import executor
from templateleak_core._runtime.pool.work import FileWork


@pytest.fixture
def job():
    return Job.create(Spec("sample", "A sample", "forms", {}, {}), {})


def refuse(monkeypatch, method, times):
    """Make a method of `Path` fail at first, as it does on Windows while the file is in use."""
    real, refusals = getattr(Path, method), iter(range(times))

    def in_use(*arguments):
        if next(refusals, None) is not None:
            raise PermissionError(13, "Access is denied")
        return real(*arguments)

    monkeypatch.setattr(Path, method, in_use)


def test_a_status_is_written_though_it_is_being_read(job, monkeypatch):
    refuse(monkeypatch, "replace", 3)
    job.write_status(Status("done"))
    assert job.status().state == "done"


def test_a_status_that_is_being_replaced_is_not_taken_for_a_crash(job, monkeypatch):
    job.write_status(Status("running"))
    refuse(monkeypatch, "read_bytes", 3)
    with job.lock():
        assert job.status().state == "running"


def test_a_file_that_stays_in_use_is_named_and_left_as_it_was(tmp_path, monkeypatch):
    (file := tmp_path / "pages.csv").write_text("old")
    monkeypatch.setattr(files, "_PAUSES", (0, 0))
    refuse(monkeypatch, "replace", 3)
    with pytest.raises(InputError, match=r"pages.csv: cannot be written \(Access is denied\)"):
        files.write_whole(file, [b"new"])
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_a_job_gets_a_process_group_and_a_hidden_console_of_its_own(job, monkeypatch):
    monkeypatch.setattr(subprocess, "Popen", popen := Mock(return_value=Mock(wait=lambda: 0)))
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", "win32")
        job.start()
    assert popen.call_args.kwargs["creationflags"] == 0x00000200 | 0x08000000


def test_a_childs_stdin_is_not_the_pipe_that_its_thread_waits_on():
    with executor(FileWork(os.fstat, ())) as work:
        (stdin,) = work.map([0])
    assert not stat.S_ISFIFO(stdin.st_mode)
