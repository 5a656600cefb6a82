"""How the two slices differ besides their templates, and page weights that even that out."""

import math
from dataclasses import dataclass, field

import numpy as np

from templateleak_core._runtime.arrays import Flags, Floats
from templateleak_core.scoring.intervals import MIN_EFFECTIVE, effective_size
from templateleak_core.scoring.task import Truth

_CLASSES_COMPARED = 8
_MAX_IMBALANCE = 0.1
"""Slices count as balanced when no measure's means are further apart, in standard deviations."""


@dataclass(frozen=True)
class Confound:
    """One measure of a page, averaged over each slice."""

    measure: str
    overlap: float
    novel: float
    d: float | None
    """Cohen's d: overlap minus novel, in pooled standard deviations. None with no spread."""


@dataclass(frozen=True, eq=False)
class Confounds:
    measures: tuple[Confound, ...]
    weights: Floats | None = field(repr=False)
    """Page weights under which the slices have equal means; None if they differ too much."""


def compare_slices(truth: Truth, overlap: Flags, novel: Flags) -> Confounds:
    """Compare the difficulty and the class mix of the slices' pages that have an item."""
    measures = _page_measures(truth)
    overlap, novel = (part & (truth.page_counts > 0) for part in (overlap, novel))
    if not overlap.any() or not novel.any():
        return Confounds((), None)
    rows = tuple(_confound(name, x[overlap], x[novel]) for name, x in measures.items())
    pages = np.flatnonzero(overlap | novel)
    balancing = _balancing_weights(np.column_stack(list(measures.values()))[pages], overlap[pages])
    if balancing is None:
        return Confounds(rows, None)
    weights = np.zeros(len(truth))
    weights[pages] = balancing
    return Confounds(rows, weights)


def _page_measures(truth: Truth) -> dict[str, Floats]:
    measures, counts = truth.difficulty(), np.maximum(truth.page_counts, 1)
    pages, classes, items = truth.page_class_counts
    totals = truth.class_counts(np.ones(len(truth)))
    for index in np.argsort(-totals, kind="stable")[:_CLASSES_COMPARED]:
        if 0 < totals[index] < totals.sum():
            in_class = np.bincount(pages, items * (classes == index), len(truth))
            measures[f"Share of {truth.class_names[index]}"] = in_class / counts
    return measures


def _confound(name: str, overlap: Floats, novel: Floats) -> Confound:
    squares = overlap.var() * len(overlap) + novel.var() * len(novel)
    spread = math.sqrt(squares / max(len(overlap) + len(novel) - 2, 1))
    first, second = float(overlap.mean()), float(novel.mean())
    flat = spread <= 1e-9 * max(abs(first), abs(second))
    return Confound(name, first, second, None if flat else (first - second) / spread)


def _balancing_weights(measures: Floats, in_overlap: Flags) -> Floats | None:
    """Weight each page by its chance of being in the other slice, from a logistic regression.

    At the regression's optimum, the weighted means of every measure are equal in the two slices.
    Weights stay between 0 and 1, so no odd page can take over.
    """
    varying = measures[:, measures.std(axis=0) > 1e-9 * np.abs(measures).max(axis=0)]
    standard = (varying - varying.mean(axis=0)) / varying.std(axis=0)
    design = np.column_stack([np.ones(len(measures)), standard])
    ridge = 1e-3  # Keeps it solvable: class shares sum to 1, and slices can be separable.
    slopes = np.zeros(design.shape[1])
    for _ in range(50):
        chance = (1 + np.tanh(design @ slopes / 2)) / 2
        curvature = (design.T * (chance * (1 - chance))) @ design + ridge * np.eye(len(slopes))
        step = np.linalg.solve(curvature, design.T @ (in_overlap - chance) - ridge * slopes)
        slopes += step / max(1, np.abs(step).max())
        if np.abs(step).max() < 1e-8:
            break
    weights = np.abs(in_overlap - chance)
    parts = (in_overlap, ~in_overlap)
    if min(effective_size(weights[part]) for part in parts) < MIN_EFFECTIVE:
        return None
    first, second = (np.average(standard[part], 0, weights[part]) for part in parts)
    return weights if np.abs(first - second).max(initial=0) <= _MAX_IMBALANCE else None
