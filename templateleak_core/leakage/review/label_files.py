"""Labels as CSV."""

import uuid
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from templateleak_core._runtime.errors import InputError
from templateleak_core._runtime.phrases import counted, listed
from templateleak_core._runtime.workspace import now
from templateleak_core.datasets.dataset import Dataset
from templateleak_core.leakage.identity import page_id
from templateleak_core.leakage.review.labels import ANSWERS, Label, save_labels, saved_labels
from templateleak_core.leakage.review.spreadsheet import PageNames, Row, read_columns

VERSION = 1
_REQUIRED = {
    "first_page": ("firstpage", "pagea", "page1", "first", "trainpage"),
    "second_page": ("secondpage", "pageb", "page2", "second", "testpage"),
    "answer": ("answer", "label"),
}
_OPTIONAL = {
    name: (name.replace("_", ""),)
    for name in ("first_split", "second_split", "reviewer", "time", "version")
}


@dataclass(frozen=True)
class Imported:
    added: int
    known: int
    warnings: tuple[str, ...]


def label_table(dataset: Dataset, labels: pd.DataFrame) -> pd.DataFrame:
    """As it is exported."""
    table = {}
    for side in ("first", "second"):
        table[f"{side}_page"] = pd.array(list(map(dataset.page_name, labels[side])), "str")
        table[f"{side}_split"] = pd.array(list(map(dataset.split_name, labels[side])), "str")
    columns = ["answer", "reviewer", "made", "settings", "similarity", "batch", "probability"]
    rest = labels[columns].rename(columns={"made": "time"}).assign(version=VERSION)
    return pd.DataFrame(table, index=labels.index).join(rest)


def import_labels(path: Path, dataset: Dataset, reviewer: str) -> Imported:
    """Saves every row or, if one cannot be read, none. Importing a file again adds nothing."""
    names, saved, strays, new = PageNames(dataset), saved_labels(dataset), [], []
    columns = (saved[column].tolist() for column in ("first", "second", "reviewer", "answer"))
    # Counted, since a reviewer may change an answer and change it back.
    known = Counter((frozenset(pair), who, what) for *pair, who, what in zip(*columns, strict=True))
    rows = read_columns(path, _REQUIRED, _OPTIONAL)
    for row in rows:
        place, answer = f"{path.name}, line {row.line}", row["answer"].casefold()
        if row["version"].isdecimal() and int(row["version"]) > VERSION:
            raise InputError(f"{path.name}: was written by a newer TemplateLeak. Please upgrade.")
        if answer not in ANSWERS:
            raise InputError(
                f"{place}: the answer must be same, different or unsure, not “{row['answer']}”."
            )
        first, second = (_page(names, row, side, place) for side in ("first", "second"))
        if first is None or second is None:
            strays.append(
                f"{row['first_page' if first is None else 'second_page']} (line {row.line})"
            )
        elif first == second:
            raise InputError(f"{place}: a pair needs two pages, not {row['first_page']} twice.")
        elif known[key := (frozenset((first, second)), row["reviewer"] or reviewer, answer)]:
            known[key] -= 1
        else:
            ids = page_id(dataset, first), page_id(dataset, second)
            new.append(Label(uuid.uuid4().hex, *ids, answer, key[1], _time(row["time"])))
    if len(strays) == len(rows):
        example = f" There is no {strays[0]}." if strays else ""
        raise InputError(f"{path.name}: has no label for a pair of this data set's pages.{example}")
    save_labels(new)
    left = f"{counted(len(strays), 'row')} matched no page: {listed(strays, len(strays))}."
    return Imported(len(new), len(rows) - len(new) - len(strays), (left,) if strays else ())


def _page(names: PageNames, row: Row, side: str, place: str) -> int | None:
    pages = names.pages(row[f"{side}_page"], row[f"{side}_split"])
    if len(pages) > 1:
        raise InputError(
            f"{place}: {len(pages)} pages are named {row[f'{side}_page']}. Give the split in a "
            f"column {side}_split."
        )
    return pages[0] if pages else None


def _time(text: str) -> str:
    """A spreadsheet may have rewritten it, day or month first. Then it is the time of import."""
    moment = pd.to_datetime(pd.Series([text]), errors="coerce", utc=True, format="ISO8601").iloc[0]
    return now() if pd.isna(moment) else str(moment.isoformat(timespec="seconds"))
