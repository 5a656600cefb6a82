"""Every page's words as columns."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from templateleak_core._runtime.arrays import Flags, Floats, Ints, Reals, offsets_of, take_rows
from templateleak_core.datasets.words.page import PageWords, Source, upright_corners


@dataclass(frozen=True, eq=False)
class WordTable:
    """Page i has the rows `offsets[i]:offsets[i + 1]`."""

    offsets: Ints
    texts: pa.Array = field(repr=False)
    corners: Reals = field(repr=False)
    """(words, 4): left, top, right and bottom, in fractions of the page as displayed."""
    boxes: Ints = field(repr=False)
    """The row of the data set's box that each word belongs to, or -1."""
    sources: Ints = field(repr=False)
    """Each page's `Source`."""
    turns: Ints = field(repr=False)
    """Each page's, as in `PageWords`."""

    @staticmethod
    def empty(pages: int) -> "WordTable":
        none, texts = np.zeros(pages, np.int8), pa.array([], pa.large_string())
        offsets, boxes = np.zeros(pages + 1, np.int64), np.zeros(0, np.int64)
        return WordTable(offsets, texts, np.zeros((0, 4)), boxes, none, none)

    @cached_property
    def pages(self) -> Ints:
        """The page of each word."""
        return np.repeat(np.arange(len(self.sources), dtype=np.int32), np.diff(self.offsets))

    def rows(self, page: int) -> slice:
        return slice(self.offsets[page], self.offsets[page + 1])

    def upright_corners(self, page_sizes: Floats) -> Reals:
        """The words' corners on their pages as they are read, in the units of the pages' sizes."""
        corners, sizes = self.corners.astype(np.float32), page_sizes.astype(np.float32)
        for turn in np.unique(self.turns[self.turns > 0]).tolist():
            rows = (self.turns == turn)[self.pages]
            corners[rows] = upright_corners(corners[rows], turn)
        sizes = np.where(self.turns[:, None] % 2, sizes[:, ::-1], sizes)
        corners *= np.tile(sizes, 2)[self.pages]
        return corners

    def line_starts(self, page_sizes: Floats) -> Flags:
        """The words that do not closely follow the word before them on its line."""
        left, top, right, bottom = self.upright_corners(page_sizes).T
        letter = (right - left) / pc.utf8_length(self.texts).to_numpy().clip(1).astype(np.float32)
        starts = np.ones(len(left), bool)
        gap = 1.5 * (letter[1:] + letter[:-1])
        starts[1:] = (abs(left[1:] - right[:-1]) > gap) | (abs(np.diff(top + bottom)) > gap)
        starts[self.offsets[:-1][np.diff(self.offsets) > 0]] = True
        return starts

    def phrases(self, page: int, words: Ints) -> tuple[str, ...]:
        """The text of these words of a page, with those that follow each other joined."""
        texts = self.texts[self.rows(page)].to_pylist()
        runs = np.split(words, np.flatnonzero(np.diff(words) > 1) + 1)
        return tuple(dict.fromkeys(" ".join(texts[w] for w in run) for run in runs if len(run)))

    def lines(self, page_sizes: Floats, kept: Flags | None = None) -> pa.Array:
        """For each page, a list of its lines of text. A box of the annotations is one line."""
        starts = np.where(
            self.boxes >= 0, np.diff(self.boxes, prepend=-1) != 0, self.line_starts(page_sizes)
        )
        firsts = np.append(np.flatnonzero(starts), len(starts))
        texts = self.texts if kept is None else pc.if_else(kept, self.texts, "")
        joined = pc.binary_join(
            pa.LargeListArray.from_arrays(firsts, texts), pa.scalar(" ", texts.type)
        )
        return pa.LargeListArray.from_arrays(np.searchsorted(firsts, self.offsets), joined)

    def on_page(self, page: int) -> PageWords:
        rows, source = self.rows(page), Source(self.sources[page])
        return PageWords.of(
            source, self.texts[rows].to_pylist(), self.corners[rows], int(self.turns[page])
        )


def with_pages(table: WordTable, found: dict[int, PageWords]) -> WordTable:
    """A table in which these pages have other words. One on which none was found keeps its own."""
    sources, turns, lists = table.sources.copy(), table.turns.copy(), np.arange(len(table.sources))
    sources[list(found)] = [own.source for own in found.values()]
    if not (found := {page: own for page, own in found.items() if own.texts}):
        return WordTable(table.offsets, table.texts, table.corners, table.boxes, sources, turns)
    turns[list(found)] = [own.turn for own in found.values()]
    lists[list(found)] = len(lists) + np.arange(len(found))
    counts = np.append(np.diff(table.offsets), [len(own.texts) for own in found.values()])
    offsets, rows = take_rows(offsets_of(counts), lists)
    texts = pa.array((text for own in found.values() for text in own.texts), pa.large_string())
    corners = np.concatenate(
        [table.corners, *(own.corners for own in found.values())], dtype=np.float32
    )
    return WordTable(
        offsets,
        pa.concat_arrays([table.texts, texts]).take(rows),
        corners[rows],
        np.append(table.boxes, np.full(len(texts), -1))[rows],
        sources,
        turns,
    )
