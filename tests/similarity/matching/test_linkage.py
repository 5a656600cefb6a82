"""Average and complete linkage, against scipy and through an audit."""

import numpy as np
import pytest
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import pdist, squareform

from templateleak_core import InputError, audit, load
from templateleak_core._runtime.messages import silent
from templateleak_core.similarity.clusters import build_clusters
from templateleak_core.similarity.matching import linkage as ours
from templateleak_core.similarity.matching.forest import Forest
from templateleak_core.similarity.matching.pairs import Pairs
from templateleak_core.ui.cli.main import main
from tests.builders import form, write_coco


@pytest.mark.parametrize("method", ["average", "complete"])
@pytest.mark.parametrize("seed", range(10))
def test_equal_to_scipy_with_repeated_pages(method, seed, monkeypatch):
    monkeypatch.setattr(ours, "_PAIRS_AT_ONCE", 30)
    rng, tau = np.random.default_rng(seed), [0.8, 0.88][seed % 2]
    points = rng.random((60, 2))[rng.integers(60, size=90)]
    table = 1 - squareform(distances := pdist(points))
    first, second = np.nonzero(np.triu(table >= tau, 1))
    (forest := Forest(90)).add(Pairs(first, second, table[first, second]))
    links = ours.merges(forest.edges(), 90, lambda a, b: table[a, b], tau, method, silent)
    found = build_clusters(links, np.ones(90, bool)).labels
    wanted = fcluster(linkage(distances, method), 1 - tau, "distance")
    assert (found[:, None] == found).tolist() == (wanted[:, None] == wanted).tolist()


def test_a_chain_is_broken_but_the_gate_still_sees_it(tmp_path):
    train, valid, test = form(*range(20)), form(*range(1, 21)), form(*range(3, 23))
    dataset = load(write_coco(tmp_path, train={"a": train}, valid={"b": valid}, test={"c": test}))
    fractions = [
        audit(dataset, signal="layout", linkage=k).overlap.fraction
        for k in ("single", "average", "complete")
    ]
    assert fractions == [1, 0, 0]
    options = ["--signal", "layout", "--linkage", "complete", "--fail-above", "0.5"]
    assert main(["audit", str(tmp_path), *options]) == 1


def test_a_component_past_the_limit_is_an_error_or_leaves_the_sweep(tmp_path, monkeypatch):
    monkeypatch.setattr(ours, "MAX_DISTINCT", 2)
    pages = {f"page{n}x": form(*range(n, n + 6)) for n in range(3)}
    dataset = load(write_coco(tmp_path, train=pages, test={"t": form(50)}))
    result = audit(dataset, signal="layout", linkage="average")
    assert [outcome.tau for outcome in result.sweep] == [0.8, 0.95]
    assert "leaves out τ = 0.5, 0.6" in result.warnings[0]
    with pytest.raises(InputError, match="3 different pages"):
        audit(dataset, signal="layout", linkage="average", tau=0.6)
