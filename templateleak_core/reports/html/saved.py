"""Audits saved in the workspace by name. Each holds its report, so it outlives its data set."""

import json
import zlib
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import msgspec
import pandas as pd

from templateleak_core._runtime import workspace
from templateleak_core._runtime.messages import InputError, listed, printable
from templateleak_core.datasets.dataset import Origin
from templateleak_core.datasets.loading.fingerprint import fingerprint
from templateleak_core.reports.commands import data_set_name
from templateleak_core.reports.html.blocks import Document
from templateleak_core.reports.html.render import compose
from templateleak_core.reports.html.subject import Subject
from templateleak_core.reports.sentences import audit_text, score_text

NAME_LENGTH = 80


class SavedAudit(msgspec.Struct):
    """Stored as JSON. To rename or remove a field, add a step to `workspace.MIGRATIONS`."""

    name: str
    made: str
    origin: Origin
    figures: dict[str, str]
    """Formatted figures by row title. Old and new audits line up only if the titles stay."""
    audit: dict[str, Any]
    evaluation: dict[str, Any] | None
    """The audit and the evaluation, as `--json` prints them."""


def check_name(name: str) -> str:
    """Return the name as it will be stored. Raise InputError if it is empty, too long or taken."""
    name = " ".join(printable(name).split())
    if not 0 < len(name) <= NAME_LENGTH:
        raise InputError(f"A saved audit needs a name of 1 to {NAME_LENGTH} characters.")
    if any(saved.name == name for saved in saved_audits()):
        raise _taken(name)
    return name


def save(name: str, subject: Subject) -> None:
    name, audit, scores = check_name(name), subject.audit, subject.evaluation
    record = SavedAudit(
        name,
        workspace.now(),
        replace(audit.dataset.origin, files=()),
        _figures(subject),
        audit.to_dict(),
        scores.to_dict() if scores else None,
    )
    reports = [zlib.compress(_json(compose(subject, private))) for private in (False, True)]
    with workspace.transaction() as connection:
        insert = "INSERT OR IGNORE INTO audits VALUES (?, ?, ?, ?)"
        if not connection.execute(insert, (name, _json(record).decode(), *reports)).rowcount:
            raise _taken(name)


def saved_audits() -> list[SavedAudit]:
    """Return every saved audit, newest first."""
    if not workspace.exists():
        return []
    rows = workspace.execute("SELECT record FROM audits ORDER BY rowid DESC")
    return [msgspec.convert(json.loads(record), SavedAudit) for (record,) in rows]


def saved_named(names: Sequence[str]) -> list[SavedAudit]:
    known = {saved.name: saved for saved in saved_audits()}
    for name in names:
        if name not in known:
            others = f" Saved audits: {listed(known)}." if known else ""
            raise InputError(f"No audit is saved as {name}.{others}")
    return [known[name] for name in dict.fromkeys(names)]


def saved_report(name: str, private: bool) -> Document:
    query = "SELECT report, private_report FROM audits WHERE name = ?"
    if not (rows := workspace.execute(query, name)):
        raise InputError(f"No audit is saved as {name}.")
    return msgspec.convert(json.loads(zlib.decompress(rows[0][private])), Document)


def remove_saved(name: str) -> None:
    workspace.execute("DELETE FROM audits WHERE name = ?", name)


def side_by_side(audits: Sequence[SavedAudit]) -> pd.DataFrame:
    """Return a table with a row for each figure and a column for each audit."""
    columns = [
        pd.Series({"Saved (UTC)": s.made[:16].replace("T", " "), **s.figures}, name=s.name)
        for s in audits
    ]
    return pd.concat(columns, axis="columns").fillna("–")


def _figures(subject: Subject) -> dict[str, str]:
    audit, scores = subject.audit, subject.evaluation
    figures = {
        "Data set": printable(data_set_name(audit.dataset)),
        "Fingerprint": fingerprint(audit.dataset)[:12],
        "Pages": f"{len(audit.dataset):,}",
        "Grouping": audit.grouping_text(),
        "Corrections": f"{audit_text.applied_correction_count(audit):,}",
        "Clusters": f"{audit.outcome.cluster_count:,}",
        "Largest cluster": f"{audit.outcome.largest_cluster:,}",
    }
    if audit.roles and (overlap := audit.overlap):
        figures["Splits"] = f"{audit.roles.target} against {audit.roles.reference}"
        figures["Overlap"] = f"{overlap.fraction:.1%}"
        figures["Overlap pages"] = f"{overlap.overlap_pages:,} of {overlap.test_pages:,}"
    if audit.not_compared:
        figures["Not compared"] = audit.not_compared.subject
    if test := audit.permutation:
        figures["A random split"] = f"{test.null_mean:.1%}"
        figures["z"] = audit_text.signed(test.z)
        figures["Paper's rule"] = str((scores or audit).verdict)
    if scores and (model := subject.model):
        figures["Model"] = model.name
        for name, part in model.slices.items():
            figures[f"{scores.task.metric}, {name}"] = score_text.points(part.score)
        figures["Gap"] = score_text.with_interval(model.gap)
    return figures


def _json(value: SavedAudit | Document) -> bytes:
    """Encode with `json`, which unlike msgspec accepts file names that are not valid Unicode."""
    return json.dumps(msgspec.to_builtins(value)).encode()


def _taken(name: str) -> InputError:
    return InputError(f"An audit is already saved as {name}. Choose another name, or remove it.")
