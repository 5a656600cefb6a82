"""Grouped folds in the form that scikit-learn takes as `cv=`."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from templateleak_core._runtime.arrays import Ints
from templateleak_core._runtime.messages import InputError, counted, whole_number
from templateleak_core.datasets.dataset import Dataset
from templateleak_core.leakage.given_values import require_row_order
from templateleak_core.leakage.resplitting.resplit import resplit
from templateleak_core.leakage.settings import MAX_FOLDS


class TemplateKFold:
    """Cross-validate so that no template, document or copy of a page lies on both sides of a fold.

    The folds are those of ``resplit(dataset, folds=n_splits)``, and cover every row, whatever its
    split. They are planned once, here.

    Parameters
    ----------
    dataset : Dataset
        What `load` returns. `X` must have the rows of the table that was loaded, in their order,
        or for files, those of `dataset.pages()`.
    n_splits : int, default 5
        The number of folds, from 2 to 20.
    options : keyword arguments
        Those of `resplit` that choose the groups, such as `embeddings`, `templates`, `tau`,
        `families` and `seed`.

    Raises
    ------
    InputError
        If an option is invalid, or the pages form fewer groups than there are folds.

    Examples
    --------
    >>> from sklearn.dummy import DummyClassifier
    >>> from sklearn.model_selection import cross_val_score
    >>> from templateleak_core import TemplateKFold, load
    >>> dataset = load("invoices")
    >>> pages, cv = dataset.pages(), TemplateKFold(dataset, n_splits=3)
    >>> len(cross_val_score(DummyClassifier(), pages, pages["split"], cv=cv))
    3
    """

    def __init__(self, dataset: Dataset, n_splits: int = 5, **options: Any) -> None:
        self.n_splits = whole_number("n_splits", n_splits, 2, MAX_FOLDS)
        if given := sorted({"shuffle", "random_state"} & options.keys()):
            raise InputError(f"TemplateKFold always shuffles, and takes seed= and not {given[0]}=.")
        plan = resplit(dataset, folds=self.n_splits, **options)
        self.warnings = plan.warnings
        self._index = dataset.given_rows.index if dataset.given_rows else None
        # Only arrays are kept, since scikit-learn copies a splitter and sends it to its workers.
        self._folds = [plan.indices(fold) for fold in range(1, self.n_splits + 1)]

    def __repr__(self) -> str:
        return f"TemplateKFold(n_splits={self.n_splits})"

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """Return the number of folds. The arguments are ignored."""
        return self.n_splits

    def split(
        self, X: Any = None, y: Any = None, groups: Any = None
    ) -> Iterator[tuple[Ints, Ints]]:
        """Return each fold's training rows and test rows. `X` is only checked against the rows."""
        rows = sum(map(len, self._folds[0].values()))
        if X is not None and (given := X.shape[0] if hasattr(X, "shape") else len(X)) != rows:
            raise InputError(
                f"X has {counted(given, 'row')}, but the folds are for {rows:,}. Make the splitter "
                "from the same rows as X."
            )
        if isinstance(X, pd.DataFrame | pd.Series) and self._index is not None:
            require_row_order("X", X.index, self._index)
        return ((fold["train"].copy(), fold["test"].copy()) for fold in self._folds)
