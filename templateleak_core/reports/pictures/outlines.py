"""A PDF's outline beside one of its pages, with that page's titles marked."""

from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from html import escape
from itertools import zip_longest
from pathlib import Path

import numpy as np

from templateleak_core.datasets.dataset import Title
from templateleak_core.datasets.formats import pdf
from templateleak_core.datasets.page_source import PageSource
from templateleak_core.reports import palette
from templateleak_core.reports.pictures import drawing
from templateleak_core.reports.pictures.drawing import Pen
from templateleak_core.reports.pictures.galleries import detail, keys, name_line
from templateleak_core.similarity.signals.base import Heading

# MERGED: Outlines as HTML: two side by side, with their shared headings level, or one beside its
# MERGED: pages.

MOST_ROWS, _DEEPEST = 1500, 6


def side_by_side(
    first: Sequence[Heading],
    second: Sequence[Heading],
    names: Sequence[str],
    most: int = MOST_ROWS,
    *,
    marked: bool,
) -> str:
    """Unless `marked`, nothing shows which headings are shared."""
    rows = list(_level(first, second) if marked else zip_longest(first, second))
    cells = "".join(_cell(own, marked) for row in rows[:most] for own in row)
    more = f"<p>and {len(rows) - most:,} more</p>" * (len(rows) > most)
    legend = keys(
        [
            drawing.key(Pen(palette.RIGHT), "in both documents"),
            drawing.key(Pen(palette.DIFFERING), "in one only"),
            drawing.key(Pen(palette.GREY, "outlined"), "ignored, as a name or a date"),
        ]
    )
    colours = f"--shared:{palette.RIGHT};--differing:{palette.DIFFERING}"
    return legend * marked + (
        f'<div class="outlines" style="{colours}" tabindex="0">'
        f"{''.join(map(name_line, names))}{cells}{more}</div>"
    )


def entry(title: Title, look: str = "", choice: object = None) -> str:
    """With a choice, it is a button that reports it."""
    tag, chosen = ("div", "") if choice is None else ("button", f' data-choice="{choice}"')
    chosen += f' data-top="{title.box[1]:.3f}"' if title.box and chosen else ""
    return (
        f'<{tag} class="entry {look}" style="--depth:{min(title.depth, _DEEPEST) - 1}"{chosen}>'
        f"<span>{escape(title.text)}</span><i>{title.page}</i></{tag}>"
    )


def _level(
    first: Sequence[Heading], second: Sequence[Heading]
) -> Iterator[tuple[Heading | None, Heading | None]]:
    a, b = ([own.wording for own in side[:MOST_ROWS]] for side in (first, second))
    for _, i, j, k, m in SequenceMatcher(None, a, b, autojunk=False).get_opcodes():
        yield from zip_longest(first[i:j], second[k:m])
    yield from zip_longest(first[MOST_ROWS:], second[MOST_ROWS:])


def _cell(heading: Heading | None, marked: bool) -> str:
    if heading is None:
        return "<div></div>"
    look = "shared" if heading.shared else "differing" if heading.wording else "ignored"
    return entry(heading.title, look * marked)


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
    if (image := pdf.image(source, drawing.LARGE)) is None:
        shown = detail(f"Page {page} cannot be drawn.")
    else:
        boxes = [title.box for title in titles if title.page == page and title.box]
        layers = [
            drawing.image_layer(drawing.encoded(image)),
            drawing.boxes(np.reshape(boxes, (-1, 4)) + _PADDING, Pen(palette.TITLE), "mark"),
        ]
        shown = drawing.paper(image.width / image.height, f"Page {page}", layers)
    outline = f'<nav aria-label="Outline">{entries}</nav>'
    return f'<div class="reader">{outline}<figure>{shown}</figure></div>'
