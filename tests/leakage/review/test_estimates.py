"""A review's estimates against simulated test sets whose truth is known."""

import numpy as np
import pytest

from templateleak_core.leakage.review.sampling import sampling_weights, strata_of
from tests.leakage.review import simulation


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["right τ", "τ too high", "τ too low", "misses below the floor"])
@pytest.mark.parametrize(("labels", "tau"), [(40, 0.8), (100, 0.73)])
def test_bias_is_under_two_points_and_intervals_cover(kind, labels, tau):
    for bias, coverage, width in simulation.bias_and_coverage(kind, labels, 200, tau).values():
        assert abs(bias) < 0.02
        assert coverage >= 0.9
        assert width < 0.5


def test_with_every_page_answered_the_figures_are_exact():
    rng = np.random.default_rng(0)
    similarity, same = simulation.population("τ too high", rng, 90)
    taus = [step / 100 for step in range(10, 101)]
    found = simulation.review(similarity, same, 90, rng, taus)
    for tau in (0.1, 0.43, 0.8, 1.0):
        for measure, value in simulation.truth(similarity, same, tau).items():
            share = found.overlap if measure == "overlap" else found.curve[tau][measure]
            assert list(share) == pytest.approx([value] * 5)
    f1 = {tau: simulation.truth(similarity, same, tau)["f1"] for tau in taus}
    tied = [tau for tau in taus if f1[tau] >= max(f1.values()) - 0.04]
    assert found.recommended == max(tied) < simulation.TAU
    assert found.more_needed == 0


def test_a_small_gain_does_not_pull_tau_down():
    similarity = np.r_[np.full(5, 0.35), np.linspace(0.8, 1, 85), np.full(10, 0.2)]
    taus = [step / 100 for step in range(10, 101)]
    found = simulation.review(similarity, similarity > 0.3, 100, np.random.default_rng(0), taus)
    assert (found.curve[0.3]["f1"].value, found.recommended) == (1, simulation.TAU)


def test_unsure_answers_give_bounds_that_hold_the_truth():
    rng = np.random.default_rng(0)
    similarity, same = simulation.population("right τ", rng, 120)
    found = simulation.review(similarity, same, 120, rng, unsure=0.2)
    assert found.overlap.most - found.overlap.least == pytest.approx(found.unsure / 120)
    for measure, value in simulation.truth(similarity, same).items():
        share = found.overlap if measure == "overlap" else found.curve[0.8][measure]
        assert share.least - 1e-9 <= value <= share.most + 1e-9


def test_the_answers_that_it_asks_for_reach_the_margin():
    rng = np.random.default_rng(0)
    similarity, same = simulation.population("τ too high", rng)
    taus = [step / 100 for step in range(10, 101)]
    early = simulation.review(similarity, same, 60, rng, taus)
    late = simulation.review(similarity, same, 60 + early.more_needed, rng, taus)
    best = late.curve[late.recommended]["f1"]
    assert 0.02 < max(best.high - best.low, late.overlap.high - late.overlap.low) / 2 < 0.06
    f1 = {tau: simulation.truth(similarity, same, tau)["f1"] for tau in taus}
    assert f1[late.recommended] >= max(f1.values()) - 0.05 > f1[simulation.TAU]


def test_the_first_answers_cover_only_their_strata():
    rng = np.random.default_rng(0)
    found = simulation.review(*simulation.population("right τ", rng), 3, rng)
    assert (len(found.unanswered_strata), found.recommended) == (10, None)
    assert found.covered_pages < found.pages


def test_batches_lean_to_tau_and_their_probabilities_give_the_strata_back():
    rng = np.random.default_rng(0)
    similarity = rng.uniform(0, 1, 4000)
    strata, sample, answers = strata_of(similarity), simulation.NO_DRAWS, np.empty(0)
    for _ in range(8):
        sample = simulation.with_next_batch(strata, sample, answers, 0.6, rng)
        answers = 1.0 * (similarity[sample.rows] > 0.6)
    assert len(set(sample.rows)) == 160
    drawn = similarity[sample.rows]
    assert ((drawn > 0.5) & (drawn < 0.7)).sum() > 1.5 * (drawn < 0.2).sum()
    answers[-7:] = np.nan
    stood_for = np.bincount(strata[sample.rows], sampling_weights(strata, sample, answers))
    assert stood_for == pytest.approx(np.bincount(strata))
