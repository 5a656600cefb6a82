"""A labelled document as rows of features, ready to train on or to score."""

import tempfile
from array import array
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import accumulate, chain
from pathlib import Path

import numpy as np
from rapidfuzz import fuzz, process

from templateleak_core._runtime.arrays import Flags, Ints
from templateleak_core.datasets.dataset import Title
from templateleak_core.titles.blocks import Page, unwrapped
from templateleak_core.titles.document import read_document
from templateleak_core.titles.model import features
from templateleak_core.titles.numbering import bare, folded
from templateleak_core.titles.relative_features import lead_of

# MERGED: Find each gold title among a document's segments, through the mistakes that gold files
# MERGED: have.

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


@dataclass(frozen=True, eq=False)
class Example:
    """Segment i has the features `names[columns[offsets[i]:offsets[i + 1]]]`."""

    pages: list[Page]
    names: list[str]
    offsets: Ints
    columns: Ints
    labels: Flags
    gold: list[Title]
    unmapped: list[Title]


def generated_example(number: int) -> Example:
    """Each has a design of its own. English and French alternate."""
    from templateleak_core.titles.prospectuses.design import design
    from templateleak_core.titles.prospectuses.writing import prospectus

    content, titles = prospectus(design(number, ("en", "fr")[number % 2]), number)
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "prospectus.pdf")).write_bytes(content)
        return example(path, titles)


def example(path: Path, gold: Sequence[Title]) -> Example:
    with read_document(path) as document:
        pages, profile = list(document.pages()), document.profile
    mapped, index = map_gold(pages, gold), dict[str, int]()
    offsets, columns = [0], array("i")
    for own in chain.from_iterable(features(page, profile) for page in pages):
        columns.extend([index.setdefault(name, len(index)) for name in own])
        offsets.append(len(columns))
    labels = np.concatenate([np.zeros(0, bool), *mapped.labels])
    return Example(
        pages,
        list(index),
        np.array(offsets),
        np.array(columns, np.int32),
        labels,
        mapped.titles,
        mapped.unmapped,
    )
