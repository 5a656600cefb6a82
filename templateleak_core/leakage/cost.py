"""Notice, before it starts, that an audit would take long, and find settings that would not."""

from dataclasses import dataclass, replace

from templateleak_core._runtime.phrases import duration
from templateleak_core.leakage.auditor import Auditor
from templateleak_core.leakage.settings import Settings
from templateleak_core.similarity.settings import (
    DEFAULT_BINS,
)
from templateleak_core.similarity.signals.registry import signal_named

LONG_SECONDS = 30.0


@dataclass(frozen=True)
class Cost:
    seconds: float
    cheaper: Settings | None = None
    change: str = ""
    """What the cheaper settings are: "B = 32"."""

    @property
    def sentence(self) -> str:
        offer = f" It would be much quicker with {self.change}." if self.cheaper else ""
        return f"These settings will take roughly {duration(self.seconds)} on two cores.{offer}"


def high_cost(auditor: Auditor, settings: Settings) -> Cost | None:
    """Another signal is never offered, since it may be quicker only because it sees less."""
    if (seconds := auditor.seconds(settings)) < LONG_SECONDS:
        return None
    grouping, signal = settings.grouping, signal_named(settings.grouping.signal)
    offers = {
        "the exact method": replace(
            settings, grouping=replace(grouping, method="exact", verify=True)
        ),
        f"B = {DEFAULT_BINS}": replace(settings, grouping=replace(grouping, bins=DEFAULT_BINS)),
        f"no τ below {signal.floor:g}": replace(
            settings,
            tau=max(settings.tau, signal.floor),
            sweep=[max(tau, signal.floor) for tau in settings.sweep],
        ),
    }
    for change, cheaper in offers.items():
        if auditor.seconds(cheaper) < max(LONG_SECONDS / 2, seconds / 10):
            return Cost(seconds, cheaper, change)
    return Cost(seconds)
