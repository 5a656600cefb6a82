"""Reading a table of known templates, and scoring clusters against it."""

import json
from itertools import combinations

import numpy as np
import pytest

from templateleak_core import InputError, load
from templateleak_core.leakage.review.known_groups import pair_scores, read_groups
from templateleak_core.ui.cli.main import main
from tests.builders import form, write_coco


@pytest.mark.parametrize("seed", range(5))
def test_pair_scores_equal_a_count_of_every_pair(seed):
    clusters, templates = np.random.default_rng(seed).integers([[-1], [0]], 6, (2, 40))
    pairs = list(combinations(range(40), 2))
    found = {(a, b) for a, b in pairs if clusters[a] == clusters[b] >= 0}
    true = {(a, b) for a, b in pairs if templates[a] == templates[b]}
    precision, recall = len(found & true) / len(found), len(found & true) / len(true)
    f1 = 2 * precision * recall / (precision + recall)
    assert pair_scores(clusters, templates) == pytest.approx((precision, recall, f1))


def test_the_command_finds_the_tau_that_separates_the_groups(graded, tmp_path, capsys):
    rows = [f"old{n};t{n}\nNEW{n}.PNG;{'t' if n <= 5 else 'u'}{n}\n" for n in range(21)]
    (path := tmp_path / "groups.csv").write_text(
        "".join(["Page;Template\n", *rows, "gone;t1"]), "utf-16"
    )
    assert main(["validate", str(graded), "--groups", str(path), "--json"]) == 0
    printed = capsys.readouterr()
    assert "1 row matched no page: gone (line 44)" in printed.err
    signals = {entry["signal"]: entry for entry in json.loads(printed.out)["signals"]}
    assert list(signals) == ["combined", "layout", "aligned"]
    assert 14 / 26 < signals["layout"]["best_tau"] <= 15 / 25
    at_default = next(row for row in signals["layout"]["sweep"] if row["tau"] == 0.8)
    assert at_default == pytest.approx({"tau": 0.8, "precision": 1, "recall": 0.5, "f1": 2 / 3})
    assert main(["validate", str(graded), "--groups", str(path), "--signal", "layout"]) == 0
    printed = capsys.readouterr().out
    assert "layout at τ = 0.57 comes closest to the known groups: pairwise F1 1.00" in printed


@pytest.mark.parametrize(
    ("content", "outcome"),
    [
        ("page,split,template\n1.png,train,a\n1.png,test,a", 2),
        ("page,template\ntrain/1.png,a\ntest/1.png,a", 2),
        ("page,template\ndoc,a", 2),
        ("page,template\n1.png,a", "line 2: 2 pages are named 1.png"),
        ("page,template\ndoc-0.png,a\ndoc-0,b", "line 3: doc-0 has the template b, but line 2"),
        ("page,template\ndoc-0.png,a\ndoc-1.png,b", "no two pages share"),
        ("page,template\nx,a", "no page of the data set. It names x"),
        ("", "expected a CSV with the columns page and template"),
    ],
)
def test_how_pages_are_named(content, outcome, tmp_path):
    train = {"1.png": form(1), "doc-0.png": form(2), "doc-1.png": form(3)}
    folder = write_coco(tmp_path / "set", train=train, test={"1.png": form(4)})
    dataset = load(folder, document_pattern=r"^([^-]+)")
    (path := tmp_path / "groups.csv").write_text(content)
    if isinstance(outcome, int):
        assert len(read_groups(path, dataset).pages) == outcome
    else:
        with pytest.raises(InputError, match=f"groups.csv.*{outcome}"):
            read_groups(path, dataset)
