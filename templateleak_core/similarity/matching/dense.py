"""The exact join for dense groups: sets that mostly match each other, so that no filter helps.

Near-duplicates share even their rarest tokens, and at a low B or τ all pages do. Pairs inside such
a group go to `dense_join` or, if it is large, to `near_copy_join`, and the rest to the filtering
join. Any choice of groups gives the same clusters and nearest matches, in more or less time.

`dense_join` compares every pair, many in one instruction, but only the pairs that can matter come
out: a maximum spanning forest, and each set's best match in each split. Common tokens are bits of a
word, and each rare token has a list of the sets that hold it.
"""

import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from templateleak_core._runtime.arrays import Bits, Flags, Ints, Reals, offsets_of, take_rows
from templateleak_core._runtime.compiled import kernel, map_threads, vector_kernel
from templateleak_core._runtime.messages import Progress
from templateleak_core.similarity.matching.exact import (
    Prefixes,
    count_bits,
    join_across_groups,
    list_prefixes,
)
from templateleak_core.similarity.matching.matches import Collector
from templateleak_core.similarity.matching.near_copies import COMMON, LARGE_GROUP, near_copy_join
from templateleak_core.similarity.matching.pairs import Pairs, partner_pairs, reaches
from templateleak_core.similarity.matching.sets import TokenSets

_MIN_GROUP_SIZE, _SAMPLE_SIZE = 400, 48
_TYPICAL_SHARE, _MIN_JACCARD = 0.25, 0.3
"""A template is the tokens that this share of a sample has. Sets this like it form its group."""
_FEWEST_TOKENS, _LISTS_SEARCHED = 4, 12
_CHECK_SECONDS, _SLOW_SECONDS = 0.3e-9, 1.0
_SEARCH_SECONDS, _SEARCHED_SHARE = 5e-6, 0.2
"""A search takes about this long for each set, and this share of the time for all pairs."""
_BLOCK, _ROWS_PER_STEP = 1024, 512
_SINGLE_PRECISION = 1400
"""For sets of up to this many tokens, float32 tells any two similarities apart."""
_PAIR_SECONDS, _WORD_SECONDS, _HOLDER_SECONDS = 0.25e-9, 0.12e-9, 1.2e-9


@dataclass(frozen=True, eq=False)
class DenseGroups:
    labels: Ints
    """Each set's group, numbered from 1, or 0 for none."""
    seconds: float
    """Roughly what the whole join takes on two cores."""
    whole: bool = False
    """Whether all sets are one group, near-copies or not, because filtering would be slower."""


def clustering_join(
    sets: TokenSets, floor: float, collector: Collector, progress: Progress
) -> None:
    """Give the collector every pair at or above the floor that could change its result."""
    prefixes = list_prefixes(sets, floor)
    found = find_dense_groups(sets, prefixes, floor)
    if (found.labels != 1).any():
        join_across_groups(sets, prefixes, found.labels, floor, collector.add, progress)
    del prefixes
    for group, report in with_progress(group_members(found.labels), progress):
        searched = sets.by_larger or (len(group) >= LARGE_GROUP and not found.whole)
        join = near_copy_join if searched else dense_join
        collector.add(join(sets, group, floor, collector.first_pages, report))


def with_progress(groups: list[Ints], progress: Progress) -> Iterator[tuple[Ints, Progress]]:
    """Yield each group with a callback that reports its progress as part of all the groups'."""
    total, done = sum(map(len, groups)), 0

    def report(step: str, fraction: float) -> None:
        progress(step, (done + fraction * len(group)) / total)

    for group in groups:
        yield group, report
        done += len(group)


def label_near_copies(sets: TokenSets, prefixes: Prefixes) -> Ints:
    """Return each set's group of near-copies, numbered from 1, or 0 for none."""
    labels, lengths = np.zeros(len(sets), np.int32), np.diff(prefixes.starts)
    frequent = np.argsort(-lengths, kind="stable")[: int((lengths >= _MIN_GROUP_SIZE).sum())]
    if len(frequent):
        _label_groups(sets.offsets, sets.tokens, prefixes, frequent, labels)
    return labels


def find_dense_groups(sets: TokenSets, prefixes: Prefixes, floor: float) -> DenseGroups:
    labels, lengths = label_near_copies(sets, prefixes), np.diff(prefixes.starts)
    checks, seconds = float((lengths[lengths >= _MIN_GROUP_SIZE] ** 2.0).sum()) / 2, 0.0
    for group in group_members(labels):
        frequencies = np.bincount(sets.tokens[take_rows(sets.offsets, group)[1]])
        all_pairs = dense_seconds(frequencies, len(group))
        if len(group) < LARGE_GROUP:
            seconds += all_pairs
        else:
            seconds += len(group) * _SEARCH_SECONDS + _SEARCHED_SHARE * all_pairs
            checks -= _checks_inside(prefixes, labels, labels[group[0]])
    # At a low floor the bounds reject little, and more checks end in counting tokens.
    seconds += checks * _CHECK_SECONDS * min(max(0.5 / floor, 1) ** 2.5, 60)
    if seconds > _SLOW_SECONDS and not sets.by_larger:
        whole = dense_seconds(np.bincount(sets.tokens), len(sets))
        if whole < seconds:
            return DenseGroups(np.ones_like(labels), whole, whole=True)
    return DenseGroups(labels, seconds)


@kernel
def _checks_inside(prefixes: Prefixes, labels: Ints, label: int) -> float:
    """Count the pairs in long lists that the filtering join skips, as both have this label."""
    starts, entries = prefixes
    checks = 0.0
    for token in range(len(starts) - 1):
        if starts[token + 1] - starts[token] >= _MIN_GROUP_SIZE:
            inside = 0.0
            for entry in range(starts[token], starts[token + 1]):
                inside += labels[entries[entry, 0]] == label
            checks += inside * inside / 2
    return checks


def group_members(labels: Ints) -> list[Ints]:
    """Return the sets of each group, in rising order. Label 0 is no group."""
    grouped = np.flatnonzero(labels)
    ends = offsets_of(np.bincount(labels[grouped]))[2:]
    return np.split(grouped[np.argsort(labels[grouped], kind="stable")], ends)[:-1]


@kernel
def _label_groups(
    offsets: Ints, tokens: Ints, prefixes: Prefixes, frequent: Ints, labels: Ints
) -> None:
    """Look for a group in each frequent token's list, and fill in `labels`."""
    starts, entries = prefixes
    counts, seen = np.zeros(len(starts), np.int32), np.full(len(labels), -1, np.int32)
    members, groups = np.empty(len(labels), np.int32), 0
    for token in frequent:
        listed = entries[starts[token] : starts[token + 1], 0]
        sample = [row for row in listed[:: len(listed) // _SAMPLE_SIZE] if not labels[row]]
        enough, template = max(int(_TYPICAL_SHARE * len(sample)), 6), []
        for row in sample:
            for item in tokens[offsets[row] : offsets[row + 1]]:
                counts[item] += 1
                if counts[item] == enough:
                    template.append(item)
        size, alike = 0, 0
        for row in sample if len(template) >= _FEWEST_TOKENS else sample[:0]:
            alike += _fits(tokens[offsets[row] : offsets[row + 1]], counts, enough, len(template))
        # A member has one of the template's rarest tokens in its prefix.
        rarest = -1
        for _ in range(min(_LISTS_SEARCHED, len(template)) if alike >= enough else 0):
            rarest = min([item for item in template if item > rarest])
            for row in entries[starts[rarest] : starts[rarest + 1], 0]:
                if not labels[row] and seen[row] != token:
                    seen[row], members[size] = token, row
                    size += _fits(
                        tokens[offsets[row] : offsets[row + 1]], counts, enough, len(template)
                    )
        groups += size >= _MIN_GROUP_SIZE
        for row in members[: size * (size >= _MIN_GROUP_SIZE)]:
            labels[row] = groups
        for row in sample:
            for item in tokens[offsets[row] : offsets[row + 1]]:
                counts[item] = 0


@kernel
def _fits(row: Ints, counts: Ints, enough: int, size: int) -> bool:
    """Return whether a set is like the template: the `size` tokens that have `enough` counts."""
    shared = 0
    for token in row:
        shared += counts[token] >= enough
    return bool(shared >= _MIN_JACCARD * (len(row) + size - shared))


class _Table(NamedTuple):
    """Sets in the form that the kernels compare: common tokens as bits, and rare ones as lists."""

    bits: Bits
    """(words, sets): a bit for each common token."""
    sizes: Reals
    offsets: Ints
    rare: Ints
    """Each set's rare tokens, as a ragged array with `offsets`."""
    starts: Ints
    holders: Ints
    """The sets that have each rare token, as a ragged array with `starts`."""


def dense_seconds(frequencies: Ints, count: int) -> float:
    """Estimate the time on two cores for `count` sets, given how many of them have each token."""
    common = frequencies >= COMMON * count
    per_pair = _PAIR_SECONDS + _WORD_SECONDS * -(-int(common.sum()) // 64)
    return count**2 * per_pair + float((frequencies[~common] ** 2.0).sum()) * _HOLDER_SECONDS


def dense_join(
    sets: TokenSets, group: Ints, floor: float, first_pages: Ints, progress: Progress
) -> Pairs:
    """Return a spanning forest of the sets in `group`, and each set's best match in each split.

    `first_pages` is (sets, splits), as the collector has it. Ties go to the earliest page.
    """
    group = group[(first_pages[group] >= 0).any(axis=1)]
    if len(group) < 2:
        return Pairs.empty()
    frequencies = np.bincount(sets.tokens[take_rows(sets.offsets, group)[1]])
    small = np.diff(sets.offsets)[group].max() <= _SINGLE_PRECISION
    dtype: type[np.floating[Any]] = np.float32 if small else np.float64
    table = partial(_table, sets, frequencies >= COMMON * len(group), dtype)
    rows, cancelled = table(group), threading.Event()
    by_split = [group[pages >= 0][np.argsort(pages[pages >= 0])] for pages in first_pages[group].T]
    column_sets, bounds = np.concatenate(by_split), offsets_of(np.array(list(map(len, by_split))))
    columns = table(column_sets)

    def tree() -> tuple[Ints, Ints]:
        nodes, places = np.arange(len(group)), np.arange(len(group))
        parents, best = np.full(len(group), len(group) - 1, np.int32), np.zeros(len(group), dtype)
        left = rows._replace(bits=rows.bits.copy(), sizes=rows.sizes.copy())
        for active in range(len(group) - 1, 0, -_ROWS_PER_STEP):
            if not cancelled.is_set():
                _grow_tree(left, active, nodes, places, parents, best, _as_integers(best))
        return group[nodes[:-1]], group[parents[:-1]]

    def nearest(start: int) -> tuple[Ints, Ints]:
        scores, end = np.empty(_BLOCK, dtype), min(start + _ROWS_PER_STEP, len(group))
        found = _nearest(rows, start, end, columns, bounds, scores, _as_integers(scores))
        row, column = partner_pairs(found)
        return group[start + row], column_sets[column]

    # The tree is the one long task, so it starts first and is waited for last.
    starts, edges = range(0, len(group), _ROWS_PER_STEP), []
    with ThreadPoolExecutor(1) as pool:
        try:
            grown = pool.submit(tree)
            for found in map_threads(nearest, starts):
                edges.append(found)
                progress("Matching near-copies", len(edges) / len(starts))
            first, second = np.sort(np.hstack([*edges, grown.result()]), axis=0)
        finally:
            cancelled.set()
    codes = np.unique(first << 32 | second)
    pairs = Pairs(codes >> 32, codes & 0xFFFFFFFF, sets.similarity(codes >> 32, codes & 0xFFFFFFFF))
    return pairs[reaches(pairs.similarity, floor) & (pairs.similarity > 0)]


def _table(sets: TokenSets, common: Flags, dtype: type[np.floating[Any]], members: Ints) -> _Table:
    offsets, positions = take_rows(sets.offsets, members)
    tokens, owners = sets.tokens[positions], np.repeat(np.arange(len(members)), np.diff(offsets))
    is_bit = common[tokens]
    bit = (np.cumsum(common) - 1)[tokens[is_bit]]
    bits = np.zeros((-(-int(common.sum()) // 64), len(members)), np.uint64)
    np.bitwise_or.at(bits, (bit >> 6, owners[is_bit]), np.uint64(1) << (bit & 63).astype(np.uint64))
    rare, owners = tokens[~is_bit], owners[~is_bit]
    return _Table(
        bits,
        np.diff(offsets).astype(dtype),
        offsets_of(np.bincount(owners, minlength=len(members))),
        rare,
        offsets_of(np.bincount(rare, minlength=len(common))),
        np.sort(rare.astype(np.int64) << 32 | owners).astype(np.int32),
    )


def _as_integers(scores: Reals) -> Ints:
    """View scores as integers, which order alike and whose maximum the compiler can vectorise."""
    return scores.view(f"i{scores.itemsize}")


@vector_kernel
def _score_block(
    row: Bits, size: float, table: _Table, start: int, shared: Ints, scores: Reals
) -> None:
    """Fill `scores` for a block of sets. `shared` comes with rare tokens counted, and is zeroed."""
    sizes = table.sizes[start : start + len(shared)]
    for word in range(len(row)):
        bits, others = row[word], table.bits[word, start : start + len(shared)]
        if bits:
            for i in range(len(shared)):
                shared[i] += np.int32(count_bits(bits & others[i]))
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
def _index_of(values: Ints, value: int) -> int:
    place = 0
    while values[place] != value:
        place += 1
    return place


@vector_kernel
def _nearest(
    rows: _Table, first: int, last: int, columns: _Table, bounds: Ints, scores: Reals, ordered: Ints
) -> Ints:
    """Return (rows, splits): each row's best column in each split, which `bounds` mark, or -1."""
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
                if top > best and scores[_index_of(ordered, top)] == 1:  # The row itself.
                    scores[_index_of(ordered, top)] = 0
                    top = _highest(ordered[:count])
                if top > best:
                    best, found[row - first, split] = top, start + _index_of(ordered, top)
    return found


@vector_kernel
def _grow_tree(
    table: _Table, active: int, nodes: Ints, places: Ints, parents: Ints, best: Reals, ordered: Ints
) -> None:
    """Run some steps of Prim's algorithm. Sets outside the tree fill the first `active` places.

    The set after them has just joined the tree. `parents` and `best` are indexed by place.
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
            block_best, links = best[start:end], parents[start:end]
            for i in range(len(block_best)):
                better = scores[i] > block_best[i]
                links[i] = np.int32(node) if better else links[i]
                block_best[i] = scores[i] if better else block_best[i]
            highest = _highest(ordered[start:end])
            if highest > top:
                top, block = highest, start
        a, b = block + _index_of(ordered[block:], top), count - 1
        for word in range(len(bits)):
            table.bits[word, a], table.bits[word, b] = table.bits[word, b], table.bits[word, a]
        table.sizes[a], table.sizes[b] = table.sizes[b], table.sizes[a]
        nodes[a], nodes[b] = nodes[b], nodes[a]
        parents[a], parents[b] = parents[b], parents[a]
        best[a], best[b] = best[b], best[a]
        places[nodes[a]], places[nodes[b]] = a, b
