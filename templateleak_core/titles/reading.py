"""Read a PDF's pages as lines, a page at a time."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import msgspec
import numpy as np
import pypdfium2 as pdfium

from templateleak_core._runtime.arrays import Floats
from templateleak_core._runtime.errors import InputError
from templateleak_core.datasets.formats.pdf_fields import PDFIUM_LOCK
from templateleak_core.datasets.words.page import PageWords, upright_corners
from templateleak_core.titles.glyphs import Glyphs, Rule
from templateleak_core.titles.layout import Line, Segment, Sheet, Style
from templateleak_core.titles.ordering import reading_order

# MERGED: Lay out a scanned page's words as the title detector takes a typed page's.

_LETTER_WIDTH = 0.5
"""In ems, on average."""
_SIZES = np.array([0.7, 1.0, 1.3, 1.6, 2.0, 3.0])
"""Multiples of the body's size. Measured sizes are too noisy to tell finer steps apart."""


def usual_letter_width(pages: dict[int, PageWords]) -> float:
    """In a document's scans, as a fraction of the page's width."""
    widths = [_letter_widths(words) for words in pages.values()]
    return float(np.median(np.concatenate(widths))) if widths else 1.0


def scanned_sheet(sheet: Sheet, words: PageWords, usual: float) -> Sheet:
    """OCR gives sizes and places, but no font, weight or colour."""
    width, height = (sheet.height, sheet.width) if words.turn % 2 else (sheet.width, sheet.height)
    corners = upright_corners(words.corners, words.turn) * [width, height, width, height]
    em, lengths = usual * width / _LETTER_WIDTH, np.array(list(map(len, words.texts)))
    middles, widths = (corners[:, 1] + corners[:, 3]) / 2, _letter_widths(words)
    gaps = corners[1:, 0] - corners[:-1, 2]
    breaks = np.flatnonzero((abs(gaps) > 1.5 * em) | (abs(np.diff(middles)) > em / 2)) + 1
    pieces = []
    for line in np.split(np.arange(len(lengths)), breaks):
        measured = np.average(widths[line], weights=lengths[line]) / usual
        size = round(em * float(_SIZES[np.abs(np.log(_SIZES / measured)).argmin()]), 1)
        style = Style("scan", size, False, False, False, 0)
        text = " ".join(words.texts[word] for word in line)
        left, right = float(corners[line[0], 0]), float(corners[line[-1], 2])
        pieces.append([Segment(text, style, left, right, float(middles[line].mean()) + 0.3 * size)])
    return Sheet(sheet.number, width, height, reading_order(pieces))


def _letter_widths(words: PageWords) -> Floats:
    """For each word. Capitals are a third wider than small letters of the same size."""
    corners = upright_corners(words.corners, words.turn)
    letters = [len(text) + sum(map(str.isupper, text)) / 3 + 0.3 for text in words.texts]
    return np.asarray((corners[:, 2] - corners[:, 0]).clip(1e-5) / letters)


_SAMPLED = 10
_PAGES_AT_ONCE = 50
"""pdfium keeps whatever it has parsed until the file is closed."""


@contextmanager
def opened(path: Path) -> Iterator[pdfium.PdfDocument]:
    """Under pdfium's lock."""
    try:
        with PDFIUM_LOCK, path.open("rb") as file, pdfium.PdfDocument(file) as document:
            yield document
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}).") from error
    except pdfium.PdfiumError as error:
        locked = "password" in str(error).lower()
        cause = "needs a password" if locked else "is damaged or not a PDF"
        raise InputError(f"{path}: {cause}.") from error


def page_count(path: Path) -> int:
    with opened(path) as document:
        return len(document)


def read_sheets(path: Path, scans: dict[int, PageWords] | None = None) -> Iterator[Sheet]:
    """A page that is damaged comes with no lines. `scans` has the words of scanned pages."""
    scans = {page: words for page, words in (scans or {}).items() if words.texts}
    usual = usual_letter_width(scans)
    with opened(path) as document:
        count, typewritten = len(document), _is_typewritten(document)
    for start in range(0, count, _PAGES_AT_ONCE):
        with opened(path) as document:
            sheets = [
                _sheet(document, page, typewritten)
                for page in range(start, min(start + _PAGES_AT_ONCE, count))
            ]
        for sheet in sheets:
            words = scans.get(sheet.number - 1)
            yield scanned_sheet(sheet, words, usual) if words else sheet


def page_texts(path: Path) -> Iterator[str]:
    """Plain text, which is far quicker to read than sheets are."""
    for start in range(0, count := page_count(path), _PAGES_AT_ONCE):
        texts: list[str] = []
        with opened(path) as document:
            for index in range(start, min(start + _PAGES_AT_ONCE, count)):
                with suppress(ValueError, pdfium.PdfiumError), closing(document[index]) as page:
                    texts.append(page.get_textpage().get_text_bounded())
        yield from texts


def _is_typewritten(document: pdfium.PdfDocument) -> bool:
    """Going by a few pages. Its letters are then of fixed width without being code."""
    for index in range(0, len(document), len(document) // _SAMPLED + 1):
        own = list(_sheet(document, index, False).segments())
        if sum(len(s.text) * (-1 if s.style.fixed else 4) for s in own) > 0:
            return False
    return True


def _sheet(document: pdfium.PdfDocument, index: int, typewritten: bool) -> Sheet:
    try:
        with closing(document[index]) as page:
            glyphs = Glyphs(page, typewritten)
            pieces, rules = glyphs.pieces(), glyphs.rules()
    except pdfium.PdfiumError:
        return Sheet(index + 1, 1.0, 1.0, [])
    lines = reading_order(pieces)
    rules.sort(key=lambda rule: rule.bottom)
    for line in lines if rules else ():
        start = bisect_left(rules, line.top - line.style.size, key=lambda rule: rule.bottom)
        end = bisect_left(rules, line.bottom + 1.5 * line.style.size, key=lambda rule: rule.bottom)
        for rule in rules[start:end]:
            if rule.left < line.right and rule.right > line.left:
                _decorate(line, rule)
    return Sheet(index + 1, glyphs.width, glyphs.height, lines)


def _decorate(line: Line, rule: Rule) -> None:
    em, below = line.style.size, rule.top - line.baseline
    if rule.bottom - rule.top > em / 3:
        if line.top - 1.5 * em < rule.top < line.top + em / 4 and rule.bottom > line.baseline:
            line.ruled = "band"
    elif -em / 5 < below < em / 3 and line.left - em < rule.left < rule.right < line.right + em:
        line.segments = [part for own in line.segments for part in _cut(own, rule)]
        for own in line.segments:
            if min(own.right, rule.right) - max(own.left, rule.left) > 0.6 * (own.right - own.left):
                underlined = msgspec.structs.replace(own.style, underlined=True)
                if own.style == line.style and own.right - own.left > (line.right - line.left) / 2:
                    line.style = underlined
                own.style = underlined
    elif below < em and line.ruled != "band":
        line.ruled = "under" if below > 0 else "over"


def _cut(segment: Segment, rule: Rule) -> list[Segment]:
    """In two, where the underline of its first words ends. Letters are taken as equally wide."""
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
