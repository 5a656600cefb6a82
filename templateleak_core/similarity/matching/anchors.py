"""Find the anchors of two pages: the words that both have, at the same place.

A word is a token and the x and y of its centre. A page's words are in order from the top, and are
measured in its own letter widths, so two pages are at nearly the same scale from the start.

Words that both pages have vote for the tilt and the two scales between them. A word is then an
anchor if its offsets to a few nearby shared words agree on both pages, and it is in the same
column. Nothing is asked of its height on the page, since a table above it may have grown.
"""

import math

import numpy as np

from templateleak_core._runtime.arrays import Flags, Floats, Ints, Reals
from templateleak_core._runtime.compiled import kernel

MOST_REPEATS = 3
"""A word that a page has more often is left out: it is a table's filling, or a word like "the"."""
_WINDOW = 12
"""Each pairing of words is checked against this many of those that follow it down the page."""
_MIN_SUPPORT = 3
"""How many nearby pairings have to agree with an anchor."""
_SLACK, _SLACK_GROWTH = 1.2, 0.03
"""How far two offsets may differ, in letter widths, and how that grows with their length."""
_COLUMN_SLACK = 3.0
_BINS, _SCALE_STEP, _TILT_STEP = 32, 0.04, 0.025
Linear = tuple[float, float, float, float]


@kernel
def find_anchors(
    tokens: Ints, points: Reals, other_tokens: Ints, other_points: Reals, other_order: Ints
) -> Ints:
    """Return, for each word of the first page, its partner on the second, or -1.

    `other_order` sorts the second page's tokens.
    """
    partners = np.full(len(tokens), -1, np.int64)
    first, second = _pairings(tokens, other_tokens, other_order)
    if len(first) <= _MIN_SUPPORT:
        return partners
    places = np.empty((len(first), 4))
    for pairing in range(len(first)):
        places[pairing, 0] = points[first[pairing], 0]
        places[pairing, 1] = points[first[pairing], 1]
        places[pairing, 2] = other_points[second[pairing], 0]
        places[pairing, 3] = other_points[second[pairing], 1]
    linear = _vote(places)
    _, linear = _support(places, first, second, linear)
    support, linear = _support(places, first, second, linear)
    in_column = _in_column(places, support, linear)
    taken = np.zeros(len(other_tokens), np.bool_)
    for pairing in np.argsort(-support, kind="mergesort"):
        free = partners[first[pairing]] < 0 and not taken[second[pairing]]
        if free and support[pairing] >= _MIN_SUPPORT and in_column[pairing]:
            partners[first[pairing]], taken[second[pairing]] = second[pairing], True
    return partners


@kernel
def _pairings(tokens: Ints, other_tokens: Ints, other_order: Ints) -> tuple[Ints, Ints]:
    """Return every pair of equal words, in the first page's order."""
    found, count = np.empty((2, MOST_REPEATS * len(tokens)), np.int64), 0
    rising = other_tokens[other_order]
    for word in range(len(tokens)):
        place = np.searchsorted(rising, tokens[word])
        while place < len(rising) and rising[place] == tokens[word]:
            found[0, count], found[1, count] = word, other_order[place]
            count, place = count + 1, place + 1
    return found[0, :count], found[1, :count]


@kernel
def _vote(places: Floats) -> Linear:
    """Return the map of offsets (x, y) to (ax + by, cx + dy) that most pairings agree on."""
    votes = np.zeros((_BINS + 1, _BINS + 1))
    for i in range(len(places)):
        for j in range(i + 1, min(i + _WINDOW, len(places))):
            x, y, u, v = _offsets(places, i, j)
            length = x * x + y * y
            if length < 16:
                continue
            along, across = (x * u + y * v) / length, (x * v - y * u) / length
            if along > 0.5 and abs(across) < 0.4 * along:
                row = int(math.log(along) / _SCALE_STEP + _BINS / 2)
                column = int(across / along / _TILT_STEP + _BINS / 2)
                if 0 <= row < _BINS and 0 <= column < _BINS:
                    # An offset along a line is not changed by a stretch down the page.
                    weight = 3.0 if abs(y) < 0.25 * abs(x) else 1.0
                    for corner in range(4):
                        votes[row + (corner >> 1), column + (corner & 1)] += weight
    row, column = divmod(int(votes.argmax()), _BINS + 1)
    a = math.exp((row - _BINS / 2) * _SCALE_STEP)
    c = a * (column - _BINS / 2) * _TILT_STEP
    heights = np.zeros(_BINS + 1)
    heights[_BINS // 2] = 1.5
    for i in range(len(places)):
        for j in range(i + 1, min(i + _WINDOW, len(places))):
            x, y, u, v = _offsets(places, i, j)
            if y > 3 and abs(a * x - c * y - u) < _SLACK + _SLACK_GROWTH * abs(x):
                stretch = (v - c * x) / (a * y)
                row = int(math.log(max(stretch, 0.1)) / _SCALE_STEP + _BINS / 2)
                if 0 < row < _BINS:
                    heights[row] += 1
                    heights[row + 1] += 1
    return a, -c, c, a * math.exp((heights.argmax() - _BINS / 2) * _SCALE_STEP)


@kernel
def _support(places: Floats, first: Ints, second: Ints, linear: Linear) -> tuple[Ints, Linear]:
    """Count the nearby pairings that agree with each pairing, and refit the map to all that do."""
    a, b, c, d = linear
    support, prior = np.zeros(len(places), np.int64), 200.0
    xx, xy, yy, xu, yu, xv, yv = prior, 0.0, prior, prior * a, prior * b, prior * c, prior * d
    for i in range(len(places)):
        for j in range(i + 1, min(i + 2 * _WINDOW, len(places))):
            x, y, u, v = _offsets(places, i, j)
            slack = _SLACK + _SLACK_GROWTH * (abs(x) + abs(y))
            if (
                abs(a * x + b * y - u) < slack
                and abs(c * x + d * y - v) < 0.7 * slack
                and first[i] != first[j]
                and second[i] != second[j]
            ):
                support[i] += 1
                support[j] += 1
                xx, xy, yy = xx + x * x, xy + x * y, yy + y * y
                xu, yu, xv, yv = xu + x * u, yu + y * u, xv + x * v, yv + y * v
    det = xx * yy - xy * xy
    return support, (
        (xu * yy - yu * xy) / det,
        (yu * xx - xu * xy) / det,
        (xv * yy - yv * xy) / det,
        (yv * xx - xv * xy) / det,
    )


@kernel
def _in_column(places: Floats, support: Ints, linear: Linear) -> Flags:
    """Flag the pairings that are shifted across the page as most well supported ones are.

    The shift is fitted as a smooth function of the place, which allows for a camera's perspective.
    """
    a, b, c, d = linear
    x, y, u, v = places[:, 0], places[:, 1], places[:, 2], places[:, 3]
    # Back on the first page, so that the growth of a tilted table does not look like a shift.
    shifts = (d * u - b * v) / (a * d - b * c) - x
    supported = support >= _MIN_SUPPORT
    if not supported.any():
        return supported
    errors = shifts - np.median(shifts[supported])
    across, down = x - x[supported].mean(), y - y[supported].mean()
    terms = np.ones(len(x)), across, down, across * down
    for slack in (3.0, 2.0, 1.0):
        chosen = supported & (np.abs(errors) < slack * _COLUMN_SLACK)
        for term in terms:
            products, squares = 0.0, 1.0
            for i in range(len(x)):
                products += chosen[i] * term[i] * errors[i]
                squares += chosen[i] * term[i] * term[i]
            errors -= term * (products / squares)
    return np.abs(errors) < _COLUMN_SLACK


@kernel
def _offsets(places: Floats, i: int, j: int) -> tuple[float, float, float, float]:
    return (
        places[j, 0] - places[i, 0],
        places[j, 1] - places[i, 1],
        places[j, 2] - places[i, 2],
        places[j, 3] - places[i, 3],
    )
