"""Keys that describe a box with two of its neighbours, and survive a shift, a scale and a tilt.

Each triple is described twice. Measured against its own widths, it does not care what else is on
the page. Measured against the spread of all the page's boxes, it survives a stretch as well. The
two also put their bins' edges in different places. Heights are not used, since a tilt inflates
them.
"""

import math

import numpy as np

from templateleak_core._runtime.arrays import Floats, Ints
from templateleak_core._runtime.compiled import kernel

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


@kernel
def _page_keys(boxes: Floats, classes: Ints) -> Ints:
    """Return one page's keys in the high bits, each with its box in the low bits."""
    found, made = np.empty(len(boxes) * KEYS_PER_BOX, np.int64), 0
    _, _, spread_x, spread_y = moments(boxes)
    near, codes = np.empty(NEIGHBOURS, np.int64), np.empty(NEIGHBOURS, np.int64)
    distances = np.empty(NEIGHBOURS)
    for by_spread in range(2):
        stretch, phase = (spread_x / spread_y, 0.7) if by_spread else (1.0, 0.4)
        for box in range(len(boxes)):
            count = _nearest(boxes, box, stretch, near, distances)
            x, y, width = boxes[box, 0], boxes[box, 1], boxes[box, 2]
            box_code = _mix(by_spread + 1, classes[box])
            if by_spread:
                box_code = _mix(box_code, _bin(math.log(width / spread_x), phase))
            for place in range(count):
                other = near[place]
                unit = 0.15 * (spread_x if by_spread else width + boxes[other, 2])
                code = _mix(classes[other], _bin(math.log(boxes[other, 2] / width), phase))
                code = _mix(code, _bin(_asinh((boxes[other, 0] - x) / unit), phase))
                rise = (boxes[other, 1] - y) * stretch
                codes[place] = _mix(code, _bin(_asinh(2 * rise / unit), phase))
                for earlier in range(place):
                    key = _mix(box_code, codes[place] + codes[earlier]) >> 20 & 0x7FFFFFFF
                    found[made] = key << 32 | box
                    made += 1
    return found[:made]


@kernel
def _nearest(boxes: Floats, box: int, stretch: float, near: Ints, distances: Floats) -> int:
    """Fill `near` with the nearest boxes, and return how many there are."""
    count = 0
    for other in range(max(box - _REACH, 0), min(box + _REACH + 1, len(boxes))):
        distance = (boxes[other, 0] - boxes[box, 0]) ** 2
        distance += (stretch * (boxes[other, 1] - boxes[box, 1])) ** 2
        if other == box or (count == NEIGHBOURS and distance >= distances[-1]):
            continue
        count = min(count + 1, NEIGHBOURS)
        place = count - 1
        while place and distances[place - 1] > distance:
            near[place], distances[place] = near[place - 1], distances[place - 1]
            place -= 1
        near[place], distances[place] = other, distance
    return count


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


@kernel
def _asinh(value: float) -> float:
    """Return asinh, more quickly than `math.asinh`, which takes care over tiny values."""
    return math.copysign(math.log(abs(value) + math.sqrt(value * value + 1)), value)


@kernel
def _bin(value: float, phase: float) -> int:
    return math.floor(value / _STEP + phase)


@kernel
def _mix(state: int, value: int) -> int:
    state = (state * 0x2545F4914F6CDD1D + value + 0x632BE59B) * 0x5851F42D4C957F2D
    return state ^ (state >> 29)
