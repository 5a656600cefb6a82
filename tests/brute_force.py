"""The method written the slow way, in exact fractions, sharing no code with the product."""

from collections import Counter
from fractions import Fraction
from itertools import combinations

from tests.builders import SIDE


def tokens(boxes, bins):
    def q(value):
        return min(max(int(Fraction(value) / SIDE * bins), 0), bins - 1)

    return Counter(
        (c, q(x + Fraction(w) / 2), q(y + Fraction(h) / 2), q(w), q(h)) for c, x, y, w, h in boxes
    )


def jaccard(a, b):
    return Fraction((a & b).total(), (a | b).total())


def similarities(pages, bins):
    """Return the similarity of every pair of annotated pages, in both orders."""
    sets = {name: tokens(boxes, bins) for name, boxes in pages.items() if boxes}
    scores = {(a, b): jaccard(sets[a], sets[b]) for a, b in combinations(sets, 2)}
    return scores | {(b, a): score for (a, b), score in scores.items()}


def clusters(pages, scores, tau):
    group = {name: frozenset([name]) for name, boxes in pages.items() if boxes}
    for (a, b), score in scores.items():
        if score >= Fraction(str(tau)):
            merged = group[a] | group[b]
            group.update(dict.fromkeys(merged, merged))
    return set(group.values())


def overlap(groups, split_of):
    """Return the overlap pages, and all the annotated test pages."""
    tested = {name for group in groups for name in group if split_of[name] == "test"}
    trained = [group for group in groups if any(split_of[name] == "train" for name in group)]
    return tested & set().union(*trained), tested
