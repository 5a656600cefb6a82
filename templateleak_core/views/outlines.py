"""Outlines as HTML: two side by side, with their shared headings level, or one beside its pages."""

from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from html import escape
from itertools import zip_longest

from templateleak_core.dataset import Title
from templateleak_core.signals.base import Heading
from templateleak_core.views import palette, sheets
from templateleak_core.views.galleries import keys, name_line
from templateleak_core.views.sheets import Pen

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
            sheets.key(Pen(palette.RIGHT), "in both documents"),
            sheets.key(Pen(palette.DIFFERING), "in one only"),
            sheets.key(Pen(palette.GREY, "outlined"), "ignored, as a name or a date"),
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
