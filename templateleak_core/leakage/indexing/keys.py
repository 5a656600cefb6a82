"""Find the few pages of a large index that a batch has to be compared with.

Each page has up to a few dozen keys for each kind of evidence: the lowest of its hashes, so that
pages of one template keep the same ones. A page's candidates share most keys with it.
"""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from templateleak_core._runtime.arrays import Ints, offsets_of
from templateleak_core._runtime.compiled import kernel
from templateleak_core.datasets.dataset import Dataset
from templateleak_core.datasets.words.table import WordTable
from templateleak_core.leakage.indexing.evidence import as_dataset
from templateleak_core.leakage.indexing.file import IndexFile
from templateleak_core.leakage.indexing.records import (
    BOXES,
    FIELD,
    PICTURE,
    WORDS,
    PageRecord,
    Postings,
)
from templateleak_core.leakage.templates.vocabulary import squashed
from templateleak_core.similarity.matching.candidates import Keys
from templateleak_core.similarity.signals.aligned import Geometry
from templateleak_core.similarity.signals.box_roles import transcribes
from templateleak_core.similarity.signals.features import hash_rows
from templateleak_core.similarity.signals.image import Thumbnails

VERSION = f"1 {Geometry.VERSION} {Thumbnails.VERSION} {hash_rows(np.array(['a'], object))[0]}"
"""Raise the first number if a page would get other keys. The last changes if pandas' hash does."""
_KEYS_PER_PAGE, _PLACE_KEYS, _BINS = 48, 8, 32
PAGES_AT_ONCE, _CHUNKS_PER_RECORD = 2000, 100
_WINDOW = 32
"""Of the pages that have a key, no more than this many get its vote."""
_PLACES = "places"


def page_keys(pages: Sequence[PageRecord]) -> dict[str, Keys]:
    """Return the pages' keys for each kind of evidence that any of them has."""
    dataset, found = as_dataset(pages, [], None), {}
    if len(dataset.word_table.texts):
        found[WORDS] = _word_keys(dataset.word_table)
    if dataset.has_boxes and not (WORDS in found and transcribes(dataset)):
        found[BOXES] = _lowest_keys(Geometry.of(dataset).page_keys, _KEYS_PER_PAGE)
        found[_PLACES] = _place_keys(dataset)
    if dataset.has_pictures:
        found[PICTURE] = _lowest_keys(Thumbnails.of(dataset).page_keys, _KEYS_PER_PAGE)
    if values := [squashed(page.field) for page in pages if page.field]:
        offsets = offsets_of(np.array([bool(page.field) for page in pages]))
        found[FIELD] = _lowest_keys(Keys(offsets, hash_rows(np.array(values, object))), 1)
    return found


class Collector:
    """Gathers the keys of pages, a chunk at a time, and sorts them into postings."""

    def __init__(self) -> None:
        self._entries: dict[str, list[Ints]] = {}

    def add(self, first: int, pages: Sequence[PageRecord]) -> None:
        """Add pages that are numbered from `first`."""
        for kind, keys in page_keys(pages).items():
            owners = np.repeat(np.arange(first, first + len(pages)), np.diff(keys.offsets))
            self._entries.setdefault(kind, []).append(keys.values.astype(np.int64) << 32 | owners)

    def postings(self) -> Iterator[Postings]:
        for kind, chunks in self._entries.items():
            for start in range(0, len(chunks), _CHUNKS_PER_RECORD):
                entries = np.sort(np.concatenate(chunks[start : start + _CHUNKS_PER_RECORD]))
                keys, pages = (
                    memoryview(half.astype("<i4").tobytes()) for half in (entries >> 32, entries)
                )
                yield Postings(kind, keys, pages)


def from_pages(file: IndexFile, page_count: int) -> Iterator[Postings]:
    """Make an index's keys again from its pages, as they must be if they are of another version."""
    collector = Collector()
    for first in range(0, page_count, PAGES_AT_ONCE):
        numbers = range(first, min(first + PAGES_AT_ONCE, page_count))
        collector.add(first, list(file.read(PageRecord, numbers)))
    return collector.postings()


def candidates(
    wanted: dict[str, Keys], stored: Iterable[Postings], page_count: int, count: int
) -> Ints:
    """Return (pages, count): the best candidates for each of the wanted pages, padded with -1."""
    starts, holders, weights, rows = [], [], [], []
    for part in stored:
        if (keys := wanted.get(part.kind)) is None:
            continue
        sorted_keys = np.frombuffer(part.keys, "<i4")
        low, high = (np.searchsorted(sorted_keys, keys.values, side) for side in ("left", "right"))
        shared = np.flatnonzero(high > low)
        taken = (high - low)[shared].clip(max=_WINDOW)
        within = np.arange(taken.sum()) - np.repeat(offsets_of(taken)[:-1], taken)
        holders.append(np.frombuffer(part.pages, "<i4")[np.repeat(low[shared], taken) + within])
        starts.append(taken)
        weights.append((high - low)[shared] ** -0.5)
        rows.append(np.searchsorted(keys.offsets, shared, "right") - 1)
    size = len(next(iter(wanted.values())).offsets) - 1 if wanted else 0
    if not rows:
        return np.full((size, count), -1)
    owners = np.concatenate(rows)
    votes = offsets_of(np.concatenate(starts)), np.concatenate(holders), np.concatenate(weights)
    return _most_voted(owners, np.argsort(owners, kind="stable"), *votes, size, page_count, count)


def _word_keys(table: WordTable) -> Keys:
    """Hash each word of three letters or more, and each such word with the one before it."""
    encoded = table.texts.dictionary_encode()
    letters = pc.utf8_lower(pc.utf8_normalize(encoded.dictionary, "NFKD"))
    letters = pc.replace_substring_regex(pc.replace_substring(letters, "i", "l"), r"\PL", "")
    uses = encoded.indices.to_numpy()
    counted = (pc.binary_length(letters).to_numpy() >= 3)[uses]
    hashes = pd.util.hash_array(letters.to_numpy(zero_copy_only=False)).view(np.int64)[
        uses[counted]
    ]
    both = np.column_stack([hashes, hashes + 31 * np.roll(hashes, 1)]).ravel()
    return _lowest_keys(Keys(2 * offsets_of(counted)[table.offsets], both), _KEYS_PER_PAGE)


def _place_keys(dataset: Dataset) -> Keys:
    """Hash each box's rounded place, for pages with too few boxes to have landmarks."""
    sizes = np.repeat(np.tile(dataset.page_sizes, 2), dataset.box_counts, axis=0)
    cells = (dataset.boxes.xywh / sizes * _BINS).astype(np.int64) @ (_BINS * 2) ** np.arange(4)
    names = hash_rows(np.array(dataset.classes, object))[dataset.boxes.classes]
    return _lowest_keys(Keys(dataset.boxes.offsets, names + cells), _PLACE_KEYS)


def _lowest_keys(keys: Keys, most: int) -> Keys:
    counts, values = _lowest(keys.offsets, keys.values.astype(np.int64), most)
    return Keys(offsets_of(counts), values)


@kernel
def _lowest(offsets: Ints, hashes: Ints, most: int) -> tuple[Ints, Ints]:
    """Mix each hash into 31 bits, and return each page's number of keys and its lowest ones."""
    counts, made = np.zeros(len(offsets) - 1, np.int64), 0
    keys = np.empty(min(len(hashes), most * len(counts)), np.int32)
    for page in range(len(counts)):
        mixed = hashes[offsets[page] : offsets[page + 1]] * 0x2545F4914F6CDD1D >> 32 & 0x7FFFFFFF
        for key in np.unique(mixed)[:most]:
            keys[made], made = key, made + 1
            counts[page] += 1
    return counts, keys[:made]


@kernel
def _most_voted(
    owners: Ints,
    order: Ints,
    offsets: Ints,
    holders: Ints,
    weights: np.ndarray,
    size: int,
    page_count: int,
    count: int,
) -> Ints:
    """Each shared key has an owner in the batch, and votes with its weight for its holders."""
    best, votes = np.full((size, count), -1, np.int64), np.zeros(page_count)
    voted, seen = np.empty(page_count, np.int64), 0
    for place, key in enumerate(order):
        for page in holders[offsets[key] : offsets[key + 1]]:
            if votes[page] == 0:
                voted[seen], seen = page, seen + 1
            votes[page] += weights[key]
        if place == len(order) - 1 or owners[order[place + 1]] != owners[key]:
            pages = voted[:seen]
            for rank in range(min(count, seen)):
                best[owners[key], rank] = pages[votes[pages].argmax()]
                votes[best[owners[key], rank]] = -1
            votes[pages], seen = 0, 0
    return best
