"""Ranking and filtering clusters, and how the overlap moves with τ, B and the method."""

import numpy as np
import pytest

from templateleak_core import audit, load
from templateleak_core._runtime.messages import silent
from templateleak_core.leakage import sensitivity
from templateleak_core.leakage.auditor import Auditor
from templateleak_core.leakage.browsing import clearest_leak, find_clusters, most_similar_pair
from templateleak_core.leakage.catalogue import Catalogue
from templateleak_core.leakage.corrections import save_correction
from templateleak_core.similarity.signals import layout
from templateleak_core.similarity.signals.base import known_matches
from tests.builders import form, write_coco

SIGNED = [(2, 300, 500, 200, 40)]


@pytest.fixture
def result(tmp_path):
    train = {f"big{i}": form(1, 2) for i in range(4)} | {"loose": form(*range(10, 20))}
    train |= {"signed": SIGNED, "Lone (1)": form(99)}
    test = {"loose-a": form(*range(10, 19)), "loose-b": form(*range(10, 18)), "signed-2": SIGNED}
    return audit(load(write_coco(tmp_path, train=train, test=test)), signal="layout")


def examples(result, *arguments, **filters):
    table = Catalogue(result).rows(find_clusters(result, *arguments, **filters))
    return [name[:3] for name in table["example_page"]]


def test_rankings(result):
    assert examples(result) == ["loo", "sig", "big"]
    assert examples(result, "Size") == ["big", "loo", "sig"]
    assert examples(result, "Tightest first") == ["big", "sig", "loo"]
    assert examples(result, "Loosest first", singles=True) == ["loo", "big", "sig", "Lon"]


def test_filters(result):
    assert examples(result, splits=["train", "test"]) == ["loo", "sig"]
    assert examples(result, classes=["Signature"]) == ["sig"]
    assert examples(result, search="lone (", singles=True) == ["Lon"]


def test_a_clusters_row_and_its_best_pair(result):
    row = Catalogue(result).rows(find_clusters(result)).iloc[0]
    assert (row["pages"], row["overlap_pages"], row["pages_in_train"]) == (3, 2, 1)
    assert row["weakest_link"] == 8 / 9
    pair = most_similar_pair(result, result.clusters.members(row["cluster"]))
    assert list(map(result.dataset.page_name, pair)) == ["loose", "loose-a"]


def test_borderline_pairs_lie_on_either_side_of_tau(result):
    above, below = sensitivity.borderline_pairs(audit(result.dataset, signal="layout", tau=0.9), 1)
    assert (above.similarity.tolist(), below.similarity.tolist()) == ([0.9], [8 / 9])


def test_the_curve_and_the_map_agree_with_separate_audits(demo):
    auditor, result = Auditor(demo), audit(demo, signal="layout")
    for outcome in sensitivity.tau_curve(auditor, result, silent)[::9]:
        assert outcome.to_dict() == audit(demo, signal="layout", tau=outcome.tau).outcome.to_dict()
    fractions = sensitivity.overlap_map(auditor, result.settings, silent)
    assert fractions.loc[8, 0.6] == audit(demo, bins=8, tau=0.6).overlap.fraction
    assert (np.diff(fractions, axis=1) <= 0).all()


def test_the_methods_are_compared_with_the_exact_answer(demo):
    result = audit(demo, signal="layout")
    table = sensitivity.compare_methods(Auditor(demo), result.settings, silent)
    plain = audit(demo, method="minhash", verify=False).slices.overlap
    assert table["Missed"].tolist() == [0, 0, (result.slices.overlap & ~plain).sum()]
    assert table["False"].tolist() == [0, 0, (plain & ~result.slices.overlap).sum()]


def test_pages_are_matched_once_for_every_tau_above_the_floor(demo, monkeypatch):
    floors, join = [], layout.clustering_join
    known_matches(demo).clear()  # The default signal leaves the layouts' matches there.
    monkeypatch.setattr(
        layout,
        "clustering_join",
        lambda sets, floor, *rest: (floors.append(floor), join(sets, floor, *rest)),
    )
    for tau in (0.8, 0.55, 1.0, 0.3):
        audit(demo, signal="layout", tau=tau)
    assert floors == [0.5, 0.3]


def test_the_map_and_the_borderline_pairs_follow_corrections_and_linkage(graded):
    dataset = load(graded)
    row = dataset.page_table["name"].tolist().index
    save_correction(dataset, row("new0.png"), None, "me")
    for number in (2, 3):  # The weakest match at τ = 0.8, and the nearest miss.
        save_correction(dataset, row(f"new{number}.png"), row(f"old{number}.png"), "me")
    save_correction(dataset, row("new9.png"), row("old9.png"), "me")
    save_correction(dataset, row("old9.png"), row("new9.png"), "me")  # As from a second click.
    for linkage in ("single", "complete"):
        result = audit(dataset, signal="layout", linkage=linkage)
        assert len(result.corrections) == 4
        fractions = sensitivity.overlap_map(Auditor(dataset), result.settings, silent)
        assert fractions.loc[32, 0.8] == result.overlap.fraction == 4 / 21
        together, apart = sensitivity.borderline_pairs(result, 1)
        assert together.similarity.tolist() == pytest.approx([19 / 21])
        assert apart.similarity.tolist() == pytest.approx([16 / 24])


def test_the_clearest_leak_has_a_direct_match_if_any_has(tmp_path):
    def clearest(folder, **direct):
        chain = [form(*range(start, start + 10)) for start in range(3)]
        train, test = (
            {"old.png": chain[0]} | direct,
            {"a.png": chain[2], "b.png": chain[2]} | direct,
        )
        written = write_coco(folder, train=train, valid={"between.png": chain[1]}, test=test)
        result = audit(load(written), signal="layout")
        return result.pages().query(f"cluster == {clearest_leak(result)}")["page"].iloc[0]

    assert clearest(tmp_path / "chain") == "old.png"
    assert clearest(tmp_path / "both", twin=form(50, 51)) == "twin"
