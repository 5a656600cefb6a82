"""Every page's words as columns."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from templateleak_core._runtime.arrays import Flags, Floats, Ints, Reals, offsets_of, take_rows
from templateleak_core.datasets.words.page import PageWords, Source, upright_corners


@dataclass(frozen=True, eq=False)
class WordTable:
    """The words of all pages, a row for each. Page i has the rows `offsets[i]:offsets[i + 1]`."""

    offsets: Ints
    texts: pa.Array = field(repr=False)
    corners: Reals = field(repr=False)
    """(words, 4): left, top, right and bottom, in fractions of the page as displayed."""
    boxes: Ints = field(repr=False)
    """The row of the data set's box that each word belongs to, or -1."""
    sources: Ints = field(repr=False)
    """Each page's `Source`."""
    turns: Ints = field(repr=False)
    """Each page's `PageWords.turn`."""

    @staticmethod
    def empty(pages: int) -> "WordTable":
        none, texts = np.zeros(pages, np.int8), pa.array([], pa.large_string())
        offsets, boxes = np.zeros(pages + 1, np.int64), np.zeros(0, np.int64)
        return WordTable(offsets, texts, np.zeros((0, 4)), boxes, none, none)

    @cached_property
    def pages(self) -> Ints:
        """The page of each word."""
        return np.repeat(np.arange(len(self.sources), dtype=np.int32), np.diff(self.offsets))

    @property
    def in_plain_text(self) -> Flags:
        """Flag the words of pages that have only a text. `plain_text.py` gives them places."""
        return np.repeat(self.sources == Source.PLAIN_TEXT, np.diff(self.offsets))

    def rows(self, page: int) -> slice:
        return slice(self.offsets[page], self.offsets[page + 1])

    def upright_corners(self, page_sizes: Floats) -> Reals:
        """Return the words' corners with their pages set upright, in the units of `page_sizes`."""
        corners, sizes = self.corners.astype(np.float32), page_sizes.astype(np.float32)
        for turn in np.unique(self.turns[self.turns > 0]).tolist():
            rows = (self.turns == turn)[self.pages]
            corners[rows] = upright_corners(corners[rows], turn)
        sizes = np.where(self.turns[:, None] % 2, sizes[:, ::-1], sizes)
        corners *= np.tile(sizes, 2)[self.pages]
        return corners

    def line_starts(self, page_sizes: Floats) -> Flags:
        """Flag the words that do not closely follow the word before them on the same line."""
        left, top, right, bottom = self.upright_corners(page_sizes).T
        letter = (right - left) / pc.utf8_length(self.texts).to_numpy().clip(1).astype(np.float32)
        starts = np.ones(len(left), bool)
        gap = 1.5 * (letter[1:] + letter[:-1])
        starts[1:] = (abs(left[1:] - right[:-1]) > gap) | (abs(np.diff(top + bottom)) > gap)
        starts[self.offsets[:-1][np.diff(self.offsets) > 0]] = True
        # In plain text, the words that start a line are as tall as the page's first.
        plain, heights = np.flatnonzero(self.in_plain_text), bottom - top
        starts[plain] = heights[plain] > 0.95 * heights[self.offsets[self.pages[plain]]]
        return starts

    def phrases(self, page: int, words: Ints) -> tuple[str, ...]:
        """Return the distinct runs of adjacent `words` as text. They index the page's words."""
        texts = self.texts[self.rows(page)].to_pylist()
        runs = np.split(words, np.flatnonzero(np.diff(words) > 1) + 1)
        return tuple(dict.fromkeys(" ".join(texts[w] for w in run) for run in runs if len(run)))

    def lines(self, page_sizes: Floats, kept: Flags | None = None) -> pa.Array:
        """Return a list of lines of text for each page. A box of the annotations is one line.

        So is a page of plain text. Words that are not `kept` become empty strings.
        """
        starts = np.where(
            self.boxes >= 0, np.diff(self.boxes, prepend=-1) != 0, self.line_starts(page_sizes)
        )
        plain = np.flatnonzero(self.in_plain_text)
        starts[plain] = plain == self.offsets[self.pages[plain]]
        firsts = np.append(np.flatnonzero(starts), len(starts))
        texts = self.texts if kept is None else pc.if_else(kept, self.texts, "")
        line_words = pa.LargeListArray.from_arrays(firsts, texts)
        joined = pc.binary_join(line_words, pa.scalar(" ", texts.type))
        return pa.LargeListArray.from_arrays(np.searchsorted(firsts, self.offsets), joined)

    def on_page(self, page: int) -> PageWords:
        rows, source, turn = self.rows(page), Source(self.sources[page]), int(self.turns[page])
        return PageWords.of(source, self.texts[rows].to_pylist(), self.corners[rows], turn)

    def with_pages(self, found: dict[int, PageWords]) -> "WordTable":
        """Return a copy with these pages' words replaced. If none were found, the old ones stay."""
        sources = self.sources.copy()
        sources[list(found)] = [words.source for words in found.values()]
        table = replace(self, sources=sources)
        if not (found := {page: words for page, words in found.items() if words.texts}):
            return table
        pages, added = np.array(list(found)), list(found.values())
        offsets = offsets_of(np.array([len(words.texts) for words in added]))
        texts = pa.array((text for words in added for text in words.texts), pa.large_string())
        corners = np.concatenate([words.corners for words in added], dtype=np.float32)
        turns = np.array([words.turn for words in added])
        boxes = np.full(len(texts), -1)
        return table.replaced(
            pages, WordTable(offsets, texts, corners, boxes, sources[pages], turns)
        )

    def replaced(self, pages: Ints, other: "WordTable") -> "WordTable":
        """Return a copy in which these pages have the words of the pages of `other`."""
        sources, turns, order = self.sources.copy(), self.turns.copy(), np.arange(len(self.sources))
        sources[pages], turns[pages] = other.sources, other.turns
        order[pages] = len(order) + np.arange(len(pages))
        counts = np.append(np.diff(self.offsets), np.diff(other.offsets))
        offsets, rows = take_rows(offsets_of(counts), order)
        corners = np.concatenate([self.corners, other.corners], dtype=np.float32)[rows]
        texts = pa.concat_arrays([self.texts, other.texts]).take(rows)
        boxes = np.append(self.boxes, other.boxes)[rows]
        return WordTable(offsets, texts, corners, boxes, sources, turns)
