"""A PDF's outline beside one of its pages, with that page's titles marked."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from templateleak_core.dataset import Title
from templateleak_core.formats import pdf
from templateleak_core.formats.base import PageSource
from templateleak_core.views import palette, sheets
from templateleak_core.views.galleries import detail
from templateleak_core.views.outlines import entry
from templateleak_core.views.sheets import Pen

_LISTED, _PADDING = 3000, np.array([-4, -2, 8, 4]) / 1000


def reader(path: Path, titles: Sequence[Title], page: int) -> str:
    """A title's choice is its page."""
    here = next((place for place, title in enumerate(titles) if title.page >= page), len(titles))
    start = max(min(here - _LISTED // 2, len(titles) - _LISTED), 0)
    entries = "".join(
        entry(title, "current" * (title.page == page), title.page)
        for title in titles[start : start + _LISTED]
    )
    source = PageSource(path.parent, path.name, page - 1, path.parent, None, False)
    if (image := pdf.image(source, sheets.LARGE)) is None:
        shown = detail(f"Page {page} cannot be drawn.")
    else:
        boxes = [title.box for title in titles if title.page == page and title.box]
        layers = [
            sheets.image_layer(sheets.encoded(image)),
            sheets.boxes(np.reshape(boxes, (-1, 4)) + _PADDING, Pen(palette.TITLE), "mark"),
        ]
        shown = sheets.paper(image.width / image.height, f"Page {page}", layers)
    outline = f'<nav aria-label="Outline">{entries}</nav>'
    return f'<div class="reader">{outline}<figure>{shown}</figure></div>'
