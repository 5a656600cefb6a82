"""What a picture of a page shows, judged without reading it."""

import cv2
import numpy as np
from numpy.typing import NDArray

from templateleak_core.arrays import Floats

_SIDE = 1100
_FAINTEST = 24
"""Grey levels by which ink is darker than the paper around it."""
_SPECKS, _MARGIN = 1e-4, 0.04


def is_blank(picture: NDArray[np.uint8]) -> bool:
    """Whether it is bare paper, but for specks, uneven light and the edges of a scan."""
    ink = _ink(cv2.medianBlur(_reduced(picture), 3) if min(picture.shape) > 600 else picture, 12)
    top, left = (round(side * _MARGIN) for side in ink.shape)
    return bool(ink[top : len(ink) - top, left : ink.shape[1] - left].mean() < _SPECKS)


def marks_inside_and_outside(picture: NDArray[np.uint8], corners: Floats) -> tuple[int, int]:
    """How many marks of a letter's size lie in these boxes, and how many elsewhere."""
    ink = _ink(_reduced(picture), _FAINTEST)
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
    scale = min(_SIDE / max(picture.shape), 1)
    width, height = (max(round(side * scale), 1) for side in picture.shape[::-1])
    return np.asarray(cv2.resize(picture, (width, height), interpolation=cv2.INTER_AREA), np.uint8)


def _ink(picture: np.ndarray, contrast: int) -> NDArray[np.uint8]:
    method, kind = cv2.ADAPTIVE_THRESH_MEAN_C, cv2.THRESH_BINARY_INV
    return np.asarray(cv2.adaptiveThreshold(picture, 1, method, kind, 25, contrast), np.uint8)
