"""Read a PDF's pages as lines, a page at a time."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import msgspec
import pypdfium2 as pdfium

from templateleak_core.errors import InputError
from templateleak_core.formats.pdf_fields import PDFIUM_LOCK
from templateleak_core.titles.glyphs import Glyphs, Rule
from templateleak_core.titles.layout import Line, Segment, Sheet
from templateleak_core.titles.ordering import reading_order
from templateleak_core.titles.scans import scanned_sheet, usual_letter_width
from templateleak_core.words.page import PageWords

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
