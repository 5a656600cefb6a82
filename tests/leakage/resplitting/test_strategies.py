"""The splits that each strategy plans."""

from itertools import product

import numpy as np
import pytest
from sklearn.model_selection import GroupKFold

from templateleak_core import InputError, audit, load, resplit
from templateleak_core.leakage.resplitting.result import Resplit
from templateleak_core.reports.sentences.fix_text import cost
from tests.builders import coco, form, random_splits, write_coco, write_json


def crossing(result: Resplit, pages):
    """The documents and clusters that lie in two splits."""
    pages = pages.reset_index(drop=True).assign(cluster=result.before.pages()["cluster"])
    return sum((pages.groupby(key)["split"].nunique() > 1).sum() for key in ("document", "cluster"))


@pytest.mark.parametrize("seed", range(8))
def test_no_template_crosses_and_no_page_is_lost(seed, tmp_path):
    dataset = load(write_coco(tmp_path, **random_splits(seed, 60)))
    result = resplit(dataset, signal="layout", seed=seed, linkage="complete")
    assert crossing(result, result.pages()) == 0
    assert set(result.pages()["split"]) == {"train", "valid", "test"}


@pytest.mark.parametrize("seed", range(5))
def test_sizes_are_as_near_as_any_assignment_gives(seed, tmp_path):
    sizes = np.random.default_rng(seed).integers(1, 15, 8)
    pages = {f"{g}_{'x' * n}.png": form(g) for g, size in enumerate(sizes) for n in range(size)}
    write_json(tmp_path / "boxes.json", coco(pages))
    result = resplit(load(tmp_path), signal="layout", shares={"train": 70, "test": 30})
    best = min(abs(sizes @ chosen - 0.3 * len(pages)) for chosen in product((0, 1), repeat=8))
    assert abs((result.pages()["split"] == "test").sum() - 0.3 * len(pages)) == pytest.approx(best)


def test_it_is_seeded_and_keeps_the_class_balance(demo):
    first, again, other = (resplit(demo, signal="layout", seed=seed) for seed in (1, 1, 2))
    assert first.splits().equals(again.splits())
    assert not first.splits().equals(other.splits())
    assert crossing(first, first.pages()) == 0
    shares = first.class_shares(first.assignment.by_fold[""])
    assert (shares.max(axis=1) - shares.min(axis=1)).max() < 0.01
    assert any("cannot be scored on the new one" in warning for warning in first.warnings)


def test_filter_test_and_prune_train(demo):
    old = audit(demo).pages()
    filtered, pruned = (resplit(demo, strategy=s) for s in ("filter-test", "prune-train"))
    kept = filtered.pages()["split"] != "dropped"
    assert kept.equals((old["split"] != "test") | (old["slice"] == "novel").fillna(False))
    assert f"Keeps {(old['slice'] == 'novel').sum()} of" in cost(filtered).sentence

    tested = set(old.query("split == 'test'")["cluster"].dropna())
    leaking = old[(old["split"] == "train") & old["cluster"].isin(tested)]["document"]
    assert (pruned.pages()["split"] == "dropped").equals(old["document"].isin(leaking))


def test_the_papers_four_splits_share_a_test_set(demo):
    result = resplit(demo, signal="layout", validation_splits=True)
    folds = [pages for _, pages in result.pages().groupby("fold")]
    assert len({tuple(pages["split"] == "test") for pages in folds}) == 1
    assert sum((pages["split"] == "valid").to_numpy(int) for pages in folds).max() == 1
    assert len(folds) == 4
    for pages in folds:
        counts = pages["split"].value_counts()
        assert counts["valid"] / (counts["valid"] + counts["train"]) == pytest.approx(0.2, abs=0.02)
        assert crossing(result, pages) == 0


@pytest.mark.parametrize("written", ["2020-{m:02}-{d:02}", "{d}/{m}/2020", "{m}/{d}/2020", "{n}"])
def test_the_newest_groups_go_to_test(written, tmp_path):
    values = [written.format(m=n // 2 + 1, d=20 - 15 * (1 - n % 2), n=n * 7) for n in range(20)]
    pages = {
        f"{chr(122 - n)}.png": form(n % 19) for n in range(20)
    }  # The last is the first's twin.
    write_json(tmp_path / "boxes.json", coco(pages, issued=values))
    result = resplit(
        load(tmp_path), signal="layout", by="Issued", shares={"train": 0.75, "test": 0.25}
    )
    assert np.flatnonzero(result.pages()["split"] == "test").tolist() == [0, 16, 17, 18, 19]


@pytest.mark.parametrize(
    "written", ["{m}.{y}", "{m:02}/{y}", "{name}{y}", "{y}{m:02}", "${y}.{m:02}"]
)
def test_months_are_in_order(written, tmp_path):
    months = [(2020, 11, "Nov"), (2023, 2, "Feb"), (2021, 12, "Dec"), (2023, 1, "Jan")]
    values = [written.format(y=y, m=m, name=name) for y, m, name in months]
    write_json(tmp_path / "boxes.json", coco({f"{c}.png": form(ord(c)) for c in "abcd"}, on=values))
    result = resplit(
        load(tmp_path), signal="layout", by="on", shares={"train": 2, "valid": 1, "test": 1}
    )
    assert result.pages()["split"].tolist() == ["train", "test", "train", "valid"]


@pytest.mark.parametrize("written", ["{0}5", "10{1}"])
def test_vendors_stay_apart(written, tmp_path):
    values = [written.format("ABC"[n % 3], n % 3) for n in range(12)]
    write_json(tmp_path / "boxes.json", coco({f"{n}.png": form(n) for n in range(12)}, who=values))
    pages = resplit(
        load(tmp_path), signal="layout", by="who", shares={"train": 3, "test": 1}
    ).pages()
    assert pages.groupby(values)["split"].nunique().max() == 1


def test_another_signals_clusters_can_be_kept_whole_too(demo):
    result = resplit(demo, signal="layout", also="aligned")
    clusters = audit(demo, signal="aligned").pages()["cluster"]
    assert result.pages().groupby(clusters)["split"].nunique().max() == 1
    assert crossing(result, result.pages()) == 0


def test_a_giant_group_is_reported_with_the_nearest_split(tmp_path):
    pages = {
        s: {f"{s}{n}.png": form(n if n > 8 else 0) for n in range(10)} for s in ("train", "test")
    }
    result = resplit(load(write_coco(tmp_path, **pages)), signal="layout")
    assert sorted(result.summary()["pages_after"]) == [2, 18]
    assert "the largest has 18 pages (90%)" in result.warnings[0]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({}, "too few for these splits"),
        ({"strategy": "filter-test"}, "leave test with no page"),
        ({"strategy": "prune-train"}, "leave train with no page"),
        ({"strategy": "prune-train", "folds": 3}, "are for resplit"),
        ({"folds": 1}, "from 2 to 20"),
        ({"by": "date"}, "no field named date"),
        ({"shares": {"train": 1}}, "At least two splits"),
        ({"shares": {"train": 1, "test": float("nan")}}, "number from 0 up"),
    ],
)
def test_what_cannot_be_done_is_said(options, cause, tmp_path):
    dataset = load(write_coco(tmp_path, train={"a.png": form(1)}, test={"b.png": form(1)}))
    with pytest.raises(InputError, match=cause):
        resplit(dataset, signal="layout", **options)


def test_scikit_learn_takes_the_groups(demo):
    result = audit(demo, signal="layout")
    pages = result.pages()
    for train, test in GroupKFold(4).split(pages, groups=result.groups()):
        for key in ("document", "cluster"):
            assert not set(pages[key].iloc[train].dropna()) & set(pages[key].iloc[test].dropna())


def test_without_out_the_command_shows_each_cost(demo_folder, run):
    status, out, _ = run("split", demo_folder)
    assert status == 0
    assert all(
        part in out for part in ("No page lost", "of test lost", "of training lost", "--out")
    )
