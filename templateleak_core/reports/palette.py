"""One colour per split and per slice, distinct for colour-blind readers and in both themes."""

from collections.abc import Sequence

from templateleak_core.datasets.dataset import UNASSIGNED

GREY, INK = "#8A94A0", "#1B2430"
OVERLAP, NOVEL = "#C73E8B", "#5FB0B7"
RIGHT, WRONG = "#0072B2", "#D55E00"
ACCENT = "#8E72D9"
"""For whatever is neither a split nor a slice: a cut-off, a gap, the bin grid."""
TITLE = "#F2B600"
DIFFERING = "#FFE14D"
SHARED_WORD = "#00B894"
SERIES = ("#7B61C9", "#B08A00", "#44AA99", "#AA4499", "#999933", "#CC6677", "#56B4E9", "#882255")
"""For classes, signals, and splits other than train, valid and test."""

_SPLITS = {"train": "#1F7FC4", "valid": "#009E73", "test": "#E8710A", UNASSIGNED: GREY}


def split_colour(split: str, splits: Sequence[str]) -> str:
    return _SPLITS.get(split) or series_colour(splits.index(split))


def series_colour(index: int) -> str:
    """Return a colour of `SERIES`. They repeat once they run out."""
    return SERIES[index % len(SERIES)]


def translucent(colour: str, opacity: float) -> str:
    red, green, blue = bytes.fromhex(colour[1:])
    return f"rgba({red},{green},{blue},{opacity})"
