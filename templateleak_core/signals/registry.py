"""The table of signals."""

from templateleak_core.errors import InputError
from templateleak_core.signals import layout
from templateleak_core.signals.base import Signal

SIGNALS = {signal.name: signal for signal in (layout.SIGNAL,)}


def signal_named(name: str) -> Signal:
    if name not in SIGNALS:
        raise InputError(f"signal must be {' or '.join(SIGNALS)}, not {name!r}.")
    return SIGNALS[name]
