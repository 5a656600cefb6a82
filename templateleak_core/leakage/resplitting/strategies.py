"""The ways to remove a leak. Each gives every page its new split."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from templateleak_core._runtime.arrays import Flags, Floats, Ints
from templateleak_core._runtime.errors import InputError
from templateleak_core._runtime.phrases import counted
from templateleak_core._runtime.progress import Progress
from templateleak_core.datasets.dataset import Dataset
from templateleak_core.datasets.split_names import STANDARD_SPLITS
from templateleak_core.leakage.groups import ties
from templateleak_core.leakage.resplitting.balance import deal, group_measures
from templateleak_core.leakage.resplitting.ordering import cut_in_order, read_order
from templateleak_core.leakage.result import Audit
from templateleak_core.leakage.settings import Splitting
from templateleak_core.similarity.matching.forest import joined

DROPPED = "dropped"
TOLERANCE = 0.02
RETRAIN = (
    "A model trained on the old split cannot be scored on the new one: it has seen pages that are "
    "now in test. Train it again."
)
_USUAL_SHARES = {"train": 0.8, "valid": 0.1, "test": 0.1}
_VALIDATION_PARTS, _VALIDATION_SPLITS = 5, 4


@dataclass(frozen=True, eq=False)
class Assignment:
    names: tuple[str, ...]
    variants: dict[str, Ints]
    """Each page's index into `names`, or -1 if it is dropped; by folder, which is "" for one."""
    groups: Ints
    shares: dict[str, float] = field(default_factory=dict)
    """Those that were aimed for."""
    warnings: list[str] = field(default_factory=list)


def assign(
    before: Audit, splitting: Splitting, others: Sequence[Ints], progress: Progress
) -> Assignment:
    """`others` are further clusters to keep whole, such as those of `splitting.also`."""
    dataset = before.dataset
    kinds = [before.clusters.labels, *others, *ties(dataset, before.cached, progress)]
    if splitting.strategy == "resplit":
        rng = np.random.default_rng(before.settings.seed)
        assignment = _resplit(dataset, kinds, splitting, rng)
    else:
        assignment = _drop_pages(before, kinds, splitting)
    kept = next(iter(assignment.variants.values())) >= 0
    if unknown := int((kept & before.not_compared.pages).sum()):
        assignment.warnings.append(
            f"The new splits keep {counted(unknown, 'page')} that could not be compared, and "
            "such a page may share a template with another split."
        )
    return assignment


def _drop_pages(before: Audit, kinds: list[Ints], splitting: Splitting) -> Assignment:
    """filter-test drops target pages, and prune-train drops reference documents."""
    dataset = before.dataset
    if before.roles is None or before.slices is None:
        raise InputError(
            f"{splitting.strategy} needs two splits with pages to compare. Use resplit."
        )
    reference, target = before.roles.pages(dataset)
    if splitting.strategy == "filter-test":
        dropped = target & (~before.slices.novel | _sharing(kinds, reference))
        emptied, split = dropped[target].all(), before.roles.target
    else:
        leaking = dataset.page_documents[reference & _sharing(kinds, target)]
        dropped = np.isin(dataset.page_documents, leaking)
        emptied, split = dropped[reference].all(), before.roles.reference
    if emptied:
        raise InputError(f"{splitting.strategy} would leave {split} with no page. Use resplit.")
    warnings = ["Train again on what is left."] * (
        splitting.strategy == "prune-train" and bool(dropped.any())
    )
    splits = np.where(dropped, -1, dataset.page_splits)
    return Assignment(dataset.splits, {"": splits}, joined(kinds), {}, warnings)


def present_shares(dataset: Dataset) -> dict[str, float]:
    """Of train, valid and test. With fewer than two of them, the usual ones."""
    counts = dict(zip(dataset.splits, np.bincount(dataset.page_splits).tolist(), strict=False))
    counts = {split: counts[split] for split in STANDARD_SPLITS if counts.get(split)}
    if len(counts) < 2:
        return dict(_USUAL_SHARES)
    return {split: count / sum(counts.values()) for split, count in counts.items()}


def _sharing(kinds: list[Ints], pages: Flags) -> Flags:
    return np.asarray(np.any([np.isin(k, k[pages & (k >= 0)]) for k in kinds], axis=0))


def _resplit(
    dataset: Dataset, kinds: list[Ints], splitting: Splitting, rng: np.random.Generator
) -> Assignment:
    order = read_order(dataset, splitting.by) if splitting.by else None
    groups = joined([*kinds, *([order.ranks] if order and order.categorical else [])])
    measures, shares = (
        group_measures(dataset, groups),
        dict(splitting.shares) or present_shares(dataset),
    )

    notes = list(order.notes if order else [])
    is_plain = not (splitting.shares or splitting.folds or splitting.validation_splits)
    if is_plain and len(measures) == 2 < len(shares):
        shares = {"train": shares["train"] + shares["valid"], "test": shares["test"]}
        notes.append("The pages form only 2 groups, so there is no validation split.")

    def parts(own: Flags, wanted: Floats, ordered: bool = False) -> Ints:
        """For each page, its part of these groups; -1 for the others."""
        if own.sum() < len(wanted):
            raise InputError(
                f"Documents and templates tie the pages into {counted(len(measures), 'group')}, "
                "which is too few for these splits. A higher τ, or another signal, gives more."
            )
        found = np.full(len(measures), -1)
        found[own] = (
            cut_in_order(groups, order.ranks, wanted, rng)
            if order and ordered
            else deal(measures[own], wanted, rng)
        )
        return found[groups]

    everything = np.ones(len(measures), bool)
    train, valid, test = range(len(STANDARD_SPLITS))
    if folds := splitting.folds:
        dealt = parts(everything, np.full(folds, 1 / folds))
        variants = {f"fold-{k + 1}": np.where(dealt == k, test, train) for k in range(folds)}
        shares = {"train": 1 - 1 / folds, "test": 1 / folds}
    elif splitting.validation_splits:
        held = shares.get("test") or shares["valid"]
        tested = parts(everything, np.array([1 - held, held]), ordered=True) == 1
        dealt = parts(
            np.bincount(groups, tested) == 0, np.full(_VALIDATION_PARTS, 1 / _VALIDATION_PARTS)
        )
        variants = {
            f"fold-{k + 1}": np.select([tested, dealt == k], [test, valid], train)
            for k in range(_VALIDATION_SPLITS)
        }
        shares = {"train": 0.8 * (1 - held), "valid": 0.2 * (1 - held), "test": held}
    else:
        codes = np.array([STANDARD_SPLITS.index(split) for split in shares])
        variants = {"": codes[parts(everything, np.array(list(shares.values())), ordered=True)]}
    warnings = [*notes, *_shortfall(variants, shares, groups)]
    if len(dataset.splits) > 1:
        warnings.append(RETRAIN)
    return Assignment(STANDARD_SPLITS, variants, groups, shares, warnings)


def _shortfall(variants: dict[str, Ints], shares: dict[str, float], groups: Ints) -> list[str]:
    """A sentence, if the groups are too large for the shares."""
    reached = (
        {split: float(np.mean(own == STANDARD_SPLITS.index(split))) for split in shares}
        for own in variants.values()
    )
    worst = max(reached, key=lambda own: max(abs(own[s] - shares[s]) for s in shares))
    if all(abs(worst[split] - shares[split]) <= TOLERANCE for split in shares):
        return []
    largest = int(np.bincount(groups).max())
    sizes = ", ".join(f"{split} {worst[split]:.0%} for {shares[split]:.0%}" for split in shares)
    return [
        f"The shares cannot be met, because groups stay whole, and the largest has "
        f"{counted(largest, 'page')} ({largest / len(groups):.0%}). The nearest found is {sizes}. "
        "A higher τ gives smaller groups."
    ]
