"""Saved answers. Each is a row of its own, so no tab or reviewer can overwrite another's."""

from collections.abc import Iterable, Sequence
from dataclasses import astuple, dataclass, fields

import pandas as pd

from templateleak_core._runtime.workspace import transaction
from templateleak_core.datasets.dataset import Dataset
from templateleak_core.leakage.identity import find_pages

ANSWERS = {"same": 1.0, "different": 0.0, "unsure": 0.5}


@dataclass(frozen=True)
class Label:
    id: str
    first: str
    second: str
    """Those two are page ids."""
    answer: str
    reviewer: str
    made: str
    settings: str = ""
    """In words. This and the rest say how the pair was drawn; an imported label has no frame."""
    frame: str | None = None
    row: int | None = None
    batch: int | None = None
    probability: float | None = None
    similarity: float | None = None


_COLUMNS = [field.name for field in fields(Label)]


def save_labels(labels: Sequence[Label]) -> None:
    """All or none. One whose id is there already is left as it is."""
    marks = ", ".join("?" * len(_COLUMNS))
    with transaction() as database:
        database.executemany(
            f"INSERT OR IGNORE INTO labels ({', '.join(_COLUMNS)}) VALUES ({marks})",
            map(astuple, labels),
        )


def remove_labels(ids: Iterable[str]) -> None:
    with transaction() as database:
        database.executemany("DELETE FROM labels WHERE id = ?", ((own,) for own in ids))


def saved_labels(dataset: Dataset) -> pd.DataFrame:
    """Those whose pages the data set has, oldest first, with their rows as `first` and `second`."""
    with transaction() as database:
        rows = database.execute(f"SELECT {', '.join(_COLUMNS)} FROM labels ORDER BY made, rowid")
        labels = pd.DataFrame(rows.fetchall(), columns=_COLUMNS)
    found = find_pages(dataset, [*labels["first"], *labels["second"]])
    labels = labels[labels["first"].isin(found) & labels["second"].isin(found)]
    return labels.assign(
        **{side: labels[side].map(found).astype("int64") for side in ("first", "second")}
    ).astype({"row": "Int64", "batch": "Int64", "probability": float, "similarity": float})


def consensus(labels: pd.DataFrame) -> pd.Series:
    """For each row of one frame, the majority of the reviewers' last answers, as a number."""
    last = labels.drop_duplicates(["row", "reviewer"], keep="last")
    lead = (last["answer"].map(ANSWERS).astype(float) - 0.5).groupby(last["row"]).sum()
    return 0.5 + 0.5 * lead.gt(0) - 0.5 * lead.lt(0)
