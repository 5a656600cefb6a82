"""A page's text as lines, and a line as segments. Places are in points on the page as displayed."""

from collections.abc import Iterator

import msgspec


class Style(msgspec.Struct, frozen=True, array_like=True, cache_hash=True):
    font: str
    size: float
    bold: bool
    italic: bool
    fixed: bool
    """Whether its letters are equally wide."""
    colour: int
    """Red, green and blue, with two bits for each."""
    underlined: bool = False


class Segment(msgspec.Struct, array_like=True, gc=False):
    """Text in one font and size. It ends in a space if there is one before the next segment."""

    text: str
    style: Style
    left: float
    right: float
    baseline: float


class Line(msgspec.Struct, array_like=True, gc=False):
    """Segments that follow each other closely on one baseline. A table's row has several."""

    segments: list[Segment]
    text: str
    style: Style
    """That of most of its letters, with code set aside."""
    left: float
    right: float
    baseline: float
    column: tuple[float, float] = (0.0, 0.0)
    """The left and right edge of the column that it is in."""
    row: int = 0
    """Shared by the lines that stand side by side in a column."""
    ruled: str = ""
    """`over` or `under` for a rule near it, or `band` if it stands on a narrow fill."""
    role: str = ""
    """`running` for a header or a footer, and `contents` in a printed table of contents."""
    slotted: bool = False
    """At the page's edge, where pages nearby have other text in the same style."""

    @property
    def top(self) -> float:
        return self.baseline - 0.8 * self.style.size

    @property
    def bottom(self) -> float:
        return self.baseline + 0.2 * self.style.size


class Sheet(msgspec.Struct, array_like=True):
    """A page, with its lines in reading order."""

    number: int
    """From 1."""
    width: float
    height: float
    lines: list[Line]

    def segments(self) -> Iterator[Segment]:
        return (segment for line in self.lines for segment in line.segments)


def line_of(segments: list[Segment]) -> Line:
    main = segments[0]
    if len(segments) > 1:
        lengths: dict[Style, int] = {}
        for own in segments:
            lengths[own.style] = lengths.get(own.style, 0) + len(own.text)
        style = max(lengths, key=lambda style: (not style.fixed, lengths[style]))
        main = next(own for own in segments if own.style == style)
    text = "".join(own.text for own in segments).strip()
    return Line(segments, text, main.style, segments[0].left, segments[-1].right, main.baseline)
