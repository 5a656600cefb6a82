"""The area under precision-recall curves, as COCO takes it, for any weighting of the pages.

COCO averages, over 101 steps of recall, the highest precision at or beyond each step. An interval
needs that thousands of times. So matched detections are summed in blocks. The precision at the end
of each block comes close to the answer, and only the few blocks that could beat it are opened.
"""

from typing import NamedTuple

import numpy as np

from templateleak_core._runtime.arrays import Floats, Ints
from templateleak_core._runtime.compiled import summing_kernel, vector_kernel

LEVELS = 10
"""The number of IoU thresholds."""
RECALLS = np.linspace(0, 1, 101)
_BLOCK, _STRETCH = 64, 1024


class Curves(NamedTuple):
    """Detections by falling score, for each of several curves, such as one for each class.

    Precision rises only at a matched detection, which is one that is true or ignored at some IoU
    threshold. Any other counts only towards how many have been seen.
    """

    offsets: Ints
    pages: Ints
    """Each detection's page, as a ragged array with `offsets`."""
    matched_offsets: Ints
    matched: Ints
    """The place of each matched detection in its curve, as a ragged array."""
    matched_pages: Ints
    masks: Ints

    @staticmethod
    def of(offsets: Ints, pages: Ints, masks: Ints) -> "Curves":
        """Bit t of a mask means true at threshold t, and bit `LEVELS + t` means ignored there."""
        rows = np.flatnonzero(masks)
        starts = np.searchsorted(rows, offsets)
        places = (rows - np.repeat(offsets[:-1], np.diff(starts))).astype(np.int32)
        return Curves(offsets, pages, starts, places, pages[rows], masks[rows])

    def precision(self, weights: Floats, n_true: Floats) -> Floats:
        """Return AP as (curves, thresholds), with NaN where the true boxes weigh nothing."""
        return _precision(self, weights, n_true)


@vector_kernel
def _precision(curves: Curves, weights: Floats, n_true: Floats) -> Floats:
    offsets, pages, starts, matched, matched_pages, masks = curves
    result = np.full((len(n_true), LEVELS), np.nan)
    for curve in range(len(n_true)):
        if n_true[curve] > 0:
            part, own = slice(starts[curve], starts[curve + 1]), pages[offsets[curve] :]
            amounts, seen, kept = _weigh(
                own, matched[part], matched_pages[part], masks[part], weights
            )
            totals, needed = _block_totals(amounts, kept), _recall_steps(n_true[curve])
            for level in range(LEVELS):
                result[curve, level] = _area(amounts, seen, kept, totals, needed, level)
    return result


@vector_kernel
def _weigh(
    pages: Ints, matched: Ints, matched_pages: Ints, masks: Ints, weights: Floats
) -> tuple[Floats, Floats, Ints]:
    """Return the matched detections that weigh anything, padded with zeros to whole blocks.

    For each, that is its weight, the weight of all detections up to it, and its mask.
    """
    room = len(matched) + _BLOCK
    amounts, seen, kept = np.empty(room), np.empty(room), np.empty(room, np.int32)
    sums, total, count = np.empty(_STRETCH), 0.0, np.uint64(0)
    first = 0
    # A stretch of running sums at a time, so that they stay in the processor's cache.
    for start in range(0, matched[-1] + 1 if len(matched) else 0, _STRETCH):
        stretch = pages[start : min(start + _STRETCH, matched[-1] + 1)]
        for row in range(len(stretch)):
            total += weights[np.uint32(stretch[row])]
            sums[row] = total
        last = first + np.searchsorted(matched[first : first + _STRETCH], start + _STRETCH)
        for k in range(np.uint64(first), np.uint64(last)):
            weight = weights[np.uint32(matched_pages[k])]
            amounts[count], kept[count] = weight, masks[k]
            seen[count] = sums[np.uint64(matched[k] - start)]
            count += np.uint64(weight > 0)
        first = int(last)
    padded = np.int64(count) + _BLOCK - 1 & -_BLOCK
    for k in range(np.int64(count), padded):
        amounts[k], seen[k], kept[k] = 0, seen[k - 1], 0
    return amounts[:padded], seen[:padded], kept[:padded]


@summing_kernel
def _block_totals(amounts: Floats, masks: Ints) -> Floats:
    """Return (bits, blocks + 1): the weight with each bit of the mask before each block."""
    used = 0
    for k in range(len(masks)):
        used |= masks[k]
    totals = np.zeros((2 * LEVELS, len(amounts) // _BLOCK + 1))
    for block in range(totals.shape[1] - 1):
        start = np.uint64(block * _BLOCK)
        for bit in range(2 * LEVELS if used >> LEVELS else LEVELS):
            total, flag = 0.0, np.int32(1 << bit)
            for i in range(np.uint64(_BLOCK)):
                amount = amounts[start + i]
                total += amount if np.int32(masks[start + i] & flag) else 0.0
            totals[bit, block + 1] = totals[bit, block] + total
    return totals


@vector_kernel
def _recall_steps(n_true: float) -> Floats:
    """Return the least weight of true detections that reaches each recall step, then infinity."""
    needed = np.full(len(RECALLS) + 1, np.inf)
    for step in range(1, len(RECALLS) - 1):
        # The very number at which COCO's quotient reaches the step, so that ties fall alike.
        least = RECALLS[step] * n_true
        while least / n_true >= RECALLS[step]:
            least = np.nextafter(least, 0.0)
        while least / n_true < RECALLS[step]:
            least = np.nextafter(least, np.inf)
        needed[step] = least
    # Sums of fractional weights can fall a hair short of the whole.
    needed[0], needed[len(RECALLS) - 1] = 0, n_true * (1 - 1e-11)
    return needed


@vector_kernel
def _area(
    amounts: Floats, seen: Floats, masks: Ints, totals: Floats, needed: Floats, level: int
) -> float:
    """Return the AP at one threshold."""
    found, skipped, blocks = totals[level], totals[LEVELS + level], len(amounts) // _BLOCK
    peaks, steps, step = np.zeros(len(RECALLS)), np.zeros(blocks + 1, np.int64), 0
    for end in range(1, blocks + 1):
        while found[end] >= needed[step + 1]:
            step += 1
        steps[end], counted = step, max(seen[end * _BLOCK - 1] - skipped[end], found[end])
        if found[end] > peaks[step] * counted:
            peaks[step] = found[end] / counted
    for step in range(len(RECALLS) - 2, -1, -1):
        peaks[step] = max(peaks[step], peaks[step + 1])
    for block in range(blocks):
        start, right, left_out = np.uint64(block * _BLOCK), found[block], skipped[block]
        # At best, all of the block's true detections come before its false ones.
        gained = found[block + 1] - right
        fewest = seen[start] - amounts[start] - left_out + gained
        if not gained or found[block + 1] <= peaks[steps[block + 1]] * fewest:
            continue
        step = steps[block]
        peak = peaks[step]
        for k in range(start, start + np.uint64(_BLOCK)):
            right += amounts[k] * (masks[k] >> level & 1)
            left_out += amounts[k] * (masks[k] >> LEVELS + level & 1)
            while right >= needed[step + 1]:
                peaks[step], step = peak, step + 1
                peak = peaks[step]
            counted = max(seen[k] - left_out, right)
            if right > peak * counted:
                peak = right / counted
        peaks[step] = peak
    best, total = 0.0, 0.0
    for step in range(len(RECALLS) - 1, -1, -1):
        best = max(best, peaks[step])
        total += best
    return total / len(RECALLS)
