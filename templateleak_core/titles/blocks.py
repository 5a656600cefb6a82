"""Gather a page's lines into blocks: a paragraph, or a title with the lines that it wraps over."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

import msgspec

from templateleak_core.titles.layout import Line, Sheet, Style
from templateleak_core.titles.numbering import is_label, numbering, unnumbered

_SEARCHED = 12
"""How many lines on to look for the one below."""
_UNFINISHED = re.compile(
    r"([,&/–-]|\b(of|and|the|to|for|in|on|or|by|with|de|des|du|et|la|le|les|à|au|aux|en|ou|sur))$",
    re.I,
)


class Block(msgspec.Struct, array_like=True):
    lines: list[Line]
    above: Line | None = None
    """The nearest on the page, whatever the reading order."""
    below: Line | None = None
    beside: list[Line] = []
    """The others in its first line's row."""

    @property
    def text(self) -> str:
        return unwrapped(line.text for line in self.lines)


class Page(msgspec.Struct, array_like=True):
    number: int
    width: float
    height: float
    blocks: list[Block]
    body: Style | None
    """That of most of its prose, if it has much."""
    leading: float
    """The usual distance between that prose's baselines, in ems."""


def unwrapped(lines: Iterable[str]) -> str:
    text = ""
    for line in lines:
        if len(text) > 1 and text.endswith("-") and text[-2].isalpha():
            text = text[: -1 if line[:1].islower() else None] + line
        else:
            text = f"{text} {line}"
    return " ".join(text.split())


def is_prose(line: Line) -> bool:
    return len(line.text) > 35 and not line.style.fixed and not line.role


def in_capitals(text: str) -> bool:
    return sum(map(str.isupper, text)) > max(3 * sum(map(str.islower, text)), 2)


def page_of(sheet: Sheet) -> Page:
    lines, below, above = sheet.lines, dict[int, int](), dict[int, int]()
    for place, line in enumerate(lines):
        for later in range(place + 1, min(place + _SEARCHED, len(lines))):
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
    body, leading = _body(lines, below)
    rows: dict[int, list[Line]] = {}
    for line in lines:
        rows.setdefault(line.row, []).append(line)
    blocks, owners = list[Block](), dict[int, Block]()
    for place, line in enumerate(lines):
        over = above.get(place)
        if (
            over is not None
            and below.get(over) == place
            and _wraps(lines[over], line, rows, body, leading)
        ):
            owners[place] = owners[over]
            owners[place].lines.append(line)
        else:
            beside = [other for other in rows[line.row] if other is not line]
            owners[place] = Block([line], None if over is None else lines[over], None, beside)
            blocks.append(owners[place])
        owners[place].below = lines[below[place]] if place in below else None
    return Page(sheet.number, sheet.width, sheet.height, blocks, body, leading)


def is_centred(line: Line) -> bool:
    before, after = line.left - line.column[0], line.column[1] - line.right
    return before > 2 * line.style.size and abs(before - after) < 2 * line.style.size + before / 8


def _alone(lines: Sequence[Line], place: int) -> bool:
    return sum(line.row == lines[place].row for line in lines[max(place - 1, 0) : place + 2]) == 1


def _body(lines: Sequence[Line], below: dict[int, int]) -> tuple[Style | None, float]:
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
    """Whether the second line goes on with the first."""
    one, two, em = a.style, b.style, a.style.size
    alike = one == two or a.segments[-1].style == b.segments[0].style
    coded = (one.fixed != two.fixed) and abs(one.size - two.size) < em / 6 and b.text[:1].islower()
    if a.role != b.role or not (alike or coded) or (one.bold != two.bold and not coded):
        return False
    if a.ruled == "under" and b.ruled == "over":  # Two rows of a table.
        return False
    large = em > 1.15 * (body.size if body else 11)
    display = large or (one.bold and in_capitals(a.text) and in_capitals(b.text))
    step = (b.baseline - a.baseline) / em
    if step > max(1.75 if display else 1.45, leading * 1.08) or is_label(a.text):
        return False
    if numbering(b.text) not in ("", "number") or (numbering(b.text) and numbering(a.text)):
        return False
    if _UNFINISHED.search(a.text) or (b.text[:1].islower() and not one.fixed):
        return True
    if (
        in_capitals(unnumbered(a.text)) != in_capitals(b.text)
        and min(len(a.text), len(b.text)) > 12
    ):
        return False
    if (
        display
        and one == two
        and not one.fixed
        and step < 1.65
        and -em / 4 < b.left - a.left < 2 * em
    ):
        return True  # Display type is broken by hand, wherever it looks best.
    after = [own.left for own in (*rows[a.row], *rows[b.row]) if own.left > max(a.right, b.right)]
    start, end = a.column[0], min(after, default=a.column[1])
    word = (b.right - b.left) * (len(b.text.split()[0]) + 1) / len(b.text)
    room = end - a.right + (a.left - start) * is_centred(a)
    centred = abs(a.left + a.right - b.left - b.right) < em and a.left > start + 2 * em
    return room < word + (end - start) * (0.3 if large else 0.1) or (
        centred and (large or in_capitals(a.text))
    )
