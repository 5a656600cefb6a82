"""Split by a column: the groups with its latest or highest values go to test."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from templateleak_core._runtime.arrays import Floats, Ints
from templateleak_core._runtime.errors import InputError
from templateleak_core._runtime.phrases import counted, listed
from templateleak_core.datasets.dataset import Dataset

_MOST = 0.8
_MONTH_AND_YEAR = r"^(0?[1-9]|1[0-2])[./-]((?:19|20)\d\d)$"
_YEAR = r"(?:19|20)\d\d(?:[01]\d(?:[0-3]\d)?)?"
_CURRENCY = r"^(?:[$€£¥₹]|[A-Z]{2,3} ?(\d+\.\d\d)$)"
_DAY_OR_MONTH = r"^\D*(\d{1,2})[-/. ](\d{1,2})[-/. ]\d{2,4}"


@dataclass(frozen=True, eq=False)
class Order:
    ranks: Ints
    """Each page's place among the values, or -1 for none."""
    categorical: bool
    """Its values are names and not amounts, so pages with one value stay together."""
    notes: list[str]


def read_order(dataset: Dataset, column: str) -> Order:
    names = [name for name in dataset.fields.columns if name.casefold() == str(column).casefold()]
    if not names:
        columns = list(dataset.fields.columns)
        known = (
            f"There are {listed(columns, len(columns))}." if columns else "The data set has none."
        )
        raise InputError(f"There is no field named {column} to split by. {known}")
    texts, notes = dataset.fields[column if column in names else names[0]], []
    texts = (
        texts.str.replace(_MONTH_AND_YEAR, r"\2-\1", regex=True)
        if _mostly(texts.str.match(_MONTH_AND_YEAR), texts)
        else texts
    )
    values: pd.Series = pd.to_numeric(
        texts.str.replace(_CURRENCY, r"\1", regex=True), errors="coerce"
    )
    # Whole numbers that are not years or dates are likely to be ids.
    kind, categorical = (
        "numbers",
        _mostly(texts.str.fullmatch(r"\d+") & ~texts.str.fullmatch(_YEAR), texts),
    )
    if not _mostly(values.notna(), texts):
        values, kind = _dates(texts)
    if not _mostly(values.notna(), texts):
        values, kind, categorical = texts.str.casefold(), "text, in alphabetical order", True
    kind += ", and pages with one value stay together" * categorical
    notes.append(f"{column} is read as {kind}.")
    if missing := int(values.isna().sum()):
        notes.append(f"{counted(missing, 'page')} with no usable {column} count as the oldest.")
    return Order(pd.factorize(values, sort=True)[0], categorical, notes)


def cut_in_order(groups: Ints, ranks: Ints, shares: Floats, rng: np.random.Generator) -> Ints:
    """Each group's split. A group is as new as its newest page, so training holds nothing newer."""
    sizes, newest = np.bincount(groups), np.full(int(groups.max()) + 1, -1)
    np.maximum.at(newest, groups, ranks)
    order = np.lexsort((rng.random(len(sizes)), newest))
    reached, splits, start = np.cumsum(sizes[order]) / sizes.sum(), np.zeros_like(sizes), 0
    for split, wanted in enumerate(np.cumsum(shares)[:-1], 1):
        room = reached[start : len(sizes) - (len(shares) - split)]
        start += int(np.abs(room - wanted).argmin()) + 1
        splits[order[start:]] = split
    return splits


def _mostly(flags: pd.Series, texts: pd.Series) -> bool:
    return bool(flags.sum() >= _MOST * texts.count())


def _dates(texts: pd.Series) -> tuple[pd.Series, str]:
    """Whether the day or the month comes first is settled by the dates that allow only one."""
    parts = texts.str.extract(_DAY_OR_MONTH).astype(float)
    day_first = bool((parts[0] > 12).sum() >= (parts[1] > 12).sum())
    bare, year_first = texts.str.strip("() "), texts.str.match(r"\W*\d{4}", na=False)
    dates = [
        pd.to_datetime(bare.where(own), errors="coerce", format="mixed", dayfirst=first, utc=True)
        for own, first in ((year_first, False), (~year_first, day_first))
    ]
    merged = dates[0].where(year_first, dates[1])
    order = f", with the {'day' if day_first else 'month'} first" if parts[0].count() else ""
    return merged.where(
        merged.dt.year.between(1500, 2200) & texts.str.contains(r"\d\d", na=False)
    ), f"dates{order}"
