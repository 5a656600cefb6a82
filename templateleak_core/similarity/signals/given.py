"""The signals that a user brings: `embeddings` from an encoder, or `templates` as labels.

They read `Dataset.given_values`, which only the Python API fills in, so no menu lists them.
"""

import hashlib
from functools import partial

import numpy as np

from templateleak_core._runtime.arrays import Flags, Floats, Ints
from templateleak_core._runtime.cache import kept_with
from templateleak_core._runtime.messages import Progress
from templateleak_core.datasets.dataset import Dataset
from templateleak_core.similarity.matching.matches import Collect, Matches
from templateleak_core.similarity.matching.pairs import Pairs, Score, reaches
from templateleak_core.similarity.settings import Grouping
from templateleak_core.similarity.signals.base import Comparison, Highlights, Signal

_TILE = 1024
"""Cosines are taken between this many pages and as many others at a time."""
_DIGITS = 6
"""Unit vectors are kept as float32, so later digits of a cosine are noise."""


def unit_vectors(vectors: np.ndarray) -> np.ndarray:
    """Scale each row to length 1, as float32. A row of zeros stays so."""
    units = np.empty(vectors.shape, np.float32)
    for start in range(0, len(vectors), _TILE):
        rows = vectors[start : start + _TILE].astype(np.float64)
        largest = np.abs(rows).max(axis=1, keepdims=True)
        rows /= np.where(largest > 0, largest, 1)  # So that no square overflows.
        units[start : start + _TILE] = rows / np.linalg.norm(rows, axis=1, keepdims=True).clip(1)
    return units


def _has_direction(dataset: Dataset, grouping: Grouping) -> Flags:
    vectors = dataset.given_values["embeddings"]
    return kept_with(dataset, "has direction", lambda: np.asarray(vectors.any(axis=1)))


def _zero_vectors(dataset: Dataset) -> dict[str, Ints]:
    return {"its embedding is all zeros": np.flatnonzero(~_has_direction(dataset, Grouping()))}


def _match_vectors(
    dataset: Dataset, grouping: Grouping, floor: float, collect: Collect, progress: Progress
) -> Matches:
    """Score every pair of distinct vectors, one tile at a time."""
    vectors, distinct = dataset.given_values["embeddings"], dict[bytes, int]()
    groups = np.full(len(vectors), -1)
    for page in np.flatnonzero(_has_direction(dataset, grouping)).tolist():
        groups[page] = distinct.setdefault(hashlib.sha256(vectors[page]).digest(), len(distinct))
    collector, count = collect(groups), len(distinct)
    pages = collector.representatives
    for top in range(0, count, _TILE):
        progress("Comparing embeddings", 1 - (1 - top / count) ** 2)
        rows = vectors[pages[top : top + _TILE]].astype(np.float64)
        for left in range(top, count, _TILE):
            columns = vectors[pages[left : left + _TILE]].astype(np.float64)
            cosines = rows @ columns.T
            found = cosines >= floor - 10.0**-_DIGITS
            first, second = np.nonzero(np.triu(found, 1) if left == top else found)
            scores = cosines[first, second].round(_DIGITS).clip(0, 1)
            collector.add(Pairs(top + first, left + second, scores)[reaches(scores, floor)])
    return collector.finish(floor)


def _cosines(dataset: Dataset, grouping: Grouping, first: Ints, second: Ints) -> Floats:
    vectors, scores = dataset.given_values["embeddings"], np.empty(len(first))
    for start in range(0, len(first), _TILE):
        pairs = slice(start, start + _TILE)
        sides = vectors[first[pairs]], vectors[second[pairs]]
        scores[pairs] = np.einsum("ij,ij->i", *sides, dtype=np.float64)
    return scores.round(_DIGITS).clip(0, 1)


def _match_labels(
    dataset: Dataset, grouping: Grouping, floor: float, collect: Collect, progress: Progress
) -> Matches:
    return collect(dataset.given_values["templates"]).finish(floor)


def _same_label(dataset: Dataset, grouping: Grouping, first: Ints, second: Ints) -> Floats:
    labels = dataset.given_values["templates"]
    return np.asarray(labels[first] == labels[second], np.float64)


def _comparison(dataset: Dataset, first: int, second: int, score: Score, reason: str) -> Comparison:
    similarity = float(score(np.array([first]), np.array([second]))[0])
    marks = (Highlights.without_boxes(dataset, page) for page in (first, second))
    return Comparison(similarity, reason, next(marks), next(marks))


def _compare_vectors(dataset: Dataset, grouping: Grouping, first: int, second: int) -> Comparison:
    score = partial(_cosines, dataset, grouping)
    return _comparison(dataset, first, second, score, "by the cosine of the given embeddings")


def _compare_labels(dataset: Dataset, grouping: Grouping, first: int, second: int) -> Comparison:
    score = partial(_same_label, dataset, grouping)
    return _comparison(dataset, first, second, score, "by the given template labels")


def _missing(name: str, dataset: Dataset) -> str | None:
    return None if name in dataset.given_values else f"{name}= in the Python API"


def _digest(name: str, dataset: Dataset) -> str:
    def work() -> str:
        return hashlib.sha256(np.ascontiguousarray(dataset.given_values[name]).data).hexdigest()

    return kept_with(dataset, ("digest", name), work)


EMBEDDINGS = Signal(
    name="embeddings",
    version=1,
    default_tau=0.9,
    floor=0.5,
    compared_noun="embeddings",
    blind_spot="Pages are compared by the given embeddings alone, and the right τ depends on the "
    "encoder that made them",
    missing_input=partial(_missing, "embeddings"),
    comparable=_has_direction,
    match=_match_vectors,
    score=_cosines,
    compare=_compare_vectors,
    sweep=(0.7, 0.8, 0.95, 0.99),
    pages_phrase="{}",
    not_compared_pages=_zero_vectors,
    given_digest=partial(_digest, "embeddings"),
)
TEMPLATES = Signal(
    name="templates",
    version=1,
    default_tau=1.0,
    floor=0.5,
    compared_noun="template labels",
    blind_spot="Pages are compared by the given labels alone. That misses a template that goes by "
    "two labels",
    missing_input=partial(_missing, "templates"),
    comparable=lambda dataset, grouping: np.ones(len(dataset), bool),
    match=_match_labels,
    score=_same_label,
    compare=_compare_labels,
    sweep=(),
    pages_phrase="{}",
    given_digest=partial(_digest, "templates"),
)
