"""Learn which of each page's words are fixed wording, and score pairs of pages by them.

Similarity is the share of a page's fixed wording that is anchored on the other page, for whichever
page has the lower share. What is fixed is learnt from the data set: a word that the page's
neighbours seldom repeat is a filled-in value, and weighs next to nothing. So one τ serves both
invoices, which are mostly values, and forms, which are mostly fixed.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from templateleak_core._runtime.arrays import Flags, Floats, Ints, Reals, offsets_of
from templateleak_core._runtime.compiled import kernel, map_threads
from templateleak_core._runtime.messages import Progress
from templateleak_core.datasets.dataset import Dataset
from templateleak_core.datasets.words import from_files
from templateleak_core.datasets.words.page import Source
from templateleak_core.datasets.words.reading import word_table
from templateleak_core.datasets.words.table import WordTable
from templateleak_core.similarity.matching.anchors import find_anchors
from templateleak_core.similarity.matching.candidates import Index
from templateleak_core.similarity.matching.forest import components
from templateleak_core.similarity.matching.pairs import partner_pairs
from templateleak_core.similarity.signals.features import (
    Features,
    hash_rows,
    score_in_batches,
    sum_rows,
)
from templateleak_core.similarity.signals.tokens import PROSE, TABLE, tokenise

ENOUGH_ANCHORS = 10
"""Fewer anchors, as in a running header, count only in part."""
_COPY = 0.9
"""Pages with this share of all their words anchored, values too, are copies of one page."""
_PROSE_WEIGHT = 0.5
_PROSE_CAP, _LEAST_PROSE_CAP = 0.7, 15.0
"""Shared small print must not make a match, so a second share is taken in which all of a page's
prose weighs at most this much of its other words, or as much as so many words."""
_WEAKEST, _STRONG = 0.15, 0.4
"""A neighbour's vote on what is fixed rises from 0 to 1 between these initial similarities."""
_TIGHT = 0.75
"""Pages this alike may be from one customer, so neighbours are also sought beyond them."""
_PRIOR_VOTES = 1.5
_REACH = 6.0
"""A neighbour shows a word to be a value only if it has an anchor within so many letter widths
above or below it, or the word is in a table. Elsewhere it may simply be another form."""
_NEIGHBOURS, _KEYS_PER_PAGE, _PAGES_PER_TASK = 6, 160, 256
_Columns = tuple[Ints, Ints, Reals, Ints, Ints]
"""Offsets, token ids, points, kinds, and the order that sorts each page's ids."""


@dataclass(frozen=True, eq=False)
class FixedWording(Features):
    """Each page's tokens, in the columns that `Tokens` describes, with weights that are learnt."""

    VERSION, PAGE_SECONDS = 2 + from_files.VERSION, 0.002

    offsets: Ints
    ids: Ints
    points: Reals
    kinds: Ints
    orders: Ints
    words: Ints
    first_weights: Reals
    """Each token's weight before any learning."""
    weights: Reals
    """The first weight, times how surely the token is fixed wording."""
    sources: Ints
    """The `Source` of each page's words."""
    near: Ints
    """(pages, n): each page's neighbours, or -1."""

    @classmethod
    def extract(cls, dataset: Dataset, cache: bool, progress: Progress) -> Self:
        return cls.of_words(dataset, word_table(dataset, cache, progress), progress)

    @classmethod
    def of_words(cls, dataset: Dataset, table: WordTable, progress: Progress) -> Self:
        progress("Finding the fixed wording", 0.0)
        tokens = tokenise(dataset, table)
        orders, key_counts, keys = _orders_and_keys(tokens.offsets, tokens.ids)
        hashes = hash_rows(tokens.ids, *tokens.points.round(2).T)
        unweighted = cls(
            comparable=np.diff(tokens.offsets) > 0,
            digests=sum_rows(tokens.offsets, hashes),
            key_offsets=offsets_of(key_counts),
            keys=keys,
            offsets=tokens.offsets,
            ids=tokens.ids,
            points=tokens.points,
            kinds=tokens.kinds,
            orders=orders,
            words=tokens.words,
            first_weights=tokens.weights,
            weights=tokens.weights,
            sources=table.sources,
            near=np.zeros((0, 0), np.int32),
            unread=np.flatnonzero(table.sources == Source.FAILED),
        )
        near, weights = unweighted._learn_weights(progress)
        return replace(unweighted, near=near, weights=weights)

    @cached_property
    def has_enough_words(self) -> Flags:
        return np.diff(self.offsets) >= ENOUGH_ANCHORS

    def score(self, first: Ints, second: Ints) -> Floats:
        return self._shares(first, second, self.weights)[:, 0].round(6)

    def copy_score(self, first: Ints, second: Ints) -> Floats:
        """Return the share of all words that two pages have in place, filled-in values too."""
        return self._shares(first, second, self.first_weights)[:, 0].round(6)

    def same_words(self, first: Ints, second: Ints) -> Floats:
        """Return the share of the wordier page's tokens that the other has, wherever they lie.

        It is capped at the same share outside prose, so that small print cannot make a match.
        """
        return _same_words(first.astype(np.int64), second.astype(np.int64), self._columns)

    def anchors(self, first: int, second: int) -> tuple[Ints, Ints]:
        """Return the rows of the anchored tokens on each page, as parallel arrays."""
        if self.digests[first] > self.digests[second]:
            return self.anchors(second, first)[::-1]
        partners = _partners(first, second, self._columns)
        anchored = np.flatnonzero(partners >= 0)
        return self.offsets[first] + anchored, self.offsets[second] + partners[anchored]

    @property
    def _columns(self) -> _Columns:
        return self.offsets, self.ids, self.points, self.kinds, self.orders

    def _shares(self, first: Ints, second: Ints, weights: Reals) -> Floats:
        lower, higher = self.by_digest(first, second)
        return _pair_shares(lower, higher, self._columns, weights)

    def _learn_weights(self, progress: Progress) -> tuple[Ints, Reals]:
        """Return each page's neighbours and its tokens' weights. Identical pages count once."""
        worded = np.flatnonzero(self.comparable)
        _, unique, inverse = np.unique(self.digests[worded], return_index=True, return_inverse=True)
        pages = worded[unique]
        index = Index(self.page_keys, pages)
        nearest = index.best(np.arange(len(pages)), _NEIGHBOURS)
        first, second = partner_pairs(nearest[:, :3])
        closeness = score_in_batches(
            lambda a, b: self._shares(pages[a], pages[b], self.weights)[:, 1],
            first,
            second,
            lambda done: progress("Finding the fixed wording", 0.2 * done),
        )
        tight = closeness >= _TIGHT
        groups = components(first[tight], second[tight], np.ones(len(pages), bool))
        further = index.best(groups, _NEIGHBOURS)
        further[(further[:, :, None] == nearest[:, None]).any(axis=2)] = -1
        near = np.full((len(self.digests), 2 * _NEIGHBOURS), -1, np.int64)
        near[worded] = np.append(pages, -1)[np.hstack([nearest, further])][inverse]
        weights = self.weights.copy()

        def reweigh(start: int) -> None:
            batch = worded[start : start + _PAGES_PER_TASK]
            _reweigh(batch, near, self._columns, self.weights, weights)

        starts = range(0, len(worded), _PAGES_PER_TASK)
        for done, _ in enumerate(map_threads(reweigh, starts), 1):
            progress("Finding the fixed wording", 0.2 + 0.8 * done / len(starts))
        return near, weights


@kernel
def _orders_and_keys(offsets: Ints, ids: Ints) -> tuple[Ints, Ints, Ints]:
    """Return the order that sorts each page's tokens, each page's number of keys, and the keys.

    Keys are tokens and pairs of neighbouring tokens that another page has too. A page with many
    keeps the lowest, so that other pages of its template keep the same ones.
    """
    orders, counts = np.empty(len(ids), np.int32), np.zeros(len(offsets) - 1, np.int64)
    size = 1 << 16
    while size < 8 * len(ids):
        size <<= 1
    seen, hashes = np.zeros(size, np.uint8), np.empty((len(ids), 2), np.int32)
    for page in range(len(counts)):
        start, end = offsets[page], offsets[page + 1]
        orders[start:end] = np.argsort(ids[start:end], kind="mergesort")
        for token in range(start, end):
            one = (np.int64(ids[token]) + 1) * 0x2545F4914F6CDD1D
            pair = (one + ids[max(token - 1, start)] + 1) * 0x5851F42D4C957F2D
            hashes[token, 0], hashes[token, 1] = one >> 32 & 0x7FFFFFFF, pair >> 32 & 0x7FFFFFFF
        for key in np.unique(hashes[start:end]):
            seen[key & size - 1] = min(seen[key & size - 1] + 1, 2)
    keys, made = np.empty(min(2 * len(ids), _KEYS_PER_PAGE * len(counts)), np.int32), 0
    for page in range(len(counts)):
        for key in np.unique(hashes[offsets[page] : offsets[page + 1]]):
            if seen[key & size - 1] > 1 and counts[page] < _KEYS_PER_PAGE:
                keys[made], made = key, made + 1
                counts[page] += 1
    return orders, counts, keys[:made]


@kernel
def _partners(a: int, b: int, columns: _Columns) -> Ints:
    offsets, ids, points, _, orders = columns
    i, j = slice(offsets[a], offsets[a + 1]), slice(offsets[b], offsets[b + 1])
    return find_anchors(ids[i], points[i], ids[j], points[j], orders[j])


@kernel
def _shares(
    a: int, b: int, partners: Ints, columns: _Columns, weights: Reals
) -> tuple[float, float]:
    """Return two pages' similarity under these weights, and how good they are as neighbours."""
    offsets, _, _, kinds, _ = columns
    totals, anchored, count = np.full((2, 2), 1e-9), np.zeros((2, 2)), 0
    for side, page in enumerate((a, b)):
        for token in range(offsets[page], offsets[page + 1]):
            totals[side, int(kinds[token] == PROSE)] += weights[token]
    for place in range(len(partners)):
        if partners[place] >= 0:
            count += 1
            for side, token in enumerate((offsets[a] + place, offsets[b] + partners[place])):
                anchored[side, int(kinds[token] == PROSE)] += weights[token]
    lowest, plain, by_labels = 1.0, 1.0, 1.0
    for side in range(2):
        labels, prose = totals[side, 0], totals[side, 1]
        hit_labels, hit_prose = anchored[side, 0], anchored[side, 1]
        cap = max(_PROSE_CAP * labels, _LEAST_PROSE_CAP)
        capped = cap / (cap + prose)
        share = (hit_labels + _PROSE_WEIGHT * hit_prose) / (labels + _PROSE_WEIGHT * prose)
        lowest = min(lowest, share, (hit_labels + capped * hit_prose) / (labels + capped * prose))
        plain *= share
        by_labels *= (hit_labels + 0.02 * hit_prose) / (labels + 0.02 * prose)
    trust = min(count / ENOUGH_ANCHORS, 1.0)
    return lowest * trust, min(np.sqrt(plain) * trust, np.sqrt(by_labels))


@kernel
def _pair_shares(first: Ints, second: Ints, columns: _Columns, weights: Reals) -> Floats:
    shares = np.empty((len(first), 2))
    for pair in range(len(first)):
        a, b = first[pair], second[pair]
        shares[pair, 0], shares[pair, 1] = _shares(a, b, _partners(a, b, columns), columns, weights)
    return shares


@kernel
def _same_words(first: Ints, second: Ints, columns: _Columns) -> Floats:
    offsets, ids, _, kinds, orders = columns
    shares = np.zeros(len(first))
    for pair in range(len(first)):
        a, a_end = offsets[first[pair]], offsets[first[pair] + 1]
        b, b_end = offsets[second[pair]], offsets[second[pair] + 1]
        i, j, shared, a_labels, b_labels = a, b, 0, 1, 1
        while i < a_end and j < b_end:
            left, right = ids[a + orders[i]], ids[b + orders[j]]
            if left == right:
                shared += 1
                a_labels += kinds[a + orders[i]] != PROSE
                b_labels += kinds[b + orders[j]] != PROSE
            i += left <= right
            j += right <= left
        shares[pair] = min(
            shared / max(a_end - a, b_end - b, 1),
            a_labels / (1 + (kinds[a:a_end] != PROSE).sum()),
            b_labels / (1 + (kinds[b:b_end] != PROSE).sum()),
        )
    return shares


@kernel
def _reweigh(pages: Ints, near: Ints, columns: _Columns, initial: Reals, weights: Reals) -> None:
    """Multiply these pages' weights by the squared share of neighbours that repeat each token."""
    offsets, _, points, kinds, _ = columns
    for page in pages:
        start, count = offsets[page], offsets[page + 1] - offsets[page]
        shares, anchored = np.zeros(near.shape[1]), np.zeros((near.shape[1], count), np.bool_)
        for place in range(near.shape[1]):
            other = near[page, place]
            if other >= 0:
                partners = _partners(page, other, columns)
                shares[place] = _shares(page, other, partners, columns, initial)[1]
                for token in range(count):
                    anchored[place, token] = partners[token] >= 0
        best, copies = _WEAKEST, 0
        for share in shares:
            best, copies = max(best, min(share, _TIGHT)), copies + int(share >= _COPY)
        repeats, votes = np.full(count, _PRIOR_VOTES), np.full(count, _PRIOR_VOTES)
        for place, share in enumerate(shares):
            vote = min(max((share - _WEAKEST) / (_STRONG - _WEAKEST), 0.0), 1.0)
            vote *= min(max((share / best - 0.5) / 0.2, 0.0), 1.0)  # None if far behind the best.
            if share >= _COPY:  # Copies repeat the values too, so they have one vote between them.
                vote /= copies
            ahead = 0  # The first anchor that is not too far above the token.
            for token in range(count):
                y = points[start + token, 1]
                while ahead < count and (
                    not anchored[place, ahead] or points[start + ahead, 1] < y - _REACH
                ):
                    ahead += 1
                beside = ahead < count and points[start + ahead, 1] < y + _REACH
                if beside or kinds[start + token] == TABLE:
                    votes[token] += vote
                    repeats[token] += vote * anchored[place, token]
        for token in range(count):
            weights[start + token] *= (repeats[token] / votes[token]) ** 2
