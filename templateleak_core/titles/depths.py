"""From the styles of a document's titles to their depths."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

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
