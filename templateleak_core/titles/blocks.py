"""Gather a page's lines into blocks: a paragraph, or a title with the lines that it wraps over."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

import msgspec

from templateleak_core.titles.layout import Line, PageLines, Segment, Style
from templateleak_core.titles.numbering import is_numbering, numbering, unnumbered

MAX_TITLE_LINES = 4
_LOOK_AHEAD = 12
"""How far on in the reading order to look for the line below a line."""
_UNFINISHED = re.compile(
    r"([,&/–-]|\b(of|and|the|to|for|in|on|or|by|with|de|des|du|et|la|le|les|à|au|aux|en|ou|sur))$",
    re.I,
)


class Block(msgspec.Struct, array_like=True):
    lines: list[Line]
    above: Line | None = None
    """The nearest line above on the page, whatever the reading order."""
    below: Line | None = None
    beside: list[Line] = []
    """The other lines in the row of the block's first line."""

    @property
    def text(self) -> str:
        return unwrap(line.text for line in self.lines)

    def segments(self) -> list[Segment]:
        return [segment for line in self.lines for segment in line.segments]


class Page(msgspec.Struct, array_like=True):
    """A page, with its blocks in reading order."""

    number: int
    width: float
    height: float
    blocks: list[Block]
    body: Style | None
    """The style of most of the page's prose, or None if it has under four lines of prose."""
    leading: float
    """The usual distance between that prose's baselines, in ems."""

    def segment_count(self) -> int:
        return sum(len(line.segments) for block in self.blocks for line in block.lines)


def unwrap(lines: Iterable[str]) -> str:
    """Join lines into one text, and rejoin the words that were hyphenated at a line's end."""
    text = ""
    for line in lines:
        if len(text) > 1 and text.endswith("-") and text[-2].isalpha():
            text = text[: -1 if line[:1].islower() else None] + line
        else:
            text = f"{text} {line}"
    return " ".join(text.split())


def is_prose(line: Line) -> bool:
    return len(line.text) > 35 and not line.style.monospace and not line.role


def in_capitals(text: str) -> bool:
    return sum(map(str.isupper, text)) > max(3 * sum(map(str.islower, text)), 2)


def is_centred(line: Line) -> bool:
    before, after = line.left - line.column[0], line.column[1] - line.right
    return before > 2 * line.style.size and abs(before - after) < 2 * line.style.size + before / 8


def group_into_blocks(page: PageLines) -> Page:
    lines, (above, below) = page.lines, _neighbours(page.lines)
    body, leading = _body_style(lines, below)
    rows: dict[int, list[Line]] = {}
    for line in lines:
        rows.setdefault(line.row, []).append(line)
    blocks, block_of = list[Block](), dict[int, Block]()
    for place, line in enumerate(lines):
        over = above.get(place)
        if (
            over is not None
            and below.get(over) == place
            and _wraps(lines[over], line, rows, body, leading)
        ):
            block = block_of[over]
            block.lines.append(line)
        else:
            beside = [other for other in rows[line.row] if other is not line]
            block = Block([line], None if over is None else lines[over], None, beside)
            blocks.append(block)
        block.below = lines[below[place]] if place in below else None
        block_of[place] = block
    return Page(page.number, page.width, page.height, blocks, body, leading)


def _neighbours(lines: Sequence[Line]) -> tuple[dict[int, int], dict[int, int]]:
    """Map each line's index to that of the line above it, and to that of the line below it."""
    above, below = dict[int, int](), dict[int, int]()
    for place, line in enumerate(lines):
        for later in range(place + 1, min(place + _LOOK_AHEAD, len(lines))):
            other = lines[later]
            if other.baseline > line.bottom and other.left < line.right and other.right > line.left:
                below[place] = later
                above[later] = place
                break
    # A short line above an indented one overlaps nothing, and is still the one above.
    for place, line in enumerate(lines[1:], 1):
        before = lines[place - 1]
        if before.baseline < line.top and before.column == line.column:
            if place - 1 not in below or lines[below[place - 1]].row > line.row:
                below[place - 1] = place if _alone(lines, place) else below.get(place - 1, place)
            if place not in above or lines[above[place]].row < before.row:
                above[place] = (
                    place - 1 if _alone(lines, place - 1) else above.get(place, place - 1)
                )
    return above, below


def _alone(lines: Sequence[Line], place: int) -> bool:
    """Return whether a line is the only one in its row."""
    return sum(line.row == lines[place].row for line in lines[max(place - 1, 0) : place + 2]) == 1


def _body_style(lines: Sequence[Line], below: dict[int, int]) -> tuple[Style | None, float]:
    """Return the page's `body` and `leading`."""
    styles = Counter(line.style for line in lines if is_prose(line) and not line.style.bold)
    if not styles or styles.most_common(1)[0][1] < 4:
        return None, 1.2
    body = styles.most_common(1)[0][0]
    steps = sorted(
        (lines[b].baseline - lines[a].baseline) / body.size
        for a, b in below.items()
        if lines[a].style == body == lines[b].style and is_prose(lines[a])
    )
    return body, min(steps[len(steps) // 3], 2.5) if steps else 1.2


def _wraps(
    a: Line, b: Line, rows: dict[int, list[Line]], body: Style | None, leading: float
) -> bool:
    """Return whether line `b` continues the paragraph or title of line `a`, above it."""
    one, two, em = a.style, b.style, a.style.size
    alike = one == two or a.segments[-1].style == b.segments[0].style
    same_size = abs(one.size - two.size) < em / 6
    inline_code = one.monospace != two.monospace and same_size and b.text[:1].islower()
    if a.role != b.role or not (alike or inline_code) or (one.bold != two.bold and not inline_code):
        return False
    if a.ruled == "under" and b.ruled == "over":  # Two rows of a table.
        return False
    large = em > 1.15 * (body.size if body else 11)
    display = large or (one.bold and in_capitals(a.text) and in_capitals(b.text))
    step = (b.baseline - a.baseline) / em
    if step > max(1.75 if display else 1.45, leading * 1.08) or is_numbering(a.text):
        return False
    if numbering(b.text) not in ("", "number") or (numbering(b.text) and numbering(a.text)):
        return False
    if _UNFINISHED.search(a.text) or (b.text[:1].islower() and not one.monospace):
        return True
    if (
        in_capitals(unnumbered(a.text)) != in_capitals(b.text)
        and min(len(a.text), len(b.text)) > 12
    ):
        return False
    if (
        display
        and one == two
        and not one.monospace
        and step < 1.65
        and -em / 4 < b.left - a.left < 2 * em
    ):
        return True  # Display type is broken by hand, wherever it looks best.
    # Otherwise the text wrapped if b's first word would not have fitted at the end of a.
    after = [c.left for c in (*rows[a.row], *rows[b.row]) if c.left > max(a.right, b.right)]
    start, end = a.column[0], min(after, default=a.column[1])
    word_width = (b.right - b.left) * (len(b.text.split()[0]) + 1) / len(b.text)
    room = end - a.right + (a.left - start) * is_centred(a)
    centred = abs(a.left + a.right - b.left - b.right) < em and a.left > start + 2 * em
    no_room = room < word_width + (end - start) * (0.3 if large else 0.1)
    return no_room or (centred and (large or in_capitals(a.text)))
