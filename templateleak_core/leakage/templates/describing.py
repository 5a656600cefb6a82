"""Describe every cluster from a sample of its pages, or by its boxes if it has no words."""

import zlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache, partial

import numpy as np
import pandas as pd

from templateleak_core._runtime.arrays import Ints, offsets_of, take_rows
from templateleak_core._runtime.cache import kept_with
from templateleak_core._runtime.messages import Progress
from templateleak_core.datasets.dataset import Dataset
from templateleak_core.datasets.words.table import WordTable
from templateleak_core.leakage.templates.lines import LineReader
from templateleak_core.leakage.templates.naming import Description, commonest, describe
from templateleak_core.similarity.clusters import Clusters
from templateleak_core.similarity.signals.business import company_names

_SAMPLED_PAGES, _PAGES_BACK, _PAGES_KEPT = 16, 12, 2048


@dataclass(frozen=True, eq=False)
class Profile:
    """What names a template, and what its family is found by."""

    description: Description
    words: Ints
    """Hashes, in rising order, of the words that at least half of the template's pages have."""
    documents: frozenset[int] = frozenset()
    """Some of the documents that it has a page of."""


class Describer:
    """Describes templates, and remembers them, since most are unchanged when τ moves."""

    def __init__(self, dataset: Dataset, table: WordTable) -> None:
        self._dataset, self._reader = dataset, LineReader(dataset, table)
        self._read = lru_cache(_PAGES_KEPT)(self._reader.read)
        self._known: dict[tuple[int, ...], Profile] = {}
        companies = company_names(dataset)
        self._companies = None if companies is None else companies.fillna("").tolist()
        documents = pd.Series(dataset.page_documents)
        self._places = documents.groupby(documents).cumcount().to_numpy()
        self._by_document = np.argsort(dataset.page_documents, kind="stable")
        self._document_starts = offsets_of(np.bincount(dataset.page_documents))

    def template(self, pages: tuple[int, ...]) -> Profile:
        if pages not in self._known:
            self._known[pages] = self._describe(pages)
        return self._known[pages]

    def _describe(self, pages: tuple[int, ...]) -> Profile:
        # A customer's name is on every page of one document, so each document speaks once.
        firsts = list({self._dataset.page_documents[p]: p for p in reversed(pages)}.values())[::-1]
        found, places = self._from_head(firsts), self._places[firsts]
        # A later page with no issuer of its own has that of the pages before it.
        for back in range(1, min(int(places.min()), _PAGES_BACK) + 1):
            if found.issuer:
                break
            rows = self._document_starts[self._dataset.page_documents[firsts]] + places - back
            earlier = self._from_head(self._by_document[rows].tolist())
            title = found.title or ("" if earlier.issuer else earlier.title)
            found = replace(earlier, title=title, labels=found.labels)
        company = commonest([self._companies[p] for p in firsts]) if self._companies else ""
        if any(map(str.isalpha, company)) and not found.is_form:
            found = replace(found, issuer=" ".join(company.split()))
        counts = Counter(word for page in firsts for word in self._read(page).words)
        fixed = (word for word, count in counts.items() if 2 * count >= len(firsts))
        hashes = np.unique(np.array([zlib.crc32(word.encode()) >> 1 for word in fixed], np.int32))
        found = replace(found, page=0 if np.ptp(places) else int(places[0]))
        return Profile(found, hashes, frozenset(self._dataset.page_documents[firsts].tolist()))

    def _from_head(self, pages: list[int]) -> Description:
        return describe(list(map(self._read, pages)), self._reader.ordinary_words)


def describe_clusters(
    dataset: Dataset, table: WordTable, clusters: Clusters, progress: Progress
) -> dict[int, Profile]:
    """Describe the clusters that have words, or a key field that names their business."""
    worded = np.diff(table.offsets) > 0
    if (companies := company_names(dataset)) is not None:
        worded |= companies.notna().to_numpy()
    if not worded.any():
        return {}
    describer = kept_with(table, Describer, partial(Describer, dataset, table))
    found: dict[int, Profile] = {}
    for cluster, pages in _samples(np.where(worded, clusters.labels, -1)):
        if not len(found) % 200:
            progress("Naming the templates", cluster / len(clusters))
        found[cluster] = describer.template(pages)
    return found


def _samples(labels: Ints) -> Iterator[tuple[int, tuple[int, ...]]]:
    """Yield each label from 0 up, with some of its pages, evenly spread from first to last."""
    order, offsets = np.argsort(labels, kind="stable"), offsets_of(np.bincount(labels + 1))
    for label in np.flatnonzero(np.diff(offsets)[1:]).tolist():
        yield label, tuple(spread(order[offsets[label + 1] : offsets[label + 2]], _SAMPLED_PAGES))


def spread(pages: Ints, most: int) -> list[int]:
    """Return at most so many of the pages, evenly spread from the first to the last."""
    if len(pages) > most:
        pages = pages[np.linspace(0, len(pages) - 1, most).round().astype(np.int64)]
    chosen: list[int] = pages.tolist()
    return chosen


def layout_names(dataset: Dataset, pages: Ints) -> pd.Series:
    """Name pages by their two commonest classes, as in "Layout of 21 Text, 7 CheckBox"."""
    offsets, rows = take_rows(dataset.boxes.offsets, pages)
    width = len(dataset.classes) + 2
    cells = np.repeat(np.arange(len(pages)) * width, np.diff(offsets)) + dataset.boxes.classes[rows]
    counts = np.bincount(cells, minlength=len(pages) * width).reshape(-1, width)
    classes = np.argsort(-counts, axis=1, kind="stable")[:, :2]
    codes = np.take_along_axis(counts, classes, 1) * width + classes
    kinds, distinct = pd.factorize(codes[:, 0] << 32 | codes[:, 1])

    def name(code: int) -> str:
        pairs = (divmod(half, width) for half in divmod(code, 1 << 32))
        parts = ", ".join(f"{count} {dataset.classes[index]}" for count, index in pairs if count)
        return f"Layout of {parts}" if parts else "Untitled"

    return pd.Series(pd.array(list(map(name, distinct.tolist())), "str").take(kinds))
