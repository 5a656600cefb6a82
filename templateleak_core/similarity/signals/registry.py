"""The table of signals. CONTRIBUTING.md has the steps for adding one."""

from templateleak_core._runtime.messages import InputError
from templateleak_core.datasets.dataset import Dataset
from templateleak_core.similarity.signals import (
    aligned,
    business,
    combined,
    given,
    headings,
    image,
    layout,
    questions,
    text,
    wording,
)
from templateleak_core.similarity.signals.base import Signal
from templateleak_core.similarity.signals.evidence import evidence_of

SIGNALS: dict[str, Signal] = {
    module.SIGNAL.name: module.SIGNAL
    for module in (combined, layout, wording, aligned, text, image, questions, business, headings)
}
"""Every signal by name, in the order that menus list them. The default is first."""
GIVEN_SIGNALS = {signal.name: signal for signal in (given.EMBEDDINGS, given.TEMPLATES)}
"""The signals that the Python API's options of the same names choose. No menu lists them."""


def signal_named(name: str) -> Signal:
    if isinstance(name, str) and name in GIVEN_SIGNALS:
        return GIVEN_SIGNALS[name]
    if not isinstance(name, str) or name not in SIGNALS:
        raise InputError(f"signal must be one of {', '.join(SIGNALS)}, not {name!r}.")
    return SIGNALS[name]


def usable_signals(dataset: Dataset) -> list[Signal]:
    """Return the signals that have something to compare in this data set, the default first."""
    return [signal for signal in SIGNALS.values() if signal.missing_input(dataset) is None]


def paper_signal(dataset: Dataset) -> Signal | None:
    """Return the signal that the papers use for such a data set, or None if none applies."""
    signal = SIGNALS[dataset.paper_signal]
    if headings.missing_input(dataset) is None and headings.suits(dataset):
        # It is worth finding the headings only where the default has found them already.
        return headings.SIGNAL if evidence_of(dataset).has_headings.any() else None
    if signal.missing_input(dataset) is None and signal is not layout.SIGNAL:
        return signal
    return layout.SIGNAL if dataset.has_boxes else None
