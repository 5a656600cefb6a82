"""Assign groups to splits so that each split gets its share of the pages, and of each class."""

import numpy as np

from templateleak_core._runtime.arrays import Floats, Ints
from templateleak_core._runtime.compiled import kernel
from templateleak_core.datasets.dataset import Dataset

_CLASSES = 30
"""This many of the commonest classes are balanced one by one, and the rest together."""
_PAGES_WEIGHT, _ANNOTATED_WEIGHT = 100.0, 4.0
"""How much pages and annotated pages matter, against 1 for all the classes together."""
_FEW_GROUPS, _STARTS, _TRIES_PER_GROUP, _FEWEST_TRIES = 5000, 8, 10, 30_000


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
