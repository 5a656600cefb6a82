"""Plan the study's two experiments: which pages each of their runs trains and tests on.

*Resampled* compares the official splits with new ones that share no template. *Withheld* keeps the
test split, and drops from training either some of its templates or as many unrelated documents.
"""

from collections.abc import Sequence

import msgspec
import numpy as np

from templateleak_core._runtime.arrays import Flags, Ints
from templateleak_core._runtime.messages import InputError, Progress, counted
from templateleak_core.datasets.split_names import STANDARD_SPLITS
from templateleak_core.experiments.settings import EXPERIMENTS, StudySettings
from templateleak_core.experiments.training.runs import Run, validation_part
from templateleak_core.leakage.auditor import Auditor
from templateleak_core.leakage.groups import same_source_labels, whole_documents
from templateleak_core.leakage.options import with_single_linkage
from templateleak_core.leakage.resplitting.resplit import plan_resplit
from templateleak_core.leakage.resplitting.strategies import RETRAIN_WARNING
from templateleak_core.leakage.result import Audit
from templateleak_core.leakage.roles import SplitRoles
from templateleak_core.leakage.settings import Settings, Splitting
from templateleak_core.similarity.matching.forest import merge_labels

RESAMPLED, WITHHELD = EXPERIMENTS
ARMS = {RESAMPLED: ("official", "resampled"), WITHHELD: ("with", "without")}
"""Each experiment's arms: the one that trains on its test pages' templates, then the other."""


class Draw(msgspec.Struct, frozen=True):
    templates: int
    documents: int
    """The number that each arm drops from training."""
    pages: list[int]
    """The test pages with a drawn template."""


class Design(msgspec.Struct, frozen=True):
    """The plan of one experiment."""

    experiment: str
    roles: SplitRoles
    grouping: str
    """The audit's grouping in words, from `describe_grouping`."""
    seed: int
    runs: list[Run]
    groups: list[int]
    """Each page's group. Pages that share a template or a document share a group."""
    draws: list[Draw] = []
    novel: list[int] = []
    warnings: list[str] = []


def design_experiments(
    auditor: Auditor,
    settings: Settings,
    study_settings: StudySettings,
    experiments: Sequence[str],
    progress: Progress,
) -> tuple[list[Design], list[str]]:
    """Return the designs that the data allows, and the reasons why it forbids the others.

    It is an error if it allows none. Clusters are always connected components here, since another
    linkage can separate a page from its twin.
    """
    audit, designs, reasons = auditor.audit(with_single_linkage(settings), progress), [], []
    if audit.roles is None or audit.overlap is None:
        raise InputError("A study needs a training and a test split with pages to compare.")
    for experiment in experiments:
        try:
            if experiment == RESAMPLED:
                designs.append(_design_resampled(auditor, audit, study_settings.runs, progress))
            else:
                designs.append(_design_withheld(audit, study_settings.draws, progress))
        except InputError as error:
            reasons.append(f"The {experiment} experiment cannot be run. {error}")
    if not designs:
        raise InputError(" ".join(reasons))
    return designs, reasons


def describe_grouping(audit: Audit) -> str:
    """Describe the audit's grouping, in words that differ whenever the clusters may."""
    applied = sum(map(audit.applies, audit.settings.corrections.entries))
    return audit.grouping_text() + f", {counted(applied, 'correction')}" * bool(applied)


def _design_resampled(auditor: Auditor, audit: Audit, count: int, progress: Progress) -> Design:
    """Both arms train and validate on all that they do not test on, so their sizes are alike."""
    assert audit.roles is not None
    dataset, seed = audit.dataset, audit.settings.seed
    _, tested = audit.roles.pages(dataset)
    shares = (("train", 1 - float(tested.mean())), ("test", float(tested.mean())))
    splitting = Splitting(shares=shares, validation_splits=True)
    resplit = plan_resplit(auditor, audit.settings, splitting, progress)
    runs, (official, resampled) = [], ARMS[RESAMPLED]
    for number, splits in enumerate(list(resplit.assignment.by_fold.values())[:count], 1):
        valid = validation_part(dataset, ~tested, number, seed)
        runs.append(Run.of(official, number, seed, ~tested & ~valid, valid, tested))
        parts = (splits == index for index in range(len(STANDARD_SPLITS)))
        runs.append(Run.of(resampled, number, seed, *parts))
    warnings = [warning for warning in resplit.assignment.warnings if warning != RETRAIN_WARNING]
    groups = resplit.assignment.groups.tolist()
    return Design(
        RESAMPLED, audit.roles, describe_grouping(audit), seed, runs, groups, warnings=warnings
    )


def _design_withheld(audit: Audit, count: int, progress: Progress) -> Design:
    """The arms of a draw share their validation pages, their seed and all other training pages."""
    assert audit.roles is not None and audit.slices is not None
    dataset, seed, slices = audit.dataset, audit.settings.seed, audit.slices
    if not (slices.overlap.any() and slices.novel.any()):
        missing = "novel" if slices.overlap.any() else "overlap"
        raise InputError(f"Withholding templates needs both slices: there is no {missing} page.")
    groups = merge_labels(
        [audit.clusters.labels, *same_source_labels(dataset, audit.cached, progress)]
    )
    trained, tested = audit.roles.pages(dataset)
    _, first = np.unique(whole_documents(dataset)[trained], return_index=True)
    sizes = np.bincount(groups[trained][first], minlength=groups.max() + 1)
    shared = np.unique(groups[slices.overlap])
    unrelated = np.setdiff1d(np.flatnonzero(sizes), groups[tested])
    runs, draws = [], []
    for number in range(1, count + 1):
        drawn, control = draw_templates(
            sizes, shared, unrelated, np.random.default_rng([seed, number])
        )
        in_drawn, in_control = (np.isin(groups, chosen) for chosen in (drawn, control))
        valid = validation_part(dataset, trained & ~in_drawn & ~in_control, number, seed)
        for arm, dropped in zip(ARMS[WITHHELD], (in_control, in_drawn), strict=True):
            runs.append(Run.of(arm, number, seed, trained & ~dropped & ~valid, valid, tested))
        draws.append(Draw(len(drawn), int(sizes[drawn].sum()), _rows(in_drawn & slices.overlap)))
    large_groups = shared[sizes[shared] > sizes[unrelated].sum() // 2]
    too_large = np.isin(groups, large_groups) & slices.overlap
    warning = (
        f"The templates of {counted(int(too_large.sum()), 'overlap page')} have too many training "
        "documents to be drawn, so the effect says nothing of them."
    )
    warnings = [warning] * bool(too_large.any())
    roles, grouping, novel = audit.roles, describe_grouping(audit), _rows(slices.novel)
    return Design(WITHHELD, roles, grouping, seed, runs, groups.tolist(), draws, novel, warnings)


def draw_templates(
    sizes: Ints, shared: Ints, unrelated: Ints, rng: np.random.Generator
) -> tuple[list[int], list[int]]:
    """Draw shared groups to withhold, and unrelated groups with exactly as many documents.

    `sizes` is each group's number of training documents. A draw has at most half as many as all the
    unrelated groups together.
    """
    budget, order = int(sizes[unrelated].sum()) // 2, rng.permutation(unrelated).tolist()
    # Bit n of sums[k] says whether some of the first k unrelated groups have n documents.
    sums = [1]
    for group in order:
        sums.append((sums[-1] | sums[-1] << int(sizes[group])) & ((2 << budget) - 1))
        if sums[-1].bit_count() > budget:
            break
    drawn, total = [], 0
    for group in rng.permutation(shared).tolist():
        if sums[-1] >> (total + int(sizes[group])) & 1:
            drawn.append(group)
            total += int(sizes[group])
    if not drawn:
        raise InputError(
            f"Only {counted(int(sizes[unrelated].sum()), 'training document')} are unrelated to "
            "the test split: too few to offset any shared template. A higher τ gives more."
        )
    control = []
    for place in reversed(range(len(sums) - 1)):
        if not sums[place] >> total & 1:
            control.append(order[place])
            total -= int(sizes[order[place]])
    return drawn, control


def _rows(pages: Flags) -> list[int]:
    return [int(page) for page in np.flatnonzero(pages)]
