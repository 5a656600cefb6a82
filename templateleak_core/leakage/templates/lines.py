"""Read the lines of a page that may name its template: those at its head, and its form number."""

import re
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from templateleak_core._runtime.arrays import Flags, Floats, Reals
from templateleak_core.datasets.dataset import Dataset
from templateleak_core.datasets.words.table import WordTable
from templateleak_core.leakage.templates import vocabulary
from templateleak_core.similarity.signals.box_roles import contained, value_boxes

_HEAD_SHARE, _MOST_LINES, _FOOT_SHARE = 0.35, 30, 0.85
_ADDRESS_LINES = 3.5
"""A label such as "Bill to" covers what lies within this many line heights below it."""
_SAMPLED_WORDS = 2_000_000
_WORD = re.compile(r"[^\W\d_]{3,}")
_AMOUNT_OR_DATE = re.compile(r"\d[.,/:-]\d\d")


class Line(NamedTuple):
    text: str
    top: float
    """From 0 at the top of the page's text to 1 at its bottom."""
    size: float
    """The height of its print, over that of the page's usual print."""
    centred: bool


@dataclass(frozen=True)
class PageLines:
    """What naming needs to know of one page."""

    head: list[Line]
    """The lines near the top, from the top down, without those known to be filled in."""
    form_number: str
    """Such as "Form 1040", or empty."""
    year: str
    """The year that is printed beside the form number, or empty."""
    words: frozenset[str]
    """All its words of three letters or more, in lower case."""
    figures: frozenset[str]
    """Its amounts, dates and times."""

    @cached_property
    def letters(self) -> str:
        """The head's letters and digits in a row, since OCR is unsure of spaces."""
        return vocabulary.squashed("".join(line.text for line in self.head))


class LineReader:
    """Reads `PageLines` out of a data set's words."""

    def __init__(self, dataset: Dataset, table: WordTable) -> None:
        self._dataset, self._table = dataset, table
        self._corners = table.upright_corners(dataset.page_sizes)
        self._starts = table.line_starts(dataset.page_sizes)
        personal = [i for i, name in enumerate(dataset.classes) if vocabulary.is_personal(name)]
        self._filled_in = value_boxes(dataset) | np.isin(dataset.boxes.classes, personal)
        if dataset.boxes.texts is None:  # A PDF's boxes are then its form fields.
            self._filled_in |= np.repeat(dataset.pdf_pages, dataset.box_counts)

    @cached_property
    def ordinary_words(self) -> frozenset[str]:
        """The words that follow another on their line in lower case, as names seldom do."""
        step = len(self._starts) // _SAMPLED_WORDS + 1
        rows = np.flatnonzero(~self._starts)[::step]
        words = pc.unique(self._table.texts.take(rows)).to_pylist()
        return frozenset(w for word in words if (w := word.strip(".,;:()")).islower())

    def read(self, page: int) -> PageLines:
        rows = self._table.rows(page)
        texts, corners = self._table.texts[rows].to_pylist(), self._corners[rows]
        figures = frozenset(filter(_AMOUNT_OR_DATE.search, texts))
        printed = np.flatnonzero(~self._in_filled_boxes(page))
        if not len(printed):
            return PageLines([], "", "", frozenset(), figures)
        texts, corners = [texts[word] for word in printed], corners[printed]
        starts = np.flatnonzero(np.diff(np.cumsum(self._starts[rows])[printed], prepend=-1))
        lines = [" ".join(texts[a:b]) for a, b in pairwise([*starts.tolist(), len(texts)])]
        boxes = np.hstack(
            [
                np.minimum.reduceat(corners[:, :2], starts),
                np.maximum.reduceat(corners[:, 2:], starts),
            ]
        )
        heights = (corners[:, 3] - corners[:, 1]).astype(np.float64)
        sizes = np.add.reduceat(heights, starts) / np.diff(starts, append=len(texts))
        found = _placed(lines, boxes, sizes / max(float(np.median(heights)), 1e-9))
        order = np.argsort(boxes[:, 1], kind="stable").tolist()
        near_top = [line for line in order if found[line].top <= _HEAD_SHARE]
        addressed = _beside_personal_labels([lines[line] for line in near_top], boxes[near_top])
        head = [
            found[line]
            for line, is_value in zip(near_top, addressed, strict=True)
            if not is_value and _WORD.search(lines[line])
        ]
        edges = [line for line in found if not _HEAD_SHARE < line.top < _FOOT_SHARE]
        words = frozenset(_WORD.findall(" ".join(texts).casefold()))
        return PageLines(head[:_MOST_LINES], *_form_number(edges, found), words, figures)

    def _in_filled_boxes(self, page: int) -> Flags:
        """Flag the page's words that lie in a box which holds a filled-in value."""
        corners = self._table.corners[self._table.rows(page)]
        filled = self._filled_in[self._dataset.boxes.rows(page)]
        return contained(
            (corners[:, :2] + corners[:, 2:]) / 2, self._dataset.page_boxes(page)[filled]
        )


def _placed(texts: list[str], boxes: Reals, sizes: Floats) -> list[Line]:
    (left, top), (right, bottom) = boxes[:, :2].min(axis=0), boxes[:, 2:].max(axis=0)
    tops = (boxes[:, 1] - top) / max(bottom - top, 1e-9)
    centred = abs(boxes[:, 0] + boxes[:, 2] - left - right) < 0.2 * (right - left)
    return list(map(Line, texts, tops.tolist(), sizes.tolist(), centred.tolist()))


def _beside_personal_labels(texts: list[str], boxes: Reals) -> list[bool]:
    """Flag the lines that a label such as "Bill to" introduces, to its right or below it."""
    found = np.zeros(len(texts), bool)
    for line, text in enumerate(texts):
        if vocabulary.PERSONAL_LABEL.match(text):
            left, top, _, bottom = boxes[line]
            height, lower = bottom - top, boxes[:, 1] - top
            below = (abs(boxes[:, 0] - left) < 3 * height) & (lower >= 0)
            found |= below & (lower < _ADDRESS_LINES * height)
            level = np.flatnonzero((abs(lower) < height / 2) & (boxes[:, 0] > left))
            found[level[np.argsort(boxes[level, 0])[:1]]] = True
    flags: list[bool] = found.tolist()
    return flags


def _form_number(edges: list[Line], lines: list[Line]) -> tuple[str, str]:
    """Return the form's own number and year. Its text may also mention other forms."""
    best, number, year = 0.0, "", ""
    for line in (*edges, *(line for line in lines if line.size >= 1.5)):
        if match := vocabulary.FORM_NUMBER.match(line.text):
            rest = line.text[match.end() :]
            dated = vocabulary.EDITION.match(rest)
            outermost = min(line.top, 1 - line.top) < 0.05
            if dated or line.size >= 1.25 or (outermost and not _WORD.search(rest)):
                merit = min(line.size, 2) + 2 * bool(dated) + outermost + ("(" in match[0])
                if merit > best:
                    best, year = merit, dated[1] if dated else ""
                    number = match[0].replace(match["others"] or "", "")
    if number and not year:
        years = (
            line for line in edges if line.size >= 1.5 and vocabulary.YEAR.fullmatch(line.text)
        )
        year = next((line.text for line in years), "")
    kind, _, code = number.partition(" ")
    return f"{kind.capitalize()} {code}".strip(), year
