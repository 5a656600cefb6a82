"""Join the templates that are editions of one form, or one business's designs, into families."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from templateleak_core._runtime.arrays import Floats, Ints, offsets_of
from templateleak_core.leakage.templates.describing import Profile
from templateleak_core.leakage.templates.vocabulary import document_kind, squashed
from templateleak_core.similarity.clusters import Clusters, cut_forest
from templateleak_core.similarity.matching.candidates import Index, Keys
from templateleak_core.similarity.matching.forest import components
from templateleak_core.similarity.matching.matches import Matches
from templateleak_core.similarity.matching.pairs import Pairs, partner_pairs
from templateleak_core.similarity.signals.base import Signal

_SAME_WORDS = 0.7
"""The cosine of their words from which two templates are editions."""
_SAME_FORM, _SAME_BUSINESS = 0.1, 0.25
"""The same, for one page of one form number, and of one business's kind of document."""
_NEAR_MATCH = 0.15
"""Templates with no words are editions if they miss the signal's default τ by no more than this."""
_CANDIDATES, _FEWEST_WORDS, _PAIRS_AT_ONCE = 8, 10, 20_000


def near_matches(matches: Matches, signal: Signal) -> Pairs:
    return cut_forest(matches, max(signal.default_tau - _NEAR_MATCH, signal.floor))[0]


def find_families(clusters: Clusters, profiles: Mapping[int, Profile], near: Pairs) -> Ints:
    """Return each cluster's family, numbered from 0 in order of their first cluster.

    `near` are pairs of pages that almost match. They decide for the clusters that have no words.
    """
    worded = np.array([c for c, d in profiles.items() if len(d.words) >= _FEWEST_WORDS], np.int64)
    ends = clusters.labels[np.array([near.first, near.second])]
    links = ends[:, (ends >= 0).all(axis=0) & ~np.isin(ends, worded).all(axis=0)]
    if len(worded) > 1:
        links = np.hstack([links, worded[_editions([profiles[c] for c in worded.tolist()])]])
    return components(links[0], links[1], np.ones(len(clusters), bool))


def _editions(templates: list[Profile]) -> Ints:
    """Return (2, pairs): enough pairs of editions to connect each family."""
    rows, descriptions = np.arange(len(templates)), [t.description for t in templates]
    keys = Keys(
        offsets_of(np.array([len(t.words) for t in templates])),
        np.concatenate([t.words for t in templates]),
    )
    issuers = pd.factorize(pd.Series([squashed(d.issuer) or None for d in descriptions]))[0]
    places = np.array([d.page for d in descriptions])
    order = np.lexsort((places, issuers))
    neighbours = [(order[:-step], order[step:]) for step in (1, 2, 3)]
    first, second = np.hstack(
        [partner_pairs(Index(keys, rows).best(rows, _CANDIDATES)), *neighbours]
    )
    one_issuer = (issuers[first] == issuers[second]) & (issuers[first] >= 0)
    kinds = pd.factorize(pd.Series([document_kind(d.title) for d in descriptions]))[0][
        np.array([first, second])
    ]
    is_form = np.array([d.is_form for d in descriptions])
    related = one_issuer & (places[first] == places[second])
    one_kind = (kinds[0] == kinds[1]) | (kinds < 0).any(axis=0)
    cases = [related & is_form[first], related & one_kind]
    needed = np.select(cases, [_SAME_FORM, _SAME_BUSINESS], _SAME_WORDS)
    cosines = _cosines(keys, first, second)
    alike = np.flatnonzero(cosines >= needed)
    strongest_first = alike[np.argsort(-cosines[alike], kind="stable")]
    numbers = np.where(is_form, issuers, -1)
    documents = [set(template.documents) for template in templates]
    return _joined(first[strongest_first], second[strongest_first], numbers.tolist(), documents)


def _cosines(keys: Keys, first: Ints, second: Ints) -> Floats:
    """Compare sets of words, in which a word counts for less the more templates have it."""
    from scipy.sparse import csr_array

    _, columns, uses = np.unique(keys.values, return_inverse=True, return_counts=True)
    weights = np.log1p((len(keys.offsets) - 1) / uses)[columns]
    weights /= np.repeat(
        np.sqrt(np.add.reduceat(weights**2, keys.offsets[:-1])), np.diff(keys.offsets)
    )
    vectors = csr_array((weights, columns, keys.offsets))
    batches = np.array_split(np.arange(len(first)), len(first) // _PAIRS_AT_ONCE + 1)
    return np.concatenate([(vectors[first[b]] * vectors[second[b]]).sum(axis=1) for b in batches])


def _joined(first: Ints, second: Ints, numbers: list[int], documents: list[set[int]]) -> Ints:
    """Take the pairs in turn, skipping any that would join two forms, or two pages of a document.

    Form 1040-SR is worded like Form 1040, but it is another form. `numbers` has -1 for none.
    """
    from scipy.cluster.hierarchy import DisjointSet

    families, taken = DisjointSet(range(len(numbers))), []
    for a, b in zip(first.tolist(), second.tolist(), strict=True):
        roots = families[a], families[b]
        low, high = sorted(numbers[root] for root in roots)
        fewer, more = sorted((documents[root] for root in roots), key=len)
        if low in (-1, high) and fewer.isdisjoint(more) and families.merge(a, b):
            more |= fewer
            numbers[families[a]], documents[families[a]] = high, more
            taken.append((a, b))
    return np.array(taken, np.int64).reshape(-1, 2).T
