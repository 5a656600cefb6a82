"""Give each page its words from the best source that it has, and decide what OCR to leave out."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from templateleak_core._runtime.arrays import Flags, Floats, Ints, offsets_of
from templateleak_core._runtime.cache import kept_with
from templateleak_core._runtime.messages import Progress, silent
from templateleak_core._runtime.pool.work import Failure
from templateleak_core.datasets.dataset import Dataset
from templateleak_core.datasets.files.arrow import flags, list_lengths
from templateleak_core.datasets.hub import Repository
from templateleak_core.datasets.pictures import UNKNOWN_CAUSE, failures, failures_by_cause
from templateleak_core.datasets.words import from_files
from templateleak_core.datasets.words.page import FAILED, PageWords, Source
from templateleak_core.datasets.words.plain_text import plain_text_table
from templateleak_core.datasets.words.stored import StoredPages
from templateleak_core.datasets.words.table import WordTable

MAX_OCR_PAGES = 5000
"""In a data set with boxes, OCR reads no more pages than this without `read_all`. It is a count and
not a time, so that every machine gives the same result."""
MAX_PICTURES = 50_000
"""A data set with boxes and more pictures than this has none opened without `read_all`."""
_MIN_TRANSCRIPT_WORDS = 40
"""Annotations with fewer words are taken to hold a few values, and not the page's whole text."""
_LETTER_ASPECT = 0.4
"""A letter's width over the height of its line."""


def word_table(
    dataset: Dataset, cache: bool | None = None, progress: Progress = silent
) -> WordTable:
    """Return the words that pages are compared and searched by. OCR only skims dense pages.

    The table stays in memory for as long as the data set does.
    """
    if isinstance(dataset, StoredPages):
        return dataset.word_table
    cache = dataset.cached if cache is None else cache
    return kept_with(dataset, "skimmed words", lambda: _skimmed_table(dataset, cache, progress))


def words_without_ocr(dataset: Dataset, cache: bool, progress: Progress) -> WordTable:
    """Return the words that are quick to get: those of annotations, OCR files and text layers."""

    def build() -> WordTable:
        pages = np.flatnonzero(_needs_reading(dataset) & dataset.pdf_pages)
        layers = from_files.read_text_layers(dataset.page_sources(pages), cache, progress)
        found = zip(pages.tolist(), layers, strict=True)
        return _stated_table(dataset).with_pages(
            {p: w for p, w in found if isinstance(w, PageWords)}
        )

    return kept_with(dataset, "words without OCR", build)


def all_words(
    dataset: Dataset, pages: Iterable[int], progress: Progress = silent
) -> list[PageWords]:
    """Return every word of these pages, with no line skimmed over and no OCR left out.

    Pages are read on all cores at once, so it pays to ask for many together.
    """
    wanted, known = list(pages), kept_with(dataset, "all words", dict[int, PageWords])
    new = np.array(sorted({page for page in wanted if page not in known}), np.int64)
    if len(new := new[_needs_reading(dataset)[new]]):
        known |= _read_pages(dataset, new, dataset.cached, progress, skim=False)
    table = _stated_table(dataset)
    return [known[p] if p in known and known[p].texts else table.on_page(p) for p in wanted]


def sampled_words(dataset: Dataset, pages: Ints, cache: bool, progress: Progress) -> WordTable:
    """Return a table of only these pages' words, even if OCR left them out. Sort `pages` first."""
    found = _read_pages(dataset, pages[_needs_reading(dataset)[pages]], cache, progress, skim=True)
    return WordTable.empty(len(dataset)).with_pages(found)


def annotated_text(dataset: Dataset, page: int) -> str:
    """Return the text of a page's boxes, a line for each, without reading any file."""
    texts = dataset.boxes.texts
    lines = [] if texts is None else texts[dataset.boxes.rows(page)].to_pylist()
    return "\n".join(filter(None, lines))


def page_texts(dataset: Dataset, pages: Sequence[int]) -> list[str]:
    """Return each page's whole text, with a newline between its lines."""
    found = dict(enumerate(all_words(dataset, pages)))
    table = WordTable.empty(len(found)).with_pages(found)
    return ["\n".join(lines) for lines in table.lines(dataset.page_sizes[list(pages)]).to_pylist()]


def words_on_page(dataset: Dataset, page: int) -> pd.DataFrame:
    """Return the table that `Dataset.words` gives for a page."""
    (found,) = all_words(dataset, [page])
    corners = found.corners * (np.nan if found.source == Source.PLAIN_TEXT else 1)
    table = pd.DataFrame(corners, columns=["left", "top", "right", "bottom"])
    table.insert(0, "text", pd.Series(found.texts, dtype="str"))
    return table


def can_have_words(dataset: Dataset) -> bool:
    if isinstance(dataset, StoredPages):
        return bool(dataset.word_table.sources.any())
    stated = any(
        c is not None for c in (dataset.boxes.texts, dataset.page_words, dataset.page_texts)
    )
    return stated or dataset.has_pictures


def still_fail(dataset: Dataset, pages: Ints, cache: bool, progress: Progress) -> bool:
    """Try again to read the words of pages that failed before. Return whether all fail again."""
    found = _read_pages(dataset, pages, cache, progress, skim=True)
    return all(words.source == Source.FAILED for words in found.values())


def _needs_reading(dataset: Dataset) -> Flags:
    """Flag the pages that have a picture, and no transcript in their annotations or OCR files."""
    table = _stated_table(dataset)
    has_words = _is_transcript(dataset, table) | (table.sources == Source.OCR)
    return np.asarray(dataset.pictured_pages & ~has_words)


def _is_transcript(dataset: Dataset, table: WordTable) -> Flags:
    """Flag the pages whose boxes list their words one by one, or hold many."""
    counts, listed = np.diff(table.offsets), np.zeros(len(dataset), bool)
    if dataset.boxes.words is not None:
        boxes = np.flatnonzero(list_lengths(dataset.boxes.words))
        listed[np.searchsorted(dataset.boxes.offsets, boxes, "right") - 1] = True
    # Labelled values are never the whole text, however many there are, as in a long table.
    many = (counts >= _MIN_TRANSCRIPT_WORDS) & (not dataset.is_for_extraction)
    return np.asarray(many | (listed & (counts > 0)))


def pictures_unfetched(dataset: Dataset) -> bool:
    """Whether the pictures stay on Hugging Face, because the boxes are enough for an audit."""
    remote = Repository.mirrored_in(dataset.root) is not None
    return remote and dataset.has_boxes and not dataset.origin.read_all


def pictures_left_out(dataset: Dataset) -> bool:
    """Whether no picture is opened to compare it, since they are too many or on Hugging Face."""
    many = dataset.has_boxes and dataset.pictured_pages.sum() > MAX_PICTURES
    return pictures_unfetched(dataset) or bool(many and not dataset.origin.read_all)


def _skimmed_table(dataset: Dataset, cache: bool, progress: Progress) -> WordTable:
    pages = np.flatnonzero(_needs_reading(dataset))
    limit = 0 if dataset.origin.read_all or not dataset.has_boxes else MAX_OCR_PAGES
    left_out = np.full(len(pages), pictures_unfetched(dataset))
    if limit and not dataset.has_pdfs:  # Every one of them would take OCR.
        left_out |= _over_budget(dataset, pages, limit)
    found = _read_pages(dataset, pages[~left_out], cache, progress, skim=True, limit=limit)
    table = _stated_table(dataset).with_pages(found)
    table.sources[pages[left_out]] = Source.LEFT_OUT
    return table


def _over_budget(dataset: Dataset, pages: Ints, limit: int) -> Flags:
    """Flag the pages to leave out of OCR: none, those with boxes, or all if too many remain."""
    has_boxes = dataset.box_counts[pages] > 0
    return np.asarray((has_boxes & (len(pages) > limit)) | ((~has_boxes).sum() > limit))


def _read_pages(
    dataset: Dataset, pages: Ints, cache: bool, progress: Progress, *, skim: bool, limit: int = 0
) -> dict[int, PageWords]:
    """Read text layers, and then run OCR on the other pages, within `limit` unless that is 0."""
    sources = dict(zip(pages.tolist(), dataset.page_sources(pages), strict=True))
    first_pass = from_files.read_text_layers(list(sources.values()), cache, progress)
    pairs = list(zip(sources, first_pass, strict=True))
    found = {page: words for page, words in pairs if not isinstance(words, str)}
    hashes = {page: digest for page, digest in pairs if isinstance(digest, str)}
    scans = np.array(list(hashes), np.int64)
    for page in scans[_over_budget(dataset, scans, limit)].tolist() if limit else ():
        found[page] = PageWords(Source.LEFT_OUT)
        del hashes[page]
    wanted = [sources[page] for page in hashes]
    words = from_files.run_ocr(wanted, list(hashes.values()), cache, progress, skim=skim)
    found |= dict(zip(hashes, words, strict=True))
    failures(dataset).update((p, w.cause) for p, w in found.items() if isinstance(w, Failure))
    return {page: FAILED if isinstance(w, Failure) else w for page, w in found.items()}


def _stated_table(dataset: Dataset) -> WordTable:
    """Return the words that came with the data set, in its annotations and its OCR files."""

    def build() -> WordTable:
        boxes, texts, corners = annotated_words(dataset)
        offsets = np.searchsorted(boxes, dataset.boxes.offsets)
        sources = np.where(np.diff(offsets), Source.ANNOTATIONS, Source.NONE).astype(np.int8)
        table = WordTable(offsets, texts, corners, boxes, sources, np.zeros_like(sources))
        if dataset.page_texts is not None:
            pages = np.flatnonzero(flags(dataset.page_texts.is_valid()))
            plain = plain_text_table(dataset.page_texts.take(pages), dataset.page_sizes[pages])
            table = table.replaced(pages, plain)
        if dataset.page_words is None:
            return table
        has_file = list_lengths(dataset.page_words) > 0
        pages = np.flatnonzero(has_file & ~_is_transcript(dataset, table))
        return table.replaced(pages, _ocr_file_table(dataset.page_words.take(pages)))

    return kept_with(dataset, "stated words", build)


def _ocr_file_table(lists: pa.Array) -> WordTable:
    """Tabulate OCR files' words. A page is turned the way that most of its words follow on."""
    counts, words = list_lengths(lists), lists.flatten()
    corners = words.field("place").flatten().to_numpy().reshape(-1, 4)
    pages, (x, y) = np.repeat(np.arange(len(counts)), counts), corners[:, :2].T + corners[:, 2:].T
    dx, dy, (width, height) = np.diff(x), np.diff(y), (corners[1:, 2:] - corners[1:, :2]).T
    # The next word of a line is level with the last. In a column of single words, so are the lines.
    across, down = abs(dy) < height, (abs(dx) < width) & (height > width)
    steps = np.select([across & (dx > 0), down & (dy > 0), across, down], [0, 1, 2, 3], 4)
    same_page = np.diff(pages) == 0
    steps[~same_page] = 4
    votes = np.bincount(5 * pages[1:] + steps, minlength=5 * len(counts)).reshape(-1, 5)[:, :4]
    # Arabic and Hebrew run leftwards on an upright page, so upside down needs lines that rise too.
    rises = np.bincount(pages[1:], np.sign(dy) * (same_page & ~across), len(counts)) < 0
    turns = votes.argmax(axis=1)
    turns[(turns == 2) & ~rises] = 0
    texts, sources = words.field("text").cast(pa.large_string()), np.full(len(counts), Source.OCR)
    return WordTable(offsets_of(counts), texts, corners, np.full(len(texts), -1), sources, turns)


def annotated_words(dataset: Dataset) -> tuple[Ints, pa.Array, Floats]:
    """Return each word's box row, text, and corners in fractions of the page, in box order.

    A box that lists no words is split at its spaces, with every letter as wide as the next. A tall
    box is taken to hold as many lines as would fill it.
    """
    boxes = dataset.boxes
    if boxes.texts is None:
        return np.zeros(0, np.int64), pa.array([], pa.large_string()), np.zeros((0, 4))
    texts, parts = boxes.texts.fill_null("").cast(pa.large_string()), []
    if boxes.words is not None:
        texts = pc.if_else(pc.list_value_length(boxes.words).fill_null(0).cast("bool"), "", texts)
        stated = boxes.words.flatten()
        stated_texts = stated.field("text").fill_null("").cast(pa.large_string())
        places = np.nan_to_num(stated.field("place").flatten().to_numpy(False)).reshape(-1, 4)
        parts.append((pc.list_parent_indices(boxes.words).to_numpy(), stated_texts, places))
    parts.append(_split_at_spaces(texts, boxes.xywh[:, 3] / boxes.xywh[:, 2].clip(1e-9)))
    word_boxes, within = (np.concatenate([part[column] for part in parts]) for column in (0, 2))
    words = pc.utf8_trim_whitespace(pa.concat_arrays([part[1] for part in parts]))
    kept = np.flatnonzero(pc.binary_length(words).to_numpy())
    kept = kept[np.argsort(word_boxes[kept], kind="stable")]
    sizes = np.repeat(dataset.page_sizes, dataset.box_counts, axis=0)
    outer = (boxes.xywh / np.tile(sizes, 2)).astype(np.float32)[word_boxes[kept]]
    corners = np.tile(outer[:, :2], 2) + within[kept] * np.tile(outer[:, 2:], 2)
    return word_boxes[kept], words.take(kept), corners.clip(0, 1)


def _split_at_spaces(texts: pa.Array, aspects: Floats) -> tuple[Ints, pa.Array, Floats]:
    """Return each word's box row, text, and corners within the box. Aspects are height / width."""
    pieces = pc.utf8_split_whitespace(texts)
    word_boxes, words = pc.list_parent_indices(pieces).to_numpy(), pieces.flatten()
    lengths = pc.utf8_length(words).to_numpy()
    starts, first_words = offsets_of(lengths + 1), pieces.offsets.to_numpy()
    letters = (np.diff(starts[first_words]) - 1).clip(1)
    max_lines = np.diff(first_words).clip(1)
    lines = np.floor(np.sqrt(_LETTER_ASPECT * letters * aspects) + 0.2).clip(1, max_lines)
    per_letter = (lines / letters)[word_boxes]
    start = (starts[:-1] - starts[first_words[:-1]][word_boxes]) * per_letter
    line = np.floor(start + lengths * per_letter / 2)
    within = np.empty((len(words), 4), np.float32)
    within[:, 0], within[:, 2] = start - line, start - line + lengths * per_letter
    within[:, 1], within[:, 3] = line / lines[word_boxes], (line + 1) / lines[word_boxes]
    return word_boxes, words, within.clip(0, 1)


def missing_words(dataset: Dataset) -> str | None:
    return None if can_have_words(dataset) else "boxes with text, or page images"


def unread_causes(sources: Ints) -> dict[Source, str]:
    """Map each source that means "the page's words could not be read" to a clause for users."""
    causes = {
        Source.FAILED: UNKNOWN_CAUSE,
        Source.ILLEGIBLE: "OCR could not make out its text",
        Source.LEFT_OUT: "its picture was left out",
    }
    # Where no page has a picture, the annotations are all there is, and a page without is empty.
    if np.isin(sources, [Source.NONE, Source.ANNOTATIONS], invert=True).any():
        causes[Source.NONE] = "its picture is missing"
    return causes


def pages_by_cause(dataset: Dataset, sources: Ints, pages: Flags) -> dict[str, Ints]:
    """Group the flagged pages by why their words could not be read. Other pages are dropped."""
    causes = unread_causes(sources)
    found = failures_by_cause(dataset, np.flatnonzero(pages & (sources == Source.FAILED)))
    del causes[Source.FAILED]
    causes[Source.PLAIN_TEXT] = "its text is missing or too short"
    for source, cause in causes.items():
        if len(rows := np.flatnonzero(pages & (sources == source))):
            found[cause] = np.union1d(found.get(cause, rows), rows)
    return found
