"""Assign groups to splits: so that each split gets its share, or in the order of a column."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from templateleak_core._runtime.arrays import Floats, Ints
from templateleak_core._runtime.compiled import kernel
from templateleak_core._runtime.messages import InputError, counted, listed
from templateleak_core.datasets.dataset import Dataset

_CLASSES = 30
"""This many of the commonest classes are balanced one by one, and the rest together."""
_PAGES_WEIGHT, _ANNOTATED_WEIGHT = 100.0, 4.0
"""How much pages and annotated pages matter, against 1 for all the classes together."""
_FEW_GROUPS, _STARTS, _TRIES_PER_GROUP, _FEWEST_TRIES = 5000, 8, 10, 30_000
_MOST = 0.8
"""A column is read in a form, such as dates, if this share of its values have that form."""
_MONTH_AND_YEAR = r"^(0?[1-9]|1[0-2])[./-]((?:19|20)\d\d)$"
_YEAR = r"(?:19|20)\d\d(?:[01]\d(?:[0-3]\d)?)?"
_CURRENCY = r"^(?:[$€£¥₹]|[A-Z]{2,3} ?(\d+\.\d\d)$)"
_DAY_OR_MONTH = r"^\D*(\d{1,2})[-/. ](\d{1,2})[-/. ]\d{2,4}"


def group_measures(dataset: Dataset, groups: Ints) -> Floats:
    """Return a row per group: its weighted share of the pages, annotated pages and each class."""
    count, totals = int(groups.max()) + 1, np.bincount(dataset.boxes.classes)
    ranks = np.minimum(np.argsort(np.argsort(-totals, kind="stable")), _CLASSES)
    width = int(ranks.max(initial=-1)) + 1
    cells = np.repeat(groups, dataset.box_counts) * width + ranks[dataset.boxes.classes]
    classes = np.bincount(cells, minlength=count * width).reshape(count, width)
    measures = np.column_stack(
        [np.bincount(groups), np.bincount(groups, dataset.box_counts > 0), classes]
    )
    weights = np.array([_PAGES_WEIGHT, _ANNOTATED_WEIGHT, *[1 / max(width, 1)] * width])
    return np.asarray(measures / measures.sum(axis=0).clip(1) * np.sqrt(weights))


def assign_balanced(measures: Floats, shares: Floats, rng: np.random.Generator) -> Ints:
    """Return each group's split. There must be at least as many groups as splits.

    It starts from a random assignment and then improves it. Placing the largest groups first would
    always leave the test split with the rare templates.
    """
    count, wanted = len(measures), np.outer(shares, measures.sum(axis=0))
    attempts: list[tuple[float, Ints]] = []
    for _ in range(_STARTS if count <= _FEW_GROUPS else 1):
        splits = rng.choice(len(shares), count, p=shares)
        splits[rng.choice(count, len(shares), replace=False)] = np.arange(len(shares))
        tries = rng.integers(
            0, [count, count, len(shares)], (max(_TRIES_PER_GROUP * count, _FEWEST_TRIES), 3)
        )
        errors = np.stack([measures[splits == s].sum(axis=0) for s in range(len(shares))]) - wanted
        _improve(measures, splits, errors, 1 / shares, tries)
        attempts.append((float((errors**2).sum(axis=1) @ (1 / shares)), splits))
    return min(attempts, key=lambda attempt: attempt[0])[1]


@kernel
def _improve(measures: Floats, splits: Ints, errors: Floats, weights: Floats, tries: Ints) -> None:
    """Alternately move a group or swap two, if that lowers the squared errors. Empty no split."""
    sizes = np.bincount(splits)
    for turn in range(len(tries)):
        group, other, swap = tries[turn, 0], tries[turn, 1], turn % 2
        old, new = splits[group], splits[other] if swap else tries[turn, 2]
        if old == new or (not swap and sizes[old] == 1):
            continue
        change = 0.0
        for k in range(measures.shape[1]):
            moved = measures[group, k] - swap * measures[other, k]
            change += weights[old] * moved * (moved - 2 * errors[old, k])
            change += weights[new] * moved * (moved + 2 * errors[new, k])
        if change < 0:
            for k in range(measures.shape[1]):
                moved = measures[group, k] - swap * measures[other, k]
                errors[old, k] -= moved
                errors[new, k] += moved
            splits[group] = new
            if swap:
                splits[other] = old
            else:
                sizes[old], sizes[new] = sizes[old] - 1, sizes[new] + 1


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
        hint = f"There are {listed(columns)}" if columns else "The data set has none"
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
