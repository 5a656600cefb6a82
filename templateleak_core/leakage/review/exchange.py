"""Move a whole review between workspaces as one file. docs/exports.md describes the format."""

import sqlite3
import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from operator import itemgetter
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal

import msgspec

from templateleak_core._runtime import workspace
from templateleak_core._runtime.messages import InputError, counted
from templateleak_core.datasets.dataset import Dataset
from templateleak_core.datasets.files.text import as_object, read_json
from templateleak_core.leakage.identity import PageId, find_pages, page_id
from templateleak_core.leakage.review.labels import KnownLabels, Label, insert_labels
from templateleak_core.leakage.settings import Settings
from templateleak_core.leakage.templates.saved import StoredKind
from templateleak_core.similarity.settings import Grouping
from templateleak_core.similarity.signals.registry import signal_named

FORMAT, VERSION = "templateleak-review", 1


class _Entry(msgspec.Struct, frozen=True, kw_only=True):
    """A row of a table in the workspace, with the same columns."""

    TABLE: ClassVar[str]
    PAGES: ClassVar[tuple[str, ...]]
    """The columns that name a page."""
    SUBJECT: ClassVar[tuple[str, ...]]
    """The columns that say what it is about. Of entries on one subject, the latest holds."""
    reviewer: str
    made: Annotated[str, msgspec.Meta(pattern=r"^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d")]


class _Label(_Entry, frozen=True):
    TABLE, PAGES = "labels", ("first", "second")
    first: PageId
    second: PageId
    answer: Literal["same", "different", "unsure"]
    settings: str
    frame: str | None


class _Correction(_Entry, frozen=True):
    TABLE, PAGES, SUBJECT = "corrections", ("first", "second"), ("first", "second")
    first: PageId
    second: PageId | None


class _Text(_Entry, frozen=True):
    TABLE, PAGES, SUBJECT = "template_texts", ("page",), ("page", "kind")
    page: PageId
    kind: StoredKind
    text: str


class _Decision(_Entry, frozen=True):
    TABLE, PAGES = "conflict_decisions", ("page",)
    SUBJECT = ("page", "kind", "label", "value", "x", "y")
    page: PageId
    kind: str
    label: str
    value: str
    x: float
    y: float
    decision: Literal["confirmed", "dismissed"]


class _File(msgspec.Struct, frozen=True):
    format: str
    version: int
    grouping: Grouping
    tau: Annotated[float, msgspec.Meta(gt=0, le=1)]
    reference: str | None
    target: str | None
    labels: list[_Label]
    corrections: list[_Correction]
    names_and_notes: list[_Text]
    conflict_decisions: list[_Decision]


@dataclass(frozen=True)
class ImportedReview:
    settings: Settings
    """The settings that the review was exported under."""
    labels: int
    corrections: int
    texts: int
    """The number of distinct names and notes. These four count only what was new."""
    decisions: int
    warnings: tuple[str, ...]


_Row = dict[str, Any]
"""An entry's columns, with each page as its row in the data set."""


def export_review(dataset: Dataset, settings: Settings) -> bytes:
    """Return all the saved work on this data set's pages, with the settings that were adopted."""

    def entries(kind: type[_Entry]) -> list[Any]:
        rows = _saved(dataset, kind)
        for row in rows:
            row.update({column: _portable(dataset, row[column]) for column in kind.PAGES})
        return [kind(**row) for row in rows]

    chosen = settings.grouping, settings.tau, settings.reference, settings.target
    work = entries(_Label), entries(_Correction), entries(_Text), entries(_Decision)
    return msgspec.json.encode(_File(FORMAT, VERSION, *chosen, *work))


def import_review(path: Path, dataset: Dataset) -> ImportedReview:
    """Save all of a review file that is new here or, if it cannot be read, none of it."""
    file = _read(path)
    parts: list[Sequence[_Entry]] = [
        file.labels,
        file.corrections,
        file.names_and_notes,
        file.conflict_decisions,
    ]
    labels, *others = found = [_on_pages_of(dataset, entries) for entries in parts]
    total, fitting = sum(map(len, parts)), sum(map(len, found))
    if total and not fitting:
        raise InputError(f"{path.name}: is a review of other pages than this data set's.")
    known, new_labels = KnownLabels(dataset), []
    for row in labels:
        if not known.take(*(row[c] for c in ("first", "second", "reviewer", "answer", "frame"))):
            new_labels.append(Label(uuid.uuid4().hex, **_stored(dataset, _Label, row)))
    kinds: list[type[_Entry]] = [_Correction, _Text, _Decision]
    new = [_not_outdated(dataset, kind, rows) for kind, rows in zip(kinds, others, strict=True)]
    with workspace.transaction() as database:
        insert_labels(database, new_labels)
        for kind, rows in zip(kinds, new, strict=True):
            _insert(database, kind, [_stored(dataset, kind, row) for row in rows])
    corrections, texts, decisions = new
    warning = f"Left out: {counted(total - fitting, 'item')} on pages that this data set lacks."
    return ImportedReview(
        Settings(file.grouping, file.tau, reference=file.reference, target=file.target),
        len(new_labels),
        len(corrections),
        len({(row["kind"], row["text"]) for row in texts}),
        len(decisions),
        (warning,) * (fitting < total),
    )


def _read(path: Path) -> _File:
    content = as_object(read_json(path, path.name))
    if content.get("format") != FORMAT:
        raise InputError(f"{path.name}: is not a review that TemplateLeak exported.")
    if isinstance(version := content.get("version"), int) and version > VERSION:
        raise InputError(f"{path.name}: was written by a newer TemplateLeak. Please upgrade.")
    try:
        file = msgspec.convert(content, _File)
        signal_named(file.grouping.signal)
        msgspec.json.encode(file)  # JSON can spell text that is not Unicode.
        if any(label.first == label.second for label in file.labels):
            raise InputError("a label pairs a page with itself")
    except (msgspec.ValidationError, InputError, UnicodeError) as error:
        raise InputError(f"{path.name}: is a damaged review ({error}).") from error
    return file


def _saved(dataset: Dataset, kind: type[_Entry]) -> list[_Row]:
    columns = kind.__struct_fields__
    query = f"SELECT {', '.join(columns)} FROM {kind.TABLE} ORDER BY rowid"
    rows = [dict(zip(columns, row, strict=True)) for row in workspace.execute(query)]
    return _located(dataset, rows, kind.PAGES)


def _on_pages_of(dataset: Dataset, entries: Sequence[_Entry]) -> list[_Row]:
    rows = [
        msgspec.structs.asdict(entry)
        | {
            c: (page := getattr(entry, c)) and msgspec.json.encode(page).decode()
            for c in entry.PAGES
        }
        for entry in entries
    ]
    return _located(dataset, rows, entries[0].PAGES) if entries else []


def _located(dataset: Dataset, rows: list[_Row], columns: Sequence[str]) -> list[_Row]:
    """Replace page ids by rows of the data set, and drop the entries whose pages it lacks."""
    found = find_pages(dataset, (row[c] for row in rows for c in columns if row[c]))
    return [
        row | {c: found.get(row[c]) for c in columns}
        for row in rows
        if all(row[c] in found for c in columns if row[c])
    ]


def _not_outdated(dataset: Dataset, kind: type[_Entry], rows: list[_Row]) -> list[_Row]:
    """Drop the entries that this workspace has already, or has a later one on the subject of."""

    def subject(row: _Row) -> tuple[str, ...]:
        # A page's own name and its joint one are about the same thing.
        return tuple(str(row[column]).removeprefix("joint ") for column in kind.SUBJECT)

    saved = sorted(_saved(dataset, kind), key=itemgetter("made"))
    present = {frozenset(row.items()) for row in saved}
    latest = {subject(row): row["made"] for row in saved}
    return [
        row
        for row in rows
        if frozenset(row.items()) not in present and row["made"] >= latest.get(subject(row), "")
    ]


def _portable(dataset: Dataset, page: int | None) -> PageId | None:
    """Return a page's id without the data set's folder, which is no business of a colleague's."""
    if page is None:
        return None
    return msgspec.structs.replace(
        msgspec.json.decode(page_id(dataset, page), type=PageId), root=""
    )


def _stored(dataset: Dataset, kind: type[_Entry], row: _Row) -> dict[str, Any]:
    return row | {c: page_id(dataset, row[c]) for c in kind.PAGES if row[c] is not None}


def _insert(database: sqlite3.Connection, kind: type[_Entry], rows: list[dict[str, Any]]) -> None:
    columns = kind.__struct_fields__
    marks = ", ".join(f":{column}" for column in columns)
    database.executemany(f"INSERT INTO {kind.TABLE} ({', '.join(columns)}) VALUES ({marks})", rows)
