"""Split by a column: the groups with its latest or highest values go to test."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from templateleak_core._runtime.arrays import Floats, Ints
from templateleak_core._runtime.errors import InputError
from templateleak_core._runtime.phrases import counted, listed
from templateleak_core.datasets.dataset import Dataset

_MOST = 0.8
"""A column is read in a form, such as dates, if this share of its values have that form."""
_MONTH_AND_YEAR = r"^(0?[1-9]|1[0-2])[./-]((?:19|20)\d\d)$"
_YEAR = r"(?:19|20)\d\d(?:[01]\d(?:[0-3]\d)?)?"
_CURRENCY = r"^(?:[$€£¥₹]|[A-Z]{2,3} ?(\d+\.\d\d)$)"
_DAY_OR_MONTH = r"^\D*(\d{1,2})[-/. ](\d{1,2})[-/. ]\d{2,4}"


@dataclass(frozen=True, eq=False)
class Order:
    ranks: Ints
    """The rank of each page's value, or -1 if it has none."""
    categorical: bool
    """Whether the values are names and not amounts, so that pages with one value stay together."""
    notes: list[str]


def read_order(dataset: Dataset, column: str) -> Order:
    """Rank pages by a column of `dataset.fields`, read as numbers, else dates, else text."""
    columns = list(dataset.fields.columns)
    names = [name for name in columns if name.casefold() == str(column).casefold()]
    if not names:
        hint = f"There are {listed(columns, len(columns))}" if columns else "The data set has none"
        raise InputError(f"There is no field named {column} to split by. {hint}.")
    texts = dataset.fields[column if column in names else names[0]]
    if _mostly(texts.str.match(_MONTH_AND_YEAR), texts):
        texts = texts.str.replace(_MONTH_AND_YEAR, r"\2-\1", regex=True)
    amounts = texts.str.replace(_CURRENCY, r"\1", regex=True)
    values, kind = pd.to_numeric(amounts, errors="coerce"), "numbers"
    # Whole numbers that are not years or dates are likely to be ids.
    categorical = _mostly(texts.str.fullmatch(r"\d+") & ~texts.str.fullmatch(_YEAR), texts)
    if not _mostly(values.notna(), texts):
        values, kind = _dates(texts)
    if not _mostly(values.notna(), texts):
        values, kind, categorical = texts.str.casefold(), "text, in alphabetical order", True
    together = ", and pages with one value stay together" if categorical else ""
    notes = [f"{column} is read as {kind}{together}."]
    if missing := int(values.isna().sum()):
        notes.append(f"{counted(missing, 'page')} with no usable {column} count as the oldest.")
    return Order(pd.factorize(values, sort=True)[0], categorical, notes)


def assign_in_order(groups: Ints, ranks: Ints, shares: Floats, rng: np.random.Generator) -> Ints:
    """Return each group's split. A group ranks as its newest page, so training has none newer."""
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
    """Parse dates, and say how. Unambiguous dates decide whether the day or the month is first."""
    numbers = texts.str.extract(_DAY_OR_MONTH).astype(float)
    day_first = bool((numbers[0] > 12).sum() >= (numbers[1] > 12).sum())
    bare, year_first = texts.str.strip("() "), texts.str.match(r"\W*\d{4}", na=False)
    iso_dates, other_dates = (
        pd.to_datetime(bare.where(rows), errors="coerce", format="mixed", dayfirst=first, utc=True)
        for rows, first in ((year_first, False), (~year_first, day_first))
    )
    dates = iso_dates.where(year_first, other_dates)
    plausible = dates.dt.year.between(1500, 2200) & texts.str.contains(r"\d\d", na=False)
    order = f", with the {'day' if day_first else 'month'} first" if numbers[0].count() else ""
    return dates.where(plausible), f"dates{order}"
