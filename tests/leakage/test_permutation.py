"""The permutation test against exact enumeration, and the paper's verdict."""

from collections import Counter
from itertools import permutations
from random import Random

import numpy as np
import pytest

from templateleak_core import audit, load
from templateleak_core.leakage.permutation import Permutation, verdict
from tests import brute_force
from tests.builders import form, random_splits, write_coco

LABELS = ["train"] * 3 + ["valid"] * 2 + ["test"] * 2
SHUFFLES = 20_001


@pytest.mark.parametrize("seed", range(8))
def test_the_null_agrees_with_exact_enumeration(seed, tmp_path):
    rng = Random(seed)
    layouts = [[], [], form(1), form(2), form(3), form(4)]
    documents = [
        {f"doc{d}-{p}": rng.choice(layouts) for p in range(rng.randint(1, 3))} for d in range(7)
    ]
    documents[0], documents[-1]["doc6-0"] = {"doc0-0": []}, form(1)
    splits = {split: {} for split in LABELS}
    for split, document in zip(LABELS, documents, strict=True):
        splits[split] |= document
    pages = splits["train"] | splits["valid"] | splits["test"]
    groups = brute_force.clusters(pages, brute_force.similarities(pages, 32), 0.8)

    def fraction(labels):
        split_of = {p: split for split, doc in zip(labels, documents, strict=True) for p in doc}
        overlap, tested = brute_force.overlap(groups, split_of)
        return len(overlap) / len(tested) if tested else None

    outcomes = [fraction(labels) for labels in set(permutations(LABELS))]
    null = np.array([value for value in outcomes if value is not None])
    dataset = load(write_coco(tmp_path, **splits), document_pattern="(.*)-")
    test = audit(dataset, signal="layout", permutations=SHUFFLES, seed=seed, sweep=()).permutation

    drawn = Counter(test.null)
    assert set(drawn) == set(null)
    for value, count in Counter(null).items():
        assert drawn[value] / len(test.null) == pytest.approx(count / len(null), abs=0.015)
    assert test.observed == fraction(LABELS)
    assert test.skipped + len(test.null) == SHUFFLES
    assert test.skipped / SHUFFLES == pytest.approx(outcomes.count(None) / len(outcomes), abs=0.015)
    assert test.p_value == pytest.approx((null >= test.observed).mean(), abs=0.015)
    assert test.z == pytest.approx((test.observed - null.mean()) / null.std(), abs=0.08)


def test_the_seed_decides_the_shuffles_and_the_order_of_pages_does_not(tmp_path):
    splits = random_splits(3)
    backwards = {split: dict(reversed(pages.items())) for split, pages in splits.items()}
    one, other = (
        load(write_coco(tmp_path / "a", **splits)),
        load(write_coco(tmp_path / "b", **backwards)),
    )
    null = audit(one, signal="layout", seed=5).permutation.null
    assert np.array_equal(null, audit(other, signal="layout", seed=5).permutation.null)
    assert not np.array_equal(null, audit(one, signal="layout", seed=6).permutation.null)


def test_no_spread_gives_no_z(tmp_path):
    write_coco(tmp_path, train={"a": form(1), "b": form(2)}, test={"c": form(3)})
    result = audit(load(tmp_path), signal="layout")
    test = result.permutation
    assert (test.z, test.null_std, test.p_value, result.verdict) == (None, 0, 1, "refuted")


def test_p_is_never_zero(tmp_path):
    train, test = ({f"{s}{i}": form(i) for i in range(40)} for s in "ab")
    result = audit(
        load(write_coco(tmp_path, train=train, test=test)), signal="layout", permutations=99
    )
    assert (result.permutation.p_value, result.verdict) == (0.01, "pending")


def test_documents_in_no_split_are_not_shuffled_in(tmp_path):
    spare = {f"s{i}": form(1) for i in range(20)}
    write_coco(tmp_path, train={"a": form(1)}, test={"b": form(2)}, spare=spare)
    assert not audit(load(tmp_path), signal="layout").permutation.null.any()


@pytest.mark.parametrize(
    ("observed", "gap", "scale_gap", "wanted"),
    [
        (0.268, 0.129, 0.087, "refuted"),  # The paper's own figures.
        (0.363, 0.129, 0.087, "refuted"),
        (0.365, 0.129, 0.087, "confirmed"),
        (0.365, 0.04, 0.08, "confirmed"),
        (0.365, 0.039, 0.08, "inconclusive"),
        (0.365, 0.129, None, "pending"),
        (0.365, None, None, "pending"),
    ],
)
def test_the_papers_rule(observed, gap, scale_gap, wanted):
    test = Permutation(observed, np.empty(0), 0, null_mean=0.286, null_std=0.026, z=0, p_value=0)
    assert verdict(test, gap, scale_gap) == wanted
