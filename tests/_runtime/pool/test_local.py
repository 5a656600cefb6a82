"""Per-file work in child processes on this machine."""

import os
import subprocess
import sys
from itertools import islice

import pytest

from templateleak_core import InputError, audit, load
from templateleak_core._runtime.pool.executor import executor
from templateleak_core._runtime.pool.work import SECONDS_VARIABLE, Failure, FileWork
from templateleak_core.datasets.files import pdf_fields
from templateleak_core.datasets.words import from_files
from tests._runtime.pool import troubles
from tests.builders import text_field, write_pdf
from tests.datasets.formats.same_audit import assert_same
from tests.datasets.formats.writers import write_pdfs

pytestmark = pytest.mark.slow


@pytest.fixture
def reads(tmp_path, monkeypatch):
    """Returns the names of the PDFs that have been read since it was last called."""
    monkeypatch.setattr(pdf_fields, "read_fields", troubles.read_troubled)
    monkeypatch.setenv("READ_LOG", str(log := tmp_path / "log"))
    write_pdfs(tmp_path / "set")

    def since():
        log.touch()
        names = log.read_text().splitlines()
        log.unlink()
        return names

    return since


def test_a_pdf_that_crashes_or_hangs_is_reported_and_skipped(reads, tmp_path, monkeypatch):
    monkeypatch.setenv(SECONDS_VARIABLE, "3")
    for name in ("crash", "hang"):
        write_pdf(tmp_path / "set" / "train" / f"{name}.pdf", [[text_field()]])
    warnings = [
        "crash.pdf: skipped, because it crashed",
        "hang.pdf: skipped, because it was not done",
    ]
    assert (
        assert_same(load(tmp_path / "set"), warnings=warnings).dataset.findings.rejected_files == 2
    )


def test_a_crash_is_tried_again_at_the_next_load(reads, tmp_path, monkeypatch):
    write_pdf(tmp_path / "set" / "train" / "crash.pdf", [[text_field()]])
    assert len(audit(load(tmp_path / "set"), signal="layout").pages()) == 9
    monkeypatch.setattr(pdf_fields, "read_fields", troubles.read_fields)
    assert len(audit(load(tmp_path / "set"), signal="layout").pages()) == 10


def test_a_second_load_reads_only_what_changed(reads, tmp_path):
    load(tmp_path / "set")
    assert len(reads()) == 9
    write_pdf(tmp_path / "set" / "test" / "twin.pdf", [[text_field()], []])
    write_pdf(tmp_path / "set" / "test" / "added.pdf", [[]])
    (tmp_path / "set" / "train" / "lease.pdf").unlink()
    again = load(tmp_path / "set")
    assert sorted(reads()) == ["added.pdf", "twin.pdf"]
    fresh = load(tmp_path / "set", cache=False)
    assert len(reads()) == 9
    assert again.page_table.equals(fresh.page_table)
    assert again.boxes.xywh.tolist() == fresh.boxes.xywh.tolist()


@pytest.mark.parametrize(
    "damage",
    [
        lambda b: b.replace(b"CREATE T", b"CREATE\xff\xff"),
        lambda b: b"junk" * 99,
        lambda b: b[: len(b) // 2],
        lambda b: b.replace(b"\xcb\x40", b"\xcb\x41"),
    ],
)
def test_a_damaged_cache_of_pdfs_is_rebuilt(damage, reads, tmp_path, home):
    load(tmp_path / "set")
    for entry in (home / "cache").iterdir():
        entry.write_bytes(damage(entry.read_bytes()))
    for _ in range(2):
        reads()
        (tmp_path / "set" / "test" / "twin.pdf").touch()
        assert_same(load(tmp_path / "set"))
    assert reads() == ["twin.pdf"]


def test_a_signal_names_the_pages_that_it_could_not_read(tmp_path, monkeypatch):
    write_pdfs(tmp_path)
    monkeypatch.setattr(from_files, "_words_or_hash", troubles.troubled_glance)
    named = "For later.pdf#1: it crashed the process that read it."
    assert any(w.endswith(named) for w in audit(load(tmp_path), signal="text").warnings)


def test_a_heavy_task_loads_once_and_errors_come_back(tmp_path):
    with executor(FileWork(troubles.Model(), (tmp_path,), 2, heavy=True)) as model:
        assert len({*model.map(range(1, 30)), *model.map([1])}) == 1
        with pytest.raises(RuntimeError, match="ZeroDivisionError"):
            list(model.map([1, 0]))
    with (
        executor(FileWork(str, (tmp_path / "gone",))) as work,
        pytest.raises(InputError, match="cannot see"),
    ):
        list(work.map([1]))


def test_heavy_work_prepares_the_next_item_while_it_runs_one():
    model = troubles.Pipeline()
    with executor(FileWork(model, (), 1, heavy=True, prepare=model.prepare)) as work:
        list(work.map([0]))
        found = list(islice(work.map(range(1, 60)), 30))
    assert found == [(item, True) for item in range(1, 31)]


def test_a_crash_in_preparing_an_item_costs_only_that_item():
    names = ["a", "b", "crash", "c", "d", "e", "crash", "f"]
    with executor(FileWork(str, (), 1, heavy=True, prepare=troubles.prepare_badly)) as work:
        found = list(work.map(names))
    failure = Failure("it crashed the process that read it")
    assert found == [failure if name == "crash" else name for name in names]


def test_leaving_ends_work_that_hangs():
    with executor(FileWork(troubles.misbehave, (), 1)) as work:
        assert next(work.map(["fine", *["hang"] * 9])) is None
    with executor(FileWork(eval, ())) as work:
        (child,) = work.map(["__import__('os').getpid()"])
    with pytest.raises(OSError, match="No such process"):
        os.kill(child, 0)


def test_a_script_needs_no_main_guard(tmp_path):
    write_pdfs(tmp_path / "set")
    (tmp_path / "s.py").write_text("from templateleak_core import load\nprint(len(load('set')))")
    assert subprocess.check_output([sys.executable, "s.py"], cwd=tmp_path).split() == [b"9"]
