"""The search among near-copies, and the joins that use it, against scoring every pair."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from datasketch import MinHash, MinHashLSH

from templateleak_core._runtime.messages import silent
from templateleak_core.similarity.matching import dense, exact, minhash, near_copies
from templateleak_core.similarity.matching.dense import DenseGroups, clustering_join
from templateleak_core.similarity.matching.matches import Collector
from templateleak_core.similarity.matching.pairs import Pairs, reaches
from tests.similarity.matching import test_dense
from tests.similarity.matching.test_joins import sets_of


def random_sets(seed, count, sizes):
    return replace(sets_of(test_dense.near_copies(seed, count, sizes)), by_larger=seed % 2 == 1)


def all_pairs(sets):
    """Score every pair by a matrix product, which shares no code with the joins."""
    sizes = np.diff(sets.offsets)
    holds = np.zeros((len(sets), sets.tokens.max() + 1))
    holds[np.repeat(np.arange(len(sets)), sizes), sets.tokens] = 1
    a, b = np.triu_indices(len(sets), 1)
    shared = (holds @ holds.T)[a, b]
    whole = np.maximum(sizes[a], sizes[b]) if sets.by_larger else sizes[a] + sizes[b] - shared
    return Pairs(a, b, shared / whole)


def assert_same_result(sets, floor, seed, join, pairs, same_edges=True):
    """The forest decides the clusters at every τ, and the nearest matches the direct overlap."""
    rng = np.random.default_rng(seed)
    splits = rng.choice([0, 1, 3], len(sets.page_sets), p=[0.8, 0.19, 0.01])
    split_off = rng.choice(len(splits), 10).tolist()
    found, wanted = (Collector(sets.page_sets, splits, 4, split_off) for _ in range(2))
    join(found)
    wanted.add(pairs)
    for tau in np.unique(wanted.finish(floor).forest.similarity):
        np.testing.assert_array_equal(found.components(tau), wanted.components(tau))
    found, wanted = (collector.finish(floor).to_entry().arrays for collector in (found, wanted))
    edges = ["forest_first", "forest_second"] * same_edges
    for name in ("nearest", "nearest_similarity", "forest_similarity", *edges):
        np.testing.assert_array_equal(found[name], wanted[name], name)
    sampled = found["sample_first"] << 32 | found["sample_second"]
    assert len(set(sampled)) == len(sampled), "a pair was reported twice"


def assert_exact(sets, floor, seed, large, monkeypatch):
    monkeypatch.setattr(dense, "LARGE_GROUP", 0)
    monkeypatch.setattr(near_copies, "LARGE_GROUP", 0 if large else len(sets) + 1)
    pairs = all_pairs(sets)
    assert_same_result(
        *(sets, floor, seed),
        lambda collector: clustering_join(sets, floor, collector, silent),
        pairs[reaches(pairs.similarity, floor)],
        same_edges=not large,
    )


@pytest.mark.parametrize("seed", range(36))
def test_searching_any_groups_gives_what_all_pairs_give(seed, monkeypatch):
    sets = random_sets(seed, 300, [(1, 3, 12, 90), (6,), (25, 25, 25), (8, 300)][seed // 2 % 4])
    labels = np.random.default_rng(seed).integers(seed % 3 > 0, 2 + seed % 5, len(sets), np.int32)
    monkeypatch.setattr(dense, "find_dense_groups", lambda *_: DenseGroups(labels, 0))
    monkeypatch.setattr(exact, "LONG_LIST", 3)
    monkeypatch.setattr(exact, "BATCH_PAIRS", 50)
    monkeypatch.setattr(near_copies, "LEAF_SIZE", [1, 4, 40][seed % 3])
    assert_exact(sets, [0.01, 0.5, 0.75][seed // 12], seed, seed % 7 < 3, monkeypatch)


@pytest.mark.parametrize("seed", range(2))
def test_groups_that_are_found_and_searched_on_several_threads_stay_exact(seed, monkeypatch):
    monkeypatch.setattr(near_copies, "_ROWS_PER_TASK", 50)
    sets = random_sets(seed, 2400, (20, 25, 30))
    assert dense.label_near_copies(sets, exact.list_prefixes(sets, 0.5)).max() == 3
    assert_exact(sets, 0.5, seed, True, monkeypatch)


def datasketch_candidates(sets, floor, verify):
    weights = minhash.RECALL_WEIGHTS if verify else (0.5, 0.5)
    index = MinHashLSH(sets.least_jaccard(floor), 128, weights)
    rows = [sets.tokens[start:end].tolist() for start, end in pairwise(sets.offsets)]
    found = np.zeros((len(sets), len(sets)), bool)
    for row, sketch in enumerate(MinHash.bulk(rows, hashfunc=int, scheme=minhash.SCHEME)):
        found[index.query(sketch), row] = True
        index.insert(row, sketch)
    return found


@pytest.mark.parametrize("verify", [True, False])
@pytest.mark.parametrize("seed", range(4))
def test_minhash_gives_what_all_of_datasketch_s_candidates_give(seed, verify, monkeypatch):
    monkeypatch.setattr(minhash, "LARGE_BUCKET", 30)
    monkeypatch.setattr(minhash, "_BATCH_PAIRS", 100)
    sets, floor = random_sets(seed, 1400, (12, 25)), [0.5, 0.8][seed // 2]
    pairs = all_pairs(sets)
    pairs = pairs[datasketch_candidates(sets, floor, verify)[pairs.first, pairs.second]]

    def join(collector):
        options = {"verify": verify, "first_pages": collector.first_pages}
        minhash.minhash_join(sets, floor, collector.add, silent, **options)

    assert_same_result(sets, floor, seed, join, pairs[reaches(pairs.similarity, floor * verify)])


def test_few_pairs_of_near_copies_reach_the_collector():
    sets = random_sets(1, 6000, (25,))
    collector = Collector(sets.page_sets, np.arange(6000) % 2, 2)
    clustering_join(sets, 0.5, collector, silent)
    assert collector.finish(0.5).pair_count < len(sets) ** 2 / 200
