"""A run: which pages a model is trained on, chosen by, and tested on."""

import msgspec
import numpy as np

from templateleak_core._runtime.arrays import Flags, Ints
from templateleak_core._runtime.errors import InputError
from templateleak_core.datasets.dataset import Dataset

_PARTS = 5


class Run(msgspec.Struct, frozen=True):
    """Pages are rising rows of the data set."""

    arm: str
    number: int
    train: list[int]
    valid: list[int]
    test: list[int]
    seed: int

    @staticmethod
    def of(arm: str, number: int, seed: int, *pages: Flags) -> "Run":
        train, valid, test = (np.flatnonzero(own).tolist() for own in pages)
        return Run(arm, number, train, valid, test, (seed * 1000 + number) % 2**31)

    @property
    def name(self) -> str:
        return f"{self.arm}-{self.number}"


def page_documents(dataset: Dataset) -> Ints:
    """With the parts of a document that lies in two splits as one."""
    return dataset.document_table["identity"].to_numpy(np.int64)[dataset.page_documents]


def validation_part(dataset: Dataset, pool: Flags, number: int, seed: int) -> Flags:
    """A random fifth of the pool's documents. Numbers 1 to 5 give five different fifths."""
    documents = page_documents(dataset)
    shuffled = np.random.default_rng([seed, (number - 1) // _PARTS]).permutation(
        np.unique(documents[pool])
    )
    if len(shuffled) < _PARTS:
        raise InputError(f"Training takes at least {_PARTS} documents, and has {len(shuffled)}.")
    return pool & np.isin(documents, shuffled[(number - 1) % _PARTS :: _PARTS])
