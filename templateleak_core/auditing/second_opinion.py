"""Check an audit with a signal that holds on scans."""

from dataclasses import dataclass, replace

from templateleak_core.auditing.auditor import Auditor
from templateleak_core.auditing.options import with_signal
from templateleak_core.auditing.result import Audit
from templateleak_core.auditing.slices import Overlap
from templateleak_core.progress import Progress
from templateleak_core.settings import Settings
from templateleak_core.signals.base import Signal
from templateleak_core.signals.registry import SIGNALS
from templateleak_core.workspace.hub import Repository

QUICK_PAGES = 2000
"""Above this, no picture or text layer is read unasked."""
_LITTLE, _REPEATED, MATERIAL = 0.05, 0.25, 0.05


@dataclass(frozen=True)
class SecondOpinion:
    signal: Signal
    overlap: Overlap | None

    def finds_more(self, result: Audit) -> bool:
        """Five points of the pages that were audited, or anything where they were none."""
        found, own = self.overlap.overlap_pages if self.overlap else 0, result.overlap
        if own is None:
            return found > 0
        return found - own.overlap_pages >= MATERIAL * own.test_pages

    def overrules(self, result: Audit) -> bool:
        """It finds so much more that the audit's own figure would mislead: twice as much."""
        if self.overlap is None or not self.finds_more(result):
            return False
        return result.overlap is None or self.overlap.fraction >= 2 * result.overlap.fraction


def checking_signal(result: Audit) -> Signal | None:
    """`aligned`; or `combined`, which is slower, where the signal seems to see nothing.

    None if the audit needs no check, or the data set allows none.
    """
    dataset = result.dataset
    if result.signal.robust or result.roles is None:
        return None
    # A mirror's pictures would have to be downloaded.
    quick = len(dataset) <= QUICK_PAGES and Repository.mirrored_in(dataset.root) is None
    signal = SIGNALS["combined" if quick and _seems_blind(result) else "aligned"]
    return None if signal.lacks(dataset) else signal


def finds_little(result: Audit) -> bool:
    return result.overlap is None or result.overlap.fraction < _LITTLE


def _seems_blind(result: Audit) -> bool:
    """A fixed split has no overlap either, but the signal sees templates among its own pages."""
    assert result.roles is not None
    counts = result.clusters.count(result.roles.pages(result.dataset)[1] & result.units)
    return finds_little(result) and counts[counts > 1].sum() <= _REPEATED * counts.sum()


def checking_settings(result: Audit, signal: Signal) -> Settings:
    """They depend on nothing that the sliders change."""
    own = with_signal(result.settings, result.dataset, signal)
    return replace(own, grouping=replace(own.grouping, linkage="single"), permutations=1, seed=0)


def second_opinion(
    auditor: Auditor, settings: Settings, signal: Signal, progress: Progress
) -> SecondOpinion:
    return SecondOpinion(signal, auditor.overlap(settings, progress))
