"""Read the words in a picture of a page, whichever way up it is."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

import cv2
import msgspec
import numpy as np
from PIL import Image

from templateleak_core._runtime.arrays import Floats
from templateleak_core.datasets.words.ink import is_blank
from templateleak_core.datasets.words.ocr_models import (
    LINE_HEIGHT,
    STEP,
    Grey,
    Transcript,
    text_probability,
    transcribe,
)
from templateleak_core.datasets.words.page import PageWords, Source

_DETECTOR_PIXELS, _MAX_ENLARGEMENT = 1_100_000, 2.0
"""Pictures are resized to this area for the detector, but enlarged by at most this factor."""
_CORE_THRESHOLD, _CORE_MEAN = 0.3, 0.5
"""The core of a line has a text probability above the first, and on average above the second."""
_PIXELS_PER_HEIGHT = 46
"""A crop's width for each line height of its length. With less, the recogniser drops letters."""
_MAX_CROP_WIDTH = 3200
DENSE_PIXELS, SKIMMED_PIXELS = 20_000, 32_000
"""Total widths of crops. A page with more than the first is skimmed, and at most the second is then
read: about 2,200 characters."""
_TABLE_ROWS, _MAX_CELL_WIDTH = 3, 500
_HIGH_CONFIDENCE, _MIN_CONFIDENCE = 0.85, 0.6
"""Above the first a line has been read right, and below the second it is noise."""
_SAMPLED_LINES, _MIN_LINES_TO_JUDGE = 5, 3
_WORD = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]{1,2}|[^\s\u3040-\u30ff\u3400-\u9fff]+")
"""Chinese and Japanese have no spaces, so they are cut into pairs of characters."""


@dataclass(frozen=True)
class Line:
    """A rectangle around a line of text, in pixels."""

    centre: Floats
    along: Floats
    """The vector from the line's start to its end."""
    down: Floats
    """The vector from the top of its letters to their bottom."""

    @property
    def crop_width(self) -> int:
        """The width in pixels that the recogniser gets, which is also the cost of reading."""
        width = _PIXELS_PER_HEIGHT * math.hypot(*self.along) / math.hypot(*self.down)
        return int(np.clip(round(0.85 * width / STEP) * STEP, 2 * STEP, _MAX_CROP_WIDTH))

    def oriented(self, turn: int) -> "Line":
        """Return the same rectangle, with its vectors as on a page of this `PageWords.turn`."""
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
        """Return the line alone, upright, at the size that the recogniser takes."""
        # Sampling twice as finely, and then averaging, keeps the thin strokes of large print.
        width, height = 2 * self.crop_width, 2 * LINE_HEIGHT
        axes = np.column_stack([self.along / width, self.down / height])
        origin = self.centre - 0.5 - axes @ [width / 2 - 0.5, height / 2 - 0.5]
        crop = cv2.warpAffine(
            picture,
            np.column_stack([axes, origin]),
            (width, height),
            flags=cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP,
            borderMode=cv2.BORDER_REPLICATE,
        )
        return _resized(crop, self.crop_width, LINE_HEIGHT)

    def words(self, transcript: Transcript) -> Iterator[tuple[str, Floats]]:
        """Yield each word, with the left, top, right and bottom of the upright box around it."""
        for word in _WORD.finditer(transcript.text):
            first, last = transcript.steps[[word.start(), word.end() - 1]]
            start, end = np.clip(np.array([first - 0.5, last + 1.5]) * STEP / self.crop_width, 0, 1)
            centre = self.centre + self.along * ((start + end) / 2 - 0.5)
            half_size = (abs(self.along) * (end - start) + 0.8 * abs(self.down)) / 2
            yield word[0], np.concatenate([centre - half_size, centre + half_size])


def read_picture(image: Image.Image, *, skim: bool) -> PageWords:
    """Return the page's words, in reading order.

    With `skim`, it reads only enough to identify a template. On a dense page that leaves out the
    later rows of tables and of long paragraphs, so that no page takes much longer than another.
    """
    cv2.setNumThreads(1)
    picture = np.asarray(image.convert("L"))
    if is_blank(picture):
        return PageWords(Source.BLANK)
    lines = _find_lines(picture)
    turn = _find_turn(picture, lines)
    lines = _in_reading_order([line.oriented(turn) for line in lines])
    if skimmed := skim and sum(line.crop_width for line in lines) > DENSE_PIXELS:
        lines = _lines_to_skim(lines)
    read = [(line, line.read(picture)) for line in lines]
    usable = [(line, text) for line, text in read if text.confidence >= _MIN_CONFIDENCE]
    words = [word for line, text in usable for word in line.words(text)]
    corners = np.array([corners for _, corners in words]).reshape(-1, 4) / np.tile(image.size, 2)
    source = Source.OCR if _is_legible(picture, read) else Source.ILLEGIBLE
    found = PageWords.of(source, [text for text, _ in words], corners, turn)
    return msgspec.structs.replace(found, skimmed=skimmed)


def _is_legible(picture: Grey, read: list[tuple[Line, Transcript]]) -> bool:
    """Whether over a third of the writing was read with confidence.

    For a script that it does not know, the recogniser gives a few look-alike letters, or nothing.
    Lines that are only numbers do not count, since they can be read in any script.
    """
    written, understood = [], 0.0
    for line, (text, _, confidence) in read:
        letters = len(text.replace(" ", "")) if confidence >= _HIGH_CONFIDENCE else 0
        covered = min(letters * _PIXELS_PER_HEIGHT, line.crop_width)
        is_number = covered == line.crop_width and not any(map(str.isalpha, text))
        if not is_number and _has_strokes(line.crop(picture)):
            written.append(line.crop_width)
            understood += covered
    return len(written) < _MIN_LINES_TO_JUDGE or 3 * understood > sum(written)


def _has_strokes(crop: Grey) -> bool:
    """Whether ink and paper alternate along the line, as they do not in a bar or a rule."""
    middle = crop[LINE_HEIGHT // 3 : 2 * LINE_HEIGHT // 3]
    inked = middle < (int(middle.min()) + int(middle.max())) / 2
    return bool(np.ptp(middle) > 40 and np.diff(inked, axis=1).sum(axis=1).mean() >= 6)


def read_boxes(picture: Grey, corners: Floats, turn: int) -> list[str]:
    """Return the text printed in each box. Corners are in fractions of the page."""
    texts = []
    for left, top, right, bottom in corners * np.tile(picture.shape[::-1], 2):
        margin = 0.3 * min(right - left, bottom - top) + 1
        line = Line(
            np.array([left + right, top + bottom]) / 2,
            np.array([right - left + margin, 0]),
            np.array([0, bottom - top + margin]),
        )
        line = replace(line, along=line.down, down=line.along) if turn % 2 else line
        texts.append(line.oriented(turn).read(picture).text)
    return texts


def _resized(picture: np.ndarray, width: int, height: int) -> Grey:
    method = cv2.INTER_AREA if width < picture.shape[1] else cv2.INTER_CUBIC
    return np.asarray(cv2.resize(picture, (width, height), interpolation=method), np.uint8)


def _find_lines(picture: Grey) -> list[Line]:
    scale = min(math.sqrt(_DETECTOR_PIXELS / picture.size), _MAX_ENLARGEMENT)
    width, height = (max(round(side * scale / 32), 1) * 32 for side in picture.shape[::-1])
    probability = text_probability(_resized(picture, width, height))
    to_picture = np.array([picture.shape[1] / width, picture.shape[0] / height])
    cores = (probability > _CORE_THRESHOLD).astype(np.uint8)
    lines = []
    for outline in cv2.findContours(cores, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
        (x, y), sides, degrees = cv2.minAreaRect(outline)
        length, thickness = max(sides) + 1, min(sides) + 1
        left, top, columns, rows = cv2.boundingRect(outline)
        around = probability[top : top + rows, left : left + columns]
        if thickness < 2.5 or around[around > _CORE_THRESHOLD].mean() < _CORE_MEAN:
            continue
        angle = math.radians(degrees + 90 * (sides[0] < sides[1]))
        along = np.array([math.cos(angle), math.sin(angle)])
        # The detector is trained to mark a line shrunk by a multiple of its area over its outline.
        shrinkage = length * thickness / (length + thickness)
        lines.append(
            Line(
                (np.array([x, y]) + 0.5) * to_picture,
                along * (length + 1.8 * shrinkage) * to_picture,
                np.array([-along[1], along[0]]) * (thickness + 1.2 * shrinkage) * to_picture,
            )
        )
    return lines


def _find_turn(picture: Grey, lines: list[Line]) -> int:
    """Return the `PageWords.turn` under which a few lines read best. Most pages need one try."""
    long = [line for line in lines if line.crop_width >= 2 * _PIXELS_PER_HEIGHT]
    across, down = sum((abs(line.along) for line in long), np.zeros(2))
    sideways = bool(down > across)
    sample = [line for line in long if (abs(line.along[1]) > abs(line.along[0])) == sideways]
    # Large print is the surest to read, and short lines are the quickest.
    sample.sort(key=lambda s: (s.crop_width > 400, -math.hypot(*s.down) * s.crop_width**0.3))
    scores: dict[int, float] = {}
    for turn in (1, 3, 5, 7) if sideways else (0, 2, 4, 6):
        read = [line.oriented(turn).read(picture) for line in sample[:_SAMPLED_LINES]]
        # A mirrored page is rare, so that reading has to be clearly the best.
        scores[turn] = float(np.mean([text.confidence for text in read] or [1])) - 0.1 * (turn >= 4)
        if scores[turn] > 0.95:
            break
    return max(scores, key=scores.__getitem__)


def _upright_geometry(lines: list[Line]) -> tuple[Floats, Floats, Floats, Floats]:
    """Return each line's x, y, length and height, with the page set upright and straight."""
    along, down = np.array([line.along for line in lines]), np.array([line.down for line in lines])
    lengths, centres = np.hypot(*along.T), np.array([line.centre for line in lines])
    axes = [lengths @ along, lengths**2 @ down]
    x, y = (centres @ axis / np.hypot(*axis) for axis in axes)
    return x, y, lengths, np.hypot(*down.T)


def _in_reading_order(lines: list[Line]) -> list[Line]:
    if not lines:
        return []
    x, y, _, heights = _upright_geometry(lines)
    rows, start = np.zeros(len(lines)), -math.inf
    for index in np.argsort(y):
        start = y[index] if y[index] - start > 0.5 * heights[index] else start
        rows[index] = start
    return [lines[index] for index in np.lexsort((x, rows))]


def _lines_to_skim(lines: list[Line]) -> list[Line]:
    """Return the first rows of each table's columns, and as many other lines as the budget allows.

    The more lines of its width a line has straight above it, the sooner it is left out.
    """
    lines = [line for line in lines if line.crop_width >= 1.2 * _PIXELS_PER_HEIGHT]
    if not lines:
        return []
    costs = np.array([line.crop_width for line in lines])
    x, _, lengths, heights = _upright_geometry(lines)
    distance = abs(x - x[:, None]) + abs(lengths - lengths[:, None]) / 2
    above = np.tril(distance < (0.5 * heights + 0.03 * lengths)[:, None], -1).sum(axis=1)
    order = np.argsort(above, kind="stable")
    order = order[(above[order] < _TABLE_ROWS) | (costs[order] > _MAX_CELL_WIDTH)]
    return [lines[index] for index in np.sort(order[costs[order].cumsum() <= SKIMMED_PIXELS])]
