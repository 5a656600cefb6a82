"""The program that a job's process runs. It is started in the job's folder."""

import gc
import os
import threading
import time
import traceback
from importlib import import_module
from pathlib import Path

from filelock import Timeout

from templateleak_core._runtime.files import is_draft
from templateleak_core._runtime.jobs import Job, Reporter
from templateleak_core._runtime.messages import InputError

KINDS = {
    "detect": "templateleak_core.experiments.models.detection",
    "lookup": "templateleak_core.experiments.models.lookup",
    "text-lookup": "templateleak_core.experiments.models.text_lookup",
    "extract": "templateleak_core.experiments.training.extraction_job",
    "titles": "templateleak_core.experiments.models.title_detection",
    "title-folds": "templateleak_core.experiments.models.title_folds",
    "timing": "templateleak_core.experiments.study.timing",
    "export": "templateleak_core.ui.export_job",
    "study": "templateleak_core.experiments.study.job",
}
"""The module for each kind of job. Its `work(job, reporter)` saves parts, and skips saved ones."""


def main() -> None:
    # Full collections would take nearly half of the time that torch and transformers take to load.
    gc.set_threshold(700, 10, 1000)
    job = Job(Path.cwd())
    try:
        with job.lock().acquire(timeout=2):
            _run(job, Reporter(job))
    except Timeout:
        pass  # Another process is doing it.


def _run(job: Job, reporter: Reporter) -> None:
    reporter.step("Starting")
    reporter.log(f"Process {os.getpid()}")
    for path in [*job.folder.glob(".weights.*"), *job.folder.glob("parts/**/.*")]:
        if is_draft(path) and path.is_file():  # An earlier process was ended while it wrote this.
            path.unlink()
    threading.Thread(target=_stop_when_asked, args=(job, reporter), daemon=True).start()
    try:
        import_module(KINDS[job.spec.kind]).work(job, reporter)
    except InputError as error:
        reporter.log(str(error))
        reporter.update(state="failed", error=str(error))
    except Exception as error:
        traceback.print_exc()
        cause = f"{type(error).__name__}: {error}".strip().splitlines()[0]
        reporter.update(state="failed", error=f"{job.spec.title} failed with {cause}")
    else:
        job.remove_earlier_runs()
        reporter.log("Done")
        reporter.update(state="done")
    os._exit(0)  # At once, so that the lock is free; tearing torch down takes seconds.


def _stop_when_asked(job: Job, reporter: Reporter) -> None:
    """Exit once the job is cancelled or removed, even in a download: parts are written whole."""
    while (job.folder / "job.json").exists() and not (job.folder / "cancel").exists():
        time.sleep(0.1)
    try:
        reporter.log("Cancelled")
        reporter.update(state="cancelled")
    finally:
        os._exit(0)


if __name__ == "__main__":
    main()
