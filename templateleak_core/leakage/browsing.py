"""List, filter and rank an audit's clusters."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from templateleak_core._runtime.arrays import Flags, Ints
from templateleak_core.datasets.words.table import WordTable
from templateleak_core.leakage.result import Audit

RANKINGS = ("Test pages affected", "Size", "Tightest first", "Loosest first")
_MOST_PAGES_SCORED = 1000


def affected_pages(result: Audit) -> Ints:
    """Return the number of overlap pages in each cluster."""
    if result.slices is None:
        return np.zeros(len(result.clusters), np.int64)
    return result.clusters.count(result.slices.overlap)


def find_clusters(
    result: Audit,
    ranking: str = RANKINGS[0],
    *,
    splits: Sequence[str] = (),
    classes: Sequence[str] = (),
    search: str = "",
    singles: bool = False,
) -> Ints:
    """Return the numbers of the clusters that hold all these splits and classes, in ranked order.

    `search` looks in notes, the compared field, the pages' words and all names, and a template with
    that name comes first. `singles` also keeps clusters of one page or document.
    """
    dataset, clusters = result.dataset, result.clusters
    keep = np.ones(len(clusters), bool) if singles else result.unit_counts > 1
    for split in splits:
        keep &= clusters.count(dataset.page_splits == dataset.splits.index(split)) > 0
    for name in classes:
        boxes = np.flatnonzero(dataset.boxes.classes == dataset.classes.index(name))
        pages = np.zeros(len(dataset), bool)
        pages[np.searchsorted(dataset.boxes.offsets, boxes, side="right") - 1] = True
        keep &= clusters.count(pages) > 0
    by_name = np.zeros(len(clusters), bool)
    if search:
        by_name = _contains(result.templates.names(), search)
        matching = (clusters.count(_search_scores(result, search) > 0) > 0) | by_name
        notes = pd.Series(result.templates.saved("note"), dtype="str")
        matching[notes.index[_contains(notes, search)].to_numpy(np.int64)] = True
        keep &= matching
    found = np.flatnonzero(keep)
    sizes, tightness = clusters.sizes[found], clusters.tightness[found]
    keys = (-affected_pages(result)[found], -sizes, -tightness, tightness)
    order = np.lexsort((-tightness, -sizes, keys[RANKINGS.index(ranking)], ~by_name[found]))
    return found[order]


def leaking_clusters(result: Audit) -> Ints:
    """Return the clusters with both reference and target pages, the most overlap pages first."""
    ranked = find_clusters(result)
    return ranked[result.shared_clusters[ranked]]


def clearest_leak(result: Audit) -> int | None:
    """Return the cluster that leaks most, preferring any with a direct match to a mere chain."""
    if result.slices is None or not len(leaking := leaking_clusters(result)):
        return None
    return int(leaking[np.argmax(result.clusters.count(result.slices.matched)[leaking] > 0)])


def found_pages(result: Audit, search: str) -> dict[int, int]:
    """Return the page that best fits a search, for each cluster that has one, the best first."""
    scores, labels = _search_scores(result, search), result.clusters.labels
    pages = np.flatnonzero((scores > 0) & (labels >= 0))
    pages = pages[np.argsort(-scores[pages], kind="stable")]
    pages = pages[np.sort(np.unique(labels[pages], return_index=True)[1])]
    return dict(zip(labels[pages].tolist(), pages.tolist(), strict=True))


def rank_families(result: Audit, clusters: Ints, ranking: str) -> Ints:
    """Return the largest cluster of each of these clusters' families, in ranked order.

    A ranking by pages counts those of the whole family. Any other keeps the order of `clusters`.
    """
    named = result.templates
    families = pd.unique(named.families[clusters])
    if ranking in RANKINGS[:2]:
        counts = (
            result.clusters.sizes
            if ranking == "Size"
            else result.clusters.count(result.family_overlap)
        )
        families = families[
            np.argsort(-np.bincount(named.families, counts)[families], kind="stable")
        ]
    return np.asarray(named.largest_editions[families])


def most_similar_pair(result: Audit, members: Ints, page: int | None = None) -> tuple[int, int]:
    """Return the two pages that best show a cluster: its most alike reference and target pages.

    Given `page`, return its closest match in the cluster, and then that page.
    """
    nearest, similarity = result.nearest_reference()
    members = members[result.units[members]]
    direct = members[result.slices.direct[members]] if result.slices else members[:0]
    # Under average or complete linkage, a page's nearest match may be in another cluster.
    direct = direct[np.isin(nearest[direct], members)]
    if page is None and len(direct):
        page = int(direct[similarity[direct].argmax()])
    if page is None and result.roles and (pair := _one_of_each_role(result, members)):
        return pair
    page = int(members[-1]) if page is None else page
    if page in direct:
        return int(nearest[page]), page
    candidates = result.matches.nearest[page]
    scores = np.where(np.isin(candidates, members), result.matches.nearest_similarity[page], -1)
    other = members[0] if members[0] != page else members[-1]
    return int(candidates[scores.argmax()] if scores.max() >= 0 else other), page


def nearest_cluster(result: Audit, cluster: int) -> tuple[int, int]:
    """Return a page of this cluster and its closest page in another cluster, which must exist."""
    labels, forest = result.clusters.labels, result.matches.forest
    inside = labels[forest.first] == cluster, labels[forest.second] == cluster
    if len(leaving := np.flatnonzero(inside[0] != inside[1])):
        pair = int(forest.first[leaving[0]]), int(forest.second[leaving[0]])
        return pair if inside[0][leaving[0]] else pair[::-1]
    page = int(np.argmax(labels == cluster))
    others = np.flatnonzero((labels >= 0) & (labels != cluster))
    others = others[:: len(others) // _MOST_PAGES_SCORED + 1]
    repeated = np.full(len(others), page)
    scores = result.signal.score(result.dataset, result.settings.grouping, repeated, others)
    return page, int(others[scores.argmax()])


def _one_of_each_role(result: Audit, members: Ints) -> tuple[int, int] | None:
    """Return a reference and a target page of a cluster that only a chain or a merge joins."""
    assert result.roles is not None
    trained, tested = (members[role[members]] for role in result.roles.pages(result.dataset))
    return (int(trained[0]), int(tested[0])) if len(trained) and len(tested) else None


def _search_scores(result: Audit, search: str) -> Ints:
    """Score each page: 3 if its name starts with the search, 2 if it holds it, 1 for any other."""
    dataset, names = result.dataset, result.dataset.page_table["name"]
    elsewhere = _contains(dataset.document_table["name"], search)[dataset.page_documents]
    elsewhere = elsewhere | _pages_with_words(result.templates.words(), search)
    if result.field_values is not None:
        elsewhere |= _contains(result.field_values, search)
    starts = names.str.lower().str.startswith(search.lower()).to_numpy(bool)
    return np.select([starts, _contains(names, search), elsewhere], [3, 2, 1])


def _pages_with_words(table: WordTable, search: str) -> Flags:
    """Mark the pages that have every word of the search, each as a word or a part of one."""
    found = np.full(len(table.sources), bool(search.split()))
    for word in search.split():
        hits = np.asarray(pc.match_substring(table.texts, word, ignore_case=True))
        found &= np.bincount(table.pages[hits], minlength=len(found)) > 0
    return found


def _contains(names: pd.Series, text: str) -> Flags:
    return names.str.contains(text, case=False, regex=False).to_numpy(bool)
