"""Lay out a scanned page's words as the title detector takes a typed page's."""

import numpy as np

from templateleak_core.arrays import Floats
from templateleak_core.titles.layout import Segment, Sheet, Style
from templateleak_core.titles.ordering import reading_order
from templateleak_core.words.page import PageWords, upright_corners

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
