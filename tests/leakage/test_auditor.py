"""An audit's clusters and slices against brute force, its warnings, and its checks of options."""

import json
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest

from templateleak_core import InputError, audit, load
from templateleak_core.similarity.signals import layout
from tests import brute_force
from tests.builders import form, random_splits, write_coco


@pytest.mark.parametrize("seed", range(24))
def test_clusters_slices_and_nearest_pages_equal_brute_force(seed, tmp_path):
    splits = random_splits(seed)
    pages = {name: boxes for split in splits.values() for name, boxes in split.items()}
    split_of = {name: split for split in splits for name in splits[split]}
    dataset, bins = load(write_coco(tmp_path, **splits)), [4, 7, 10, 32, 100, 128][seed % 6]
    scores = brute_force.similarities(pages, bins)
    for tau in (0.3, 0.5, 0.8, 1.0):
        result = audit(dataset, tau=tau, bins=bins, permutations=5, sweep=())
        table = result.pages().set_index("page")
        groups = brute_force.clusters(pages, scores, tau)
        assert {frozenset(rows.index) for _, rows in table.groupby("cluster")} == groups

        overlap, tested = brute_force.overlap(groups, split_of)
        assert set(table.index[table["slice"] == "overlap"]) == overlap
        assert set(table.index[table["slice"] == "novel"]) == tested - overlap
        best = {
            name: max((scores.get((name, other), 0) for other in splits["train"]), default=0)
            for name in pages
        }
        assert result.overlap.direct_pages == sum(best[n] >= Fraction(str(tau)) for n in tested)
        for name, row in table.iterrows():
            if best[name] >= Fraction(str(min(tau, 0.5))):
                assert row["similarity"] == float(best[name])
                assert scores[name, row["nearest_train_page"]] == best[name]
                assert split_of[row["nearest_train_page"]] == "train"
            else:
                assert pd.isna(row["similarity"]) and pd.isna(row["nearest_train_page"])


@pytest.mark.parametrize("seed", range(4))
def test_any_pair_can_be_scored_and_explained_on_demand(seed, tmp_path):
    splits = random_splits(seed, pages=12)
    dataset = load(write_coco(tmp_path, **splits))
    grouping = audit(dataset, signal="layout").settings.grouping
    row = {name: i for i, name in enumerate(dataset.page_table["name"])}
    scores = brute_force.similarities(splits["train"] | splits["valid"] | splits["test"], 32)
    first, second = np.array([(row[a], row[b]) for a, b in scores]).T
    assert layout.score(dataset, grouping, first, second).tolist() == list(
        map(float, scores.values())
    )
    for a, b, score in zip(first, second, scores.values(), strict=True):
        comparison = layout.compare(dataset, grouping, a, b)
        assert comparison.similarity == float(score)
        assert comparison.first.shared.sum() == comparison.second.shared.sum()


def test_validation_matches_are_novel_and_empty_pages_are_in_no_slice(tmp_path):
    write_coco(
        tmp_path,
        train={"a": form(1, 2, 3, 4, 5), "blank": []},
        valid={"b": form(6, 7)},
        test={"tie": form(1, 2, 3, 4), "seen": form(6, 7), "new": form(8), "void": []},
    )
    result = audit(load(tmp_path), signal="layout")
    assert result.to_dict()["overlap"] == {
        "test_pages": 3,
        "overlap_pages": 1,
        "novel_pages": 2,
        "direct_pages": 1,
        "valid_only_pages": 1,
        "fraction": 1 / 3,
    }
    slices = result.pages().set_index("page")["slice"].dropna().to_dict()
    assert slices == {"tie": "overlap", "seen": "novel", "new": "novel", "void": "empty"}
    other = audit(result.dataset, signal="layout", reference="val", target="test").pages()
    assert other.loc[other["slice"] == "overlap", "page"].tolist() == ["seen"]


def test_chaining_is_reported(tmp_path):
    chain = [form(*range(start, start + 10)) for start in range(30)]
    write_coco(tmp_path, train={"a": chain[0]}, test={f"p{i}": chain[i] for i in range(1, 30)})
    result = audit(load(tmp_path), signal="layout")
    assert (result.overlap.overlap_pages, result.overlap.direct_pages) == (29, 1)
    assert "for 28 of its 29 pages" in result.chaining
    assert "largest cluster holds 100%" in result.chaining


def test_one_popular_template_is_not_chaining(tmp_path):
    copies = {f"p{i}": form(1, 2, 3) for i in range(30)}
    assert (
        audit(
            load(write_coco(tmp_path, train=copies, test={"q": form(1, 2, 3)})), signal="layout"
        ).warnings
        == ()
    )


def test_without_a_test_split_valid_is_the_target(tmp_path):
    result = audit(
        load(write_coco(tmp_path, train={"a": form(1)}, val={"b": form(1)})), signal="layout"
    )
    assert result.overlap.fraction == 1
    assert result.warnings == ("There is no test split, so valid is audited instead.",)


@pytest.mark.parametrize(
    "splits",
    [
        {"train": {"a": form(1), "b": form(1)}},
        {"test": {"a": form(1)}},
        {"everything": {"a": form(1)}},
        {"train": {"a": form(1)}, "test": {"b": []}},
        {"train": {"a": form(1)}, "valid": {"b": form(1)}, "test": {}},
        {"train": {"a": []}, "test": {"b": []}},
    ],
)
@pytest.mark.parametrize("method", ["exact", "minhash"])
def test_with_nothing_to_compare_the_figures_are_null(splits, method, tmp_path):
    result = audit(load(write_coco(tmp_path, **splits)), method=method)
    report = json.loads(json.dumps(result.to_dict(), allow_nan=False))
    assert [report[key] for key in ("overlap", "permutation", "verdict")] == [None] * 3
    assert report["warnings"]
    assert len(result.pages()) == sum(map(len, splits.values()))


@pytest.mark.parametrize("verify", [True, False])
def test_minhash_works_up_to_a_threshold_of_one(verify, tmp_path):
    write_coco(tmp_path, train={"a": form(1, 2, 3)}, test={"b": form(1, 2, 3), "c": form(7, 8)})
    result = audit(load(tmp_path), method="minhash", verify=verify, tau=1, sweep=[0.99])
    assert result.overlap.overlap_pages == result.sweep[0].overlap.overlap_pages == 1


@pytest.mark.parametrize(
    "options",
    [
        {"tau": 0},
        {"tau": 80},
        {"tau": float("nan")},
        {"bins": 3},
        {"bins": 129},
        {"bins": 8.5},
        {"sweep": [2]},
        {"sweep": 0.5},
        {"linkage": "ward"},
        {"signal": "questions"},
        {"field": "company"},
        {"permutations": 0},
        {"seed": -1},
        {"signal": "smell"},
        {"method": "guess"},
        {"verify": False},
        {"target": "holdout"},
        {"reference": "test", "target": "test"},
    ],
)
def test_bad_options_are_refused(options, demo):
    with pytest.raises(InputError):
        audit(demo, **options)
