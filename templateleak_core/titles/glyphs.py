"""Take a page's text and ruled lines from pdfium. The caller holds pdfium's lock."""

import ctypes
import math
import re
import unicodedata
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import lru_cache, partial
from typing import Any, NamedTuple

import pypdfium2 as pdfium
import pypdfium2.raw as raw

from templateleak_core.titles.layout import Segment, Style

_BOLD = re.compile(r"bold|black|heavy|demi|-medi$|mediital|-bd|^(cm|sf|ec)\w*?(bx|b\d|sx)", re.I)
_ITALIC = re.compile(r"ital|obli|slant|it$|^(cm|sf|ec)(bx)?(ti|sl|mi|bi|it|st)", re.I)
_MONOSPACE = re.compile(
    r"mono|courier|consol|nimbusmon|typewriter|code|^(cm|sf|ec|tx|t1x)\w*tt", re.I
)
_ITALIC_FLAG, _HEAVY, _STROKED = 64, 600, raw.FPDF_TEXTRENDERMODE_FILL_STROKE
_COLUMN_GAP = 0.9
"""A gap of this many ems may be one between columns or cells."""
_MAX_OBJECTS = 20_000
"""A page with more is a drawing, and its rules are not looked for."""
_ACCENTS = dict(
    zip("\xb4`\u02c6\xa8\xb8\u02dc", "\u0301\u0300\u0302\u0308\u0327\u0303", strict=True)
)
_LOOSE_ACCENT = re.compile("([\xb4\u02c6\xa8\xb8\u02dc]|(?<=[a-z])`(?=[aeu]))([A-Za-z\u0131])")
_LIGATURES = ("fi", "fl", "ff", *map(chr, range(0xFB00, 0xFB05)))
_REPLACEMENTS = {code: unicodedata.normalize("NFKC", chr(code)) for code in range(0xFB00, 0xFB07)}
_REPLACEMENTS |= dict.fromkeys([*range(32), *range(127, 160), 0x200B, 0xFEFF, 0xFFFF], "")
_REPLACEMENTS |= dict.fromkeys([2, 0xAD, 0xFFFE], "-")  # How pdfium gives a hyphen at a line's end.


class Rule(NamedTuple):
    left: float
    top: float
    right: float
    bottom: float


def _fast_binding(function: Any, result: Any, *more: Any) -> Callable[..., Any]:
    """Bind a pdfium function with plain integers for pointers, which is several times faster."""
    kind = ctypes.PYFUNCTYPE(result, ctypes.c_void_p, ctypes.c_int, *more)
    return kind(ctypes.cast(function, ctypes.c_void_p).value or 0)


_code_at = _fast_binding(raw.FPDFText_GetUnicode, ctypes.c_uint)
_object_at = _fast_binding(raw.FPDFText_GetTextObject, ctypes.c_void_p)
_box_at = _fast_binding(raw.FPDFText_GetLooseCharBox, ctypes.c_int, ctypes.c_void_p)
_origin_at = _fast_binding(raw.FPDFText_GetCharOrigin, ctypes.c_int, *[ctypes.c_void_p] * 2)
_matrix_at = _fast_binding(raw.FPDFText_GetMatrix, ctypes.c_int, ctypes.c_void_p)
_size_at = _fast_binding(raw.FPDFText_GetFontSize, ctypes.c_double)
_colour_at = _fast_binding(raw.FPDFText_GetFillColor, ctypes.c_int, *[ctypes.c_void_p] * 4)
_font_of = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.c_void_p)(
    ctypes.cast(raw.FPDFTextObj_GetFont, ctypes.c_void_p).value or 0
)


class Glyphs:
    """Reads one page. If it is `typewritten`, no font counts as monospace, which means code."""

    def __init__(self, page: pdfium.PdfPage, typewritten: bool) -> None:
        self._typewritten = typewritten
        self._page, self._styles = page, dict[tuple[object, ...], Style]()
        left, bottom, right, top = page.get_bbox()
        # As displayed, x is a·x + b·y + c, and y, which grows downwards, is d·x + e·y + f.
        self._to_display = {
            0: (1, 0, -left, 0, -1, top),
            90: (0, 1, -bottom, 1, 0, -left),
            180: (-1, 0, right, 0, 1, -bottom),
            270: (0, -1, top, -1, 0, right),
        }[page.get_rotation()]
        self.width, self.height = page.get_size()
        self._matrix, self._rgba = (ctypes.c_float * 6)(), (ctypes.c_uint * 4)()
        self._channels = [ctypes.addressof(self._rgba) + 4 * place for place in range(4)]

    def pieces(self) -> list[list[Segment]]:
        """Return the runs of upright text with no wide gap, in the order that they are drawn."""
        pieces: list[list[Segment]] = []
        last, spaced = None, False
        for word in self._words():
            if word is None:
                spaced = True
                continue
            em = max(word.style.size, last.style.size) if last else 0
            gap = word.left - last.right if last else 0
            if (
                not last
                or abs(word.baseline - last.baseline) > em * 0.6
                or not -em < gap < em * _COLUMN_GAP
            ):
                pieces.append([last := word])
            else:
                # Some fonts follow a ligature with a space of no width.
                spaced = spaced and not (gap < em / 12 and last.text.endswith(_LIGATURES))
                last.text += " " * (spaced or gap > em / 4)
                if word.style is last.style:
                    last.text += word.text
                    last.right = word.right
                else:
                    pieces[-1].append(last := word)
            spaced = False
        for segment in (segment for piece in pieces for segment in piece):
            segment.text = _clean_text(segment.text)
        kept = ([segment for segment in piece if segment.text.strip()] for piece in pieces)
        return [piece for piece in kept if piece]

    def rules(self) -> list[Rule]:
        """Return the bounds of the paths that are over twice as wide as they are high."""
        page, found, edges = self._page.raw, [], [ctypes.c_float() for _ in range(4)]
        count = raw.FPDFPage_CountObjects(page)
        for index in range(count if count < _MAX_OBJECTS else 0):
            item = raw.FPDFPage_GetObject(page, index)
            if raw.FPDFPageObj_GetType(item) == raw.FPDF_PAGEOBJ_PATH:
                raw.FPDFPageObj_GetBounds(item, *edges)
                x0, y0 = self._displayed(edges[0].value, edges[1].value)
                x1, y1 = self._displayed(edges[2].value, edges[3].value)
                if abs(x1 - x0) > 2 * abs(y1 - y0) + 6:
                    found.append(Rule(min(x0, x1), min(y0, y1), max(x0, x1), max(y0, y1)))
        return found

    def _words(self) -> Iterator[Segment | None]:
        """Yield words, and None for each space. Only first and last letters are measured."""
        with closing(self._page.get_textpage()) as text:
            handle = ctypes.cast(text.raw, ctypes.c_void_p).value
            codes = map(partial(_code_at, handle), range(text.count_chars()))
            letters = "".join([chr(code) if code < 0x110000 else "\ufffd" for code in codes])
            styles: dict[int, Style | None] = {}
            box, origin = (ctypes.c_float * 4)(), (ctypes.c_double * 2)()
            at, (a, b, c, d, e, f) = ctypes.addressof(origin), self._to_display
            for word in re.finditer(r"[^\s\x02\ufffe]+[\x02\ufffe]?", letters):
                for start, end, item in _split_by_object(handle, *word.span()):
                    if item not in styles:
                        styles[item] = self._style(handle, start, item)
                    if not (style := styles[item]):
                        continue
                    _origin_at(handle, start, at, at + 8)
                    _box_at(handle, end - 1, box)
                    x, y = origin
                    left, baseline = a * x + b * y + c, d * x + e * y + f
                    right = max(a * box[0] + b * box[1], a * box[2] + b * box[3]) + c
                    if right > 0 and left < self.width and 0 < baseline < self.height:
                        yield Segment(letters[start:end], style, left, max(left, right), baseline)
                yield None

    def _style(self, handle: int | None, place: int, item: int) -> Style | None:
        """Return the style of the letter at `place`, or None unless it reads left to right."""
        _matrix_at(handle, place, self._matrix)
        _colour_at(handle, place, *self._channels)
        (p, q, r, s, _, _), (a, b, _, d, e, _) = self._matrix, self._to_display
        stated = _size_at(handle, place)
        along, across = (a * p + b * q) * stated, (d * p + e * q) * stated
        size = abs((d * r + e * s) * stated)
        if not (along > 10 * abs(across) and 0 < size < math.inf):
            return None
        text_object = ctypes.cast(item, raw.FPDF_PAGEOBJECT)
        stroked = raw.FPDFTextObj_GetTextRenderMode(text_object) == _STROKED
        slanted = abs((a * r + b * s) * stated) > size / 10
        red, green, blue, _ = self._rgba
        colour = red >> 6 << 4 | green >> 6 << 2 | blue >> 6
        key = _font_of(item), max(round(size, 1), 1.0), colour, stroked, slanted
        if key not in self._styles:
            name, bold, italic, monospace = _describe_font(ctypes.cast(key[0], raw.FPDF_FONT))
            monospace &= not self._typewritten
            style = Style(name, key[1], bold or stroked, italic or slanted, monospace, colour)
            self._styles[key] = _interned(style)
        return self._styles[key]

    def _displayed(self, x: float, y: float) -> tuple[float, float]:
        a, b, c, d, e, f = self._to_display
        return a * x + b * y + c, d * x + e * y + f


@lru_cache(maxsize=1024)
def _interned(style: Style) -> Style:
    """Return one shared object for equal styles, so that `is` can compare them."""
    return style


def _split_by_object(handle: int | None, start: int, end: int) -> Iterator[tuple[int, int, int]]:
    """Split a range of letters where the PDF text object changes. Yield (start, end, object)."""
    first = _object_at(handle, start)
    if end - start > 1 and _object_at(handle, end - 1) != first:
        for place in range(start + 1, end):
            if (item := _object_at(handle, place)) != first:
                if first:
                    yield start, place, first
                start, first = place, item
    if first:
        yield start, end, first


def _describe_font(font: Any) -> tuple[str, bool, bool, bool]:
    """Return a font's name without its subset prefix, and if it is bold, italic and monospace."""
    buffer = ctypes.create_string_buffer(256)
    raw.FPDFFont_GetBaseFontName(font, buffer, len(buffer))
    name = re.sub(r"^[A-Z]{6}\+|-Identity-H$", "", buffer.value.decode("latin-1"))
    # pdfium guesses the weight from the stems, often wrongly, so it counts only for unnamed fonts.
    family = re.sub(r"CIDFont|Font|MSTT|TT|Type", "", name)
    unnamed = not re.search(r"[A-Za-z]{3}", family) or name.startswith("TT")
    bold = bool(_BOLD.search(name)) or (unnamed and raw.FPDFFont_GetWeight(font) >= _HEAVY)
    italic = bool(_ITALIC.search(name)) or max(raw.FPDFFont_GetFlags(font), 0) & _ITALIC_FLAG > 0
    return name, bold, italic, bool(_MONOSPACE.search(name)) and "Monotype" not in name


def _clean_text(text: str) -> str:
    """Expand ligatures, drop control codes, and join each loose accent to its letter."""
    if text.isascii() and text.isprintable():
        return text
    text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    text = text.translate(_REPLACEMENTS)
    text = _LOOSE_ACCENT.sub(lambda m: m[2].replace("\u0131", "i") + _ACCENTS[m[1]], text)
    return unicodedata.normalize("NFC", text)
