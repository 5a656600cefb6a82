"""Which split is tested, and against which."""

from dataclasses import dataclass

from templateleak_core._runtime.arrays import Flags, Ints
from templateleak_core._runtime.errors import InputError
from templateleak_core._runtime.phrases import counted, listed
from templateleak_core.datasets.dataset import UNASSIGNED, Dataset
from templateleak_core.datasets.split_names import split_named

UNREAD = "A file crashed or hung its reader"
_MANY_BOXES = 0.1


@dataclass(frozen=True)
class Roles:
    """The reference is what a model trains on, and the target is what it is scored on."""

    reference: str
    target: str

    def pages(self, dataset: Dataset) -> tuple[Flags, Flags]:
        """The reference's pages and the target's."""
        splits = dataset.page_splits
        return (
            splits == dataset.splits.index(self.reference),
            splits == dataset.splits.index(self.target),
        )


def choose_roles(
    dataset: Dataset, reference: str | None, target: str | None
) -> tuple[Roles | None, list[str]]:
    """Fill in what the user left open: train against test, or the nearest with a warning."""
    reference, target = _known(dataset, reference), _known(dataset, target)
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
    return Roles(reference, target), warnings


def scored_split(dataset: Dataset, reference: str | None, target: str | None) -> str:
    """The target; or, where there is nothing to compare it with, the split that there is."""
    roles, _ = choose_roles(dataset, reference, target)
    named = [split for split in dataset.splits if split != UNASSIGNED]
    return roles.target if roles else _known(dataset, target) or (named or dataset.splits)[-1]


def unshared_classes(dataset: Dataset, roles: Roles) -> list[str]:
    """A warning if many of the target's boxes can match nothing, whatever their layout."""
    counts = dataset.class_counts
    alone = counts[roles.target][(counts[roles.reference] == 0) & (counts[roles.target] > 0)]
    share = alone.sum() / max(counts[roles.target].sum(), 1)
    if share < _MANY_BOXES:
        return []
    return [
        f"{share:.0%} of the boxes in {roles.target} have a class that {roles.reference} lacks: "
        f"{listed(alone.index, len(alone))}. Boxes match only within a class, so if these are "
        "other names for the same classes, the overlap is too low."
    ]


def uncompared_pages(dataset: Dataset, roles: Roles, comparable: Flags, signal: str) -> list[str]:
    """A warning for each split in which many pages have boxes that the signal cannot see."""
    boxed, warnings = dataset.box_counts > 0, []
    for split, pages in zip((roles.reference, roles.target), roles.pages(dataset), strict=True):
        left_out, total = int((pages & boxed & ~comparable).sum()), int((pages & boxed).sum())
        if left_out > _MANY_BOXES * total:
            warnings.append(
                f"The {signal} signal has nothing to compare on {left_out:,} of the {total:,} "
                f"annotated pages of {split}, so they are left out."
            )
    return warnings


def unread_pages(dataset: Dataset, pages: Ints) -> list[str]:
    if not len(pages):
        return []
    names = listed(map(dataset.page_name, pages), len(pages))
    return [f"{UNREAD} for {counted(len(pages), 'page')}, which lack a picture or text: {names}."]


def _known(dataset: Dataset, name: str | None) -> str | None:
    if name is None or name in dataset.splits:
        return name
    if (standard := split_named(name)) in dataset.splits:
        return standard
    raise InputError(f"There is no split named {name}. The splits are {', '.join(dataset.splits)}.")
