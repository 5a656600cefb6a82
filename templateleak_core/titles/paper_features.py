"""Hercig and Král's feature groups. A feature is a string that starts with its group's name."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import lru_cache
from operator import add

from templateleak_core.titles.blocks import Page
from templateleak_core.titles.layout import Segment
from templateleak_core.titles.numbering import numbering
from templateleak_core.titles.profile import space_above, space_below

MIN_COUNTS = {"ChN1": 3, "ChN2": 3, "FO": 2, "LO": 2, "FTU": 1001}
"""For these groups, how often a feature must occur in the training data to get a weight."""
SIZE_BINS = 12
SIZE_PREFIX = "FS:"
_EMPTY_LINE = 1.7
"""A PDF has no empty lines, so this many ems between baselines stand for one."""


def paper_features(page: Page) -> Iterator[list[str]]:
    """Yield each segment's features. The first is its exact size, which training puts in bins."""
    placed = [
        (
            segment,
            line is block.lines[0] and space_above(block) > _EMPTY_LINE,
            line is block.lines[-1] and space_below(block) > _EMPTY_LINE,
        )
        for block in page.blocks
        for line in block.lines
        for segment in line.segments
    ]
    around: list[Segment | None] = [None, None, *(segment for segment, _, _ in placed), None]
    for place, (segment, empty_before, empty_after) in enumerate(placed, 2):
        text, style = segment.text.strip(), segment.style
        flags = {
            "B:bold": style.bold,
            "B:italic": style.italic,
            "B:capitals": text.isupper(),
            "B:capital first": text[:1].isupper(),
            "B:numbered": numbering(text) not in ("", "bullet"),
            "B:empty before": empty_before,
            "B:empty after": empty_after,
        }
        found = [f"{SIZE_PREFIX}{style.size}", *(name for name, holds in flags.items() if holds)]
        found += ["ChN1:" + letter for letter in set(text)]
        found += ["ChN2:" + pair for pair in set(map(add, text, text[1:]))]
        found += [f"FO:{_shape(text[:3])}", f"LO:{_shape(text[-3:])}", *_font_words(style.font)]
        for step in (-2, -1, 1):
            position = size = font = "missing"
            if other := around[place + step]:
                position = _compare(segment.left, other.left, 1)
                size = _compare(style.size, other.style.size, 0.05)
                font = "equal" if other.style.font == style.font else "different"
            found.append(f"P:{step} {position}")
            if step != -2:
                found += [f"FSD:{step} {size}", f"FTD:{step} {font}"]
        yield found


def size_bin(feature: str, edges: Sequence[float]) -> str:
    """Turn a size feature, `FS:10.5`, into its bin, `FS:bin 7`. Return any other as it is."""
    if not feature.startswith(SIZE_PREFIX):
        return feature
    return f"{SIZE_PREFIX}bin {bisect_right(edges, float(feature.removeprefix(SIZE_PREFIX)))}"


def _shape(text: str) -> str:
    return "".join(
        "A" if c.isupper() else "a" if c.islower() else "1" if c.isdigit() else c for c in text
    )


def _compare(value: float, other: float, tolerance: float) -> str:
    return "equal" if abs(value - other) <= tolerance else "lower" if value < other else "greater"


@lru_cache(maxsize=1024)
def _font_words(font: str) -> list[str]:
    words = re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+", font)
    return [f"FTU:{word}" for word in sorted({word.lower() for word in words})]
