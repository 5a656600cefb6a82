"""Pages by their fixed wording and where it lies.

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
from templateleak_core._runtime.phrases import counted
from templateleak_core._runtime.progress import Progress
from templateleak_core.datasets.dataset import Dataset
from templateleak_core.datasets.words import pictures
from templateleak_core.datasets.words.page import Source, upright_map
from templateleak_core.datasets.words.reading import can_have_words, word_table
from templateleak_core.datasets.words.table import WordTable
from templateleak_core.similarity.matching.anchors import find_anchors
from templateleak_core.similarity.matching.candidates import Index
from templateleak_core.similarity.matching.forest import components
from templateleak_core.similarity.settings import Grouping
from templateleak_core.similarity.signals.base import Comparison, Evidence
from templateleak_core.similarity.signals.features import (
    Features,
    combine,
    searched_signal,
    sum_rows,
)
from templateleak_core.similarity.signals.tokens import PROSE, TABLE, Tokens, tokenise

TAU = 0.55
ENOUGH = 10
"""Anchors. Fewer, as in a running header, count only in part."""
COPY = 0.9
"""Pages with this share of all their words anchored, values too, are copies of one page."""
_PROSE_WEIGHT = 0.5
_PROSE_CAP, _LEAST_PROSE_CAP = 0.7, 15.0
"""Shared small print must not make a match, so a second share is taken in which all of a page's
prose weighs at most this much of its other words, or as much as so many words."""
_WEAKEST, _STRONG = 0.15, 0.4
"""A neighbour's say in what is fixed rises from nothing to a full vote between these raw shares."""
_TIGHT = 0.75
"""Pages this alike may be from one customer, so neighbours are also sought beyond them."""
_PRIOR_VOTES = 1.5
_REACH = 6.0
"""A neighbour shows a word to be a value only if it has an anchor within so many letter widths
above or below it, or the word is in a table. Elsewhere it may simply be another form."""
_NEIGHBOURS, _KEYS_PER_PAGE, _PAGES_PER_TASK = 6, 160, 256
Columns = tuple[Ints, Ints, Reals, Ints, Ints]
"""Offsets, token ids, points, kinds, and the order that sorts each page's ids."""


@dataclass(frozen=True, eq=False)
class FixedWording(Features):
    VERSION, PAGE_SECONDS = 2 + pictures.VERSION, 0.002

    offsets: Ints
    ids: Ints
    points: Reals
    kinds: Ints
    orders: Ints
    words: Ints
    first_weights: Reals
    """As `Tokens` has them."""
    weights: Reals
    """Those, times how surely each token is fixed wording."""
    sources: Ints
    """Where each page's words came from."""
    near: Ints
    """(pages, n): each page's neighbours, or -1."""

    @classmethod
    def extract(cls, dataset: Dataset, cache: bool, progress: Progress) -> Self:
        return cls.of_words(dataset, word_table(dataset, cache, progress), progress)

    @classmethod
    def of_words(cls, dataset: Dataset, table: WordTable, progress: Progress) -> Self:
        progress("Finding the fixed wording", 0.0)
        tokens = tokenise(dataset, table)
        orders, key_counts, keys = _index(tokens.offsets, tokens.ids)
        hashes = combine(tokens.ids, *tokens.points.round(2).T)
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
        near, weights = unweighted._learn_weights(tokens, progress)
        return replace(unweighted, near=near, weights=weights)

    @cached_property
    def telling(self) -> Flags:
        return np.diff(self.offsets) >= ENOUGH

    def score(self, first: Ints, second: Ints) -> Floats:
        return self._shares(first, second, self.weights)[:, 0].round(6)

    def copy_score(self, first: Ints, second: Ints) -> Floats:
        """The share of all their words that two pages have in place, filled-in values too."""
        return self._shares(first, second, self.first_weights)[:, 0].round(6)

    def same_words(self, first: Ints, second: Ints) -> Floats:
        """The share of the wordier page's tokens that the other has too, wherever they lie.

        It is no higher than that share outside prose, so that small print cannot make it.
        """
        return _same_words(first.astype(np.int64), second.astype(np.int64), self._columns)

    def anchors(self, first: int, second: int) -> tuple[Ints, Ints]:
        """The rows of the anchored tokens on each page, in pairs."""
        if self.digests[first] > self.digests[second]:
            theirs, own = self.anchors(second, first)
            return own, theirs
        partners = _partners(first, second, self._columns)
        own = np.flatnonzero(partners >= 0)
        return self.offsets[first] + own, self.offsets[second] + partners[own]

    @property
    def _columns(self) -> Columns:
        return self.offsets, self.ids, self.points, self.kinds, self.orders

    def _shares(self, first: Ints, second: Ints, weights: Reals) -> Floats:
        swap = self.digests[first] > self.digests[second]
        lower, higher = np.where(swap, [second, first], [first, second]).astype(np.int64)
        return _pair_shares(lower, higher, self._columns, weights)

    def _learn_weights(self, tokens: Tokens, progress: Progress) -> tuple[Ints, Reals]:
        """Each page's neighbours, and its tokens' weights. Identical pages count once."""
        worded = np.flatnonzero(self.comparable)
        _, first, twins = np.unique(self.digests[worded], return_index=True, return_inverse=True)
        pages, rows = worded[first], np.arange(len(first))
        index = Index(self.page_keys, pages)
        nearest = index.best(rows, _NEIGHBOURS, apart=True)
        own, other = np.nonzero(nearest[:, :3] >= 0)[0], nearest[:, :3][nearest[:, :3] >= 0]

        def is_tight(pairs: Ints) -> Flags:
            return (
                self._shares(pages[own[pairs]], pages[other[pairs]], self.weights)[:, 1] >= _TIGHT
            )

        batches, flags = np.array_split(np.arange(len(own)), len(own) // 1024 + 1), []
        for part in map_threads(is_tight, batches):
            flags.append(part)
            progress("Finding the fixed wording", 0.2 * len(flags) / len(batches))
        tight = np.concatenate(flags)
        groups = components(own[tight], other[tight], np.ones(len(rows), bool))
        further = index.best(groups, _NEIGHBOURS, apart=True)
        further[(further[:, :, None] == nearest[:, None]).any(axis=2)] = -1
        near = np.full((len(self.digests), 2 * _NEIGHBOURS), -1, np.int64)
        near[worded] = np.append(pages, -1)[np.hstack([nearest, further])][twins]
        weights = tokens.weights.copy()

        def weigh(start: int) -> None:
            _weigh(
                worded[start : start + _PAGES_PER_TASK], near, self._columns, self.weights, weights
            )

        starts = range(0, len(worded), _PAGES_PER_TASK)
        for done, _ in enumerate(map_threads(weigh, starts), 1):
            progress("Finding the fixed wording", 0.2 + 0.8 * done / len(starts))
        return near, weights


def missed(dataset: Dataset) -> dict[str, Ints]:
    own = FixedWording.of(dataset)
    return pages_by_cause(own.sources, ~own.comparable)


def unread_sources(sources: Ints) -> dict[Source, str]:
    """The sources that mean that a page's words could not be had, each with the cause."""
    causes = {
        Source.FAILED: "its picture or file cannot be read",
        Source.ILLEGIBLE: "OCR could not make out its text",
        Source.LEFT_OUT: "its picture was left out",
    }
    # Where no page has a picture, the annotations are all there is, and a page without is empty.
    if np.isin(sources, [Source.NONE, Source.ANNOTATIONS], invert=True).any():
        causes[Source.NONE] = "its picture is missing"
    return causes


def pages_by_cause(sources: Ints, uncompared: Flags) -> dict[str, Ints]:
    """Those of these pages that are not blank, by why their words could not be had."""
    causes = unread_sources(sources)
    found = {cause: np.flatnonzero(uncompared & (sources == own)) for own, cause in causes.items()}
    return {cause: pages for cause, pages in found.items() if len(pages)}


def compare(dataset: Dataset, grouping: Grouping, first: int, second: int) -> Comparison:
    own, table = FixedWording.of(dataset), word_table(dataset)
    similarity = float(own.score(np.array([first]), np.array([second]))[0])
    sides, phrases = [], []
    for page, anchored in zip((first, second), own.anchors(first, second), strict=True):
        rows = np.arange(own.offsets[page], own.offsets[page + 1])
        fixed = rows[own.weights[rows] > 0.5 * own.first_weights[rows]]
        shared = np.unique(own.words[anchored])
        lacking = np.setdiff1d(own.words[fixed], shared)
        corners, no_boxes = (
            table.corners[table.rows(page)],
            np.zeros(dataset.box_counts[page], bool),
        )
        phrases.append(table.phrases(page, shared))
        sides.append(
            Evidence(
                no_boxes,
                no_boxes,
                table.phrases(page, lacking),
                shared_words=corners[shared],
                differing_words=corners[lacking],
            )
        )
    count = len(sides[0].shared_words)
    reason = f"the pages have {counted(count, 'word')} in the same place"
    reason += ", which is too few to go by" * (0 < count < ENOUGH)
    return Comparison(similarity, reason, sides[0], sides[1], phrases[0])


def align(dataset: Dataset, first: int, second: int) -> Floats | None:
    """The affine map that lays most anchors on their partners. A table's growth moves the rest."""
    own, table = FixedWording.of(dataset), word_table(dataset)
    pairs = zip((first, second), own.anchors(first, second), strict=True)
    corners = [table.corners[table.rows(page)][own.words[rows]] for page, rows in pairs]
    if len(corners[0]) < ENOUGH:
        return None
    target, source = ((boxes[:, :2] + boxes[:, 2:]) / 2 for boxes in corners)
    source = np.column_stack([source, np.ones(len(source))])
    # Anchors in one line leave the map open, and the pages' turns then settle it.
    turned = np.linalg.inv(upright_map(table.turns[first])) @ upright_map(table.turns[second])
    prior, fitted = np.diag([0.02, 0.02, 0]), turned[:2].T
    trust = np.where(np.arange(len(source)) < max(len(source) // 2, ENOUGH), 1.0, 0.05)[:, None]
    for _ in range(8):
        known = (
            np.vstack([source * trust, prior]),
            np.vstack([target * trust, prior @ turned[:2].T]),
        )
        fitted = np.linalg.lstsq(*known)[0]
        trust = 1 / (1 + (np.hypot(*(source @ fitted - target).T)[:, None] / 0.01) ** 2)
        trust /= trust.max()
    return np.vstack([fitted.T, [0, 0, 1]])


@kernel
def _index(offsets: Ints, ids: Ints) -> tuple[Ints, Ints, Ints]:
    """The order that sorts each page's tokens, each page's number of keys, and the keys.

    Keys are tokens and pairs of neighbouring tokens that another page has too. A page with many
    keeps the lowest, so that other pages of its template keep the same ones.
    """
    orders, counts = np.empty(len(ids), np.int32), np.zeros(len(offsets) - 1, np.int64)
    size = 1 << 16
    while size < 8 * len(ids):
        size <<= 1
    holders, hashes = np.zeros(size, np.uint8), np.empty((len(ids), 2), np.int32)
    for page in range(len(counts)):
        start, end = offsets[page], offsets[page + 1]
        orders[start:end] = np.argsort(ids[start:end], kind="mergesort")
        for token in range(start, end):
            own = (np.int64(ids[token]) + 1) * 0x2545F4914F6CDD1D
            pair = (own + ids[max(token - 1, start)] + 1) * 0x5851F42D4C957F2D
            hashes[token, 0], hashes[token, 1] = own >> 32 & 0x7FFFFFFF, pair >> 32 & 0x7FFFFFFF
        for key in np.unique(hashes[start:end]):
            holders[key & size - 1] = min(holders[key & size - 1] + 1, 2)
    keys, made = np.empty(min(2 * len(ids), _KEYS_PER_PAGE * len(counts)), np.int32), 0
    for page in range(len(counts)):
        for key in np.unique(hashes[offsets[page] : offsets[page + 1]]):
            if holders[key & size - 1] > 1 and counts[page] < _KEYS_PER_PAGE:
                keys[made], made = key, made + 1
                counts[page] += 1
    return orders, counts, keys[:made]


@kernel
def _partners(a: int, b: int, columns: Columns) -> Ints:
    offsets, ids, points, _, orders = columns
    i, j = slice(offsets[a], offsets[a + 1]), slice(offsets[b], offsets[b + 1])
    return find_anchors(ids[i], points[i], ids[j], points[j], orders[j])


@kernel
def _shares(
    a: int, b: int, partners: Ints, columns: Columns, weights: Reals
) -> tuple[float, float]:
    """Two pages' similarity under these weights, and how good they are as neighbours."""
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
        own_labels, own_prose = anchored[side, 0], anchored[side, 1]
        cap = max(_PROSE_CAP * labels, _LEAST_PROSE_CAP)
        capped = cap / (cap + prose)
        share = (own_labels + _PROSE_WEIGHT * own_prose) / (labels + _PROSE_WEIGHT * prose)
        lowest = min(lowest, share, (own_labels + capped * own_prose) / (labels + capped * prose))
        plain *= share
        by_labels *= (own_labels + 0.02 * own_prose) / (labels + 0.02 * prose)
    trust = min(count / ENOUGH, 1.0)
    return lowest * trust, min(np.sqrt(plain) * trust, np.sqrt(by_labels))


@kernel
def _pair_shares(first: Ints, second: Ints, columns: Columns, weights: Reals) -> Floats:
    shares = np.empty((len(first), 2))
    for pair in range(len(first)):
        a, b = first[pair], second[pair]
        shares[pair, 0], shares[pair, 1] = _shares(a, b, _partners(a, b, columns), columns, weights)
    return shares


@kernel
def _same_words(first: Ints, second: Ints, columns: Columns) -> Floats:
    offsets, ids, _, kinds, orders = columns
    shares = np.zeros(len(first))
    for pair in range(len(first)):
        a, a_end = offsets[first[pair]], offsets[first[pair] + 1]
        b, b_end = offsets[second[pair]], offsets[second[pair] + 1]
        i, j, shared, own_labels, other_labels = a, b, 0, 1, 1
        while i < a_end and j < b_end:
            left, right = ids[a + orders[i]], ids[b + orders[j]]
            if left == right:
                shared += 1
                own_labels += kinds[a + orders[i]] != PROSE
                other_labels += kinds[b + orders[j]] != PROSE
            i += left <= right
            j += right <= left
        shares[pair] = min(
            shared / max(a_end - a, b_end - b, 1),
            own_labels / (1 + (kinds[a:a_end] != PROSE).sum()),
            other_labels / (1 + (kinds[b:b_end] != PROSE).sum()),
        )
    return shares


@kernel
def _weigh(pages: Ints, near: Ints, columns: Columns, first: Reals, weights: Reals) -> None:
    """Multiply these pages' weights by the squared share of neighbours that repeat each token."""
    offsets, _, points, kinds, _ = columns
    for page in pages:
        start, count = offsets[page], offsets[page + 1] - offsets[page]
        shares, anchored = np.zeros(near.shape[1]), np.zeros((near.shape[1], count), np.bool_)
        for place in range(near.shape[1]):
            other = near[page, place]
            if other >= 0:
                partners = _partners(page, other, columns)
                shares[place] = _shares(page, other, partners, columns, first)[1]
                for token in range(count):
                    anchored[place, token] = partners[token] >= 0
        best, copies = _WEAKEST, 0
        for share in shares:
            best, copies = max(best, min(share, _TIGHT)), copies + int(share >= COPY)
        repeats, votes = np.full(count, _PRIOR_VOTES), np.full(count, _PRIOR_VOTES)
        for place, share in enumerate(shares):
            vote = min(max((share - _WEAKEST) / (_STRONG - _WEAKEST), 0.0), 1.0)
            vote *= min(max((share / best - 0.5) / 0.2, 0.0), 1.0)  # None if far behind the best.
            if share >= COPY:  # Copies repeat the values too, so they have one vote between them.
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


SIGNAL = searched_signal(
    FixedWording,
    name="wording",
    default_tau=TAU,
    sweep=(0.4, 0.5, 0.7, 0.8),
    subject="wording",
    pages="{} with words",
    blind_spot="The wording signal compares printed words and where they lie. It misses a form "
    "that was translated or set in type again, a page with under ten words, and letters that "
    "share only their letterhead",
    lacks=lambda dataset: None if can_have_words(dataset) else "boxes with text, or page images",
    compare=compare,
    align=align,
    missed=missed,
    reads_words=True,
)
