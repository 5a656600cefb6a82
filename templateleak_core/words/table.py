"""Every page's words as columns, each page's from the best source that it has."""

from dataclasses import dataclass, field
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from templateleak_core.arrays import Flags, Floats, Ints, offsets_of, take_rows
from templateleak_core.dataset import Dataset
from templateleak_core.formats.registry import FORMATS, pictured_pages
from templateleak_core.progress import Progress, silent
from templateleak_core.words import pictures
from templateleak_core.words.annotated import annotated_words
from templateleak_core.words.page import PageWords, Source, upright_corners
from templateleak_core.workspace.hub import Repository
from templateleak_core.workspace.memory import Memory

MOST_OCR_PAGES = 5000
"""In a data set with boxes, more than this are not read unasked. It is a count of pages and not a
time, so that every machine gives the same result."""
MOST_PICTURES = 50_000
"""Likewise for opening them."""
_TRANSCRIPT = 40
"""Annotations with fewer words are taken to hold a few values, and not what is printed."""
_HELD: WeakKeyDictionary[Dataset, Memory["WordTable"]] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class WordTable:
    """Page i has the rows `offsets[i]:offsets[i + 1]`."""

    offsets: Ints
    texts: pa.Array = field(repr=False)
    corners: Floats = field(repr=False)
    """(words, 4): left, top, right and bottom, in fractions of the page as displayed."""
    boxes: Ints = field(repr=False)
    """The row of the data set's box that each word belongs to, or -1."""
    sources: Ints = field(repr=False)
    """Each page's `Source`."""
    turns: Ints = field(repr=False)
    """Each page's, as in `PageWords`."""

    @cached_property
    def pages(self) -> Ints:
        """The page of each word."""
        return np.repeat(np.arange(len(self.sources), dtype=np.int32), np.diff(self.offsets))

    def rows(self, page: int) -> slice:
        return slice(self.offsets[page], self.offsets[page + 1])

    def upright_corners(self, page_sizes: Floats) -> Floats:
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


def word_table(
    dataset: Dataset, cache: bool | None = None, progress: Progress = silent
) -> WordTable:
    """The words that pages are compared and searched by. Held for as long as the data set is."""
    held = _HELD.setdefault(dataset, Memory(2))
    return held.get(
        "skimmed", lambda: _skim(dataset, dataset.cached if cache is None else cache, progress)
    )


def read_pages(
    dataset: Dataset, pages: Ints, cache: bool, progress: Progress = silent, *, skim: bool = False
) -> list[PageWords]:
    """All the words of these pages, which must be in rising order. No OCR is left out."""
    table = _annotated(dataset)
    found = _read(dataset, pages[needs_reading(dataset)[pages]], cache, progress, skim, None)
    return [found.get(page) or table.on_page(page) for page in pages.tolist()]


def words_on_page(dataset: Dataset, page: int) -> pd.DataFrame:
    """What `Dataset.words` returns."""
    (found,) = read_pages(dataset, np.array([page]), dataset.cached)
    table = pd.DataFrame(found.corners, columns=["left", "top", "right", "bottom"])
    table.insert(0, "text", pd.Series(found.texts, dtype="str"))
    return table


def can_have_words(dataset: Dataset) -> bool:
    return dataset.boxes.texts is not None or bool(pictured_pages(dataset).any())


def needs_reading(dataset: Dataset) -> Flags:
    """The pages that have a picture, and no transcript in their annotations."""
    counts = np.diff(_annotated(dataset).offsets)
    return pictured_pages(dataset) & (counts < (_TRANSCRIPT if dataset.boxes.words is None else 1))


def pictures_unfetched(dataset: Dataset) -> bool:
    """Whether the pictures are on Hugging Face, and the boxes there let us do without them."""
    remote = Repository.mirrored_in(dataset.root) is not None
    return remote and dataset.has_boxes and not dataset.origin.read_all


def pictures_left_out(dataset: Dataset) -> bool:
    """Whether the pictures are not even opened, to compare them as pictures."""
    many = dataset.has_boxes and pictured_pages(dataset).sum() > MOST_PICTURES
    return pictures_unfetched(dataset) or bool(many and not dataset.origin.read_all)


def _skim(dataset: Dataset, cache: bool, progress: Progress) -> WordTable:
    pages = np.flatnonzero(needs_reading(dataset))
    most = None if dataset.origin.read_all or not dataset.has_boxes else MOST_OCR_PAGES
    left_out = pictures_unfetched(dataset) & np.ones(len(pages), bool)
    if most and not FORMATS[dataset.format].text_layer:  # Every one of them would take OCR.
        left_out |= _over_budget(dataset, pages, most)
    found = _read(dataset, pages[~left_out], cache, progress, True, most)
    table = with_pages(_annotated(dataset), found)
    table.sources[pages[left_out]] = Source.LEFT_OUT
    return table


def _over_budget(dataset: Dataset, pages: Ints, most: int) -> Flags:
    """Of pages that need OCR: none, or those with boxes, or all if the rest are still too many."""
    boxed = dataset.box_counts[pages] > 0
    return (boxed & (len(pages) > most)) | ((~boxed).sum() > most)


def _read(
    dataset: Dataset, pages: Ints, cache: bool, progress: Progress, skim: bool, most: int | None
) -> dict[int, PageWords]:
    if not len(pages):
        return {}
    glances = pictures.glance_at(dataset, pages, cache, progress)
    pairs = list(zip(pages.tolist(), glances, strict=True))
    found = {page: own for page, own in pairs if isinstance(own, PageWords)}
    hashes = {page: own for page, own in pairs if isinstance(own, str)}
    scans = np.array(list(hashes), np.int64)
    for page in scans[_over_budget(dataset, scans, most)].tolist() if most else ():
        found[page] = PageWords(Source.LEFT_OUT)
        del hashes[page]
    return found | pictures.recognise(dataset, hashes, cache, progress, skim=skim)


def _annotated(dataset: Dataset) -> WordTable:
    def work() -> WordTable:
        boxes, texts, corners = annotated_words(dataset)
        offsets = np.searchsorted(boxes, dataset.boxes.offsets)
        sources = np.where(np.diff(offsets), Source.ANNOTATIONS, Source.NONE).astype(np.int8)
        return WordTable(offsets, texts, corners, boxes, sources, np.zeros_like(sources))

    return _HELD.setdefault(dataset, Memory(2)).get("annotated", work)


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
