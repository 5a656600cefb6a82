"""The table of signals."""

from templateleak_core.dataset import Dataset
from templateleak_core.errors import InputError
from templateleak_core.formats.registry import FORMATS
from templateleak_core.signals import (
    aligned,
    business,
    combined,
    headings,
    image,
    layout,
    questions,
    text,
)
from templateleak_core.signals.base import Signal

SIGNALS: dict[str, Signal] = {
    module.SIGNAL.name: module.SIGNAL
    for module in (layout, questions, business, aligned, text, image, combined, headings)
}


def signal_named(name: str) -> Signal:
    if not isinstance(name, str) or name not in SIGNALS:
        raise InputError(f"signal must be one of {', '.join(SIGNALS)}, not {name!r}.")
    return SIGNALS[name]


def usable_signals(dataset: Dataset) -> list[Signal]:
    """The default first: one that suits the data set, or the one that papers use for its format."""
    usable = [signal for signal in SIGNALS.values() if signal.lacks(dataset) is None]
    usual = FORMATS[dataset.format].signal
    return sorted(usable, key=lambda signal: (not signal.suits(dataset), signal.name != usual))
