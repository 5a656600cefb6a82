"""Put a page's pieces of text into lines, in reading order: column by column, and row by row."""

from collections import Counter
from collections.abc import Iterator
from functools import partial
from itertools import groupby

from templateleak_core.titles.layout import Line, Segment, line_of
from templateleak_core.titles.numbering import is_numbering

_Row = list[Line]
_PROSE_LETTERS, _MIN_LINES = 20, 3
"""A column has at least `_MIN_LINES` lines that are at least `_PROSE_LETTERS` long."""
_MAX_GAP, _MAX_LABEL_GAP = 1.6, 8.0
"""The widest gap within a line, in ems: in general, and after numbering such as "3.1"."""


def reading_order(pieces: list[list[Segment]]) -> list[Line]:
    rows = _rows([line_of(piece) for piece in pieces])
    if not rows:
        return []
    edges = min(row[0].left for row in rows), max(row[-1].right for row in rows)
    lines = []
    for number, (column, row) in enumerate(_by_column(rows, edges)):
        for line in _joined(row):
            line.column, line.row = column, number
            lines.append(line)
    return lines


def _rows(pieces: list[Line]) -> list[_Row]:
    """Group pieces by baseline. A piece that is drawn twice over, to look bold, is taken once."""
    rows: list[_Row] = []
    for piece in sorted(pieces, key=lambda piece: piece.baseline):
        first = rows[-1][0] if rows else None
        if not first or piece.baseline - first.baseline > 0.5 * min(
            piece.style.size, first.style.size
        ):
            rows.append([piece])
        elif not any(p.text == piece.text and abs(p.left - piece.left) < 2 for p in rows[-1]):
            rows[-1].append(piece)
    return [sorted(row, key=lambda piece: piece.left) for row in rows]


def _by_column(
    rows: list[_Row], edges: tuple[float, float]
) -> Iterator[tuple[tuple[float, float], _Row]]:
    """Yield each row with its column's edges, splitting the rows at gutters recursively."""
    if not (found := _gutter(rows, edges)):
        yield from ((edges, row) for row in rows)
        return
    x, start, end = found
    left = [piece for row in rows[start:end] for piece in row if piece.left < x]
    right = [piece for row in rows[start:end] for piece in row if piece.left >= x]
    yield from _by_column(rows[:start], edges)
    yield from _by_column(_rows(left), (edges[0], max(piece.right for piece in left)))
    yield from _by_column(_rows(right), (min(piece.left for piece in right), edges[1]))
    yield from _by_column(rows[end:], edges)


def _gutter(rows: list[_Row], edges: tuple[float, float]) -> tuple[float, int, int] | None:
    """Find the vertical gap with most prose on both sides: its x, and its range of rows."""
    margin = (edges[1] - edges[0]) / 6
    starts = Counter(int(p.left) for row in rows for p in row if p.left > edges[0] + margin)
    best, most = None, _MIN_LINES - 1
    for x in [start - 1.0 for start, count in starts.most_common(8) if count > 1]:
        start = 0
        for crossed, run in groupby(rows, partial(_crosses, x)):
            stretch = list(run)
            if not crossed and len(stretch) > most:
                prose = [p for row in stretch for p in row if len(p.text) >= _PROSE_LETTERS]
                before = [p for p in prose if p.left < x and p.right - p.left > (x - edges[0]) / 2]
                after = [p for p in prose if p.left >= x]
                if (count := min(len(before), len(after))) > most:
                    best, most = (x, start, start + len(stretch)), count
            start += len(stretch)
    return best


def _crosses(x: float, row: _Row) -> bool:
    return any(piece.left < x < piece.right for piece in row)


def _joined(row: _Row) -> Iterator[Line]:
    """Join the pieces of a row into lines, wherever the gap between them is small."""
    line = row[0]
    for piece in row[1:]:
        gap = (piece.left - line.right) / max(line.style.size, piece.style.size)
        after_label = is_numbering(line.text) and not is_numbering(piece.text)
        if gap > (_MAX_LABEL_GAP if after_label else _MAX_GAP):
            yield line
            line = piece
            continue
        last, first = line.segments[-1], piece.segments[0]
        last.text = last.text.rstrip() + " " * (gap > 0.15)
        if same := last.style == first.style:
            last.text, last.right = last.text + first.text, first.right
        line = line_of(line.segments + piece.segments[same:])
    yield line
