"""Find a PDF's titles: score its segments, join them into titles, and give each title a depth."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import msgspec

from templateleak_core._runtime.messages import Progress, silent
from templateleak_core.datasets.dataset import Title
from templateleak_core.datasets.words.page import PageWords
from templateleak_core.titles.blocks import MAX_TITLE_LINES, Page, in_capitals, unwrap
from templateleak_core.titles.document import read_document
from templateleak_core.titles.features import run_in_length
from templateleak_core.titles.layout import Line, Segment, line_of
from templateleak_core.titles.model import TitleModel
from templateleak_core.titles.numbering import is_numbering, numbering, unnumbered

_CHAPTER_NUMBERINGS = ("named", "roman", "capital", "number")
_NESTING = (*_CHAPTER_NUMBERINGS, "decimal2", "decimal3", "decimal4", "decimal5", "letter")
"""The kinds of numbering, from the outermost to the innermost."""
_SAME_SIZE_POINTS, _FEW_TITLES = 0.3, 5


class Level(NamedTuple):
    """The appearance that titles of one depth share."""

    size: float
    emphasis: tuple[bool, bool, bool, bool]
    """Bold, in capitals, underlined and upright, in order of importance."""
    numbering: str


class Detection(NamedTuple):
    """A title whose depth is not known yet."""

    title: Title
    level: Level


def find_titles(
    path: Path,
    model: TitleModel,
    progress: Progress = silent,
    scans: dict[int, PageWords] | None = None,
) -> list[Title]:
    """Return a PDF's titles in reading order. `scans` has OCR's words, by page from 0."""
    found: list[Detection] = []
    with read_document(path, progress, scans) as (profile, pages):
        for page in pages:
            progress("Finding titles", (page.number - 1) / profile.pages)
            found += titles_on(page, model.scores(page, profile))
    return with_depths(found)


def titles_on(page: Page, scores: Sequence[float]) -> Iterator[Detection]:
    """Yield the titles, given each segment's log-odds. Each is a block or its run-in heading."""
    remaining, labels, label_is_title = iter(scores), list[Line](), False
    for block in page.blocks:
        segments, first, lines = block.segments(), block.lines[0], list[Line]()
        odds = list(islice(remaining, len(segments)))
        if first.role:
            continue
        if any(map(str.isalpha, block.text if len(block.lines) < 3 else first.text)):
            if len(block.lines) <= MAX_TITLE_LINES and _is_title(odds, segments):
                lines = block.lines
            elif (run_in := run_in_length(first)) and _is_title(odds[:run_in], segments[:run_in]):
                lines = [line_of(segments[:run_in])]
        # "Chapter 3" on a line of its own belongs to the title below it.
        if is_numbering(block.text) and (not block.text.isdecimal() or odds[0] > 0):
            labels = [*labels, *block.lines] if _just_above(labels, first) else block.lines
            label_is_title = bool(lines)
            continue
        if lines and _just_above(labels, lines[0]):
            yield _detection(page, [*labels, *lines], lines[0])
        else:
            if label_is_title and numbering(unwrap(line.text for line in labels)) == "named":
                yield _detection(page, labels, labels[0])
            if lines:
                yield _detection(page, lines, lines[0])
        labels, label_is_title = [], False


def with_depths(found: Sequence[Detection]) -> list[Title]:
    """Give a document's titles their depths, from 1.

    A title whose level is already open is a sibling there. Any other goes under the nearest open
    level that it does not outrank.
    """
    levels = _with_chapters_alike([level for _, level in found])
    counts, titles, open_levels = Counter(levels), [], list[Level]()
    for (title, _), level in zip(found, levels, strict=True):
        if level in open_levels:
            del open_levels[open_levels.index(level) :]
        while open_levels and _outranks(level, open_levels[-1]):
            open_levels.pop()
        parts = int(level.numbering[-1]) if level.numbering.startswith("decimal") else 1
        titles.append(msgspec.structs.replace(title, depth=max(len(open_levels) + 1, parts)))
        # A cover's title, or that of a table of contents, has no titles under it.
        if open_levels or counts[level] > 1 or level.numbering or len(levels) < _FEW_TITLES:
            open_levels.append(level)
    return titles


def _is_title(odds: Sequence[float], segments: Sequence[Segment]) -> bool:
    return fmean(odds, weights=[len(segment.text) for segment in segments]) > 0


def _just_above(labels: list[Line], line: Line) -> bool:
    if not labels:
        return False
    last = labels[-1]
    return 0 <= line.baseline - last.baseline < 4 * max(line.style.size, last.style.size)


def _detection(page: Page, lines: list[Line], main: Line) -> Detection:
    """Join lines into a title, whose level goes by the style of `main`."""
    text, style = unwrap(map(_without_note_mark, lines)), main.style
    left, right = min(line.left for line in lines), max(line.right for line in lines)
    top, bottom, width, height = lines[0].top, lines[-1].bottom, page.width, page.height
    box = left / width, top / height, (right - left) / width, (bottom - top) / height
    kind = numbering(text)
    capitals = in_capitals(unnumbered(text)) and len(text) > 8 and not kind.startswith("decimal")
    level = Level(style.size, (style.bold, capitals, style.underlined, not style.italic), kind)
    return Detection(Title(text, page.number, 1, box), level)


def _without_note_mark(line: Line) -> str:
    """Return a line's text without the small, raised number of a footnote at its end."""
    *rest, last = line.segments
    raised = last.baseline < line.baseline - line.style.size / 5
    if raised and last.style.size < line.style.size * 0.85 and last.text.strip().isdecimal():
        return "".join(segment.text for segment in rest).strip()
    return line.text


def _with_chapters_alike(levels: Sequence[Level]) -> list[Level]:
    """Rank unnumbered titles in the largest recurring size, such as a preface, as chapters.

    Each is a sibling of the next numbered title of that size, or at the end, of the outermost.
    """
    sizes = [size for size, count in Counter(level.size for level in levels).items() if count > 1]
    top = max(sizes) if len(sizes) > 1 else None
    kinds = {level.numbering for level in levels if level.size == top}
    following = next((kind for kind in _CHAPTER_NUMBERINGS if kind in kinds), "")
    ranked = []
    for level in reversed(levels):
        if level.size == top and level.numbering in _CHAPTER_NUMBERINGS:
            following = level.numbering
        is_unnumbered = level.size == top and not level.numbering
        ranked.append(level._replace(numbering=following) if is_unnumbered else level)
    return ranked[::-1]


def _outranks(level: Level, other: Level) -> bool:
    if abs(level.size - other.size) > _SAME_SIZE_POINTS:
        return level.size > other.size
    if level.numbering != other.numbering and {level.numbering, other.numbering} <= set(_NESTING):
        return _NESTING.index(level.numbering) < _NESTING.index(other.numbering)
    return level.emphasis > other.emphasis
