"""Look at the pages themselves, to tell a wrong label from a page that really is different."""

import re
from functools import lru_cache

import numpy as np

from templateleak_core._runtime.arrays import Floats
from templateleak_core.datasets.dataset import Dataset
from templateleak_core.datasets.words.page import Source
from templateleak_core.datasets.words.reading import pictures_left_out
from templateleak_core.datasets.words.table import WordTable
from templateleak_core.leakage.conflicts.conflict import Box
from templateleak_core.similarity.signals.box_roles import contained

_PIXELS, _DARKER = 1000, 45
_SOME_INK, _EMPTY_SHARE = 0.02, 0.3
"""A box is empty if it has under this share of the ink that another page has there."""
_ROW_MARGIN, _MOSTLY_FIXED, _SAME_PRINT, _FEWEST_WORDS = 0.012, 0.6, 0.75, 3
Place = tuple[int, Box]
"""A page, and a box on it."""


class Appearance:
    def __init__(self, dataset: Dataset, table: WordTable) -> None:
        self._dataset, self._table = dataset, table
        self._opens_pictures = dataset.has_pictures and not pictures_left_out(dataset)
        self._picture = lru_cache(16)(self._open)

    def is_empty(self, place: Place, filled: Place) -> bool | None:
        """Whether `place` is empty where `filled` is filled in. None if nothing can show it."""
        read = all(self._was_read(page) for page, _ in (place, filled))
        if read and self.words_in(place):
            return False
        ink, filled_ink = self._ink(place), self._ink(filled)
        if ink is not None and filled_ink is not None:
            # OCR misses some print, so where there is a picture it has the last word.
            share = _EMPTY_SHARE * (2 if read and self.words_in(filled) else 1)
            return filled_ink > _SOME_INK and ink < share * filled_ink
        return bool(self.words_in(filled)) if read else None

    def is_printed_differently(self, place: Place, others: list[Place]) -> bool:
        """Whether the fixed words of the box's row differ, as they do on another edition."""
        if any(self._table.sources[page] != Source.TEXT_LAYER for page, _ in (place, *others)):
            return False
        own, rows = self._row(place), [self._row(other) for other in others]
        fixed = set.intersection(*rows)
        if len(fixed) >= _MOSTLY_FIXED * len(set.union(*rows)):  # Little or nothing is filled in.
            return own not in rows
        return len(fixed) >= _FEWEST_WORDS and len(fixed & own) < _SAME_PRINT * len(fixed)

    def words_in(self, place: Place) -> list[str]:
        rows = self._table.rows(place[0])
        centres = (self._table.corners[rows, :2] + self._table.corners[rows, 2:]) / 2
        inside = np.flatnonzero(contained(centres, np.array([place[1]])))
        return [w for w in self._table.texts[rows].take(inside).to_pylist() if re.search(r"\w", w)]

    def _row(self, place: Place) -> set[str]:
        """Return the words that are level with the place, but neither in it nor in any box."""
        page, box = place
        rows, boxes = self._table.rows(page), np.vstack([self._dataset.page_boxes(page), box])
        centres = (self._table.corners[rows, :2] + self._table.corners[rows, 2:]) / 2
        level = np.flatnonzero(abs(centres[:, 1] - box[1] - box[3] / 2) < box[3] / 2 + _ROW_MARGIN)
        outside = level[~contained(centres[level], boxes)]
        return set(filter(str.isalpha, self._table.texts[rows].take(outside).to_pylist()))

    def _was_read(self, page: int) -> bool:
        """Words that come from the annotations say nothing of what those have left out."""
        return self._table.sources[page] in (Source.TEXT_LAYER, Source.OCR)

    def _ink(self, place: Place) -> float | None:
        """Return the share of the box that is clearly darker than its paper, rules apart."""
        page, (left, top, width, height) = place
        if (picture := self._picture(page)) is None:
            return None
        rows, columns = (
            slice(
                *(np.clip([start + 0.1 * size, start + 0.9 * size], 0, 1) * side + [0, 1]).astype(
                    int
                )
            )
            for start, size, side in zip((top, left), (height, width), picture.shape, strict=True)
        )
        if not (pixels := picture[rows, columns]).size:
            return None
        ink = pixels < np.percentile(pixels, 90) - _DARKER
        ink[ink.mean(axis=1) > 0.85] = False
        return float(ink.mean())

    def _open(self, page: int) -> Floats | None:
        image = self._dataset.page_image(page, _PIXELS) if self._opens_pictures else None
        return None if image is None else np.asarray(image.convert("L"), np.float64)
