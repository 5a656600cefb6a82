"""Make a validation split out of whole training groups, for an export that must have one."""

from dataclasses import replace

import numpy as np

from templateleak_core._runtime.arrays import Flags, Ints
from templateleak_core._runtime.messages import counted
from templateleak_core.leakage.resplitting.assigning import (
    assign_balanced,
    assign_in_order,
    group_measures,
    read_order,
)
from templateleak_core.leakage.resplitting.result import Resplit

_SHARE = 0.1
"""Validation's share of the training pages that are in a group with boxes."""


def with_validation_split(planned: Resplit) -> Resplit:
    """Return the plan with some training groups moved to valid, unless it has such pages already.

    A plan, or a fold, with fewer than two training groups that have boxes is left as it is.
    """
    assignment, old_names = planned.assignment, planned.assignment.names
    if "train" not in old_names:
        return planned
    names = [name for name in old_names if name != "valid"]
    names.insert(names.index("train") + 1, "valid")
    train, valid = names.index("train"), names.index("valid")
    renumbered = np.array([*map(names.index, old_names), -1])  # The last is for dropped pages.
    by_fold, moved = {}, []
    for folder, old_splits in assignment.by_fold.items():
        by_fold[folder] = splits = renumbered[old_splits]
        if not (splits == valid).any() and len(pages := _choose_pages(planned, splits == train)):
            splits[pages] = valid
            moved.append(len(pages))
    if not moved:
        return planned
    shares = dict(assignment.shares)
    if shares:
        shares |= {"train": shares["train"] * (1 - _SHARE), "valid": shares["train"] * _SHARE}
    count = counted(max(moved), "training page")
    amount = count if len(by_fold) == 1 else f"up to {count} in each fold"
    warning = (
        "Training picks its best epoch on a validation split, and there was none, so valid now "
        f"holds {amount}. They are whole groups, so valid shares no template with training."
    )
    return replace(
        planned,
        assignment=replace(assignment, names=tuple(names), by_fold=by_fold, shares=shares),
        warnings=(*planned.warnings, warning),
    )


def _choose_pages(planned: Resplit, training: Flags) -> Ints:
    """Return the training pages that become validation pages."""
    dataset, groups = planned.before.dataset, planned.assignment.groups
    # A validation split with no box could not tell one epoch from another.
    with_boxes = np.unique(groups[training & (dataset.box_counts > 0)])
    if len(with_boxes) < 2:
        return np.zeros(0, np.int64)
    pages = np.flatnonzero(training & np.isin(groups, with_boxes))
    # The other pages form one last group, so that only training pages count towards the shares.
    numbers = np.full(len(groups), len(with_boxes))
    numbers[pages] = np.searchsorted(with_boxes, groups[pages])
    shares = np.array([1 - _SHARE, _SHARE])
    rng = np.random.default_rng(planned.before.settings.seed)
    if column := planned.splitting.by:
        ranks = read_order(dataset, column).ranks
        splits = assign_in_order(numbers[pages], ranks[pages], shares, rng)
    else:
        splits = assign_balanced(group_measures(dataset, numbers)[: len(with_boxes)], shares, rng)
    return np.asarray(pages[splits[numbers[pages]] == 1])
