"""Take the words of a PDF's text layer from pdfium. Worker processes run this."""

import ctypes
import math
import re
import unicodedata
from collections import Counter

import numpy as np
import pypdfium2 as pdfium
import pypdfium2.raw as raw

from templateleak_core._runtime.arrays import Floats
from templateleak_core._runtime.install import ASSETS
from templateleak_core.datasets.files.pdf_fields import PDFIUM_LOCK
from templateleak_core.datasets.page_source import PageSource, TextLayer

_WORD = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]{1,2}|[^\s\ufffe\u3040-\u30ff\u3400-\u9fff]+")
_GRID = 100_000
_DRAWN_TEXT_SEGMENTS = 5000
"""A page with more path segments than this may have its text drawn as shapes."""


def text_layer(page: PageSource) -> TextLayer | None:
    """Return a page's text layer, or None if the page cannot be opened."""
    try:
        with PDFIUM_LOCK, pdfium.PdfDocument(page.root / page.file) as document:
            reset_fallback_fonts()
            pdf_page = document[page.position]  # Closing the document closes its pages too.
            return _read(pdf_page, pdf_page.get_textpage())
    except (OSError, ValueError, pdfium.PdfiumError):
        return None


def reset_fallback_fonts() -> None:
    """Call this under the lock before reading letters' boxes, or they depend on earlier files.

    pdfium stands in for a missing font with a variable one, which stays as it was last drawn.
    """
    with pdfium.PdfDocument(ASSETS / "fallback-fonts.pdf") as document:
        document[0].render().close()


def _read(page: pdfium.PdfPage, text: pdfium.PdfTextPage) -> TextLayer:
    codes = (raw.FPDFText_GetUnicode(text, place) for place in range(text.count_chars()))
    letters = "".join(chr(code) if code < 0x110000 else "\ufffd" for code in codes)
    texts, edges, turns = [], [], Counter[int]()
    box, matrix = raw.FS_RECTF(), raw.FS_MATRIX()
    for word in _WORD.finditer(letters):
        for place in (word.start(), word.end() - 1):
            raw.FPDFText_GetLooseCharBox(text, place, box)
            edges += [(box.left, box.top), (box.right, box.bottom)]
        raw.FPDFText_GetMatrix(text, word.start(), matrix)
        turns[round(math.atan2(-matrix.b, matrix.a) / (math.pi / 2))] += len(word[0])
        joined = word[0].encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        texts.append(unicodedata.normalize("NFKC", joined.replace("\x02", "-")))
    points = _as_displayed(page, np.array(edges).reshape(-1, 2)).reshape(-1, 4, 2)
    corners = np.hstack([points.min(axis=1), points.max(axis=1)])
    visible = np.flatnonzero((corners[:, 2:] > 0).all(axis=1) & (corners[:, :2] < 1).all(axis=1))
    turn = max(turns, key=turns.__getitem__) + page.get_rotation() // 90 if turns else 0
    return TextLayer([texts[i] for i in visible], corners[visible], turn % 4, _may_be_scan(page))


def _may_be_scan(page: pdfium.PdfPage) -> bool:
    picture_area, segments = 0.0, 0
    for item in page.get_objects([raw.FPDF_PAGEOBJ_IMAGE, raw.FPDF_PAGEOBJ_PATH], max_depth=4):
        if item.type == raw.FPDF_PAGEOBJ_PATH:
            segments += raw.FPDFPath_CountSegments(item)
        elif item.level:  # Its bounds are in its container's units, which may be scaled.
            return True
        else:
            left, bottom, right, top = item.get_bounds()
            picture_area += (right - left) * (top - bottom)
    return segments > _DRAWN_TEXT_SEGMENTS or picture_area > 0.2 * math.prod(page.get_size())


def _as_displayed(page: pdfium.PdfPage, points: Floats) -> Floats:
    """Convert points in PDF space to fractions of the page, as pdfium renders it."""
    x, y, frame = ctypes.c_double(), ctypes.c_double(), []
    for corner in ((0, 0), (_GRID, 0), (0, _GRID)):
        raw.FPDF_DeviceToPage(page, 0, 0, _GRID, _GRID, 0, *corner, x, y)
        frame.append((x.value, y.value))
    origin, right, bottom = np.array(frame)
    return np.asarray((points - origin) @ np.linalg.inv([right - origin, bottom - origin]))
