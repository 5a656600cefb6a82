"""Document outlines as HTML: two side by side, or one beside a page of its PDF."""

from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from html import escape
from itertools import zip_longest
from pathlib import Path

import numpy as np

from templateleak_core.datasets.dataset import Title
from templateleak_core.datasets.opening import open_page
from templateleak_core.datasets.page_source import PageSource
from templateleak_core.reports import palette
from templateleak_core.reports.pictures import drawing
from templateleak_core.reports.pictures.drawing import Pen
from templateleak_core.reports.pictures.galleries import detail, name_line
from templateleak_core.similarity.signals.base import Heading

MAX_ROWS, _MAX_DEPTH, _MAX_ENTRIES = 1500, 6, 3000
_PADDING = np.array([-4, -2, 8, 4]) / 1000
"""Added to a title's (x, y, width, height), so that its mark does not touch the letters."""
_LEGEND = (
    (Pen(palette.RIGHT), "in both documents"),
    (Pen(palette.DIFFERING), "in one only"),
    (Pen(palette.GREY, "outlined"), "ignored, as a name or a date"),
)


def side_by_side(
    first: Sequence[Heading],
    second: Sequence[Heading],
    names: Sequence[str],
    max_rows: int = MAX_ROWS,
    *,
    marked: bool,
) -> str:
    """Return two outlines as columns. If `marked`, shared headings are lined up and coloured."""
    rows = list(_aligned_rows(first, second) if marked else zip_longest(first, second))
    cells = "".join(_cell(heading, marked) for row in rows[:max_rows] for heading in row)
    more = f"<p>and {len(rows) - max_rows:,} more</p>" if len(rows) > max_rows else ""
    colours = f"--shared:{palette.RIGHT};--differing:{palette.DIFFERING}"
    return (drawing.legend(_LEGEND) if marked else "") + (
        f'<div class="outlines" style="{colours}" tabindex="0">'
        f"{''.join(map(name_line, names))}{cells}{more}</div>"
    )


def reader(path: Path, titles: Sequence[Title], page: int) -> str:
    """Return a PDF's outline beside page `page` (from 1), with that page's titles marked."""
    here = next((place for place, title in enumerate(titles) if title.page >= page), len(titles))
    start = max(min(here - _MAX_ENTRIES // 2, len(titles) - _MAX_ENTRIES), 0)
    entries = "".join(
        _entry(title, "current" if title.page == page else "", button=True)
        for title in titles[start : start + _MAX_ENTRIES]
    )
    source = PageSource(path.parent, path.name, page - 1, path.parent, None, False)
    if (image := open_page(source, drawing.LARGE)) is None:
        shown = detail(f"Page {page} cannot be drawn.")
    else:
        boxes = [title.box for title in titles if title.page == page and title.box]
        layers = [
            drawing.image_layer(drawing.jpeg_base64(image)),
            drawing.boxes(np.reshape(boxes, (-1, 4)) + _PADDING, Pen(palette.TITLE), "mark"),
        ]
        shown = drawing.svg(drawing.aspect_ratio(*image.size), f"Page {page}", layers)
    outline = f'<nav aria-label="Outline">{entries}</nav>'
    return f'<div class="reader">{outline}<figure>{shown}</figure></div>'


def _entry(title: Title, css: str, *, button: bool = False) -> str:
    """Return one line of an outline. A click on a button sends its page to the dashboard."""
    tag, data = ("button", f' data-choice="{title.page}"') if button else ("div", "")
    data += f' data-top="{title.box[1]:.3f}"' if title.box and button else ""
    return (
        f'<{tag} class="entry {css}" style="--depth:{min(title.depth, _MAX_DEPTH) - 1}"{data}>'
        f"<span>{escape(title.text)}</span><i>{title.page}</i></{tag}>"
    )


def _aligned_rows(
    first: Sequence[Heading], second: Sequence[Heading]
) -> Iterator[tuple[Heading | None, Heading | None]]:
    a, b = ([heading.wording for heading in side[:MAX_ROWS]] for side in (first, second))
    for _, i, j, k, m in SequenceMatcher(None, a, b, autojunk=False).get_opcodes():
        yield from zip_longest(first[i:j], second[k:m])
    yield from zip_longest(first[MAX_ROWS:], second[MAX_ROWS:])


def _cell(heading: Heading | None, marked: bool) -> str:
    if heading is None:
        return "<div></div>"
    css = "shared" if heading.shared else "differing" if heading.wording else "ignored"
    return _entry(heading.title, css if marked else "")
