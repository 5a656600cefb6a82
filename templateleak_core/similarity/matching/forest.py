"""A maximum spanning forest, grown from streamed pairs.

Cutting the forest at any τ gives the same components as cutting the graph of all pairs, and the
forest has fewer edges than there are nodes.
"""

from collections.abc import Iterable

import numpy as np

from templateleak_core._runtime.arrays import Flags, Floats, Ints
from templateleak_core._runtime.compiled import kernel
from templateleak_core.similarity.matching.pairs import Pairs


class Forest:
    """A growing forest, the same however its pairs are ordered or batched. Not thread-safe."""

    def __init__(self, nodes: int) -> None:
        self._nodes = nodes
        self._edges = Pairs.empty()
        self._waiting: list[Pairs] = []
        self._waiting_count = 0
        self._parents = np.arange(nodes)
        self._links = np.full(nodes, nodes)

    def add(self, pairs: Pairs) -> None:
        edges = self._edges
        useful = _improves_forest(
            *(pairs.first, pairs.second, pairs.similarity),
            *(edges.first, edges.second, edges.similarity),
            *(self._parents, self._links),
        )
        self._waiting.append(pairs[useful])
        self._waiting_count += len(self._waiting[-1])
        if self._waiting_count > 2 * self._nodes:
            self._rebuild()

    def edges(self) -> Pairs:
        """Return the forest's edges, strongest first."""
        self._rebuild()
        return self._edges

    def _rebuild(self) -> None:
        pairs = Pairs.concatenate([self._edges, *self._waiting]).strongest_first()
        kept, self._parents, self._links = _kruskal(pairs.first, pairs.second, self._nodes)
        self._edges, self._waiting, self._waiting_count = pairs[kept], [], 0


def components(first: Ints, second: Ints, members: Flags) -> Ints:
    """Label the connected components in order of their first node, with -1 for non-members."""
    return _label_components(_kruskal(first, second, len(members))[1], members)


def merge_labels(labellings: Iterable[Ints]) -> Ints:
    """Group the pages that share a label other than -1 in any labelling, and number the groups."""
    firsts, seconds = [], []
    for labels in labellings:
        pages = np.flatnonzero(labels >= 0)
        _, first, inverse = np.unique(labels[pages], return_index=True, return_inverse=True)
        firsts.append(pages[first[inverse]])
        seconds.append(pages)
    return components(np.concatenate(firsts), np.concatenate(seconds), np.ones(len(labels), bool))


@kernel
def _kruskal(first: Ints, second: Ints, nodes: int) -> tuple[Flags, Ints, Ints]:
    """Return which pairs join two trees, each node's union-find parent, and the edge that set it.

    Paths are not compressed, so that the record can say which edge first joined any two nodes.
    """
    parents, sizes = np.arange(nodes), np.ones(nodes, np.int64)
    links = np.full(nodes, nodes)
    kept = np.zeros(len(first), np.bool_)
    edges = 0
    for pair in range(len(first)):
        a, b = first[pair], second[pair]
        while parents[a] != a:
            a = parents[a]
        while parents[b] != b:
            b = parents[b]
        if a != b:
            if sizes[a] < sizes[b]:
                a, b = b, a
            parents[b], links[b], kept[pair] = a, edges, True
            sizes[a] += sizes[b]
            edges += 1
    return kept, parents, links


@kernel
def _improves_forest(
    first: Ints,
    second: Ints,
    similarity: Floats,
    edge_first: Ints,
    edge_second: Ints,
    edge_similarity: Floats,
    parents: Ints,
    links: Ints,
) -> Flags:
    """Flag the pairs that join two trees, or beat the weakest edge on the path between them."""
    useful = np.ones(len(first), np.bool_)
    for pair in range(len(first)):
        a, b, weakest = first[pair], second[pair], 0
        while a != b and weakest < len(parents):
            if links[a] > links[b]:
                a, b = b, a
            weakest, a = links[a], parents[a]
        if weakest < len(parents):
            if similarity[pair] != edge_similarity[weakest]:
                useful[pair] = similarity[pair] > edge_similarity[weakest]
            elif first[pair] != edge_first[weakest]:
                useful[pair] = first[pair] < edge_first[weakest]
            else:
                useful[pair] = second[pair] < edge_second[weakest]
    return useful


@kernel
def _label_components(parents: Ints, members: Flags) -> Ints:
    labels = np.full(len(parents), -1, np.int64)
    count = 0
    for node in range(len(parents)):
        if members[node]:
            root = node
            while parents[root] != root:
                root = parents[root]
            if labels[root] < 0:
                labels[root] = count
                count += 1
            labels[node] = labels[root]
    return labels
