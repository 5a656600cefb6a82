"""Two pages for a reviewer, with nothing that gives away their score, names or splits."""

from templateleak_core.dataset import Dataset
from templateleak_core.settings import Grouping
from templateleak_core.signals.registry import signal_named
from templateleak_core.views import outlines, palette, sheets
from templateleak_core.views.sheets import Pen

_PENS = Pen(palette.SERIES[0], "outlined"), Pen(palette.SERIES[1], "outlined")


def blind_pair(dataset: Dataset, grouping: Grouping, pages: tuple[int, int], turn: int) -> str:
    """`turn` settles which page is on the left. assets/review.css blends the two."""
    left, right = pages[::-1] if (turn * 2654435761 >> 15) & 1 else pages
    signal = signal_named(grouping.signal)
    if signal.unit == "document":
        found = signal.compare(dataset, grouping, left, right)
        names = "Document A", "Document B"
        return outlines.side_by_side(found.first.outline, found.second.outline, names, marked=False)
    move = sheets.matrix(signal.lay_on(dataset, left, right))

    def pane(page: int, pen: Pen, name: str, style: str = "") -> str:
        layers = sheets.picture(dataset, page, sheets.LARGE) or sheets.wording(dataset, page)
        layers += sheets.boxes(dataset.page_boxes(page), pen)
        group = f'<g style="{style}">{layers}</g>'
        return f'<div class="pane">{sheets.sheet(dataset, page, name, [group])}</div>'

    panes = pane(left, _PENS[0], "Page A") + pane(right, _PENS[1], "Page B", f"--move:{move}")
    return f'<div class="panes" style="--first:{sheets.shape(dataset, left)}">{panes}</div>'
