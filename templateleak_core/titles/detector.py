"""Find a PDF's titles."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import msgspec

from templateleak_core._runtime.progress import Progress, silent
from templateleak_core.datasets.dataset import Title
from templateleak_core.datasets.words.page import PageWords
from templateleak_core.titles.blocks import Page, in_capitals, unwrapped
from templateleak_core.titles.document import read_document
from templateleak_core.titles.layout import Line, Segment, line_of
from templateleak_core.titles.model import TitleModel
from templateleak_core.titles.numbering import is_label, numbering, unnumbered
from templateleak_core.titles.relative_features import is_candidate, lead_of

# MERGED: From the styles of a document's titles to their depths.
# MERGED: From each segment's score to whole titles.

_TOPMOST = ("named", "roman", "capital", "number")
_NESTING = (*_TOPMOST, "decimal2", "decimal3", "decimal4", "decimal5", "letter")
_SAME_SIZE, _FEW = 0.3, 5


class Level(NamedTuple):
    """The same for titles of one depth."""

    size: float
    stress: tuple[bool, bool, bool, bool]
    """Bold, in capitals, underlined and upright."""
    numbering: str


def depths(levels: Sequence[Level]) -> list[int]:
    """A level that is open resumes. Any other goes under the nearest that is no less prominent."""
    levels = _with_chapters_alike(levels)
    counts, found, opened = Counter(levels), [], list[Level]()
    for level in levels:
        if level in opened:
            del opened[opened.index(level) :]
        while opened and _outranks(level, opened[-1]):
            opened.pop()
        parts = int(level.numbering[-1]) if level.numbering.startswith("decimal") else 1
        found.append(max(len(opened) + 1, parts))
        # A cover's title, or that of a table of contents, heads nothing.
        if opened or counts[level] > 1 or level.numbering or len(levels) < _FEW:
            opened.append(level)
    return found


def _with_chapters_alike(levels: Sequence[Level]) -> list[Level]:
    """In the largest type that recurs, a preface is of a rank with the numbered chapters."""
    sizes = [size for size, count in Counter(own.size for own in levels).items() if count > 1]
    top = max(sizes) if len(sizes) > 1 else None
    kinds = Counter(own.numbering for own in levels if own.size == top and own.numbering)
    usual = next((kind for kind in _TOPMOST if kinds[kind]), "")
    return [
        own._replace(numbering=usual) if own.size == top and not own.numbering else own
        for own in levels
    ]


def _outranks(level: Level, other: Level) -> bool:
    if abs(level.size - other.size) > _SAME_SIZE:
        return level.size > other.size
    if level.numbering != other.numbering and {level.numbering, other.numbering} <= set(_NESTING):
        return _NESTING.index(level.numbering) < _NESTING.index(other.numbering)
    return level.stress > other.stress


_MOST_LINES = 4


class Found(NamedTuple):
    title: Title
    level: Level


def titles_on(page: Page, scores: Sequence[float]) -> Iterator[Found]:
    """`scores` are each segment's log-odds. A block is a title as a whole, or its lead-in is."""
    remaining, labels, label_is_title = iter(scores), list[Line](), False
    for block in page.blocks:
        segments = [segment for line in block.lines for segment in line.segments]
        own, lines = list(islice(remaining, len(segments))), list[Line]()
        if block.lines[0].role:
            continue
        if is_candidate(block):
            if len(block.lines) <= _MOST_LINES and _mean(own, segments) > 0:
                lines = block.lines
            elif (lead := lead_of(block.lines[0])) and _mean(own[:lead], segments[:lead]) > 0:
                lines = [line_of(segments[:lead])]
        # "Chapter 3" on a line of its own belongs to the title below it.
        if is_label(block.text) and (not block.text.isdecimal() or own[0] > 0):
            labels, label_is_title = [*_near(labels, block.lines[0]), *block.lines], bool(lines)
            continue
        if lines and _near(labels, lines[0]):
            yield _found(page, [*labels, *lines], lines[0])
        else:
            if label_is_title and numbering(unwrapped(line.text for line in labels)) == "named":
                yield _found(page, labels, labels[0])
            if lines:
                yield _found(page, lines, lines[0])
        labels, label_is_title = [], False


def with_depths(found: Iterable[Found]) -> list[Title]:
    titles = list(found)
    numbers = depths([own.level for own in titles])
    pairs = zip(titles, numbers, strict=True)
    return [msgspec.structs.replace(own.title, depth=depth) for own, depth in pairs]


def _near(labels: list[Line], line: Line) -> list[Line]:
    close = labels and 0 <= line.baseline - labels[-1].baseline < 4 * max(
        line.style.size, labels[-1].style.size
    )
    return labels if close else []


def _mean(scores: Sequence[float], segments: Sequence[Segment]) -> float:
    return fmean(scores, [len(segment.text) for segment in segments])


def _found(page: Page, lines: list[Line], main: Line) -> Found:
    text, style = unwrapped(map(_without_marks, lines)), main.style
    left, right = min(line.left for line in lines), max(line.right for line in lines)
    top, bottom = lines[0].top, lines[-1].bottom
    box = (
        left / page.width,
        top / page.height,
        (right - left) / page.width,
        (bottom - top) / page.height,
    )
    kind = numbering(text)
    capitals = in_capitals(unnumbered(text)) and len(text) > 8 and not kind.startswith("decimal")
    level = Level(style.size, (style.bold, capitals, style.underlined, not style.italic), kind)
    return Found(Title(text, page.number, 1, box), level)


def _without_marks(line: Line) -> str:
    """A footnote's mark is raised and small."""
    last = line.segments[-1]
    marked = (
        last.baseline < line.baseline - line.style.size / 5
        and last.style.size < line.style.size * 0.85
    )
    return (
        "".join(own.text for own in line.segments[:-1]).strip()
        if marked and last.text.strip().isdecimal()
        else line.text
    )


def find_titles(
    path: Path,
    model: TitleModel,
    progress: Progress = silent,
    scans: dict[int, PageWords] | None = None,
) -> list[Title]:
    with read_document(path, progress, scans) as document:
        found: list[Found] = []
        for page in document.pages():
            progress("Finding titles", (page.number - 1) / document.profile.pages)
            found += titles_on(page, model.scores(page, document.profile))
    return with_depths(found)
