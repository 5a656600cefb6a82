"""The exact join inside a group of near-copies, by searching a tree and not comparing every pair.

Only the pairs that can matter come out: each set's best match in each split, and a maximum spanning
forest, grown by Borůvka's algorithm. Among equal best matches, the earliest page wins.

The tokens that many of the sets have are bits. The tree divides the sets by those bits, and a
search skips each branch in which no set could beat the best match so far. Sets that share a rare
token are few, and are found through that token's list of holders. The more tokens near-copies
differ in, the fewer branches can be skipped. The result is exact in any case.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from templateleak_core._runtime.arrays import Bits, Floats, Ints
from templateleak_core._runtime.compiled import kernel, map_threads, vector_kernel
from templateleak_core._runtime.messages import Progress
from templateleak_core.similarity.matching.exact import count_bits
from templateleak_core.similarity.matching.forest import components
from templateleak_core.similarity.matching.pairs import TIE, Pairs
from templateleak_core.similarity.matching.sets import TokenSets

COMMON = 0.04
"""A token that at least this share of the sets have costs less as a bit than as a list."""
LARGE_GROUP = 4000
"""From this many sets on, a group's forest may hold any of several equally strong edges."""
LEAF_SIZE = 256
_RARE_WEIGHT = 0.2
"""What the variance in the number of rare tokens counts for, beside a bit's variance."""
_SAMPLE_SIZE, _ROWS_PER_TASK, _VECTOR = 128, 1024, 32
_HAIR = 1e-13
"""Less than any two similarities differ by."""
_NO_BUCKETS = np.zeros((0, 0), np.int32)
_START, _END, _CHILD, _FIRST_RANK, _MIN_SIZE, _MIN_RARE, _MAX_COMMON = range(7)


class _Rows(NamedTuple):
    """The group's sets, with their common tokens as bits and their rare ones as a ragged array."""

    bits: Bits
    """(sets, words)"""
    sizes: Ints
    offsets: Ints
    rare: Ints
    buckets: Ints
    """(sets, bands): two sets can match only if they agree in a band. It may have no bands."""
    by_larger: bool


class _Tree(NamedTuple):
    """Some of the rows, in an order in which each node holds a range of places."""

    rows: Ints
    ranks: Ints
    """Among equal matches, the lowest rank wins."""
    bits: Bits
    """(words, places). It has `_VECTOR` spare places at its end, as `sizes` has."""
    sizes: Ints
    nodes: Ints
    """A row for each node, with the columns `_START` to `_MAX_COMMON`. A leaf's child is 0."""
    masks: Bits
    """(nodes, 2, words): the bits that any of the node's sets has, and those that all have."""
    starts: Ints
    holders: Ints
    """The places that have each rare token, as a ragged array with `starts`."""


def near_copy_join(
    sets: TokenSets,
    group: Ints,
    floor: float,
    first_pages: Ints,
    progress: Progress,
    buckets: Ints | None = None,
) -> Pairs:
    """Return a spanning forest of the sets in `group`, and each set's best match in each split.

    `group` rises, and `first_pages` is (sets, splits), as the collector has it. With `buckets`,
    which is (sets, bands), only the sets that are in one bucket in some band can match.
    """
    group = group[(first_pages[group] >= 0).any(axis=1)]
    if len(group) < 2:
        return Pairs.empty()
    bits, offsets, rare = _divide_tokens(sets.offsets, sets.tokens, group)
    sizes = (sets.offsets[group + 1] - sets.offsets[group]).astype(np.int32)
    bands = _NO_BUCKETS if buckets is None else buckets[group]
    rows = _Rows(bits, sizes, offsets, rare, bands, sets.by_larger)
    everyone, least = np.arange(len(group)), max(floor - TIE, TIE)
    found, steps = list[Pairs](), first_pages.shape[1] + 1

    def report(fraction: float) -> None:
        progress("Matching near-copies", (len(found) + fraction) / steps)

    for pages in first_pages[group].T:
        members = np.flatnonzero(pages >= 0)
        pairs = Pairs.empty()
        if len(members):
            tree = _build_tree(rows, members, pages[members].astype(np.int64))
            limits = np.full(len(group), least), np.ones(len(group))
            pairs = _best_matches(rows, tree, everyone, everyone, *limits, report)
        found.append(pairs)
    pairs = Pairs.concatenate(found)
    pairs += _spanning_forest(rows, pairs, least, report)
    return Pairs(group[pairs.first], group[pairs.second], pairs.similarity).distinct()


def _spanning_forest(
    rows: _Rows, nearest: Pairs, least: float, report: Callable[[float], None]
) -> Pairs:
    """Join each component to its best match outside it, in rounds, until none has one.

    `nearest` pairs each row with its best match in each split.
    """
    labels, ceilings, edges = np.arange(len(rows.sizes)), np.zeros(len(rows.sizes)), Pairs.empty()
    np.maximum.at(ceilings, nearest.first, nearest.similarity)
    tree, floors = _build_tree(rows, labels, labels), np.maximum(ceilings, least)

    def search() -> Pairs:
        # The largest component need not search, since any match of its will find it.
        searching = np.flatnonzero((labels != np.bincount(labels).argmax()) & (ceilings >= least))
        searching = searching[np.argsort(-ceilings[searching], kind="stable")]
        return _best_matches(rows, tree, searching, labels, floors, ceilings, lambda _: report(1))

    # The nearest matches can be the first round. Searching again settles ties as `Forest` does.
    pairs = nearest if len(labels) >= LARGE_GROUP else search()
    while len(pairs):
        low, high = np.minimum(pairs.first, pairs.second), np.maximum(pairs.first, pairs.second)
        order = np.lexsort((low << 32 | high, -pairs.similarity))
        edges += pairs[order[np.unique(labels[pairs.first[order]], return_index=True)[1]]]
        labels = components(edges.first, edges.second, np.ones(len(labels), bool))
        floors = np.full(len(labels), least)
        pairs = search()
    return edges


def _best_matches(
    rows: _Rows,
    tree: _Tree,
    searching: Ints,
    labels: Ints,
    floors: Floats,
    ceilings: Floats,
    report: Callable[[float], None],
) -> Pairs:
    """Pair the searching rows with their best match in the tree that has another label.

    A match has to reach the floor of the row's label, and then raises that floor, so only the best
    pairs of each label are sure to be found. Each row's ceiling is lowered to what it could find.
    """
    place_labels = labels[tree.rows]
    node_labels = _node_labels(tree.nodes, place_labels)

    def search(batch: Ints) -> Pairs:
        partners = _search(rows, tree, batch, labels, place_labels, node_labels, floors, ceilings)
        return Pairs(batch, partners, ceilings[batch])[partners >= 0]

    batches, found = np.array_split(searching, len(searching) // _ROWS_PER_TASK + 1), []
    for pairs in map_threads(search, batches) if len(batches) > 1 else map(search, batches):
        found.append(pairs)
        report(len(found) / len(batches))
    return Pairs.concatenate(found)


@kernel
def _divide_tokens(offsets: Ints, tokens: Ints, group: Ints) -> tuple[Bits, Ints, Ints]:
    """Return the sets' common tokens as bits, and the rare ones that two sets have, renumbered."""
    highest = 0
    for member in group:
        highest = max(highest, tokens[offsets[member + 1] - 1])
    numbers = np.zeros(highest + 1, np.int32)
    for member in group:
        for token in tokens[offsets[member] : offsets[member + 1]]:
            numbers[token] += 1
    # A rare token's number is positive, and a common one's is the complement of its bit.
    common, rare_count, room = 0, 0, 0
    for token in range(len(numbers)):
        if numbers[token] < 2:
            numbers[token] = 0
        elif numbers[token] >= COMMON * len(group):
            numbers[token], common = ~common, common + 1
        else:
            room, rare_count = room + numbers[token], rare_count + 1
            numbers[token] = rare_count
    bits = np.zeros((len(group), max(common + 63 >> 6, 1)), np.uint64)
    starts, rare, made = np.zeros(len(group) + 1, np.int64), np.empty(room, np.int32), 0
    for row in range(len(group)):
        for token in tokens[offsets[group[row]] : offsets[group[row] + 1]]:
            if numbers[token] < 0:
                bit = ~numbers[token]
                bits[row, bit >> 6] |= np.uint64(1) << np.uint64(bit & 63)
            elif numbers[token]:
                rare[made], made = numbers[token], made + 1
        starts[row + 1] = made
    return bits, starts, rare


def _build_tree(rows: _Rows, members: Ints, ranks: Ints) -> _Tree:
    by_rank = np.argsort(ranks)
    members, ranks = members[by_rank], ranks[by_rank]
    order, nodes, masks = _grow_nodes(rows.bits[members], rows.sizes[members], ranks, LEAF_SIZE)
    members, ranks = members[order], ranks[order]
    holders = _list_holders(rows.offsets, rows.rare, members, int(rows.rare.max(initial=0)) + 1)
    padded = np.pad(members, (0, _VECTOR), "edge")
    bits = np.ascontiguousarray(rows.bits[padded].T)
    return _Tree(members, ranks, bits, rows.sizes[padded], nodes, masks, *holders)


@kernel
def _list_holders(offsets: Ints, rare: Ints, members: Ints, count: int) -> tuple[Ints, Ints]:
    starts = np.zeros(count + 2, np.int64)
    for row in members:
        for token in rare[offsets[row] : offsets[row + 1]]:
            starts[token + 2] += 1
    for token in range(count + 1):
        starts[token + 1] += starts[token]
    holders = np.empty(starts[-1], np.int32)
    for place in range(len(members)):
        for token in rare[offsets[members[place]] : offsets[members[place] + 1]]:
            holders[starts[token + 1]] = place
            starts[token + 1] += 1
    return starts[:-1], holders


@kernel
def _grow_nodes(bits: Bits, sizes: Ints, ranks: Ints, leaf_size: int) -> tuple[Ints, Ints, Bits]:
    """Divide sets, given by rising rank, until the parts are small. Return order, nodes, masks."""
    order, spare, rare = np.arange(len(sizes)), np.empty(len(sizes), np.int64), sizes.copy()
    for row in range(len(sizes)):
        for word in bits[row]:
            rare[row] -= np.int32(count_bits(word))
    nodes, count, node = np.zeros((2 * len(sizes), 7), np.int64), 1, 0
    nodes[0, _END] = len(sizes)
    while node < count:
        start, end = nodes[node, _START], nodes[node, _END]
        if end - start > leaf_size:
            middle = start + _partition(bits, rare, order[start:end], spare)
            nodes[node, _CHILD] = count
            nodes[count, _START], nodes[count, _END] = start, middle
            nodes[count + 1, _START], nodes[count + 1, _END] = middle, end
            count += 2
        node += 1
    masks = np.zeros((count, 2, bits.shape[1]), np.uint64)
    for node in range(count):
        facts, first = nodes[node], order[nodes[node, _START]]
        facts[_FIRST_RANK], facts[_MIN_SIZE] = ranks[first], sizes[first]
        facts[_MIN_RARE] = rare[first]
        for word in range(bits.shape[1]):
            masks[node, 1, word] = bits[first, word]
        for row in order[facts[_START] : facts[_END]]:
            facts[_FIRST_RANK] = min(facts[_FIRST_RANK], ranks[row])
            facts[_MIN_SIZE] = min(facts[_MIN_SIZE], sizes[row])
            facts[_MIN_RARE] = min(facts[_MIN_RARE], rare[row])
            facts[_MAX_COMMON] = max(facts[_MAX_COMMON], sizes[row] - rare[row])
            for word in range(bits.shape[1]):
                masks[node, 0, word] |= bits[row, word]
                masks[node, 1, word] &= bits[row, word]
    return order, nodes[:count].copy(), masks


@kernel
def _partition(bits: Bits, rare: Ints, rows: Ints, spare: Ints) -> int:
    """Reorder the rows into two parts, and return the size of the first.

    They are divided by what varies most in a sample: one bit, or the number of rare tokens. Rows
    that differ in neither are halved.
    """
    sample = rows[:: len(rows) // _SAMPLE_SIZE + 1]
    counts, total, squares = np.zeros(64 * bits.shape[1], np.int64), 0.0, 0.0
    for row in sample:
        total, squares = total + rare[row], squares + float(rare[row]) ** 2
        for word in range(bits.shape[1]):
            for bit in range(64):
                counts[64 * word + bit] += np.int64(bits[row, word] >> np.uint64(bit)) & 1
    chosen, most = -1, _RARE_WEIGHT * (len(sample) * squares - total * total)
    for bit in range(len(counts)):
        if counts[bit] * (len(sample) - counts[bit]) > most:
            chosen, most = bit, counts[bit] * (len(sample) - counts[bit])
    kept, moved = 0, 0
    for row in rows:
        if chosen < 0:
            stays = rare[row] * len(sample) <= total
        else:
            stays = np.int64(bits[row, chosen >> 6] >> np.uint64(chosen & 63)) & 1 == 1
        rows[kept], spare[moved] = row, row
        kept, moved = kept + stays, moved + (not stays)
    for place in range(moved):
        rows[kept + place] = spare[place]
    return kept if kept and moved else len(rows) // 2


@kernel
def _node_labels(nodes: Ints, labels: Ints) -> Ints:
    """Return the label that all of each node's places have, or -1."""
    found = np.empty(len(nodes), np.int64)
    for node in range(len(nodes) - 1, -1, -1):
        child, label = nodes[node, _CHILD], labels[nodes[node, _START]]
        same = True
        if child:
            same = found[child] == label and found[child + 1] == label
        else:
            for place in range(nodes[node, _START], nodes[node, _END]):
                same &= labels[place] == label
        found[node] = label if same else -1
    return found


@vector_kernel
def _search(
    rows: _Rows,
    tree: _Tree,
    batch: Ints,
    labels: Ints,
    place_labels: Ints,
    node_labels: Ints,
    floors: Floats,
    ceilings: Floats,
) -> Ints:
    """Return each row's best match, or -1, as `_best_matches` describes.

    Threads may overwrite each other's floors. That costs only time, as each is some pair's score.
    """
    row_bits, row_sizes, offsets, rare, buckets, by_larger = rows
    members, ranks, bits, sizes, nodes, masks, starts, holders = tree
    partners, words = np.full(len(batch), -1, np.int64), len(bits)
    shared, places = np.zeros(len(members), np.int32), np.empty(len(members) + 1, np.int32)
    counts = np.empty(len(sizes), np.int32)
    stack, bounds = np.empty(len(nodes) + 1, np.int64), np.empty(len(nodes) + 1)
    for index in range(len(batch)):
        row = batch[index]
        label, size = labels[row], row_sizes[row]
        best, best_rank = floors[label], 1 << 62
        if ceilings[row] < best:
            continue
        # The first places to score are those that share a rare token, and then come the leaves.
        listed, depth, stack[0], bounds[0] = 0, 1, 0, ceilings[row]
        for k in range(offsets[row], offsets[row + 1]):
            for holder in range(np.uint64(starts[rare[k]]), np.uint64(starts[rare[k] + 1])):
                place = np.uint32(holders[holder])
                places[listed] = place
                listed += shared[place] == 0
                shared[place] += 1
        for i in range(listed):
            place = np.uint32(places[i])
            counts[i], shared[place] = shared[place], 0
        for word in range(words):
            mine = row_bits[row, word]
            for i in range(listed):
                counts[i] += np.int32(count_bits(mine & bits[word, np.uint32(places[i])]))
        first = -1
        while listed or depth:
            for i in range(listed):
                place = np.uint32(places[i] if first < 0 else first + i)
                whole = _denominator(counts[i], size, sizes[place], by_larger)
                if counts[i] >= (best - _HAIR) * whole and place_labels[place] != label:
                    score, other = counts[i] / whole, members[place]
                    if score > best or (score == best and ranks[place] < best_rank):
                        allowed = buckets.shape[1] == 0
                        for band in range(buckets.shape[1]):
                            allowed |= buckets[row, band] == buckets[other, band]
                        if allowed:
                            best, best_rank, partners[index] = score, ranks[place], other
            listed = 0
            while depth and not listed:
                depth -= 1
                node, bound = stack[depth], bounds[depth]
                beaten = bound < best or (bound == best and nodes[node, _FIRST_RANK] >= best_rank)
                if beaten or node_labels[node] == label:
                    continue
                child = nodes[node, _CHILD]
                if child:
                    for side in range(child, child + 2):
                        most, lacking = 0, 0
                        for word in range(words):
                            mine = row_bits[row, word]
                            most += int(np.int64(count_bits(mine & masks[side, 0, word])))
                            lacking += int(np.int64(count_bits(~mine & masks[side, 1, word])))
                        most = min(most, nodes[side, _MAX_COMMON] - lacking)
                        smallest = max(
                            nodes[side, _MIN_SIZE], most + lacking + nodes[side, _MIN_RARE]
                        )
                        highest = most / _denominator(most, size, smallest, by_larger)
                        stack[depth], bounds[depth] = side, min(highest, bound)
                        depth += 1
                    # The more promising child goes on top.
                    a, b = bounds[depth - 2], bounds[depth - 1]
                    if a > b or (a == b and nodes[child, _FIRST_RANK] == nodes[node, _FIRST_RANK]):
                        stack[depth - 2], stack[depth - 1] = child + 1, child
                        bounds[depth - 2], bounds[depth - 1] = b, a
                    continue
                # A whole number of vectors is scored, which may run into the next leaf.
                first, length = nodes[node, _START], nodes[node, _END] - nodes[node, _START]
                start, padded = np.uint64(first), np.uint64(length + _VECTOR - 1 & -_VECTOR)
                mine = row_bits[row, 0]
                for i in range(padded):
                    counts[i] = np.int32(count_bits(mine & bits[0, start + i]))
                for word in range(1, words):
                    mine = row_bits[row, word]
                    for i in range(padded if mine else np.uint64(0)):
                        counts[i] += np.int32(count_bits(mine & bits[word, start + i]))
                need = np.float32((best if by_larger else best / (1 + best)) * (1 - 1e-5))
                added, hit = np.float32(0 if by_larger else size), False
                for i in range(padded):
                    whole_size = np.float32(sizes[start + i]) + added
                    hit |= bool(np.float32(counts[i]) >= need * whole_size)
                listed = length * hit
        ceilings[row] = best if partners[index] >= 0 else best - _HAIR
        floors[label] = max(floors[label], best)
    return partners


@vector_kernel
def _denominator(shared: int, size: int, other_size: int, by_larger: bool) -> int:
    return max(size, other_size) if by_larger else size + other_size - shared
