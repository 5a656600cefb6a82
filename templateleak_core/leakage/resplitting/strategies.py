"""The ways to remove a leak. Each gives every page its new split."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from templateleak_core._runtime.arrays import Flags, Ints
from templateleak_core._runtime.messages import InputError, Progress, counted
from templateleak_core.datasets.dataset import Dataset
from templateleak_core.datasets.formats.registry import indivisible_files
from templateleak_core.datasets.split_names import STANDARD_SPLITS
from templateleak_core.leakage.groups import same_source_labels
from templateleak_core.leakage.resplitting.assigning import (
    assign_balanced,
    assign_in_order,
    group_measures,
    read_order,
)
from templateleak_core.leakage.result import Audit
from templateleak_core.leakage.settings import Splitting
from templateleak_core.similarity.matching.forest import merge_labels

DROPPED = "dropped"
RETRAIN_WARNING = (
    "A model trained on the old split cannot be scored on the new one: it has seen pages that are "
    "now in test. Train it again."
)
_USUAL_SHARES = {"train": 0.8, "valid": 0.1, "test": 0.1}
_SHARE_TOLERANCE = 0.02
_VALIDATION_PARTS, _VALIDATION_SPLITS = 5, 4
"""Laatiri et al. train on four 80/20 splits of the pages that are not in test."""


@dataclass(frozen=True, eq=False)
class Assignment:
    """Every page's group, and its new split in each fold."""

    names: tuple[str, ...]
    by_fold: dict[str, Ints]
    """Each page's index into `names`, or -1 if dropped. Keys are folds' folders, or just ""."""
    groups: Ints
    shares: dict[str, float] = field(default_factory=dict)
    """The shares of the pages that were aimed for."""
    warnings: list[str] = field(default_factory=list)


def assign(
    before: Audit, splitting: Splitting, others: Sequence[Ints], progress: Progress
) -> Assignment:
    """Apply a strategy. `others` are further clusterings to keep whole, as from `also`."""
    dataset = before.dataset
    labels = [
        before.clusters.labels,
        *others,
        *same_source_labels(dataset, before.cached, progress),
    ]
    if splitting.strategy == "resplit":
        rng = np.random.default_rng(before.settings.seed)
        assignment = _resplit(dataset, labels, splitting, rng)
    else:
        assignment = _drop_pages(before, labels, splitting.strategy)
    kept = next(iter(assignment.by_fold.values())) >= 0
    if unknown := int((kept & before.not_compared.pages).sum()):
        assignment.warnings.append(
            f"The new splits keep {counted(unknown, 'page')} that could not be compared, and "
            "such a page may share a template with another split."
        )
    return assignment


def present_shares(dataset: Dataset) -> dict[str, float]:
    """Return the shares of train, valid and test; or 80/10/10 if fewer than two have pages."""
    counts = dict(zip(dataset.splits, np.bincount(dataset.page_splits).tolist(), strict=False))
    counts = {split: counts[split] for split in STANDARD_SPLITS if counts.get(split)}
    if len(counts) < 2:
        return dict(_USUAL_SHARES)
    return {split: count / sum(counts.values()) for split, count in counts.items()}


def _drop_pages(before: Audit, labels: list[Ints], strategy: str) -> Assignment:
    """Drop target pages for "filter-test", or reference documents for "prune-train"."""
    dataset, warnings = before.dataset, []
    if before.roles is None or before.slices is None:
        raise InputError(f"{strategy} needs two splits with pages to compare. Use resplit.")
    reference, target = before.roles.pages(dataset)
    if strategy == "filter-test":
        dropped = target & (~before.slices.novel | _sharing_a_label(labels, reference))
        dropped |= target & _sharing_a_label([indivisible_files(dataset)], dropped)
        emptied, split = dropped[target].all(), before.roles.target
    else:
        leaking = dataset.page_documents[reference & _sharing_a_label(labels, target)]
        dropped = np.isin(dataset.page_documents, leaking)
        emptied, split = dropped[reference].all(), before.roles.reference
        if dropped.any():
            warnings.append("Train the model again on the pages that are left.")
    if emptied:
        raise InputError(f"{strategy} would leave {split} with no page. Use resplit.")
    splits = np.where(dropped, -1, dataset.page_splits)
    return Assignment(dataset.splits, {"": splits}, merge_labels(labels), {}, warnings)


def _sharing_a_label(labels: list[Ints], pages: Flags) -> Flags:
    """Mark every page that has the same number as one of `pages` in any of the arrays."""
    return np.asarray(np.any([np.isin(k, k[pages & (k >= 0)]) for k in labels], axis=0))


def _resplit(
    dataset: Dataset, labels: list[Ints], splitting: Splitting, rng: np.random.Generator
) -> Assignment:
    order = read_order(dataset, splitting.by) if splitting.by else None
    groups = merge_labels([*labels, order.ranks] if order and order.categorical else labels)
    measures = group_measures(dataset, groups)
    shares = dict(splitting.shares) or present_shares(dataset)
    warnings = list(order.notes if order else [])
    is_plain = not (splitting.shares or splitting.folds or splitting.validation_splits)
    if is_plain and len(measures) == 2 < len(shares):
        shares = {"train": shares["train"] + shares["valid"], "test": shares["test"]}
        warnings.append("The pages form only 2 groups, so there is no validation split.")

    def divide(chosen: Flags, wanted: Sequence[float], ordered: bool = False) -> Ints:
        """Divide the chosen groups into these shares. Return each page's share's index, or -1."""
        if chosen.sum() < len(wanted):
            raise InputError(
                "Pages of one document or template stay together, which leaves "
                f"{counted(len(measures), 'group')}: too few for these splits. A higher τ, or "
                "another signal, gives more."
            )
        found = np.full(len(measures), -1)
        if order and ordered:
            found[chosen] = assign_in_order(groups, order.ranks, np.array(wanted), rng)
        else:
            found[chosen] = assign_balanced(measures[chosen], np.array(wanted), rng)
        return found[groups]

    everything = np.ones(len(measures), bool)
    train, valid, test = range(len(STANDARD_SPLITS))
    if folds := splitting.folds:
        fold = divide(everything, [1 / folds] * folds)
        by_fold = {f"fold-{k + 1}": np.where(fold == k, test, train) for k in range(folds)}
        shares = {"train": 1 - 1 / folds, "test": 1 / folds}
    elif splitting.validation_splits:
        held_out = shares.get("test") or shares["valid"]
        tested = divide(everything, [1 - held_out, held_out], ordered=True) == 1
        fold = divide(np.bincount(groups, tested) == 0, [1 / _VALIDATION_PARTS] * _VALIDATION_PARTS)
        by_fold = {
            f"fold-{k + 1}": np.select([tested, fold == k], [test, valid], train)
            for k in range(_VALIDATION_SPLITS)
        }
        shares = {"train": 0.8 * (1 - held_out), "valid": 0.2 * (1 - held_out), "test": held_out}
    else:
        codes = np.array([STANDARD_SPLITS.index(split) for split in shares])
        by_fold = {"": codes[divide(everything, list(shares.values()), ordered=True)]}
    warnings += _share_warnings(by_fold.values(), shares, groups)
    if len(dataset.splits) > 1:
        warnings.append(RETRAIN_WARNING)
    return Assignment(STANDARD_SPLITS, by_fold, groups, shares, warnings)


def _share_warnings(folds: Iterable[Ints], shares: dict[str, float], groups: Ints) -> list[str]:
    """Warn if the groups are too large for the splits to get their shares."""
    reached = (
        {split: float(np.mean(splits == STANDARD_SPLITS.index(split))) for split in shares}
        for splits in folds
    )
    worst = max(reached, key=lambda actual: max(abs(actual[s] - shares[s]) for s in shares))
    if all(abs(worst[split] - shares[split]) <= _SHARE_TOLERANCE for split in shares):
        return []
    largest = int(np.bincount(groups).max())
    sizes = ", ".join(f"{s} {worst[s]:.0%} instead of {shares[s]:.0%}" for s in shares)
    return [
        f"The shares cannot be met, because groups stay whole, and the largest has "
        f"{counted(largest, 'page')} ({largest / len(groups):.0%}). The nearest found is {sizes}. "
        "A higher τ gives smaller groups."
    ]
