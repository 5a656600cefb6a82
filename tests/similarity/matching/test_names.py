"""Names' similarity against plain Python on RapidFuzz, and their join against every pair."""

import re
from collections import Counter
from itertools import product
from random import Random

import numpy as np
import pytest
from rapidfuzz.distance import Indel

from templateleak_core._runtime.messages import silent
from templateleak_core.similarity.matching import name_join
from templateleak_core.similarity.matching.matches import Collector
from templateleak_core.similarity.matching.names import Names
from templateleak_core.similarity.matching.pairs import Pairs, reaches

WORDS = ["the", "ab", "abc", "acme", "trading", "tradings", "ltd", "12", "13", "a12", "東京", "٣"]


def plain_similarity(first, second):
    whole = Indel.normalized_similarity(first.replace(" ", ""), second.replace(" ", ""))
    if whole == 1:
        return whole
    a, b = Counter(first.split()), Counter(second.split())
    left, right = list((a - b).elements()), list((b - a).elements())
    numbers = {re.sub(r"\D", "", "".join(words)) for words in (left, right)}
    if len(numbers) == 2 and all(numbers):
        return min(whole, 0.5)
    for word, other in product(left[:], right[:]):
        if word in left and other in right and Indel.normalized_similarity(word, other) >= 0.75:
            left.remove(word)
            right.remove(other)
    if left and right:
        alike = Indel.normalized_similarity("".join(left), "".join(right))
        return whole if alike >= 0.75 else min(whole, alike)
    added = {first.split()[0]} & set(left) or {second.split()[0]} & set(right)
    return min(whole, 0.5) if added - {"the"} else whole


def random_names(seed, count):
    """Return misspellings of a few names. Some have over 64 letters, or words that repeat."""
    rng = Random(seed)
    firms = [rng.choices(WORDS, k=size) for size in (1, 3, 4, 6, 20 + 20 * (seed % 2))]

    def misspelt(words):
        words = [w for w in words if rng.random() > 0.05] + rng.choices(WORDS, k=rng.random() < 0.2)
        letters = (
            rng.choice(["", " ", "a", "x", "1"]) if rng.random() < 0.04 else c
            for c in " ".join(words)
        )
        return " ".join("".join(letters).split()) or "x"

    return [misspelt(rng.choice(firms)) for _ in range(count)]


@pytest.mark.parametrize("seed", range(8))
def test_the_similarity_equals_plain_python(seed):
    names = random_names(seed, 50)
    first, second = np.indices((50, 50)).reshape(2, -1)
    wanted = [plain_similarity(names[a], names[b]) for a, b in zip(first, second, strict=True)]
    assert Names.of(names).similarity(first, second).tolist() == wanted


@pytest.mark.parametrize("seed", range(12))
def test_the_join_gives_what_all_pairs_give(seed, monkeypatch):
    monkeypatch.setattr(name_join, "FIRST_ROUND", 2)
    written, floor = random_names(seed, 400), [0.8, 0.9, 0.4][seed % 3]
    unspaced = [name.replace(" ", "") for name in written]
    _, pages, groups = np.unique(unspaced, return_index=True, return_inverse=True)
    names, rng = Names.of([written[page] for page in pages]), np.random.default_rng(seed)
    splits, split_off = rng.choice(3, 400, p=[0.8, 0.19, 0.01]), rng.choice(400, 10).tolist()
    found, wanted = (Collector(groups, splits, 3, split_off) for _ in range(2))
    name_join.name_join(names, np.bincount(groups), floor, found, silent)
    first, second = np.triu_indices(len(pages), 1)
    pairs = Pairs(first, second, names.similarity(first, second))
    wanted.add(pairs[reaches(pairs.similarity, floor)])
    found, wanted = (collector.finish(floor).to_entry().arrays for collector in (found, wanted))
    for name in ("nearest", "nearest_similarity", "forest_first", "forest_second"):
        np.testing.assert_array_equal(found[name], wanted[name], name)
