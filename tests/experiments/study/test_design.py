"""The experiments' splits, and their arithmetic, with no training."""

import numpy as np
import pytest

from templateleak_core import InputError, audit, load
from templateleak_core._runtime.messages import silent
from templateleak_core.experiments.settings import EXPERIMENTS, StudySettings
from templateleak_core.experiments.study import scorer
from templateleak_core.experiments.study.design import design_experiments, draw_templates
from templateleak_core.experiments.study.scorer import StudyScorer
from templateleak_core.leakage.auditor import Auditor
from templateleak_core.scoring.extraction.task import EXTRACTION
from templateleak_core.scoring.predictions.raw import PageExtraction, RawExtractions
from tests.scoring.extraction.cases import SHOPS, write_receipts, write_shops


def designs_of(folder):
    dataset = load(folder)
    settings = audit(dataset, signal="business").settings
    return dataset, *design_experiments(
        Auditor(dataset), settings, StudySettings(), EXPERIMENTS, silent
    )


@pytest.fixture
def shops(tmp_path):
    write_shops(tmp_path)
    dataset, designs, _ = designs_of(tmp_path)
    return dataset, *designs


def companies(dataset, pages):
    return set(dataset.fields["company"].iloc[pages])


def test_only_the_official_arm_shares_templates_with_its_test(shops):
    dataset, design, _ = shops
    assert len({tuple(run.valid) for run in design.runs}) == 8
    for run in design.runs:
        assert sorted(run.train + run.valid + run.test) == list(range(len(dataset)))
        shared = companies(dataset, run.train + run.valid) & companies(dataset, run.test)
        assert len(shared) == (6 if run.arm == "official" else 0)


def test_a_draws_arms_differ_only_in_as_many_whole_templates(shops):
    dataset, _, design = shops
    assert len(design.draws) == 3
    for draw, seen, unseen in zip(design.draws, design.runs[::2], design.runs[1::2], strict=True):
        assert (seen.test, seen.valid, seen.seed) == (unseen.test, unseen.valid, unseen.seed)
        withheld, control = (
            np.setdiff1d(seen.train, unseen.train),
            np.setdiff1d(unseen.train, seen.train),
        )
        assert len(withheld) == len(control) == draw.documents <= 20 / 2
        assert companies(dataset, withheld) == companies(dataset, draw.pages)
        assert not companies(dataset, withheld) & companies(dataset, unseen.train + unseen.valid)
        assert not companies(dataset, control) & companies(dataset, seen.train + seen.test)


@pytest.mark.parametrize("seed", range(30))
def test_drawn_and_control_documents_are_equally_many(seed):
    rng = np.random.default_rng(seed)
    sizes, groups = rng.geometric(0.3, 40), np.arange(40)
    drawn, control = draw_templates(sizes, groups[:20], groups[20:], rng)
    assert 0 < sizes[drawn].sum() == sizes[control].sum() <= sizes[20:].sum() / 2
    assert max(drawn) < 20 <= min(control) and len(set(control)) == len(control)


def test_the_effect_is_what_memory_earns_and_nothing_else(shops):
    dataset, resampled, withheld = shops

    def effect(design, knows):
        def answers(run):
            pages = [
                PageExtraction(fields={k: [v] for k, v in dataset.fields.iloc[page].items()})
                if knows(run, page)
                else PageExtraction()
                for page in run.test
            ]
            return RawExtractions.from_job(pages)

        return StudyScorer(
            dataset, design, EXTRACTION, {r.name: answers(r) for r in design.runs}
        ).effect()

    def remembers(run, page):
        return companies(dataset, [page]) <= companies(dataset, run.train + run.valid)

    assert effect(withheld, remembers).value == 1
    assert effect(withheld, lambda run, _: run.arm == "with").value == 0
    assert effect(resampled, remembers).value == pytest.approx(2 * 6 / (6 + 14))


def test_an_experiment_that_the_data_forbids_is_left_out_with_its_reason(tmp_path):
    write_receipts(tmp_path / "apart", train=SHOPS[:14], test=SHOPS[14:])
    _, designs, (reason,) = designs_of(tmp_path / "apart")
    assert len(designs) == 1 and "no overlap page" in reason
    write_receipts(tmp_path / "one", train=SHOPS)
    with pytest.raises(InputError, match="needs a training and a test split"):
        designs_of(tmp_path / "one")


@pytest.mark.slow
@pytest.mark.parametrize(("between_runs", "between_groups"), [(1, 0.3), (0.05, 1), (0.4, 1)])
def test_the_interval_covers_whichever_noise_dominates(between_runs, between_groups, monkeypatch):
    monkeypatch.setattr(scorer, "RESAMPLES", 60)
    rng, covered = np.random.default_rng(0), 0
    for seed in range(300):
        table = rng.normal(0, between_runs, (3, 1)) + rng.normal(0, between_groups, 20)
        found = scorer.mean_with_interval(
            lambda weights, table=table: table @ weights / weights.sum(), np.arange(20), 20, seed
        )
        covered += found.low <= 0 <= found.high
    assert 0.9 <= covered / 300 <= 0.99
