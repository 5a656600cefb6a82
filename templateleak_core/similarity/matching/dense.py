"""The join within a crowd of sets that mostly match each other, where no filter helps.

Every pair is compared, many in one instruction, but only the pairs that can matter come out: a
maximum spanning forest, and each set's best match in each split. Common tokens are bits of a
word, and the others have lists of their holders.
"""

import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from templateleak_core._runtime.arrays import Bits, Flags, Ints, offsets_of, take_rows
from templateleak_core._runtime.compiled import map_threads, vector_kernel
from templateleak_core._runtime.progress import Progress
from templateleak_core.similarity.matching.exact import count_bits
from templateleak_core.similarity.matching.pairs import Pairs, reaches
from templateleak_core.similarity.matching.sets import TokenSets

Reals = NDArray[np.floating[Any]]

_COMMON = 0.04
"""From this share of the sets, a token costs less as a bit than as a list."""
_BLOCK, _ROWS_PER_STEP = 1024, 512
_SINGLE_PRECISION = 1400
"""Up to this size, float32 tells any two similarities apart."""
_PAIR_SECONDS, _WORD_SECONDS, _HOLDER_SECONDS = 0.25e-9, 0.12e-9, 1.2e-9


class _Table(NamedTuple):
    """Sets as columns."""

    bits: Bits
    """(words, sets)."""
    sizes: Reals
    offsets: Ints
    rare: Ints
    """With `offsets`: each set's other tokens."""
    starts: Ints
    holders: Ints
    """With `starts`: each of those tokens' sets."""


def dense_seconds(holders: Ints, count: int) -> float:
    """Roughly, on two cores, for `count` sets whose tokens have these many holders."""
    common = holders >= _COMMON * count
    per_pair = _PAIR_SECONDS + _WORD_SECONDS * -(-int(common.sum()) // 64)
    return count**2 * per_pair + float((holders[~common] ** 2.0).sum()) * _HOLDER_SECONDS


def dense_join(
    sets: TokenSets, crowd: Ints, floor: float, pages: Ints, progress: Progress
) -> Pairs:
    """`pages` has each set's first page in each split, or -1. Ties go to the earliest."""
    crowd = crowd[(pages[crowd] >= 0).any(axis=1)]
    if len(crowd) < 2:
        return Pairs.none()
    holders = np.bincount(sets.tokens[take_rows(sets.offsets, crowd)[1]])
    small = np.diff(sets.offsets)[crowd].max() <= _SINGLE_PRECISION
    real: type[np.floating[Any]] = np.float32 if small else np.float64
    table = partial(_table, sets, holders >= _COMMON * len(crowd), real)
    rows, cancelled = table(crowd), threading.Event()
    by_split = [crowd[own >= 0][np.argsort(own[own >= 0])] for own in pages[crowd].T]
    residents, bounds = np.concatenate(by_split), offsets_of(np.array(list(map(len, by_split))))
    columns = table(residents)

    def tree() -> tuple[Ints, Ints]:
        nodes, places = np.arange(len(crowd)), np.arange(len(crowd))
        parents, best = np.full(len(crowd), len(crowd) - 1, np.int32), np.zeros(len(crowd), real)
        left = rows._replace(bits=rows.bits.copy(), sizes=rows.sizes.copy())
        for active in range(len(crowd) - 1, 0, -_ROWS_PER_STEP):
            if not cancelled.is_set():
                _grow(left, active, nodes, places, parents, best, _ordered(best))
        return crowd[nodes[:-1]], crowd[parents[:-1]]

    def nearest(start: int) -> tuple[Ints, Ints]:
        scores, end = np.empty(_BLOCK, real), min(start + _ROWS_PER_STEP, len(crowd))
        found = _nearest(rows, start, end, columns, bounds, scores, _ordered(scores))
        return crowd[start + np.nonzero(found >= 0)[0]], residents[found[found >= 0]]

    # The tree is the one long task, so it starts first and is waited for last.
    tasks = [partial(nearest, start) for start in range(0, len(crowd), _ROWS_PER_STEP)]
    ends = []
    with ThreadPoolExecutor(1) as pool:
        try:
            grown = pool.submit(tree)
            for found in map_threads(lambda task: task(), tasks):
                ends.append(found)
                progress("Matching near-copies", len(ends) / len(tasks))
            first, second = np.sort(np.hstack([*ends, grown.result()]), axis=0)
        finally:
            cancelled.set()
    codes = np.unique(first << 32 | second)
    pairs = Pairs(codes >> 32, codes & 0xFFFFFFFF, sets.similarity(codes >> 32, codes & 0xFFFFFFFF))
    return pairs[reaches(pairs.similarity, floor) & (pairs.similarity > 0)]


def _table(sets: TokenSets, common: Flags, real: type[np.floating[Any]], members: Ints) -> _Table:
    offsets, positions = take_rows(sets.offsets, members)
    tokens, owners = sets.tokens[positions], np.repeat(np.arange(len(members)), np.diff(offsets))
    is_bit = common[tokens]
    bit = (np.cumsum(common) - 1)[tokens[is_bit]]
    bits = np.zeros((-(-int(common.sum()) // 64), len(members)), np.uint64)
    np.bitwise_or.at(bits, (bit >> 6, owners[is_bit]), np.uint64(1) << (bit & 63).astype(np.uint64))
    rare, owners = tokens[~is_bit], owners[~is_bit]
    return _Table(
        bits,
        np.diff(offsets).astype(real),
        offsets_of(np.bincount(owners, minlength=len(members))),
        rare,
        offsets_of(np.bincount(rare, minlength=len(common))),
        np.sort(rare.astype(np.int64) << 32 | owners).astype(np.int32),
    )


def _ordered(scores: Reals) -> Ints:
    """The same memory as integers, which order alike, and whose maximum the compiler vectorises."""
    return scores.view(f"i{scores.itemsize}")


@vector_kernel
def _score_block(
    row: Bits, size: float, table: _Table, start: int, shared: Ints, scores: Reals
) -> None:
    """`shared` comes with the rare tokens counted, and is left at zero."""
    sizes = table.sizes[start : start + len(shared)]
    for word in range(len(row)):
        own, others = row[word], table.bits[word, start : start + len(shared)]
        if own:
            for i in range(len(shared)):
                shared[i] += np.int32(count_bits(own & others[i]))
    for i in range(len(shared)):
        count = sizes.dtype.type(shared[i])
        scores[i] = count / (size + sizes[i] - count)
        shared[i] = 0


@vector_kernel
def _highest(values: Ints) -> int:
    top = values[0]
    for i in range(len(values)):
        top = values[i] if values[i] > top else top
    return int(top)


@vector_kernel
def _place(values: Ints, value: int) -> int:
    place = 0
    while values[place] != value:
        place += 1
    return place


@vector_kernel
def _nearest(
    rows: _Table, first: int, last: int, columns: _Table, bounds: Ints, scores: Reals, ordered: Ints
) -> Ints:
    """(rows, splits): the best column between each two bounds, or -1."""
    found = np.full((last - first, len(bounds) - 1), -1, np.int64)
    shared = np.zeros(len(columns.sizes), np.int32)
    for row in range(first, last):
        for token in rows.rare[rows.offsets[row] : rows.offsets[row + 1]]:
            for k in range(columns.starts[token], columns.starts[token + 1]):
                shared[np.uint32(columns.holders[k])] += 1
        bits = rows.bits[:, row].copy()
        for split in range(len(bounds) - 1):
            best = 0
            for start in range(bounds[split], bounds[split + 1], _BLOCK):
                count = min(_BLOCK, bounds[split + 1] - start)
                _score_block(
                    bits, rows.sizes[row], columns, start, shared[start : start + count], scores
                )
                top = _highest(ordered[:count])
                if top > best and scores[_place(ordered, top)] == 1:  # The row itself.
                    scores[_place(ordered, top)] = 0
                    top = _highest(ordered[:count])
                if top > best:
                    best, found[row - first, split] = top, start + _place(ordered, top)
    return found


@vector_kernel
def _grow(
    table: _Table, active: int, nodes: Ints, places: Ints, parents: Ints, best: Reals, ordered: Ints
) -> None:
    """Some steps of Prim's algorithm. The sets outside the tree fill the first `active` places.

    The set after them has just joined it. `parents` and `best` go by place.
    """
    shared, scores = np.zeros(len(nodes), np.int32), np.empty(_BLOCK, best.dtype)
    for count in range(active, max(active - _ROWS_PER_STEP, 0), -1):
        node, bits = nodes[count], table.bits[:, count].copy()
        for token in table.rare[table.offsets[node] : table.offsets[node + 1]]:
            for k in range(table.starts[token], table.starts[token + 1]):
                shared[np.uint32(places[np.uint32(table.holders[k])])] += 1
        top, block = -1, 0
        for start in range(0, count, _BLOCK):
            end = min(start + _BLOCK, count)
            _score_block(bits, table.sizes[count], table, start, shared[start:end], scores)
            own, links = best[start:end], parents[start:end]
            for i in range(len(own)):
                better = scores[i] > own[i]
                links[i] = np.int32(node) if better else links[i]
                own[i] = scores[i] if better else own[i]
            highest = _highest(ordered[start:end])
            if highest > top:
                top, block = highest, start
        a, b = block + _place(ordered[block:], top), count - 1
        for word in range(len(bits)):
            table.bits[word, a], table.bits[word, b] = table.bits[word, b], table.bits[word, a]
        table.sizes[a], table.sizes[b] = table.sizes[b], table.sizes[a]
        nodes[a], nodes[b] = nodes[b], nodes[a]
        parents[a], parents[b] = parents[b], parents[a]
        best[a], best[b] = best[b], best[a]
        places[nodes[a]], places[nodes[b]] = a, b
