"""Token sets, the exact join and the MinHash join, against brute force."""

from collections import Counter
from fractions import Fraction
from itertools import combinations
from random import Random

import numpy as np
import pytest

from templateleak_core._runtime.arrays import offsets_of
from templateleak_core._runtime.messages import silent
from templateleak_core.similarity.matching import exact
from templateleak_core.similarity.matching.minhash import minhash_join
from templateleak_core.similarity.matching.sets import build_sets
from tests.brute_force import jaccard


def random_rows(seed):
    rng = Random(seed)
    vocabulary, longest = rng.choice([(3, 6), (10, 10), (40, 30), (2000, 300)])
    bases = [rng.choices(range(vocabulary), k=rng.randint(0, longest)) for _ in range(8)]
    rows = []
    for _ in range(50):
        kept = rng.choice([1, 0.95, 0.8, 0.6])
        row = [token for token in rng.choice(bases) if rng.random() < kept]
        rows.append(row + rng.choices(range(vocabulary), k=rng.choice([0, 0, 1, 3])))
    return rows


def sets_of(rows):
    codes = np.array([token for row in rows for token in row], np.int64)
    return build_sets(offsets_of(np.array(list(map(len, rows)))), codes)


def run_join(join, sets, floor, **options):
    batches = []
    join(sets, floor, batches.append, silent, **options)
    found = [
        ((a, b), score)
        for batch in batches
        for a, b, score in zip(batch.first, batch.second, batch.similarity, strict=True)
    ]
    assert len(dict(found)) == len(found), "a pair was reported twice"
    return dict(found)


def expected(rows, sets, floor):
    distinct = {sets.page_sets[i]: Counter(row) for i, row in enumerate(rows) if row}
    scores = {
        (a, b): jaccard(distinct[a], distinct[b]) for a, b in combinations(sorted(distinct), 2)
    }
    return {pair: float(score) for pair, score in scores.items() if score >= floor}


@pytest.mark.parametrize("seed", range(20))
def test_rows_share_a_set_exactly_when_they_are_equal_multisets(seed):
    rows = random_rows(seed)
    found = sets_of(rows).page_sets
    assert [number < 0 for number in found] == [not row for row in rows]
    for a, b in combinations(range(len(rows)), 2):
        assert (found[a] == found[b]) == (sorted(rows[a]) == sorted(rows[b]))


@pytest.mark.parametrize("seed", range(40))
def test_the_exact_join_equals_brute_force(seed):
    rows = random_rows(seed)
    sets = sets_of(rows)
    everything = expected(rows, sets, 0)
    for floor in map(Fraction, ["1/100", "3/10", "1/2", "3/5", "2/3", "7/10", "4/5", "19/20", "1"]):
        wanted = {pair: score for pair, score in everything.items() if score >= float(floor)}
        assert run_join(exact.exact_join, sets, float(floor)) == wanted


@pytest.mark.parametrize("seed", range(8))
def test_small_batches_on_many_threads_lose_nothing(seed, monkeypatch):
    monkeypatch.setattr(exact, "BATCH_PAIRS", 1)
    monkeypatch.setattr(exact, "ENTRIES_PER_TASK", 7)
    rows = random_rows(seed)
    sets = sets_of(rows)
    assert run_join(exact.exact_join, sets, 0.25) == expected(rows, sets, Fraction(1, 4))


def test_every_tie_matches_and_one_token_fewer_does_not():
    for union in range(2, 40):
        for shared in range(1, union):
            extra = (union - shared) // 2
            sets = sets_of(
                [range(shared + extra), [*range(shared), *range(100, 100 + union - shared - extra)]]
            )
            assert len(run_join(exact.exact_join, sets, shared / union)) == 1
            assert not run_join(exact.exact_join, sets, shared / union + 1e-6)


def test_a_very_long_row_is_sorted_and_matched():
    row = np.random.default_rng(0).integers(0, 30_000, 60_000).tolist()
    assert list(run_join(exact.exact_join, sets_of([row, row[::-1][:48_000]]), 0.8).values()) == [
        0.8
    ]


def test_raising_from_progress_cancels_the_join():
    def cancel(step, fraction):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        exact.exact_join(sets_of(random_rows(0)), 0.5, lambda pairs: None, cancel)


def test_verified_minhash_has_no_false_pairs_and_high_recall():
    found = wanted = 0
    for seed in range(10):
        rows = random_rows(seed)
        sets = sets_of(rows)
        truth = expected(rows, sets, Fraction(1, 2))
        pairs = run_join(minhash_join, sets, 0.5, verify=True)
        assert pairs.items() <= truth.items()
        found, wanted = found + len(pairs), wanted + len(truth)
    assert wanted > 500
    assert found / wanted > 0.97


def test_unverified_minhash_keeps_candidates_below_the_threshold():
    rng = Random(0)
    rows = [rng.sample(range(30), 18) for _ in range(60)]
    assert min(run_join(minhash_join, sets_of(rows), 0.5, verify=False).values()) < 0.5
