"""Check a user's `embeddings` or `templates`, and line them up with a data set's pages."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from templateleak_core._runtime.arrays import Flags, Ints
from templateleak_core._runtime.messages import InputError, counted, listed
from templateleak_core.datasets.dataset import Dataset
from templateleak_core.datasets.formats.records import NAME_KEYS
from templateleak_core.datasets.split_names import normalise_split
from templateleak_core.similarity.signals.given import unit_vectors

PerPage = ArrayLike | Mapping[str, Any]
"""A value for each page: in order, by split, or by the page's name."""


def with_given_values(dataset: Dataset, name: str, given: PerPage) -> Dataset:
    """Return the data set with `embeddings` as unit vectors, or with `templates` as numbers."""
    values = _in_page_order(dataset, name, given)
    if name == "templates":
        labels = pd.factorize(values)[0].astype(np.int64)
        _require(dataset, (labels >= 0) & ~pd.Series(values).isin([""]).to_numpy(), "no label")
        return replace(dataset, given_values={name: labels, "labels": values})
    _require(dataset, np.isfinite(values).all(axis=1), "a NaN or an infinity in the embedding")
    return replace(dataset, given_values={name: unit_vectors(values)})


def _require(dataset: Dataset, good: Flags, fault: str) -> None:
    if len(bad := np.flatnonzero(~good)):
        names = listed(
            (f"{dataset.page_name(page)} (row {page})" for page in bad.tolist()), len(bad)
        )
        raise InputError(f"There is {fault} for {counted(len(bad), 'page')}: {names}.")


def _in_page_order(dataset: Dataset, name: str, given: PerPage) -> np.ndarray:
    pages = dataset.given_rows.pages if dataset.given_rows else np.arange(len(dataset))
    if not isinstance(given, Mapping):
        return _for_rows(dataset, name, name, given, np.arange(len(pages)), pages)
    keys = list(map(str, given))
    if not (splits := _rows_of_splits(dataset, keys, pages)):
        places = _by_name(dataset, name, keys, pages)
        return np.asarray(_as_array(name, list(given.values()))[places])
    parts = [
        _for_rows(dataset, name, f"{name}[{key!r}]", part, rows, pages[rows])
        for key, part, rows in zip(keys, given.values(), splits, strict=True)
        if len(rows)
    ]
    if len({part.shape[1:] for part in parts}) > 1:
        raise InputError(f"{name} has rows of different lengths in different splits.")
    order = np.argsort(np.concatenate([np.unique(pages[rows]) for rows in splits]))
    return np.asarray(np.concatenate(parts)[order])


def _for_rows(
    dataset: Dataset, name: str, title: str, given: Any, rows: Ints, pages: Ints
) -> np.ndarray:
    """Return a value for each distinct page of these rows. Messages call the values `title`."""
    values, tables = _as_array(name, given), dataset.given_rows
    if isinstance(given, pd.Series | pd.DataFrame):
        index = given.index
        loaded = tables.index[rows] if tables and tables.index is not None else None
        is_loaded = loaded is not None and index.equals(loaded)
        # Pages may be numbered, so an index of numbers holds their names only if its own says so.
        is_named = index.name in ("page", *NAME_KEYS) and index.name != getattr(
            loaded, "name", None
        )
        if is_named or (index.inferred_type == "string" and not is_loaded):
            return np.asarray(values[_by_name(dataset, title, map(str, index), pages)])
        if len(index) in (len(rows), len(np.unique(pages))):  # Any other length has its own error.
            require_row_order(title, index, loaded)
    return _first_of_each(dataset, title, values, pages)


def require_row_order(title: str, index: pd.Index, loaded: pd.Index | None) -> None:
    """Raise unless an index is that of the rows that were loaded, or only counts from 0.

    With any other, either its labels or its positions may be meant.
    """
    if loaded is not None and index.equals(loaded):
        return
    reordered = loaded is not None and len(index) == len(loaded) and set(index) == set(loaded)
    if reordered or not index.equals(pd.RangeIndex(len(index))):
        raise InputError(
            f"The index of {title} is in another order than the rows that were loaded, or has "
            "other labels. Reorder it with .loc, or give .to_numpy() if its rows are in order."
        )


def _rows_of_splits(dataset: Dataset, keys: list[str], pages: Ints) -> list[Ints]:
    """Return each key's rows, if the keys are all the splits. `pages` has each row's page."""
    tables = dataset.given_rows.tables if dataset.given_rows else {}
    if tables and set(keys) == set(tables):
        return [np.arange(len(pages))[tables[key]] for key in keys]
    splits = list(map(normalise_split, keys))
    if sorted(splits) != sorted(dataset.splits):
        return []
    return [np.flatnonzero(dataset.page_splits[pages] == dataset.splits.index(s)) for s in splits]


def _by_name(dataset: Dataset, name: str, keys: Iterable[str], pages: Ints) -> Ints:
    """Return each distinct page's place among keys that are pages' names."""
    names, index = dataset.page_table["name"].iloc[np.unique(pages)], pd.Index(list(keys))
    if not (names.is_unique and index.is_unique):
        raise InputError(
            f"{name} cannot be matched by page name, since names are repeated. Give an array in "
            "the order of dataset.pages(), or a dict with an array for each split."
        )
    places = index.get_indexer(pd.Index(names))
    if len(missing := names[places < 0]):
        raise InputError(
            f"The keys of {name} must be all the splits ({', '.join(dataset.splits)}) or all the "
            f"pages' names, but they lack {listed(missing, len(missing))}."
        )
    return np.asarray(places)


def _first_of_each(dataset: Dataset, name: str, values: np.ndarray, pages: Ints) -> np.ndarray:
    """Return a value for each page, given one for each page or for each row of a table of boxes."""
    distinct, first, places = np.unique(pages, return_index=True, return_inverse=True)
    if len(values) == len(distinct):
        return values
    if len(values) != len(pages):
        raise InputError(
            f"{name} has {counted(len(values), 'row')} for {counted(len(distinct), 'page')}. "
            "Give one for each page, in the order of dataset.pages()."
        )
    cells = pd.DataFrame(values)
    if len(uneven := np.flatnonzero((cells.groupby(places).nunique(dropna=False) > 1).any(axis=1))):
        page = dataset.page_name(distinct[uneven[0]])
        raise InputError(f"{name} has different values for the boxes of one page, {page}.")
    return np.asarray(values[first])


def _as_array(name: str, given: Any) -> np.ndarray:
    """Return labels as objects with shape (rows,), or embeddings as numbers in (rows, length)."""
    if hasattr(given, "to_pylist"):  # A column of an Arrow table.
        given = given.to_pylist()
    if name == "templates":
        is_list = pd.api.types.is_list_like(given) and not isinstance(given, set | pd.DataFrame)
        labels = list(given.tolist() if hasattr(given, "tolist") else given) if is_list else None
        if labels is None or not all(map(pd.api.types.is_hashable, labels)):
            raise InputError("templates must be a list of labels, such as df['vendor'].")
        return np.fromiter(labels, object, len(labels))
    try:
        is_matrix = getattr(given, "ndim", None) == 2
        vectors = np.asarray(given if is_matrix else list(given))
        if vectors.dtype.kind == "O":
            vectors = vectors.astype(np.float64)
    except (TypeError, ValueError, RuntimeError):
        vectors = np.zeros(0)
    if vectors.ndim != 2 or not vectors.shape[1] or vectors.dtype.kind not in "biuf":
        raise InputError(
            "embeddings must be a dense array of numbers, with a row of one length for each page."
        )
    return vectors
