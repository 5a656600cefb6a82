"""The collector's forest and sample, which must not depend on the order of the pairs."""

import numpy as np
import pytest
from scipy.sparse import coo_array
from scipy.sparse.csgraph import minimum_spanning_tree

from templateleak_core.similarity.matching import matches
from templateleak_core.similarity.matching.pairs import Pairs

NODES = 60


def random_graph(seed, density):
    rng = np.random.default_rng(seed)
    first, second = np.triu_indices(NODES, 1)
    kept = rng.random(len(first)) < density
    return Pairs(first, second, rng.integers(10, 20, len(first)) / 20)[kept]


def collect(pairs, order_seed, batches):
    collector = matches.Collector(np.arange(NODES), np.arange(NODES) % 2, 2)
    order = np.random.default_rng(order_seed).permutation(len(pairs))
    for rows in np.array_split(order, batches):
        collector.add(pairs[rows])
    return collector.finish(0.5)


@pytest.mark.parametrize("density", [0.02, 0.2, 0.9])
@pytest.mark.parametrize("seed", range(5))
def test_the_streamed_forest_weighs_what_scipys_does(seed, density):
    pairs = random_graph(seed, density)
    graph = coo_array((2 - pairs.similarity, (pairs.first, pairs.second)), (NODES, NODES))
    wanted = np.sort(2 - minimum_spanning_tree(graph).data)[::-1]
    assert collect(pairs, 0, 30).forest.similarity == pytest.approx(wanted)


@pytest.mark.parametrize("seed", range(5))
def test_nothing_depends_on_the_order_of_the_pairs(seed, monkeypatch):
    monkeypatch.setattr(matches, "SAMPLE_PAIRS", 25)
    pairs = random_graph(seed, 0.7)
    one, other = collect(pairs, 1, 1), collect(pairs, 2, 40)
    assert (len(one.sample), one.pair_count) == (25, len(pairs))
    np.testing.assert_equal(one.to_entry().arrays, other.to_entry().arrays)


def test_the_sample_is_spread_evenly(monkeypatch):
    monkeypatch.setattr(matches, "SAMPLE_PAIRS", 600)
    pairs = random_graph(0, 1.0)
    sample = collect(pairs, 0, 10).sample
    assert sample.first.mean() == pytest.approx(pairs.first.mean(), abs=1.5)
    assert sample.second.mean() == pytest.approx(pairs.second.mean(), abs=1.5)
