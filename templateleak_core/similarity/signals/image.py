"""The `image` signal: copies of one picture, found by perceptual hash and scored on thumbnails.

Paper is white on every page, so only edges count. They have to agree both across and down the page:
any two pages of text have their lines at like heights, but not their words. Each page has two
thumbnails: of its whole sheet, and of the printed part alone, which a shift leaves as it is.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from templateleak_core._runtime.arrays import Flags, Floats, Ints, offsets_of
from templateleak_core._runtime.compiled import kernel
from templateleak_core._runtime.messages import Progress
from templateleak_core.datasets.dataset import Dataset
from templateleak_core.datasets.pictures import map_pictures
from templateleak_core.datasets.words.stored import StoredPages
from templateleak_core.similarity.settings import Grouping
from templateleak_core.similarity.signals.base import Comparison, Highlights
from templateleak_core.similarity.signals.features import Features, features_signal, hash_rows

Pixels = NDArray[np.uint8]

_ENOUGH_EDGES = 60
"""Fewer edges, as on a page with only its number, count only in part."""
_DECODED, _SIDE, _HASH_SIDE = 512, 64, 16
_NOISE = 1
"""Grey levels that a step between two pixels has to exceed."""
_STEEPEST = 12
_RULED = 48
"""An edge along this many of a row's 64 pixels is a frame or a ruled line."""
_BANDS, _BAND_BITS = 40, 16
_BITS = (np.arange(_BANDS * _BAND_BITS) * 97 + np.arange(_BANDS * _BAND_BITS) ** 2 // 256) % 256
_FLIPS = ("", "left to right", "top to bottom", "both ways")
"""Bit 0 of the index mirrors x, and bit 1 mirrors y."""
_BLACK, _INK, _SMALLEST_PART = 24, 40, 0.3
"""Padding is darker than the first grey level, and print differs from the margin by the second."""
_LEAST_COPY = 0.5
"""Below this score the pages are not copies, and the best of four poor fits shows no flip."""


@dataclass(frozen=True, eq=False)
class Thumbnails(Features):
    VERSION, PAGE_SECONDS = 2, 0.014

    pixels: Pixels
    """(pages, 2, side, side), in grey: the sheet, and its printed part."""
    frames: Floats
    """(pages, 2, 4): the left, top, right and bottom of each, in fractions of the page."""

    @classmethod
    def extract(cls, dataset: Dataset, cache: bool, progress: Progress) -> Self:
        pixels = np.zeros((len(dataset), 2, _SIDE, _SIDE), np.uint8)
        keys = np.zeros((len(dataset), 2 * len(_FLIPS) * _BANDS), np.int32)
        frames = np.zeros((len(dataset), 2, 4))
        digests = np.zeros(len(dataset), np.int64)
        unread = np.zeros(len(dataset), bool)
        pictured = np.flatnonzero(dataset.pictured_pages)
        described = (
            ((page, _unpack(dataset.thumbnails[page])) for page in pictured.tolist())
            if isinstance(dataset, StoredPages)
            else map_pictures(dataset, pictured, _DECODED, _describe, progress)
        )
        for page, found in described:
            progress("Hashing images", page / len(dataset))
            if found is None:
                unread[page] = True
            else:
                pixels[page], keys[page], frames[page] = found
                digests[page] = hash_rows(np.array([pixels[page].tobytes()], object))[0]
        inked = np.ptp(pixels[:, 0], axis=(1, 2)) > 2 * _NOISE
        return cls(
            inked,
            digests,
            offsets_of(inked * keys.shape[1]),
            keys[inked].ravel(),
            pixels,
            frames,
            unread=np.flatnonzero(unread),
        )

    @classmethod
    def still_fail(cls, dataset: Dataset, pages: Ints, cache: bool, progress: Progress) -> bool:
        return all(found is None for _, found in map_pictures(dataset, pages, _DECODED, _describe))

    def packed(self, page: int) -> bytes:
        """Return a page's frames and thumbnails. Indexes store these bytes: never change them."""
        return bytes(self.frames[page].astype("<f4").tobytes() + self.pixels[page].tobytes())

    def score(self, first: Ints, second: Ints) -> Floats:
        return np.asarray(self.by_flip(first, second).max(axis=1, initial=0)).round(6)

    def by_flip(self, first: Ints, second: Ints) -> Floats:
        """Return (pairs, 8): the score under each flip of the sheets, then of the printed parts."""
        pixels = self.pixels.reshape(-1, _SIDE, _SIDE)
        a, b = 2 * first.astype(np.int64), 2 * second.astype(np.int64)
        return np.hstack([_agreement(a + view, b + view, pixels) for view in (0, 1)])


def compare(dataset: Dataset, grouping: Grouping, first: int, second: int) -> Comparison:
    similarity, _, flip = _best_flip(dataset, first, second)
    return Comparison(
        similarity,
        f"the pictures' edges agree {similarity:.0%}"
        + (f", once the second is flipped {_FLIPS[flip]}" if flip else ""),
        Highlights.without_boxes(dataset, first),
        Highlights.without_boxes(dataset, second),
    )


def align(dataset: Dataset, first: int, second: int) -> Floats | None:
    """Return the map that undoes the second page's flip and shift, or None unless it is a copy."""
    similarity, view, flip = _best_flip(dataset, first, second)
    across, down = flip & 1, flip >> 1
    mirror = np.array([[1 - 2 * across, 0, across], [0, 1 - 2 * down, down], [0, 0, 1]], float)
    onto, out_of = (
        np.array([[right - left, 0, left], [0, bottom - top, top], [0, 0, 1]])
        for left, top, right, bottom in Thumbnails.of(dataset).frames[[first, second], view]
    )
    return np.asarray(onto @ mirror @ np.linalg.inv(out_of)) if similarity >= _LEAST_COPY else None


def _best_flip(dataset: Dataset, first: int, second: int) -> tuple[float, int, int]:
    """Return the similarity, which of the two thumbnails gives it, and under which flip."""
    scores = Thumbnails.of(dataset).by_flip(np.array([first]), np.array([second]))[0].round(6)
    best = int(scores.argmax()) if scores.max() >= _LEAST_COPY else 0
    return float(scores.max()), *divmod(best, len(_FLIPS))


def _describe(image: Image.Image) -> tuple[Pixels, Ints, Floats]:
    """Return a picture's two thumbnails, their keys, and their frames."""
    grey = image.convert("L")
    levels = np.asarray(grey).astype(np.int16)
    sheet = _bounds(levels > _BLACK, 0.05)
    inside = levels[sheet[1] : sheet[3], sheet[0] : sheet[2]]
    inset = min(2, min(inside.shape) // 4)  # The rim of the padding is blurred.
    inside = inside[inset : len(inside) - inset, inset : inside.shape[1] - inset]
    margin = np.median(np.concatenate([inside[0], inside[-1], inside[:, 0], inside[:, -1]]))
    printed = _bounds(abs(inside - margin) > _INK, 0.01) + np.tile(sheet[:2], 2) + inset
    views = [
        np.asarray(grey.resize((_SIDE, _SIDE), Image.Resampling.BILINEAR, tuple(box.tolist())))
        for box in (sheet, printed)
    ]
    keys = np.concatenate([_keys(view) for view in views])
    return np.array(views), keys, np.array([sheet, printed]) / np.tile(image.size, 2)


def _unpack(packed: bytes) -> tuple[Pixels, Ints, Floats]:
    frames = np.frombuffer(packed, "<f4", 8).reshape(2, 4)
    views = np.frombuffer(packed, np.uint8, offset=frames.nbytes).reshape(2, _SIDE, _SIDE)
    return views, np.concatenate([_keys(view) for view in views]), frames.astype(np.float64)


def _bounds(marked: Flags, share: float) -> Ints:
    """Return the left, top, right and bottom of the rows and columns with enough marked pixels.

    Enough is `share` of what the fullest has. If too little is left, return the whole picture.
    """
    edges = []
    for axis in (0, 1):
        counts = marked.sum(axis=axis)
        kept = np.flatnonzero(counts >= max(share * counts.max(), 2))
        if not len(kept) or kept[-1] - kept[0] < _SMALLEST_PART * len(counts):
            return np.array([0, 0, *marked.shape[::-1]])
        edges.append((kept[0], kept[-1] + 1))
    return np.array(edges).T.ravel()


def _keys(grey: Pixels) -> Ints:
    """Return bands of bits from the perceptual hash of each of a thumbnail's flips."""
    from imagehash import phash

    flips = (grey, grey[:, ::-1], grey[::-1], grey[::-1, ::-1])
    bits = np.array([phash(Image.fromarray(flip), _HASH_SIDE).hash.ravel() for flip in flips])
    bands = bits[:, _BITS].reshape(len(flips), _BANDS, _BAND_BITS) @ (1 << np.arange(_BAND_BITS))
    return np.asarray(bands | np.arange(_BANDS) << _BAND_BITS).ravel()


@kernel
def _edges(pixels: Pixels, edges: NDArray[np.float32]) -> int:
    """Fill in the steps across and down as two unit vectors, and count them.

    They are capped and their roots taken, so that a few dark shapes do not outweigh all the text.
    What nearly a whole row or column has is taken off, since a frame is the same on any page.
    """
    count, steps = 0, np.empty(_SIDE, np.int64)
    tally = np.empty(2 * _STEEPEST + 1, np.int64)
    for axis in range(2):
        total = 0
        for j in range(_SIDE - 1):
            tally[:] = 0
            for i in range(_SIDE):
                if axis:
                    step = np.int64(pixels[j + 1, i]) - np.int64(pixels[j, i])
                else:
                    step = np.int64(pixels[i, j + 1]) - np.int64(pixels[i, j])
                steps[i] = np.sign(step) * min(max(abs(step) - _NOISE, 0), _STEEPEST)
                tally[steps[i] + _STEEPEST] += 1
            rising, falling, up, down = 0, 0, 0, 0
            for size in range(_STEEPEST, 0, -1):
                up, down = up + tally[_STEEPEST + size], down + tally[_STEEPEST - size]
                rising, falling = rising + (up >= _RULED), falling + (down >= _RULED)
            for i in range(_SIDE):
                size = max(abs(steps[i]) - (rising if steps[i] > 0 else falling), 0)
                edges[axis, i, j] = np.sign(steps[i]) * np.sqrt(np.float32(size))
                total, count = total + size, count + (size > 0)
        edges[axis] /= np.float32(np.sqrt(max(total, 1)))
    return count


@kernel
def _agreement(first: Ints, second: Ints, pixels: Pixels) -> Floats:
    """Return (pairs, flips): the correlation of the edges across or down, whichever is lower."""
    scores = np.zeros((len(first), 4))
    a, b = np.empty((2, _SIDE, _SIDE - 1), np.float32), np.empty((2, _SIDE, _SIDE - 1), np.float32)
    sums = np.empty((2, 4))
    for pair in range(len(first)):
        count = min(_edges(pixels[first[pair]], a), _edges(pixels[second[pair]], b))
        for axis in range(2):
            same, along, beside, both = 0.0, 0.0, 0.0, 0.0
            for i in range(_SIDE):
                for j in range(_SIDE - 1):
                    edge, k, m = np.float64(a[axis, i, j]), _SIDE - 1 - i, _SIDE - 2 - j
                    same, along = same + edge * b[axis, i, j], along - edge * b[axis, i, m]
                    beside, both = beside + edge * b[axis, k, j], both - edge * b[axis, k, m]
            sums[axis, 0], sums[axis, 3] = same, both
            sums[axis, 1 + axis], sums[axis, 2 - axis] = along, beside
        for flip in range(4):
            lower = min(max(min(sums[0, flip], sums[1, flip]), 0), 1)
            scores[pair, flip] = lower * min(count / _ENOUGH_EDGES, 1)
    return scores


SIGNAL = features_signal(
    Thumbnails,
    name="image",
    default_tau=0.8,
    compared_noun="pictures",
    pages_phrase="{} with an image",
    blind_spot="The image signal finds copies of one picture. It misses a copy that is cut, "
    "tilted or turned, and two scans of one form",
    missing_input=lambda dataset: None if dataset.has_pictures else "page images, or PDFs",
    compare=compare,
    align=align,
)
