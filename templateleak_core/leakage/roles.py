"""Choose which split is tested (the target), and which it is tested against (the reference)."""

from dataclasses import dataclass

from templateleak_core._runtime.arrays import Flags
from templateleak_core._runtime.messages import InputError
from templateleak_core.datasets.dataset import UNASSIGNED, Dataset
from templateleak_core.datasets.split_names import split_named


@dataclass(frozen=True)
class SplitRoles:
    """Two split names: a model trains on the reference, and is scored on the target."""

    reference: str
    target: str

    def pages(self, dataset: Dataset) -> tuple[Flags, Flags]:
        """Return masks of the reference split's pages and of the target split's."""
        splits, index = dataset.page_splits, dataset.splits.index
        return splits == index(self.reference), splits == index(self.target)


def choose_roles(
    dataset: Dataset, reference: str | None, target: str | None
) -> tuple[SplitRoles | None, list[str]]:
    """Return the two splits, or None if there are not two, and warnings about the choice.

    A split that is not named defaults to train or test, or else to the best substitute.
    """
    reference, target = _find_split(dataset, reference), _find_split(dataset, target)
    if reference is not None and reference == target:
        raise InputError(f"The reference and the target are both {target}; they must differ.")
    free = [split for split in dataset.splits if split not in (UNASSIGNED, reference, target)]
    warnings = []
    if reference is None and "train" in free:
        reference = "train"
        free.remove(reference)
    if target is None and free:
        target = next((split for split in ("test", "valid") if split in free), free[-1])
        free.remove(target)
        if "test" not in dataset.splits:
            warnings.append(f"There is no test split, so {target} is audited instead.")
    if reference is None and free:
        reference = free[0]
        if "train" not in dataset.splits:
            warnings.append(f"There is no train split, so {reference} is the reference.")
    if reference is None or target is None:
        only = reference or target
        cause = f"only {only} has pages" if only else "no page is in a split"
        return None, [
            f"There are not two splits to compare: {cause}. Pages are clustered, but no overlap is "
            "measured. Name folders or files train and test, or give a document,split CSV."
        ]
    return SplitRoles(reference, target), warnings


def scored_split(dataset: Dataset, reference: str | None, target: str | None) -> str:
    """Return the split that models are scored on, even if it is the data set's only one."""
    roles, _ = choose_roles(dataset, reference, target)
    named = [split for split in dataset.splits if split != UNASSIGNED]
    return roles.target if roles else _find_split(dataset, target) or (named or dataset.splits)[-1]


def _find_split(dataset: Dataset, name: str | None) -> str | None:
    if name is None or name in dataset.splits:
        return name
    if (standard := split_named(name)) in dataset.splits:
        return standard
    raise InputError(f"There is no split named {name}. The splits are {', '.join(dataset.splits)}.")
