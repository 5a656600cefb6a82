"""Reviewers' answers: saved in the workspace, exported as CSV, and imported.

Each answer is a separate row, so no browser tab or reviewer can overwrite another's.
"""

import sqlite3
import uuid
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import astuple, dataclass, fields
from pathlib import Path

import pandas as pd

from templateleak_core._runtime.messages import InputError
from templateleak_core._runtime.workspace import execute, now, transaction
from templateleak_core.datasets.dataset import Dataset
from templateleak_core.leakage.identity import find_pages, page_id
from templateleak_core.leakage.review.spreadsheet import PageNames, read_columns, unmatched_warning

ANSWERS = {"same": 1.0, "different": 0.0, "unsure": 0.5}
CSV_VERSION = 2
_REQUIRED_COLUMNS = {
    "first_page": ("firstpage", "pagea", "page1", "first", "trainpage"),
    "second_page": ("secondpage", "pageb", "page2", "second", "testpage"),
    "answer": ("answer", "label"),
}
_OPTIONAL_COLUMNS = {
    name: (name.replace("_", ""),)
    for name in ("first_split", "second_split", "reviewer", "time", "version", "settings", "frame")
}


@dataclass(frozen=True)
class Label:
    """One answer about two pages. `first` and `second` come from `page_id`.

    The fields from `settings` on say how the pair was drawn. An imported label has at most
    `settings` and `frame`, which is the key of the sampling frame that it was drawn from.
    """

    id: str
    first: str
    second: str
    answer: str
    reviewer: str
    made: str
    settings: str = ""
    frame: str | None = None
    row: int | None = None
    batch: int | None = None
    probability: float | None = None
    similarity: float | None = None


_COLUMNS = [field.name for field in fields(Label)]


def save_labels(labels: Sequence[Label]) -> None:
    """Save all the labels or none. A label whose id is already saved is left as it is."""
    with transaction() as database:
        insert_labels(database, labels)


def insert_labels(database: sqlite3.Connection, labels: Sequence[Label]) -> None:
    marks = ", ".join("?" * len(_COLUMNS))
    insert = f"INSERT OR IGNORE INTO labels ({', '.join(_COLUMNS)}) VALUES ({marks})"
    database.executemany(insert, map(astuple, labels))


def remove_labels(ids: Iterable[str]) -> None:
    with transaction() as database:
        database.executemany("DELETE FROM labels WHERE id = ?", ((label_id,) for label_id in ids))


def saved_labels(dataset: Dataset) -> pd.DataFrame:
    """Return the labels of a data set's pages, oldest first. `first` and `second` are page rows."""
    rows = execute(f"SELECT {', '.join(_COLUMNS)} FROM labels ORDER BY made, rowid")
    labels = pd.DataFrame(rows, columns=_COLUMNS)
    found = find_pages(dataset, [*labels["first"], *labels["second"]])
    labels = labels[labels["first"].isin(found) & labels["second"].isin(found)]
    return labels.assign(
        **{side: labels[side].map(found).astype("int64") for side in ("first", "second")}
    ).astype({"row": "Int64", "batch": "Int64", "probability": float, "similarity": float})


def consensus(labels: pd.DataFrame) -> pd.Series:
    """Return the majority of reviewers' last answers for each row of a frame, as in `ANSWERS`."""
    last = labels.drop_duplicates(["row", "reviewer"], keep="last")
    lead = (last["answer"].map(ANSWERS).astype(float) - 0.5).groupby(last["row"]).sum()
    return 0.5 + 0.5 * lead.gt(0) - 0.5 * lead.lt(0)


def label_table(dataset: Dataset, labels: pd.DataFrame) -> pd.DataFrame:
    """Return the labels as the table that the CSV export writes."""
    table = {}
    for side in ("first", "second"):
        table[f"{side}_page"] = pd.array(list(map(dataset.page_name, labels[side])), "str")
        table[f"{side}_split"] = pd.array(list(map(dataset.split_name, labels[side])), "str")
    columns = ["answer", "reviewer", "made", "settings", "similarity", "batch", "probability"]
    columns.append("frame")
    rest = labels[columns].rename(columns={"made": "time"}).assign(version=CSV_VERSION)
    return pd.DataFrame(table, index=labels.index).join(rest)


@dataclass(frozen=True)
class ImportSummary:
    added: int
    known: int
    """The number of rows that were already saved."""
    warnings: tuple[str, ...]


class KnownLabels:
    """A data set's saved labels, against which an import drops those that are there already."""

    def __init__(self, dataset: Dataset) -> None:
        self._frames = defaultdict(list)
        for label in saved_labels(dataset).to_dict("records"):
            pair = frozenset((label["first"], label["second"]))
            self._frames[pair, label["reviewer"], label["answer"]].append(label["frame"])

    def take(self, first: int, second: int, reviewer: str, answer: str, frame: str | None) -> bool:
        """Return whether an equal label is saved. Each counts once: answers can change back."""
        frames = self._frames[frozenset((first, second)), reviewer, answer]
        found = frame in frames if frame else bool(frames)
        if found:
            frames.pop(frames.index(frame) if frame else 0)
        return found


def import_labels(path: Path, dataset: Dataset, reviewer: str) -> ImportSummary:
    """Save every row of a CSV or, if one cannot be read, none. Importing it again adds nothing."""
    names, known, unmatched, new = PageNames(dataset), KnownLabels(dataset), [], []
    rows = read_columns(path, _REQUIRED_COLUMNS, _OPTIONAL_COLUMNS)
    for row in rows:
        if row["version"].isdecimal() and int(row["version"]) > CSV_VERSION:
            raise InputError(f"{path.name}: was written by a newer TemplateLeak. Please upgrade.")
        if (answer := row["answer"].casefold()) not in ANSWERS:
            raise row.error(f"the answer must be same, different or unsure, not “{row['answer']}”.")
        first = names.page(row, "first_page", "first_split")
        second = names.page(row, "second_page", "second_split")
        who, frame = row["reviewer"] or reviewer, row["frame"] or None
        if first is None or second is None:
            name = row["first_page" if first is None else "second_page"]
            unmatched.append(f"{name} (line {row.line})")
        elif first == second:
            raise row.error(f"a pair needs two pages, not {row['first_page']} twice.")
        elif not known.take(first, second, who, answer, frame):
            ids, made = (page_id(dataset, first), page_id(dataset, second)), _read_time(row["time"])
            new.append(Label(uuid.uuid4().hex, *ids, answer, who, made, row["settings"], frame))
    if len(unmatched) == len(rows):
        example = f" There is no {unmatched[0]}." if unmatched else ""
        raise InputError(f"{path.name}: has no label for a pair of this data set's pages.{example}")
    save_labels(new)
    warnings = (unmatched_warning(unmatched),) if unmatched else ()
    return ImportSummary(len(new), len(rows) - len(new) - len(unmatched), warnings)


def _read_time(text: str) -> str:
    """Read an ISO time. A spreadsheet may have rewritten it ambiguously; then use the present."""
    moment = pd.to_datetime(pd.Series([text]), errors="coerce", utc=True, format="ISO8601").iloc[0]
    return now() if pd.isna(moment) else str(moment.isoformat(timespec="seconds"))
