"""Give each page its words from the best source that it has, and decide what OCR to leave out."""

from collections.abc import Iterable, Sequence
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from templateleak_core._runtime.arrays import Flags, Ints
from templateleak_core._runtime.cache import Memory
from templateleak_core._runtime.progress import Progress, silent
from templateleak_core.datasets.dataset import Dataset
from templateleak_core.datasets.hub import Repository
from templateleak_core.datasets.words import pictures
from templateleak_core.datasets.words.annotated import annotated_words
from templateleak_core.datasets.words.page import PageWords, Source
from templateleak_core.datasets.words.table import WordTable, with_pages

MOST_OCR_PAGES = 5000
"""In a data set with boxes, more than this are not read unasked. It is a count of pages and not a
time, so that every machine gives the same result."""
MOST_PICTURES = 50_000
"""Likewise for opening them."""
_TRANSCRIPT = 40
"""Annotations with fewer words are taken to hold a few values, and not what is printed."""
_HELD: WeakKeyDictionary[Dataset, Memory[WordTable]] = WeakKeyDictionary()
_COMPLETE: WeakKeyDictionary[Dataset, dict[int, PageWords]] = WeakKeyDictionary()


def word_table(
    dataset: Dataset, cache: bool | None = None, progress: Progress = silent
) -> WordTable:
    """The words that pages are compared and searched by. Held for as long as the data set is."""
    held = _HELD.setdefault(dataset, Memory(2))
    return held.get(
        "skimmed", lambda: _skim(dataset, dataset.cached if cache is None else cache, progress)
    )


def all_words(
    dataset: Dataset, pages: Iterable[int], progress: Progress = silent
) -> list[PageWords]:
    """Every word of these pages, with no line skimmed over and no OCR left out.

    Pages are read on all cores at once, so it pays to ask for many together.
    """
    wanted, known = list(pages), _COMPLETE.setdefault(dataset, {})
    new = np.array(sorted({page for page in wanted if page not in known}), np.int64)
    if len(new := new[needs_reading(dataset)[new]]):
        known |= _read(dataset, new, dataset.cached, progress, False, None)
    table = _annotated(dataset)
    return [
        own if (own := known.get(page)) and own.texts else table.on_page(page) for page in wanted
    ]


def sampled_words(dataset: Dataset, pages: Ints, cache: bool, progress: Progress) -> WordTable:
    """The words of these pages alone, in rising order, even if OCR was left out."""
    found = _read(dataset, pages[needs_reading(dataset)[pages]], cache, progress, True, None)
    return with_pages(WordTable.empty(len(dataset)), found)


def annotated_text(dataset: Dataset, page: int) -> str:
    """The text of a page's boxes, a line for each. It reads no file."""
    texts = dataset.boxes.texts
    lines = [] if texts is None else texts[dataset.boxes.rows(page)].to_pylist()
    return "\n".join(filter(None, lines))


def page_texts(dataset: Dataset, pages: Sequence[int]) -> list[str]:
    """All the text of each of these pages, in lines."""
    found = dict(enumerate(all_words(dataset, pages)))
    table = with_pages(WordTable.empty(len(found)), found)
    return ["\n".join(lines) for lines in table.lines(dataset.page_sizes[list(pages)]).to_pylist()]


def words_on_page(dataset: Dataset, page: int) -> pd.DataFrame:
    """What `Dataset.words` returns."""
    (found,) = all_words(dataset, [page])
    table = pd.DataFrame(found.corners, columns=["left", "top", "right", "bottom"])
    table.insert(0, "text", pd.Series(found.texts, dtype="str"))
    return table


def can_have_words(dataset: Dataset) -> bool:
    return dataset.boxes.texts is not None or dataset.has_pictures


def needs_reading(dataset: Dataset) -> Flags:
    """The pages that have a picture, and no transcript in their annotations."""
    counts = np.diff(_annotated(dataset).offsets)
    return dataset.pictured_pages & (counts < (_TRANSCRIPT if dataset.boxes.words is None else 1))


def pictures_unfetched(dataset: Dataset) -> bool:
    """Whether the pictures are on Hugging Face, and the boxes there let us do without them."""
    remote = Repository.mirrored_in(dataset.root) is not None
    return remote and dataset.has_boxes and not dataset.origin.read_all


def pictures_left_out(dataset: Dataset) -> bool:
    """Whether the pictures are not even opened, to compare them as pictures."""
    many = dataset.has_boxes and dataset.pictured_pages.sum() > MOST_PICTURES
    return pictures_unfetched(dataset) or bool(many and not dataset.origin.read_all)


def _skim(dataset: Dataset, cache: bool, progress: Progress) -> WordTable:
    pages = np.flatnonzero(needs_reading(dataset))
    most = None if dataset.origin.read_all or not dataset.has_boxes else MOST_OCR_PAGES
    left_out = pictures_unfetched(dataset) & np.ones(len(pages), bool)
    if most and not dataset.page_reader.text_layer:  # Every one of them would take OCR.
        left_out |= _over_budget(dataset, pages, most)
    found = _read(dataset, pages[~left_out], cache, progress, True, most)
    table = with_pages(_annotated(dataset), found)
    table.sources[pages[left_out]] = Source.LEFT_OUT
    return table


def _over_budget(dataset: Dataset, pages: Ints, most: int) -> Flags:
    """Of pages that need OCR: none, or those with boxes, or all if the rest are still too many."""
    boxed = dataset.box_counts[pages] > 0
    return np.asarray((boxed & (len(pages) > most)) | ((~boxed).sum() > most))


def _read(
    dataset: Dataset, pages: Ints, cache: bool, progress: Progress, skim: bool, most: int | None
) -> dict[int, PageWords]:
    sources = dict(zip(pages.tolist(), dataset.page_sources(pages), strict=True))
    glances = pictures.glance_at(dataset.page_reader, list(sources.values()), cache, progress)
    pairs = list(zip(sources, glances, strict=True))
    found = {page: own for page, own in pairs if isinstance(own, PageWords)}
    hashes = {page: own for page, own in pairs if isinstance(own, str)}
    scans = np.array(list(hashes), np.int64)
    for page in scans[_over_budget(dataset, scans, most)].tolist() if most else ():
        found[page] = PageWords(Source.LEFT_OUT)
        del hashes[page]
    wanted = [sources[page] for page in hashes]
    words = pictures.recognise(
        dataset.page_reader, wanted, list(hashes.values()), cache, progress, skim=skim
    )
    return found | dict(zip(hashes, words, strict=True))


def _annotated(dataset: Dataset) -> WordTable:
    def work() -> WordTable:
        boxes, texts, corners = annotated_words(dataset)
        offsets = np.searchsorted(boxes, dataset.boxes.offsets)
        sources = np.where(np.diff(offsets), Source.ANNOTATIONS, Source.NONE).astype(np.int8)
        return WordTable(offsets, texts, corners, boxes, sources, np.zeros_like(sources))

    return _HELD.setdefault(dataset, Memory(2)).get("annotated", work)
