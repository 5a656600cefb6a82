"""A page's text as lines of segments. Positions are points from the displayed page's top left."""

import msgspec

RUNNING, CONTENTS = "running", "contents"
"""The roles of a running header or footer, and of a line in a printed table of contents."""


class Style(msgspec.Struct, frozen=True, array_like=True, cache_hash=True):
    font: str
    size: float
    bold: bool
    italic: bool
    monospace: bool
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
    """The style of most of the letters. Monospace counts only if the line has nothing else."""
    left: float
    right: float
    baseline: float
    column: tuple[float, float] = (0.0, 0.0)
    """The left and right edges of the line's column."""
    row: int = 0
    """Shared by the lines that stand side by side in a column."""
    ruled: str = ""
    """`over` or `under` for a rule near it, or `band` if it stands on a narrow fill."""
    role: str = ""
    """`RUNNING`, `CONTENTS`, or empty for ordinary text. A line with a role is never a title."""
    in_header_slot: bool = False
    """Whether it is at the page's edge, where nearby pages have text in the same style."""

    @property
    def top(self) -> float:
        return self.baseline - 0.8 * self.style.size

    @property
    def bottom(self) -> float:
        return self.baseline + 0.2 * self.style.size


class PageLines(msgspec.Struct, array_like=True):
    """A page, with its lines in reading order."""

    number: int
    """From 1."""
    width: float
    height: float
    lines: list[Line]


def line_of(segments: list[Segment]) -> Line:
    main = segments[0]
    if len(segments) > 1:
        lengths: dict[Style, int] = {}
        for segment in segments:
            lengths[segment.style] = lengths.get(segment.style, 0) + len(segment.text)
        style = max(lengths, key=lambda style: (not style.monospace, lengths[style]))
        main = next(segment for segment in segments if segment.style == style)
    text = "".join(segment.text for segment in segments).strip()
    return Line(segments, text, main.style, segments[0].left, segments[-1].right, main.baseline)
