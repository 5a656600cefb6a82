"""A training run: the pages that a model is trained, validated and tested on."""

import msgspec
import numpy as np

from templateleak_core._runtime.arrays import Flags, Ints
from templateleak_core._runtime.errors import InputError
from templateleak_core.datasets.dataset import Dataset

_FOLDS = 5


class Run(msgspec.Struct, frozen=True):
    """One training. `train`, `valid` and `test` are rows of the data set, in rising order."""

    arm: str
    number: int
    train: list[int]
    valid: list[int]
    test: list[int]
    seed: int

    @staticmethod
    def of(arm: str, number: int, seed: int, *pages: Flags) -> "Run":
        train, valid, test = (np.flatnonzero(flags).tolist() for flags in pages)
        return Run(arm, number, train, valid, test, (seed * 1000 + number) % 2**31)

    @property
    def name(self) -> str:
        return f"{self.arm}-{self.number}"


def page_documents(dataset: Dataset) -> Ints:
    """Return each page's document. One that lies in two splits has a single number."""
    return dataset.document_table["identity"].to_numpy(np.int64)[dataset.page_documents]


def validation_part(dataset: Dataset, pool: Flags, number: int, seed: int) -> Flags:
    """Flag a random fifth of the pool's documents. Numbers 1 to 5 give five different fifths."""
    documents = page_documents(dataset)
    rng = np.random.default_rng([seed, (number - 1) // _FOLDS])
    shuffled = rng.permutation(np.unique(documents[pool]))
    if len(shuffled) < _FOLDS:
        raise InputError(f"Training needs at least {_FOLDS} documents, but has {len(shuffled)}.")
    return pool & np.isin(documents, shuffled[(number - 1) % _FOLDS :: _FOLDS])
