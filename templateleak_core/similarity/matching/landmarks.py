"""Keys that describe a box with two of its neighbours, and survive a shift, a scale and a tilt.

Each triple is described twice. Measured against its own widths, it does not care what else is on
the page. Measured against the spread of all the page's boxes, it survives a stretch as well. The
two also put their bins' edges in different places. Heights are not used, since a tilt inflates
them.
"""

import math

import numpy as np

from templateleak_core._runtime.arrays import Floats, Ints
from templateleak_core._runtime.compiled import kernel, vector_kernel

KEYS_PER_PAGE = 256
"""A page with more keeps its lowest keys, so that copies of it keep the same ones."""
NEIGHBOURS = 4
KEYS_PER_BOX = NEIGHBOURS * (NEIGHBOURS - 1)
_REPEATED = 1 << 30
"""Marks the box of a key that other boxes of its page have too, as in a table."""
_STEP = 0.4
"""The width of a bin, on a logarithmic scale."""
_REACH = 64
"""Neighbours are looked for this many boxes up and down the page."""
_PHASES = (0.4, 0.7)
"""Where the bins' edges lie, against a triple's own widths and against the page's spread."""
_LOG, _ASINH = 0, 1
_CELL_SHIFT, _CELL_MASK, _FIRST_CELL, _CELLS = 50, 0x1FFF, 4 * (1023 - 32), 256
"""A float's top bits divide each doubling from 2**-32 to 2**32 into four cells."""


def _bin_table() -> tuple[Ints, Floats]:
    """Return each cell's lowest bin, and the value at which the next bin starts.

    A cell is narrower than a bin, so these two replace a logarithm, which would take most of the
    time. They are flat arrays of (scale, phase, sign, cell).
    """
    bounds = (np.arange(_FIRST_CELL, _FIRST_CELL + _CELLS + 1) << _CELL_SHIFT).view(np.float64)
    lowest, phases = np.array([bounds[:-1], -bounds[1:]]), np.array(_PHASES)[:, None, None]
    bins = np.floor(np.array([np.log(abs(lowest)), np.arcsinh(lowest)])[:, None] / _STEP + phases)
    edges = (bins + 1 - phases) * _STEP
    return bins.astype(np.int8).ravel(), np.array([np.exp(edges[0]), np.sinh(edges[1])]).ravel()


_BINS, _EDGES = _bin_table()


@kernel
def landmarks(offsets: Ints, boxes: Floats, classes: Ints) -> tuple[Ints, Ints, Ints]:
    """Return each page's number of keys, the keys (31 bits, rising on a page), and their boxes.

    `boxes` is (centre x, centre y, width, height), with each page's in order from the top.
    """
    counts = np.zeros(len(offsets) - 1, np.int64)
    room = np.minimum((offsets[1:] - offsets[:-1]) * KEYS_PER_BOX, KEYS_PER_PAGE).sum()
    keys, key_boxes, made = np.empty(room, np.int32), np.empty(room, np.int32), 0
    for page in range(len(counts)):
        start, end = offsets[page], offsets[page + 1]
        if end - start < 3:
            continue
        for entry in _sorted(_page_keys(boxes[start:end], classes[start:end])):
            if counts[page] and keys[made - 1] == entry >> 32:
                key_boxes[made - 1] |= _REPEATED
            elif counts[page] < KEYS_PER_PAGE:
                keys[made], key_boxes[made] = entry >> 32, entry & 0xFFFFFFFF
                made += 1
                counts[page] += 1
    return counts, keys[:made], key_boxes[:made]


@kernel
def shared_landmarks(
    first: Ints, first_boxes: Ints, second: Ints, second_boxes: Ints, seeds: Ints
) -> int:
    """Fill `seeds` with the boxes of some keys that both pages have, and count them.

    A key that repeats on its page is used only if the others are too few.
    """
    count = 0
    for repeated in (0, _REPEATED):
        i, j, room = 0, 0, 4 if repeated else len(seeds)
        while i < len(first) and j < len(second) and count < room:
            left, right = first[i], second[j]
            if left == right and (first_boxes[i] | second_boxes[j]) & _REPEATED == repeated:
                seeds[count, 0] = first_boxes[i] & ~_REPEATED
                seeds[count, 1] = second_boxes[j] & ~_REPEATED
                count += 1
            i += left <= right
            j += right <= left
    return count


@kernel
def moments(boxes: Floats) -> tuple[float, float, float, float]:
    """Return the mean x and y of the boxes, and their standard deviation along each axis."""
    x = y = xx = yy = 0.0
    for i in range(len(boxes)):
        x, y = x + boxes[i, 0], y + boxes[i, 1]
        xx += boxes[i, 0] ** 2 + boxes[i, 2] ** 2 / 12
        yy += boxes[i, 1] ** 2 + boxes[i, 3] ** 2 / 12
    x, y, xx, yy = x / len(boxes), y / len(boxes), xx / len(boxes), yy / len(boxes)
    return x, y, math.sqrt(max(xx - x * x, 1e-10)), math.sqrt(max(yy - y * y, 1e-10))


@vector_kernel
def _page_keys(boxes: Floats, classes: Ints) -> Ints:
    """Return one page's keys in the high bits, each with its box in the low bits."""
    found, made = np.empty(len(boxes) * KEYS_PER_BOX, np.int64), 0
    _, _, spread_x, spread_y = moments(boxes)
    count, codes = min(NEIGHBOURS, len(boxes) - 1), np.empty(NEIGHBOURS, np.int64)
    for by_spread in range(2):
        stretch = spread_x / spread_y if by_spread else 1.0
        near = _neighbours(boxes, stretch)
        for box in range(np.uint64(len(boxes))):
            x, y, width = boxes[box, 0], boxes[box, 1], boxes[box, 2]
            box_code = _mix(by_spread + 1, classes[box])
            if by_spread:
                box_code = _mix(box_code, _bin(width / spread_x, _LOG, by_spread))
            for place in range(count):
                other = np.uint64(near[box, place])
                unit = 0.15 * (spread_x if by_spread else width + boxes[other, 2])
                code = _mix(classes[other], _bin(boxes[other, 2] / width, _LOG, by_spread))
                code = _mix(code, _bin((boxes[other, 0] - x) / unit, _ASINH, by_spread))
                rise = (boxes[other, 1] - y) * stretch
                codes[place] = _mix(code, _bin(2 * rise / unit, _ASINH, by_spread))
                for earlier in range(place):
                    key = _mix(box_code, codes[place] + codes[earlier]) >> 20 & 0x7FFFFFFF
                    found[np.uint64(made)] = key << 32 | np.int64(box)
                    made += 1
    return found[:made]


@vector_kernel
def _neighbours(boxes: Floats, stretch: float) -> Ints:
    """Return a row for each box that starts with its four nearest. The earlier wins a tie.

    The distance to the fourth is found without a branch, which is several times as quick.
    """
    count = len(boxes)
    near, distances = np.empty((count, NEIGHBOURS + 1), np.int64), np.empty(count)
    xs, ys = boxes[:, 0].copy(), boxes[:, 1].copy()
    for box in range(count):
        start, end = np.uint64(max(box - _REACH, 0)), np.uint64(min(box + _REACH + 1, count))
        x, y = xs[box], ys[box]
        for other in range(start, end):
            distances[other] = (xs[other] - x) ** 2 + (stretch * (ys[other] - y)) ** 2
        distances[box] = first = second = third = fourth = np.inf
        for other in range(start, end):
            distance = distances[other]
            fourth = _lower(fourth, _higher(third, distance))
            third = _lower(third, _higher(second, distance))
            second = _lower(second, _higher(first, distance))
            first = _lower(first, distance)
        found = np.uint64(0)
        ties = NEIGHBOURS - (first < fourth) - (second < fourth) - (third < fourth)
        ties *= fourth < np.inf
        for other in range(start, end):
            tied = distances[other] == fourth
            near[box, found] = other
            found += np.uint64((distances[other] < fourth) | (tied & (ties > 0)))
            ties -= tied
    return near


@vector_kernel
def _lower(a: float, b: float) -> float:
    return a if a < b else b


@vector_kernel
def _higher(a: float, b: float) -> float:
    return a if a > b else b


@kernel
def _sorted(entries: Ints) -> Ints:
    """Sort hashes by bucketing on their top bits, which leaves little for an insertion sort."""
    bits = 1
    while 1 << bits < 2 * len(entries):
        bits += 1
    starts, found = np.zeros((1 << bits) + 1, np.int32), np.empty_like(entries)
    for entry in entries:
        starts[(entry >> 63 - bits) + 1] += 1
    for bucket in range(1, len(starts)):
        starts[bucket] += starts[bucket - 1]
    for entry in entries:
        found[starts[entry >> 63 - bits]] = entry
        starts[entry >> 63 - bits] += 1
    for end in range(1, len(found)):
        entry, place = found[end], end
        while place and found[place - 1] > entry:
            found[place], place = found[place - 1], place - 1
        found[place] = entry
    return found


@vector_kernel
def _bin(value: float, scale: int, by_spread: int) -> int:
    """Return `floor(f(value) / _STEP + phase)`, where f is the logarithm or asinh."""
    bits = np.float64(value).view(np.int64)
    cell = min(max(int(bits >> _CELL_SHIFT & _CELL_MASK) - _FIRST_CELL, 0), _CELLS - 1)
    entry = np.uint64(((2 * scale + by_spread) * 2 + (bits < 0)) * _CELLS + cell)
    return int(np.int64(_BINS[entry]) + (value >= _EDGES[entry]))


@kernel
def _mix(state: int, value: int) -> int:
    state = (state * 0x2545F4914F6CDD1D + value + 0x632BE59B) * 0x5851F42D4C957F2D
    return state ^ (state >> 29)
