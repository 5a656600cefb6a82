"""What signals other than the audit's make of a new split."""

from typing import NamedTuple

import numpy as np

from templateleak_core.arrays import Ints
from templateleak_core.auditing.auditor import Auditor
from templateleak_core.auditing.result import Audit
from templateleak_core.auditing.second_opinion import (
    MATERIAL,
    QUICK_PAGES,
    checking_settings,
    checking_signal,
)
from templateleak_core.errors import InputError
from templateleak_core.progress import Progress
from templateleak_core.resplitting.strategies import Assignment
from templateleak_core.settings import Splitting
from templateleak_core.signals.registry import signal_named, usable_signals


class RemainingLeak(NamedTuple):
    signal: str
    finding: str

    @property
    def warning(self) -> str:
        return f"{self.finding} To part those too, group also by {self.signal}."


def clusters_by(auditor: Auditor, before: Audit, name: str, progress: Progress) -> Ints:
    """Each page's cluster, or -1, at that signal's default τ."""
    signal = signal_named(name)
    if lack := signal.lacks(auditor.dataset):
        raise InputError(f"The {name} signal needs {lack}.")
    return auditor.partition(checking_settings(before, signal), progress).clusters.labels


def remaining_leak(
    auditor: Auditor,
    before: Audit,
    splitting: Splitting,
    assignment: Assignment,
    progress: Progress,
) -> RemainingLeak | None:
    """What the Overview's check, or else the format's own signal, would still find."""
    signal = checking_signal(before) or usable_signals(before.dataset)[0]
    if len(before.dataset) > QUICK_PAGES or signal.name in (before.signal.name, *splitting.also):
        return None
    labels = clusters_by(auditor, before, signal.name, progress)
    splits = np.array([*assignment.names, ""])[next(iter(assignment.variants.values()))]
    reference, target = "train", "test" if "test" in splits else "valid"
    if splitting.strategy != "resplit" and before.roles:
        reference, target = before.roles.reference, before.roles.target
    trained, tested = (labels[(splits == split) & (labels >= 0)] for split in (reference, target))
    shared = int(np.isin(tested, trained).sum())
    if not shared or shared < MATERIAL * len(tested):
        return None
    return RemainingLeak(
        signal.name,
        f"By the {signal.name} signal, {shared:,} of {len(tested):,} pages of the new {target} "
        f"split ({shared / len(tested):.0%}) still share a template with {reference}.",
    )
