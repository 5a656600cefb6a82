"""The questions signal, against brute force and in the pair view."""

from fractions import Fraction
from itertools import combinations
from random import Random

import pytest

from templateleak_core import audit, load
from templateleak_core.reports.pictures.pair import PairView
from tests import brute_force
from tests.builders import write_json


def write_forms(folder, forms):
    for name, questions in forms.items():
        entities = [(question, "question") for question in questions] + [(name, "answer")]
        form = [{"box": [1, 1, 9, 9], "text": text, "label": label} for text, label in entities]
        write_json(folder / f"{name}.json", {"form": form})
    return load(folder)


@pytest.mark.parametrize("seed", range(10))
def test_clusters_equal_brute_force(seed, tmp_path):
    rng = Random(seed)
    forms = {
        f"{rng.choice(['train', 'test'])}/form{n}": rng.choices("abcdefghijkl", k=rng.randrange(14))
        for n in range(40)
    }
    dataset = write_forms(tmp_path, forms)
    sets = {name.partition("/")[2] + ".png": set(questions) for name, questions in forms.items()}
    scores = {
        (a, b): Fraction(len(sets[a] & sets[b]), max(len(sets[a]), len(sets[b]), 1))
        for a, b in combinations(sets, 2)
    }
    for tau in (0.3, 0.5, 0.7, 0.75, 1.0):
        groups = (
            audit(dataset, signal="questions", tau=tau, permutations=1)
            .pages()
            .groupby("cluster")["page"]
        )
        wanted = brute_force.clusters(dict.fromkeys(sets, "a box"), scores, tau)
        assert {frozenset(names) for _, names in groups} == wanted


def test_case_and_punctuation_do_not_count_and_the_pair_shows_its_questions(tmp_path):
    forms = {
        "train/a": ["DATE:", "Brand / Name", "Nº", "--", "<b>Only</b>"],
        "test/b": ["date", "brand name", "no", "Date"],
    }
    result = audit(write_forms(tmp_path, forms), signal="questions")
    assert (result.settings.grouping.signal, result.settings.tau) == ("questions", 0.7)
    assert result.pages()["similarity"].max() == 0.75
    html = PairView(result, 0, 1).side_by_side()
    assert "Brand / Name" in html
    assert "&lt;b&gt;Only" in html
