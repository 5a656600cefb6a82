"""Judge what a picture of a page shows by its ink alone, without loading the OCR networks."""

import cv2
import numpy as np
from numpy.typing import NDArray

from templateleak_core._runtime.arrays import Floats

_MAX_SIDE = 1100
_INK_CONTRAST = 24
"""Grey levels by which ink is darker than the paper around it."""
_MAX_BLANK_INK, _MARGIN = 1e-4, 0.04
"""A blank page has ink on less than the first share of it, within margins of the second."""


def is_blank(picture: NDArray[np.uint8]) -> bool:
    """Whether the page is bare paper, apart from specks, uneven light and the edges of a scan."""
    despeckled = cv2.medianBlur(_reduced(picture), 3) if min(picture.shape) > 600 else picture
    ink = _ink_mask(despeckled, 12)
    top, left = (round(side * _MARGIN) for side in ink.shape)
    return bool(ink[top : len(ink) - top, left : ink.shape[1] - left].mean() < _MAX_BLANK_INK)


def marks_inside_and_outside(picture: NDArray[np.uint8], corners: Floats) -> tuple[int, int]:
    """Count the letter-sized marks inside these boxes (in fractions of the page), and outside."""
    ink = _ink_mask(_reduced(picture), _INK_CONTRAST)
    _, _, stats, centres = cv2.connectedComponentsWithStats(ink)
    sides = stats[:, [cv2.CC_STAT_WIDTH, cv2.CC_STAT_HEIGHT]]
    letters = (sides.min(axis=1) >= 3) & (sides.min(axis=1) <= 40) & (sides.max(axis=1) <= 120)
    covered = np.zeros(ink.shape, bool)
    boxes = (corners * np.tile(ink.shape[::-1], 2) + [-2, -2, 3, 3]).clip(0).astype(int)
    for left, top, right, bottom in boxes.tolist():
        covered[top:bottom, left:right] = True
    x, y = centres[letters].astype(int).T
    return int(covered[y, x].sum()), int((~covered[y, x]).sum())


def _reduced(picture: NDArray[np.uint8]) -> NDArray[np.uint8]:
    scale = min(_MAX_SIDE / max(picture.shape), 1)
    width, height = (max(round(side * scale), 1) for side in picture.shape[::-1])
    return np.asarray(cv2.resize(picture, (width, height), interpolation=cv2.INTER_AREA), np.uint8)


def _ink_mask(picture: np.ndarray, contrast: int) -> NDArray[np.uint8]:
    method, kind = cv2.ADAPTIVE_THRESH_MEAN_C, cv2.THRESH_BINARY_INV
    return np.asarray(cv2.adaptiveThreshold(picture, 1, method, kind, 25, contrast), np.uint8)
