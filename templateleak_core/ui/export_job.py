"""Write a re-split in a background job, so that it goes on when its screen is left.

The job loads the data set and plans again, and writes only if it gets the plan that was shown.
"""

import hashlib
import json
import time
from dataclasses import replace
from pathlib import Path

import msgspec

from templateleak_core._runtime.jobs import Job, Reporter, Spec, jobs_about
from templateleak_core._runtime.messages import InputError, printable
from templateleak_core._runtime.pool.executor import scheduled_on
from templateleak_core.datasets.dataset import Dataset, Origin
from templateleak_core.datasets.loading.load import plan
from templateleak_core.leakage.auditor import Auditor
from templateleak_core.leakage.resplitting.export_folder import (
    check_folder,
    remove_abandoned_drafts,
)
from templateleak_core.leakage.resplitting.resplit import plan_resplit, write_resplit
from templateleak_core.leakage.resplitting.result import Resplit
from templateleak_core.leakage.settings import Settings, Splitting
from templateleak_core.reports.html.blocks import Table
from templateleak_core.reports.sentences import fix_text
from templateleak_core.reports.sentences.audit_text import Answer

KIND = "export"


class Order(msgspec.Struct, frozen=True):
    origin: Origin
    settings: Settings
    splitting: Splitting
    digest: str
    """A hash of each page's name and new split, in the plan that the user saw."""
    out: str
    format: str
    overwrite: bool
    scheduler: str | None


class Outcome(msgspec.Struct, frozen=True):
    """What a finished export shows, and what opens it."""

    sentence: str
    cards: list[Answer]
    overlaps: Table
    warnings: list[str]
    origin: Origin
    settings: Settings


def start_export(
    planned: Resplit, out: str, format: str, overwrite: bool, scheduler: str | None
) -> None:
    """Start an export, unless one of this data set is running. It replaces the last one's job."""
    dataset, folder = planned.before.dataset, Path(out).expanduser().absolute()
    if (last := latest_export(dataset)) and last.status().active:
        return
    check_folder(folder, dataset, overwrite)
    if last:
        last.remove()
    origin = replace(dataset.origin, files=())
    plan_shown = planned.before.settings, planned.splitting, _digest(planned)
    order = Order(origin, *plan_shown, str(folder), format, overwrite, scheduler)
    title = printable(f"Export to {folder}")
    spec = Spec(KIND, title, _subject(dataset), {"started": time.time()}, {})
    Job.create(spec, {"order.json": _encode(order)}).start()


def latest_export(dataset: Dataset) -> Job | None:
    return next(reversed(jobs_about(_subject(dataset))), None)


def order_of(job: Job) -> Order:
    return msgspec.convert(json.loads(job.record("order.json", str)), Order)


def outcome_of(job: Job) -> Outcome:
    return msgspec.convert(json.loads(job.result(str)), Outcome)


def clear_draft(job: Job) -> None:
    """Delete the half-written folder that a stopped export has left."""
    remove_abandoned_drafts(Path(order_of(job).out).resolve())


def work(job: Job, reporter: Reporter) -> None:
    order = order_of(job)
    origin, progress = order.origin, reporter.progress(100)
    with scheduled_on(order.scheduler):
        reading = origin.splits, origin.document_pattern, origin.split_names, origin.images
        files = plan(origin.path, *reading, progress, read_all=origin.read_all)
        auditor = Auditor(files.load(True, progress))
        planned = plan_resplit(auditor, order.settings, order.splitting, progress)
        if _digest(planned) != order.digest:
            raise InputError(
                f"{printable(origin.path)}: has changed since this split was planned, so nothing "
                "was written. Reload the screen to plan it again."
            )
        written = write_resplit(planned, order.out, order.format, order.overwrite, progress)
    assert written.after is not None
    outcome = Outcome(
        fix_text.outcome(written),
        fix_text.before_and_after(written),
        Table.of(fix_text.overlap_table(written)),
        [warning for warning in written.warnings if warning not in planned.warnings],
        replace(written.after.dataset.origin, files=()),
        written.after.settings,
    )
    job.save_result(_encode(outcome))


def _subject(dataset: Dataset) -> str:
    return f"{KIND}-{dataset.fingerprint}"


def _digest(planned: Resplit) -> str:
    names = "\0".join(planned.before.dataset.page_table["name"].tolist())
    found = hashlib.sha256(names.encode())
    for splits in planned.assignment.by_fold.values():
        found.update(splits.astype("<i8").tobytes())
    return found.hexdigest()


def _encode(record: Order | Outcome) -> str:
    """Encode with `json`, which unlike msgspec accepts file names that are not valid Unicode."""
    return json.dumps(msgspec.to_builtins(record))
