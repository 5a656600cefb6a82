"""Read the words in a picture of a page, whichever way up it is."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

import cv2
import msgspec
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from templateleak_core._runtime.arrays import Floats
from templateleak_core.datasets.words.ocr_models import (
    LINE_HEIGHT,
    STEP,
    Grey,
    Transcript,
    text_probability,
    transcribe,
)
from templateleak_core.datasets.words.page import PageWords, Source

# MERGED: What a picture of a page shows, judged without reading it.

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


_DETECTED_PIXELS, _MOST_ENLARGED = 1_100_000, 2.0
_CORE, _SURELY_CORE = 0.3, 0.5
"""A line's core has a probability above the first, and on average above the second."""
_PIXELS_PER_HEIGHT = 46
"""Along a line, for each line height of its length. With fewer, the recogniser drops letters."""
_LONGEST_LINE = 3200
DENSE_PIXELS, SKIMMED_PIXELS = 20_000, 32_000
"""A page with more line than the first is skimmed, up to the second: about 2,200 characters."""
_TABLE_ROWS, _WIDEST_CELL = 3, 500
_SURE, _USABLE = 0.85, 0.6
"""Confidences: above the first a line is read right, and below the second it is noise."""
_SAMPLED_LINES, _FEWEST_LINES = 5, 3
_WORD = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]{1,2}|[^\s\u3040-\u30ff\u3400-\u9fff]+")
"""Chinese and Japanese have no spaces, so they are cut into pairs of characters."""


@dataclass(frozen=True)
class Line:
    """A rectangle around a line of text, in pixels."""

    centre: Floats
    along: Floats
    """From its start to its end."""
    down: Floats
    """From the top of its letters to their bottom."""

    @property
    def pixels(self) -> int:
        """How wide the recogniser gets it, which is also what reading it costs."""
        width = _PIXELS_PER_HEIGHT * math.hypot(*self.along) / math.hypot(*self.down)
        return int(np.clip(round(0.85 * width / STEP) * STEP, 2 * STEP, _LONGEST_LINE))

    def facing(self, turn: int) -> "Line":
        """The same rectangle, as read on a page that lies by this turn."""
        angle = turn % 4 * math.pi / 2
        forwards = np.array([math.cos(angle), math.sin(angle)])
        downwards = np.array([-forwards[1], forwards[0]])
        along, down = self.along, self.down
        if abs(along @ downwards) > abs(along @ forwards):
            if math.hypot(*along) > 2 * math.hypot(*down):
                return self  # It runs across the other lines, as in a margin.
            along, down = down, along
        along = along * np.sign(along @ forwards) * (-1 if turn >= 4 else 1)
        return replace(self, along=along, down=down * np.sign(down @ downwards))

    def read(self, picture: Grey) -> Transcript:
        return transcribe(self.crop(picture))

    def crop(self, picture: Grey) -> Grey:
        """The line alone, upright, at the size that the recogniser takes."""
        # Sampling twice as finely, and then averaging, keeps the thin strokes of large print.
        width, height = 2 * self.pixels, 2 * LINE_HEIGHT
        axes = np.column_stack([self.along / width, self.down / height])
        origin = self.centre - 0.5 - axes @ [width / 2 - 0.5, height / 2 - 0.5]
        crop = cv2.warpAffine(
            picture,
            np.column_stack([axes, origin]),
            (width, height),
            flags=cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP,
            borderMode=cv2.BORDER_REPLICATE,
        )
        return _resized(crop, self.pixels, LINE_HEIGHT)

    def words(self, transcript: Transcript) -> Iterator[tuple[str, Floats]]:
        """Each word, with the left, top, right and bottom of the upright box around it."""
        for word in _WORD.finditer(transcript.text):
            first, last = transcript.steps[[word.start(), word.end() - 1]]
            start, end = np.clip(np.array([first - 0.5, last + 1.5]) * STEP / self.pixels, 0, 1)
            centre = self.centre + self.along * ((start + end) / 2 - 0.5)
            reach = (abs(self.along) * (end - start) + 0.8 * abs(self.down)) / 2
            yield word[0], np.concatenate([centre - reach, centre + reach])


def read_picture(image: Image.Image, *, skim: bool) -> PageWords:
    """The page's words, in reading order.

    A skim is enough to tell a template. On a dense page it leaves out the later rows of tables and
    of long paragraphs, so that no page takes much longer than another.
    """
    cv2.setNumThreads(1)
    picture = np.asarray(image.convert("L"))
    if is_blank(picture):
        return PageWords(Source.BLANK)
    lines = _find_lines(picture)
    turn = _find_turn(picture, lines)
    lines = _in_reading_order([line.facing(turn) for line in lines])
    if skimmed := skim and sum(line.pixels for line in lines) > DENSE_PIXELS:
        lines = _skimmed(lines)
    read = [(line, line.read(picture)) for line in lines]
    words = [word for line, text in read if text.confidence >= _USABLE for word in line.words(text)]
    corners = np.array([corners for _, corners in words]).reshape(-1, 4) / np.tile(image.size, 2)
    source = Source.OCR if _is_legible(picture, read) else Source.ILLEGIBLE
    found = PageWords.of(source, [text for text, _ in words], corners, turn)
    return msgspec.structs.replace(found, skimmed=skimmed)


def _is_legible(picture: Grey, read: list[tuple[Line, Transcript]]) -> bool:
    """Whether a third of the writing was read with confidence. Numbers read in any script.

    Of a script that it does not know, the recogniser gives a few look-alike letters, or nothing.
    """
    written, understood = [], 0.0
    for line, (text, _, confidence) in read:
        covered = min(len(text.replace(" ", "")) * _PIXELS_PER_HEIGHT, line.pixels) * (
            confidence >= _SURE
        )
        is_number = covered == line.pixels and not any(map(str.isalpha, text))
        if not is_number and _has_strokes(line.crop(picture)):
            written.append(line.pixels)
            understood += covered
    return len(written) < _FEWEST_LINES or 3 * understood > sum(written)


def _has_strokes(crop: Grey) -> bool:
    """Whether ink and paper alternate along it, as they do not in a bar or a rule."""
    middle = crop[LINE_HEIGHT // 3 : 2 * LINE_HEIGHT // 3]
    inked = middle < (int(middle.min()) + int(middle.max())) / 2
    return bool(np.ptp(middle) > 40 and np.diff(inked, axis=1).sum(axis=1).mean() >= 6)


def read_boxes(picture: Grey, corners: Floats, turn: int) -> list[str]:
    """What is printed in each of these boxes, which are in fractions of the page."""
    texts = []
    for left, top, right, bottom in corners * np.tile(picture.shape[::-1], 2):
        margin = 0.3 * min(right - left, bottom - top) + 1
        line = Line(
            np.array([left + right, top + bottom]) / 2,
            np.array([right - left + margin, 0]),
            np.array([0, bottom - top + margin]),
        )
        line = replace(line, along=line.down, down=line.along) if turn % 2 else line
        texts.append(line.facing(turn).read(picture).text)
    return texts


def _resized(picture: np.ndarray, width: int, height: int) -> Grey:
    method = cv2.INTER_AREA if width < picture.shape[1] else cv2.INTER_CUBIC
    return np.asarray(cv2.resize(picture, (width, height), interpolation=method), np.uint8)


def _find_lines(picture: Grey) -> list[Line]:
    scale = min(math.sqrt(_DETECTED_PIXELS / picture.size), _MOST_ENLARGED)
    width, height = (max(round(side * scale / 32), 1) * 32 for side in picture.shape[::-1])
    probability = text_probability(_resized(picture, width, height))
    to_picture = np.array([picture.shape[1] / width, picture.shape[0] / height])
    cores = (probability > _CORE).astype(np.uint8)
    lines = []
    for outline in cv2.findContours(cores, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
        (x, y), sides, degrees = cv2.minAreaRect(outline)
        length, thickness = max(sides) + 1, min(sides) + 1
        left, top, wide, high = cv2.boundingRect(outline)
        around = probability[top : top + high, left : left + wide]
        if thickness < 2.5 or around[around > _CORE].mean() < _SURELY_CORE:
            continue
        angle = math.radians(degrees + 90 * (sides[0] < sides[1]))
        along = np.array([math.cos(angle), math.sin(angle)])
        # The detector is trained to mark a line shrunk by a multiple of its area over its outline.
        shrunk = length * thickness / (length + thickness)
        lines.append(
            Line(
                (np.array([x, y]) + 0.5) * to_picture,
                along * (length + 1.8 * shrunk) * to_picture,
                np.array([-along[1], along[0]]) * (thickness + 1.2 * shrunk) * to_picture,
            )
        )
    return lines


def _find_turn(picture: Grey, lines: list[Line]) -> int:
    """The turn under which a few lines read best. Most pages need only the first try."""
    long = [line for line in lines if line.pixels >= 2 * _PIXELS_PER_HEIGHT]
    across, down = sum((abs(line.along) for line in long), np.zeros(2))
    sideways = bool(down > across)
    sample = [line for line in long if (abs(line.along[1]) > abs(line.along[0])) == sideways]
    sample.sort(key=lambda line: (line.pixels > 400, -math.hypot(*line.down) * line.pixels**0.3))
    scores: dict[int, float] = {}
    for turn in (1, 3, 5, 7) if sideways else (0, 2, 4, 6):
        read = [line.facing(turn).read(picture) for line in sample[:_SAMPLED_LINES]]
        # A mirrored page is rare, so that reading has to be clearly the best.
        scores[turn] = float(np.mean([text.confidence for text in read] or [1])) - 0.1 * (turn >= 4)
        if scores[turn] > 0.95:
            break
    return max(scores, key=scores.__getitem__)


def _frame(lines: list[Line]) -> tuple[Floats, Floats, Floats, Floats]:
    """Each line's x, y, length and height, on the page set upright and straight."""
    along, down = np.array([line.along for line in lines]), np.array([line.down for line in lines])
    lengths, centres = np.hypot(*along.T), np.array([line.centre for line in lines])
    axes = [lengths @ along, lengths**2 @ down]
    x, y = (centres @ axis / np.hypot(*axis) for axis in axes)
    return x, y, lengths, np.hypot(*down.T)


def _in_reading_order(lines: list[Line]) -> list[Line]:
    if not lines:
        return []
    x, y, _, heights = _frame(lines)
    rows, start = np.zeros(len(lines)), -math.inf
    for index in np.argsort(y):
        start = y[index] if y[index] - start > 0.5 * heights[index] else start
        rows[index] = start
    return [lines[index] for index in np.lexsort((x, rows))]


def _skimmed(lines: list[Line]) -> list[Line]:
    """The first rows of each table's columns, and of the other lines those within the budget.

    A line comes later for each line of its width that is straight above it.
    """
    lines = [line for line in lines if line.pixels >= 1.2 * _PIXELS_PER_HEIGHT]
    if not lines:
        return []
    costs, (x, _, lengths, heights) = np.array([line.pixels for line in lines]), _frame(lines)
    apart = abs(x - x[:, None]) + abs(lengths - lengths[:, None]) / 2
    above = np.tril(apart < (0.5 * heights + 0.03 * lengths)[:, None], -1).sum(axis=1)
    order = np.argsort(above, kind="stable")
    order = order[(above[order] < _TABLE_ROWS) | (costs[order] > _WIDEST_CELL)]
    return [lines[index] for index in np.sort(order[costs[order].cumsum() <= SKIMMED_PIXELS])]
