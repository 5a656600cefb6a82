"""Align one page's boxes with another's, and pair them one to one.

A map starts from each of four guesses: the landmarks that the pages share, their edges, the spread
of their boxes, and the shift that most boxes vote for. Pairing boxes and fitting an affine map to
the pairs then take turns, and the map that pairs best wins. Boxes are (centre x, centre y, width,
height), in order from the top, on a page of area 1. A map is (a, b, c, d, e, f): x' = ax + by + c
and y' = dx + ey + f.
"""

import math

import numpy as np

from templateleak_core._runtime.arrays import Flags, Floats, Ints
from templateleak_core._runtime.compiled import vector_kernel
from templateleak_core.similarity.matching.landmarks import moments

Map = tuple[float, float, float, float, float, float]

_SLACKS = (0.03, 0.016, 0.01, 0.01, 0.01, 0.01)
"""What is added to each box's width and height in each round of pairing and fitting."""
_NO_CREDIT, _FULL_CREDIT = 0.3, 0.55
"""A pair's credit rises from 0 to 1 between these intersections over union."""
_MAX_TILT, _MAX_SHEAR, _MAX_SCALE, _MAX_STRETCH = 0.2, 0.06, 3.0, 1.2
_FLUSH_DISTANCE = 0.015
_SEEDS, _SEED_TOLERANCE = 16, 0.03
_VOTERS, _MAX_VOTES, _CELLS = 40, 1024, 64


@vector_kernel
def align_boxes(
    first: Floats,
    first_classes: Ints,
    second: Floats,
    second_classes: Ints,
    seeds: Ints,
    stretch: float,
    scale: float,
) -> tuple[Map, Ints, Floats]:
    """Return the map from the first page to the second, each box's partner, and its credit.

    `seeds` is (n, 2): boxes that may correspond. `stretch` is the second page's width over the
    first's, and `scale` the likeliest ratio of their boxes' sizes. A box with no partner has -1.
    """
    partners, best_partners = np.empty(len(first), np.int64), np.full(len(first), -1, np.int64)
    owners, overlaps = np.empty(len(second), np.int64), np.empty(len(first))
    edges = (stretch, 0.0, 0.0, 0.0, 1 / stretch, 0.0)
    best, best_map, credits = 0.0, edges, np.zeros(len(first))
    for guess in range(4):
        if guess == 0:
            current = _from_seeds(first, second, seeds, partners, overlaps)
        elif guess < 3:
            current = edges if guess == 1 else _from_spread(first, second)
        else:
            current = _from_votes(first, first_classes, second, second_classes, scale)
        for turn in range(len(_SLACKS)):
            if not _plausible(current, stretch):
                break
            pages, slack = (first, first_classes, second, second_classes), _SLACKS[turn]
            credit = _pair_boxes(*pages, current, slack, partners, owners, overlaps)
            gain = credit - best
            if slack == _SLACKS[-1] and gain > 0:
                best, best_map = credit, current
                for i in range(len(first)):
                    best_partners[i], credits[i] = partners[i], _credit(overlaps[i])
            if gain <= 0.01 * credit:  # The map has settled, or less slack cannot make it win.
                break
            current = _fit(first, second, partners, overlaps, current)
        if best >= 0.9 * min(len(first), len(second)):
            break
    return best_map, best_partners, credits


@vector_kernel
def flush_sides(first: Floats, second: Floats, partners: Ints, found: Map) -> Flags:
    """Flag the boxes whose left and right sides both lie on their partner's, once aligned."""
    a, b, c, _, _, _ = found
    flush = np.zeros(len(first), np.bool_)
    for i in range(len(first)):
        j = partners[i]
        if j >= 0:
            apart = abs(a * first[i, 0] + b * first[i, 1] + c - second[j, 0])
            apart += abs(a * first[i, 2] - second[j, 2]) / 2
            flush[i] = apart < _FLUSH_DISTANCE + abs(b) * first[i, 3] / 2
    return flush


@vector_kernel
def _from_spread(first: Floats, second: Floats) -> Map:
    x, y, wide, high = moments(first)
    to_x, to_y, to_wide, to_high = moments(second)
    a, e = to_wide / wide, to_high / high
    return a, 0.0, to_x - a * x, 0.0, e, to_y - e * y


@vector_kernel
def _from_votes(
    first: Floats, first_classes: Ints, second: Floats, second_classes: Ints, scale: float
) -> Map:
    """Let boxes of one class and size vote for a shift. A box's votes weigh less if it has many."""
    tallies, shifts = np.zeros((_CELLS + 1, _CELLS + 1), np.float32), np.empty((_MAX_VOTES, 3))
    votes, alike = 0, np.empty(len(second) + 1, np.uint32)
    for i in range(0, len(first), len(first) // _VOTERS + 1):
        start, width, height = votes, scale * first[i, 2], scale * first[i, 3]
        count = np.uint64(0)
        for j in range(np.uint64(len(second))):
            alike[count] = j
            count += np.uint64(
                (abs(second[j, 2] - width) < 0.15 * width)
                & (abs(second[j, 3] - height) < 0.5 * height)
                & (first_classes[i] == second_classes[j])
            )
        for place in range(count):
            j = alike[place]
            x, y = second[j, 0] - scale * first[i, 0], second[j, 1] - scale * first[i, 1]
            if max(abs(x), abs(y)) < 0.5 and votes < _MAX_VOTES:
                shifts[votes, 0], shifts[votes, 1] = x, y
                votes += 1
        for vote in range(start, votes):
            shifts[vote, 2] = 1 / math.sqrt(votes - start)
    most, top_x, top_y = 0.0, 0.0, 0.0
    for vote in range(votes):
        # A shift just under a half is rounded up to 1 when the half is added.
        column = min(int((shifts[vote, 0] + 0.5) * _CELLS), _CELLS - 1)
        row = min(int((shifts[vote, 1] + 0.5) * _CELLS), _CELLS - 1)
        for across in range(column, column + 2):
            for down in range(row, row + 2):
                tallies[across, down] += shifts[vote, 2]
                if tallies[across, down] > most:
                    most = tallies[across, down]
                    top_x, top_y = across / _CELLS - 0.5, down / _CELLS - 0.5
    total, x, y = 1e-9, 0.0, 0.0
    for vote in range(votes):
        if max(abs(shifts[vote, 0] - top_x), abs(shifts[vote, 1] - top_y)) <= 1 / _CELLS:
            k = shifts[vote, 2]
            total, x, y = total + k, x + k * shifts[vote, 0], y + k * shifts[vote, 1]
    return scale, 0.0, x / total, 0.0, scale, y / total


@vector_kernel
def _from_seeds(first: Floats, second: Floats, seeds: Ints, partners: Ints, weights: Floats) -> Map:
    """Find and refine the rotation, scale and shift through two seeds that most seeds fit."""
    best, most = (0.0, 0.0, 0.0, 0.0, 0.0, 0.0), 0
    centres = np.empty((4, len(seeds)))  # As columns, so that counting vectorises.
    for seed in range(len(seeds)):
        centres[0, seed], centres[1, seed] = first[seeds[seed, 0], 0], first[seeds[seed, 0], 1]
        centres[2, seed], centres[3, seed] = second[seeds[seed, 1], 0], second[seeds[seed, 1], 1]
    for one in range(min(len(seeds), _SEEDS)):
        if most == len(seeds):
            break
        i, j = seeds[one, 0], seeds[one, 1]
        for two in range(one, min(len(seeds), one + 4)):
            x, y = first[seeds[two, 0], 0] - first[i, 0], first[seeds[two, 0], 1] - first[i, 1]
            u, v = second[seeds[two, 1], 0] - second[j, 0], second[seeds[two, 1], 1] - second[j, 1]
            if x * x + y * y > 1e-3:
                a, d = (x * u + y * v) / (x * x + y * y), (x * v - y * u) / (x * x + y * y)
            else:
                a, d = second[j, 2] / first[i, 2], 0.0
            if abs(d) > _MAX_TILT * a or not 1 / _MAX_SCALE < a < _MAX_SCALE:
                continue
            c = second[j, 0] - a * first[i, 0] + d * first[i, 1]
            guess = (a, -d, c, d, a, second[j, 1] - d * first[i, 0] - a * first[i, 1])
            agreeing = 0
            for seed in range(len(seeds)):
                agreeing += _agrees(centres, seed, guess)
            if agreeing > most:
                best, most = guess, agreeing
    if not most:
        return best
    partners[:], weights[:] = -1, 1.0
    for seed in range(len(seeds)):
        if _agrees(centres, seed, best):
            partners[seeds[seed, 0]] = seeds[seed, 1]
    return _fit(first, second, partners, weights, best)


@vector_kernel
def _agrees(centres: Floats, seed: int, guess: Map) -> bool:
    a, b, c, d, e, f = guess
    across = a * centres[0, seed] + b * centres[1, seed] + c - centres[2, seed]
    down = d * centres[0, seed] + e * centres[1, seed] + f - centres[3, seed]
    return bool(across * across + 4 * down * down < _SEED_TOLERANCE**2)


@vector_kernel
def _plausible(guess: Map, stretch: float) -> bool:
    """Return whether scanning, or resizing the pixels or the whole page, could give this map."""
    a, b, _, d, e, _ = guess
    if a <= 0 or e <= 0 or not 1 / _MAX_SCALE**2 < a * e < _MAX_SCALE**2:
        return False
    ratio, whole, scale = a / e, stretch * stretch, math.sqrt(a * e)
    in_shape = min(whole, 1.0) / _MAX_STRETCH < ratio < max(whole, 1.0) * _MAX_STRETCH
    upright = max(abs(b), abs(d)) < _MAX_TILT * scale
    return in_shape and upright and abs(b + d) < _MAX_SHEAR * scale + 0.4 * abs(b - d)


@vector_kernel
def _pair_boxes(
    first: Floats,
    first_classes: Ints,
    second: Floats,
    second_classes: Ints,
    current: Map,
    slack: float,
    partners: Ints,
    owners: Ints,
    overlaps: Floats,
) -> float:
    """Give each box the partner that it overlaps most, unless another box overlaps that more."""
    a, b, c, d, e, f = current
    partners[:], owners[:] = -1, -1
    tilt, nearby = (abs(b) + abs(d)) / 2, np.empty(len(second) + 1, np.uint32)
    for box in range(len(first)):
        i = box
        while i >= 0:
            x, y = a * first[i, 0] + b * first[i, 1] + c, d * first[i, 0] + e * first[i, 1] + f
            width, height = a * first[i, 2] + slack, e * first[i, 3] + slack
            # Either page's box may be the upright one around a tilted field.
            wider, higher = tilt * height, tilt * width
            low, left, reach = np.uint64(0), np.uint64(len(second)), 1.2 * height + higher
            while left:
                half = left >> np.uint64(1)
                below = second[low + half, 1] < y - reach
                low, left = (
                    (low + half + np.uint64(1), left - half - np.uint64(1))
                    if below
                    else (low, half)
                )
            # The few boxes that are worth measuring are listed first, which takes no branch.
            count, kind = np.uint64(0), first_classes[i]
            for j in range(low, np.uint64(len(second))):
                if second[j, 1] > y + reach:
                    break
                beside = 2 * abs(second[j, 0] - x) < second[j, 2] + slack + width
                level = 2 * abs(second[j, 1] - y) < height + higher + second[j, 3] + slack
                nearby[count] = j
                count += np.uint64(beside & level & (second_classes[j] == kind))
            best, most = -1, _NO_CREDIT
            for place in range(count):
                j = nearby[place]
                w, h = second[j, 2] + slack, second[j, 3] + slack
                fit_w = width + min(max(w - width, -wider), wider)
                fit_h = height + min(max(h - height, -higher), higher)
                across = min((fit_w + w) / 2 - abs(second[j, 0] - x), fit_w, w)
                down = min((fit_h + h) / 2 - abs(second[j, 1] - y), fit_h, h)
                shared = max(across, 0.0) * max(down, 0.0)
                overlap = shared / (fit_w * fit_h + w * h - shared)
                if overlap > most and (owners[j] < 0 or overlap > overlaps[owners[j]]):
                    best, most = int(np.int64(j)), overlap
            partners[i], overlaps[i] = best, most
            if best < 0:
                break
            owners[best], i = i, owners[best]  # The box that loses its partner looks again.
    credit = 0.0
    for i in range(len(first)):
        credit += _credit(overlaps[i])
    return credit


@vector_kernel
def _credit(overlap: float) -> float:
    return min((overlap - _NO_CREDIT) / (_FULL_CREDIT - _NO_CREDIT), 1.0)


@vector_kernel
def _fit(first: Floats, second: Floats, partners: Ints, overlaps: Floats, prior: Map) -> Map:
    """Fit a map by least squares. Widths and the prior settle what one row or column cannot."""
    total, x, y, u, v, ww, wu = 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0
    xx, xy, yy, xu, yu, xv, yv = 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0
    for i in range(len(first)):
        if partners[i] >= 0:
            j, k = partners[i], overlaps[i] ** 4
            p, q, r, s = first[i, 0], first[i, 1], second[j, 0], second[j, 1]
            total, x, y, u, v = total + k, x + k * p, y + k * q, u + k * r, v + k * s
            xx, xy, yy = xx + k * p * p, xy + k * p * q, yy + k * q * q
            xu, yu, xv, yv = xu + k * p * r, yu + k * q * r, xv + k * p * s, yv + k * q * s
            ww, wu = ww + k * first[i, 2] ** 2 / 12, wu + k * first[i, 2] * second[j, 2] / 12
    if not total:
        return prior
    x, y, u, v, ridge = x / total, y / total, u / total, v / total, 1e-4
    xx, xy, yy = xx / total - x * x + ridge, xy / total - x * y, yy / total - y * y + ridge
    xu = (xu + wu) / total - x * u + ridge * prior[0]
    yu = yu / total - y * u + ridge * prior[1]
    xv, yv = xv / total - x * v + ridge * prior[3], yv / total - y * v + ridge * prior[4]
    wide = xx + ww / total
    a = (xu * yy - yu * xy) / (wide * yy - xy * xy)
    b = (yu * wide - xu * xy) / (wide * yy - xy * xy)
    d, e = (xv * yy - yv * xy) / (xx * yy - xy * xy), (yv * xx - xv * xy) / (xx * yy - xy * xy)
    return a, b, u - a * x - b * y, d, e, v - d * x - e * y
