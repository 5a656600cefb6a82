"""Read a PDF's pages as lines in reading order: typed pages through pdfium, and scans from OCR."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from itertools import groupby
from pathlib import Path

import msgspec
import numpy as np
import pypdfium2 as pdfium

from templateleak_core._runtime.arrays import Floats
from templateleak_core._runtime.messages import InputError
from templateleak_core.datasets.files.pdf_fields import PDFIUM_LOCK
from templateleak_core.datasets.files.pdf_words import reset_fallback_fonts
from templateleak_core.datasets.words.page import PageWords, upright_corners
from templateleak_core.titles.glyphs import Glyphs, Rule
from templateleak_core.titles.layout import Line, PageLines, Segment, Style, line_of
from templateleak_core.titles.numbering import is_numbering

_LETTER_WIDTH = 0.5
"""The width of an average letter, in ems."""
_SCAN_SIZES = np.array([0.7, 1.0, 1.3, 1.6, 2.0, 3.0])
"""The sizes of scanned text, as multiples of the body's. OCR is too noisy for finer steps."""
_SAMPLED_PAGES = 10
_PAGES_AT_ONCE = 50
"""pdfium keeps whatever it has parsed until the file is closed."""
_Row = list[Line]
_PROSE_LETTERS, _MIN_LINES = 20, 3
"""A column has at least `_MIN_LINES` lines that are at least `_PROSE_LETTERS` long."""
_MAX_GAP, _MAX_LABEL_GAP = 1.6, 8.0
"""The widest gap within a line, in ems: in general, and after numbering such as "3.1"."""


@contextmanager
def open_pdf(path: Path) -> Iterator[pdfium.PdfDocument]:
    """Open a PDF, and hold pdfium's lock until it is closed."""
    try:
        with PDFIUM_LOCK, path.open("rb") as file, pdfium.PdfDocument(file) as document:
            reset_fallback_fonts()
            yield document
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}).") from error
    except pdfium.PdfiumError as error:
        locked = "password" in str(error).lower()
        cause = "needs a password" if locked else "is damaged or not a PDF"
        raise InputError(f"{path}: {cause}.") from error


def page_count(path: Path) -> int:
    with open_pdf(path) as document:
        return len(document)


def read_lines(path: Path, scans: dict[int, PageWords] | None = None) -> Iterator[PageLines]:
    """Yield every page; a damaged one has no lines. `scans` has OCR's words, by page from 0."""
    scans = {page: words for page, words in (scans or {}).items() if words.texts}
    usual = _usual_letter_width(scans)
    with open_pdf(path) as document:
        count, typewritten = len(document), _is_typewritten(document)
    for start in range(0, count, _PAGES_AT_ONCE):
        with open_pdf(path) as document:
            indices = range(start, min(start + _PAGES_AT_ONCE, count))
            pages = [_typed_page(document, index, typewritten) for index in indices]
        for page in pages:
            words = scans.get(page.number - 1)
            yield _scanned_page(page, words, usual) if words else page


def page_texts(path: Path) -> Iterator[str | None]:
    """Yield each page's plain text, or None if it is damaged. Its lines take far longer."""
    for start in range(0, count := page_count(path), _PAGES_AT_ONCE):
        with open_pdf(path) as document:
            indices = range(start, min(start + _PAGES_AT_ONCE, count))
            texts = [_page_text(document, index) for index in indices]
        yield from texts


def _page_text(document: pdfium.PdfDocument, index: int) -> str | None:
    try:
        with closing(document[index]) as page:
            return str(page.get_textpage().get_text_bounded())
    except (ValueError, pdfium.PdfiumError):
        return None


def _is_typewritten(document: pdfium.PdfDocument) -> bool:
    """Return whether sampled pages are at least 80% monospace, which then does not mean code."""
    for index in range(0, len(document), len(document) // _SAMPLED_PAGES + 1):
        segments = (s for line in _typed_page(document, index, False).lines for s in line.segments)
        if sum(len(s.text) * (-1 if s.style.monospace else 4) for s in segments) > 0:
            return False
    return True


def _typed_page(document: pdfium.PdfDocument, index: int, typewritten: bool) -> PageLines:
    try:
        with closing(document[index]) as page:
            glyphs = Glyphs(page, typewritten)
            pieces, rules = glyphs.pieces(), glyphs.rules()
    except pdfium.PdfiumError:
        return PageLines(index + 1, 1.0, 1.0, [])
    lines = reading_order(pieces)
    rules.sort(key=lambda rule: rule.bottom)
    for line in lines if rules else ():
        start = bisect_left(rules, line.top - line.style.size, key=lambda rule: rule.bottom)
        end = bisect_left(rules, line.bottom + 1.5 * line.style.size, key=lambda rule: rule.bottom)
        for rule in rules[start:end]:
            if rule.left < line.right and rule.right > line.left:
                _apply_rule(line, rule)
    return PageLines(index + 1, glyphs.width, glyphs.height, lines)


def _apply_rule(line: Line, rule: Rule) -> None:
    """Record a rule as a band behind the line, an underline, or a rule over or under it."""
    em, below = line.style.size, rule.top - line.baseline
    if rule.bottom - rule.top > em / 3:
        if line.top - 1.5 * em < rule.top < line.top + em / 4 and rule.bottom > line.baseline:
            line.ruled = "band"
    elif -em / 5 < below < em / 3 and line.left - em < rule.left < rule.right < line.right + em:
        line.segments = [part for segment in line.segments for part in _cut(segment, rule)]
        for segment in line.segments:
            width = segment.right - segment.left
            if min(segment.right, rule.right) - max(segment.left, rule.left) > 0.6 * width:
                underlined = msgspec.structs.replace(segment.style, underlined=True)
                if segment.style == line.style and width > (line.right - line.left) / 2:
                    line.style = underlined
                segment.style = underlined
    elif below < em and line.ruled != "band":
        line.ruled = "under" if below > 0 else "over"


def _cut(segment: Segment, rule: Rule) -> list[Segment]:
    """Cut a segment where the underline of its first words ends, as if it were monospace."""
    text, em = segment.text, segment.style.size
    gaps = [found.end() for found in re.finditer(r"\s+(?![\s:]|$)", text)]
    if not (gaps and abs(rule.left - segment.left) < em and rule.right < segment.right - 2 * em):
        return [segment]
    guess = len(text) * (rule.right - segment.left) / (segment.right - segment.left) + 1
    end = min(gaps, key=lambda gap: abs(gap - guess) - 4 * text[:gap].rstrip().endswith(":"))
    return [
        msgspec.structs.replace(segment, text=text[:end], right=rule.right),
        msgspec.structs.replace(segment, text=text[end:], left=rule.right + em / 4),
    ]


def _usual_letter_width(pages: dict[int, PageWords]) -> float:
    """Return the median letter width in a document's scans, as a fraction of the page's width."""
    widths = [_letter_widths(words) for words in pages.values()]
    return float(np.median(np.concatenate(widths))) if widths else 1.0


def _scanned_page(page: PageLines, words: PageWords, usual: float) -> PageLines:
    """Lay out OCR's words as lines. They have sizes and places, but no font, weight or colour."""
    width, height = (page.height, page.width) if words.turn % 2 else (page.width, page.height)
    corners = upright_corners(words.corners, words.turn) * [width, height, width, height]
    em, lengths = usual * width / _LETTER_WIDTH, np.array(list(map(len, words.texts)))
    middles, widths = (corners[:, 1] + corners[:, 3]) / 2, _letter_widths(words)
    gaps = corners[1:, 0] - corners[:-1, 2]
    breaks = np.flatnonzero((abs(gaps) > 1.5 * em) | (abs(np.diff(middles)) > em / 2)) + 1
    pieces = []
    for line in np.split(np.arange(len(lengths)), breaks):
        measured = np.average(widths[line], weights=lengths[line]) / usual
        size = round(em * float(_SCAN_SIZES[np.abs(np.log(_SCAN_SIZES / measured)).argmin()]), 1)
        style = Style("scan", size, False, False, False, 0)
        text = " ".join(words.texts[word] for word in line)
        left, right = float(corners[line[0], 0]), float(corners[line[-1], 2])
        pieces.append([Segment(text, style, left, right, float(middles[line].mean()) + 0.3 * size)])
    return PageLines(page.number, width, height, reading_order(pieces))


def _letter_widths(words: PageWords) -> Floats:
    """Return each word's width per letter. A capital counts as a third wider than others."""
    corners = upright_corners(words.corners, words.turn)
    letters = [len(text) + sum(map(str.isupper, text)) / 3 + 0.3 for text in words.texts]
    return np.asarray((corners[:, 2] - corners[:, 0]).clip(1e-5) / letters)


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
