"""The words that were read on one page. Worker processes make these, so this imports little."""

from enum import IntEnum

import msgspec
import numpy as np

from templateleak_core._runtime.arrays import Floats, Reals

PICTURE_SIDE = 2400
"""The long side, in pixels, of the picture that OCR reads."""


class Source(IntEnum):
    """Where a page's words came from, or why it has none."""

    NONE = 0
    """The page has no picture, and its annotations have no text."""
    ANNOTATIONS = 1
    TEXT_LAYER = 2
    OCR = 3
    """From the page's picture, or from an OCR file that came with the page."""
    BLANK = 4
    """The page's picture shows nothing."""
    ILLEGIBLE = 5
    """OCR saw text but was unsure of most of it, as with handwriting or another script."""
    LEFT_OUT = 6
    """The page's picture was not read, to save hours of OCR or a download."""
    FAILED = 7
    """The page's file is damaged, or crashed or hung the reader."""
    PLAIN_TEXT = 8
    """From a table's text, which may be empty. The words' places tell only their order."""


class PageWords(msgspec.Struct, frozen=True, array_like=True):
    """One page's words. The corners are packed as bytes, to be quick to send and to cache."""

    source: Source
    texts: list[str] = []
    packed_corners: bytes = b""
    turn: int = 0
    """Quarter turns clockwise by which the text lies on the page, plus 4 if it is mirrored."""
    skimmed: bool = False
    """Whether OCR left lines out, to save time."""

    @staticmethod
    def of(source: Source, texts: list[str], corners: Reals, turn: int = 0) -> "PageWords":
        return PageWords(source, texts, np.asarray(corners, "<f4").clip(0, 1).tobytes(), turn)

    @property
    def corners(self) -> Floats:
        """(words, 4): left, top, right and bottom, in fractions of the page as displayed."""
        return np.frombuffer(self.packed_corners, "<f4").reshape(-1, 4).astype(np.float64)


FAILED = PageWords(Source.FAILED)


def upright_map(turn: int) -> Floats:
    """Return the 3 × 3 affine map from fractions of a page as displayed to those of it upright."""
    quarter_back = np.array([[0.0, 1, 0], [-1, 0, 1], [0, 0, 1]])
    mirror = np.array([[-1.0, 0, 1], [0, 1, 0], [0, 0, 1]]) if turn >= 4 else np.eye(3)
    return np.asarray(mirror @ np.linalg.matrix_power(quarter_back, turn % 4))


def upright_corners(corners: Reals, turn: int) -> Reals:
    """Return the boxes' corners on the page set upright. `turn` is as in `PageWords`."""
    if not turn:
        return corners
    transform = upright_map(turn)
    points = corners.reshape(-1, 2, 2) @ transform[:2, :2].T + transform[:2, 2]
    return np.hstack([points.min(axis=1), points.max(axis=1)])
