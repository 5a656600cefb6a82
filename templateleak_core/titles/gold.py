"""Find each gold title among a document's segments, through the mistakes that gold files have."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import accumulate

import numpy as np
from rapidfuzz import fuzz, process

from templateleak_core.arrays import Flags
from templateleak_core.dataset import Title
from templateleak_core.titles.blocks import Page, unwrapped
from templateleak_core.titles.numbering import bare, folded
from templateleak_core.titles.relative_features import lead_of

_CLOSE, _NEARBY, _MOST_LINES = 85, 2, 4


@dataclass(frozen=True)
class Mapped:
    labels: list[Flags]
    """For each page, which of its segments are in a title."""
    titles: list[Title]
    """The gold, each on the page where it was found."""
    unmapped: list[Title]


@dataclass(frozen=True)
class _Run:
    segments: range
    text: str
    bare: str
    prominence: float


def map_gold(pages: Sequence[Page], gold: Sequence[Title]) -> Mapped:
    """Order does not count. Every title tries its own page, then those nearby, and then all."""
    runs = cache(lambda index: list(_runs(pages[index])))
    labels = [
        np.zeros(sum(len(line.segments) for b in p.blocks for line in b.lines), bool) for p in pages
    ]
    found: dict[int, int] = {}
    longest_first = sorted(range(len(gold)), key=lambda place: -len(gold[place].text))
    for reach, least in ((0, 100), (0, _CLOSE), (_NEARBY, 95), (2**31, 100)):
        for place in (place for place in longest_first if place not in found):
            stated = gold[place].page - 1
            within = range(max(stated - reach, 0), min(stated + reach + 1, len(pages)))
            options = [
                (
                    score,
                    run.prominence,
                    -abs(index - stated),
                    -run.segments.start,
                    index,
                    run.segments,
                )
                for index in within
                for score, run in _matches(
                    gold[place].text, runs(index), least, partly=reach <= _NEARBY and least < 100
                )
                if not labels[index][run.segments].any()
            ]
            if options:
                *_, found[place], segments = max(options, key=lambda option: option[:5])
                labels[found[place]][segments] = True
    titles = [Title(t.text, found.get(k, t.page - 1) + 1, t.depth) for k, t in enumerate(gold)]
    return Mapped(labels, titles, [title for k, title in enumerate(gold) if k not in found])


def _matches(
    text: str, runs: list[_Run], least: int, *, partly: bool
) -> Iterator[tuple[float, _Run]]:
    """If `partly`, the gold may lack its beginning."""
    whole, short = _squeezed(folded(text)), _squeezed(bare(text))
    scores = process.cdist(
        [whole, short], [own for run in runs for own in (run.text, run.bare)], scorer=fuzz.ratio
    )
    for score, run in (
        zip(scores.reshape(2, -1, 2).max(axis=(0, 2)), runs, strict=True) if runs else ()
    ):
        if partly and len(whole) > max(len(run.bare) * 0.4, 5) and run.text.endswith(whole):
            score = max(score, 95)
        if score >= least:
            yield score, run


def _runs(page: Page) -> Iterator[_Run]:
    """A few lines from the start of a block, or its lead-in."""
    lines = [line for block in page.blocks for line in block.lines]
    edges = [0, *accumulate(len(line.segments) for line in lines)]
    starts = accumulate((len(block.lines) for block in page.blocks[:-1]), initial=0)
    for start, block in zip(starts, page.blocks, strict=False):
        first = block.lines[0]
        if first.role == "contents":
            continue
        options = [
            (edges[end], unwrapped(line.text for line in lines[start:end]), first.style)
            for end in range(start + 1, min(start + _MOST_LINES, len(lines)) + 1)
        ]
        if lead := lead_of(first):
            own = first.segments[:lead]
            options.append((edges[start] + lead, "".join(s.text for s in own), own[-1].style))
        for end, text, style in options:
            prominence = (
                style.size
                + style.bold
                + style.underlined / 2
                - 50 * bool(first.role)
                - first.slotted / 4
            )
            yield _Run(
                range(edges[start], end), _squeezed(folded(text)), _squeezed(bare(text)), prominence
            )


def _squeezed(text: str) -> str:
    return text.replace(" ", "")
