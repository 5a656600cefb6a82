"""Look up the name, the note and the family of each of an audit's clusters."""

import hashlib
from dataclasses import dataclass, field
from functools import partial
from operator import countOf
from typing import NamedTuple

import numpy as np
import pandas as pd

from templateleak_core._runtime import cache as disk
from templateleak_core._runtime.arrays import Ints
from templateleak_core._runtime.cache import MemoryCache, kept_with
from templateleak_core._runtime.messages import Progress, silent
from templateleak_core.datasets.dataset import Dataset
from templateleak_core.datasets.words import from_files
from templateleak_core.datasets.words.page import Source
from templateleak_core.datasets.words.reading import word_table, words_without_ocr
from templateleak_core.datasets.words.table import WordTable
from templateleak_core.leakage.templates.describing import describe_clusters, layout_names
from templateleak_core.leakage.templates.families import find_families, near_matches
from templateleak_core.leakage.templates.naming import told_apart
from templateleak_core.leakage.templates.saved import Kind, SavedText, by_cluster, saved_texts
from templateleak_core.similarity.clusters import Clusters
from templateleak_core.similarity.matching.matches import Matches
from templateleak_core.similarity.signals.base import Signal

VERSION = 2
"""Part of the cache key. Raise it whenever the same pages would get other names or families."""


class _Found(NamedTuple):
    names: pd.Series
    plain_names: dict[int, str]
    """The names of the templates that have words, without what tells namesakes apart."""
    families: Ints


@dataclass(frozen=True, eq=False)
class NamedTemplates:
    """Every array is indexed by cluster. The work is done on first use, or by `prepare`."""

    dataset: Dataset
    signal: Signal
    matches: Matches
    clusters: Clusters
    split_off: tuple[int, ...]
    """The pages that a correction has split off."""
    cached: bool
    _named: MemoryCache[pd.Series] = field(default_factory=partial(MemoryCache, 1))

    def prepare(self, progress: Progress = silent) -> "NamedTemplates":
        self._found(progress)
        return self

    def words(self, progress: Progress = silent) -> WordTable:
        """Return the pages' words. Under a signal that does not read them, no OCR is run."""
        read = word_table if self.signal.reads_words else words_without_ocr
        return read(self.dataset, self.cached, progress)

    def names(self) -> pd.Series:
        """Return each template's name: the user's, or else the one that was found. No two agree."""
        texts = saved_texts(self.dataset)
        return self._named.get(texts, partial(self._names, texts))

    def saved(self, kind: Kind) -> dict[int, str]:
        """Return the names or the notes that users have given, by cluster."""
        return self._saved(saved_texts(self.dataset), kind)

    @property
    def found_names(self) -> pd.Series:
        """The names that templates have until a user renames them. Several may agree."""
        return self._found().names

    @property
    def families(self) -> Ints:
        return self._found().families

    @property
    def page_families(self) -> Ints:
        """Each page's family, or -1 for a page that is in no cluster."""
        return np.append(self.families, -1)[self.clusters.labels]

    def editions(self, cluster: int) -> Ints:
        """Return the clusters of this one's family, itself included, the largest first."""
        found = np.flatnonzero(self.families == self.families[cluster])
        return found[np.argsort(-self.clusters.sizes[found], kind="stable")]

    @property
    def largest_editions(self) -> Ints:
        """The largest cluster of each family, indexed by family."""
        order = np.argsort(-self.clusters.sizes, kind="stable")
        return order[np.unique(self.families[order], return_index=True)[1]]

    def family_names(self) -> pd.Series:
        """Name each family after its largest template, without that one's years."""
        names, several = self.names().copy(), np.bincount(self.families)[self.families] > 1
        plain = {c: name for c, name in self._found().plain_names.items() if name and several[c]}
        plain |= self.saved("name")
        names.iloc[list(plain)] = list(plain.values())
        return names.iloc[self.largest_editions].reset_index(drop=True)

    def _saved(self, texts: tuple[SavedText, ...], kind: Kind) -> dict[int, str]:
        # A page that was split off is not of the template that it was named with.
        shared = {(t.kind, t.text) for t in texts if t.page not in self.split_off}
        own = (t for t in texts if t.page not in self.split_off or (t.kind, t.text) not in shared)
        return by_cluster(tuple(own), kind, self.clusters.labels)

    def _names(self, texts: tuple[SavedText, ...]) -> pd.Series:
        names, chosen = self.found_names.copy(), self._saved(texts, "name")
        for cluster, name in chosen.items():
            if (found := self._found().plain_names.get(cluster)) and self._is_only(cluster):
                later = names.str.startswith(f"{found}, page ")
                names[later] = name + names[later].str.removeprefix(found)
        names.iloc[list(chosen)] = list(chosen.values())
        is_found = ~np.isin(np.arange(len(names)), list(chosen))
        names = names.iloc[np.lexsort((-self.clusters.sizes, is_found))]
        while (ranks := names.groupby(names, sort=False).cumcount()).any():
            names = names.where(ranks == 0, names + " #" + (ranks + 1).astype("str"))
        return names.sort_index()

    def _is_only(self, cluster: int) -> bool:
        """Whether it has no namesake, so that the later pages with its name are surely its own."""
        plain = self._found().plain_names
        return countOf(plain.values(), plain[cluster]) == 1

    def _found(self, progress: Progress = silent) -> _Found:
        return kept_with(self, "found", partial(self._find, progress))

    def _find(self, progress: Progress) -> _Found:
        table, labels = self.words(progress), self.clusters.labels
        near = near_matches(self.matches, self.signal)
        inputs = labels, near.first, near.second, table.sources
        digest = hashlib.sha256(b"".join(array.tobytes() for array in inputs)).hexdigest()
        key = disk.key(self.dataset.fingerprint, digest, VERSION, from_files.VERSION)
        # Without words, the work is quicker than the cache.
        cached = self.cached and bool((table.sources != Source.NONE).any())
        if not (cached and (entry := disk.read("templates", key))):
            profiles = describe_clusters(self.dataset, table, self.clusters, progress)
            descriptions = [found.description for found in profiles.values()]
            facts = {"names": told_apart(descriptions), "plain": [d.name for d in descriptions]}
            families = find_families(self.clusters, profiles, near)
            arrays = {"clusters": np.array(list(profiles), np.int64), "families": families}
            entry = disk.Entry(facts, arrays)
            if cached:
                disk.write("templates", key, entry)
        names, worded = (
            layout_names(self.dataset, self.clusters.first_pages),
            entry.arrays["clusters"],
        )
        found = pd.Series(entry.facts["names"], worded, "str")
        names.update(found[found != ""])
        if (given := self.dataset.given_values.get("labels")) is not None:
            names = pd.Series(list(map(str, given[self.clusters.first_pages])), dtype="str")
        plain = dict(zip(worded.tolist(), entry.facts["plain"], strict=True))
        return _Found(names, plain, entry.arrays["families"])
