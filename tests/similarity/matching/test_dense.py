"""The join around dense groups of near-duplicates, against scoring every pair."""

from random import Random

import numpy as np
import pytest

from templateleak_core._runtime.messages import silent
from templateleak_core.similarity.matching import dense
from templateleak_core.similarity.matching.dense import (
    DenseGroups,
    clustering_join,
    find_dense_groups,
)
from templateleak_core.similarity.matching.exact import list_prefixes
from templateleak_core.similarity.matching.matches import Collector
from templateleak_core.similarity.matching.pairs import Pairs, reaches
from tests.similarity.matching.test_joins import sets_of


def near_copies(seed, count, sizes=(1, 3, 12, 90)):
    rng = Random(seed)
    templates = [rng.choices(range(400), k=size) for size in sizes]
    rows = []
    for _ in range(count):
        row, rate = rng.choice(templates), rng.choice([0.05, 0.2, 0.6])
        rows.append(
            [t for t in row if rng.random() > rate] + rng.choices(range(400), k=rng.randrange(3))
        )
    return rows


def assert_as_all_pairs(sets, floor, seed):
    rng = np.random.default_rng(seed)
    splits = rng.choice([0, 1, 3], len(sets.page_sets), p=[0.8, 0.19, 0.01])
    split_off = rng.choice(len(splits), 10).tolist()
    found, wanted = (Collector(sets.page_sets, splits, 4, split_off) for _ in range(2))
    clustering_join(sets, floor, found, silent)
    first, second = np.triu_indices(len(sets), 1)
    pairs = Pairs(first, second, sets.similarity(first, second))
    wanted.add(pairs[reaches(pairs.similarity, floor)])
    for tau in np.linspace(floor, 1, 9):
        assert found.components(tau).tolist() == wanted.components(tau).tolist()
    found, wanted = found.finish(floor), wanted.finish(floor)
    assert found.forest.similarity.tolist() == wanted.forest.similarity.tolist()
    assert found.nearest.tolist() == wanted.nearest.tolist()


@pytest.mark.parametrize("seed", range(12))
def test_any_choice_of_groups_gives_what_all_pairs_give(seed, monkeypatch):
    sets = sets_of(near_copies(seed, 200, (1, 3, 12, 90, 2000)[: 4 + seed % 2]))
    labels = np.random.default_rng(seed).integers(seed % 3 > 0, 2 + seed % 4, len(sets), np.int32)
    monkeypatch.setattr(dense, "find_dense_groups", lambda *_: DenseGroups(labels, 0))
    assert_as_all_pairs(sets, [0.01, 0.3, 0.5][seed // 4], seed)


def test_near_copies_are_found_as_a_dense_group():
    sets = sets_of(near_copies(0, 2600, (25,)) + near_copies(1, 200, (20, 30, 40)))
    labels = find_dense_groups(sets, list_prefixes(sets, 0.5), 0.5).labels[sets.page_sets]
    assert labels[:2600].mean() > 0.8
    assert not labels[2600:].any()
    assert_as_all_pairs(sets, 0.5, 0)
