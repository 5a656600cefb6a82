"""Pages by their printed wording: the cosine of their weighted runs of four letters.

An OCR error that is not mended spoils only the four runs that hold it. Two kinds of run are
weighted down: boilerplate, which most pages have, and filled-in values, which a page's closest
neighbour does not repeat.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from templateleak_core._runtime.arrays import Flags, Floats, Ints, offsets_of
from templateleak_core._runtime.cache import Memory
from templateleak_core._runtime.compiled import kernel
from templateleak_core._runtime.progress import Progress
from templateleak_core.datasets.dataset import Dataset
from templateleak_core.datasets.words import pictures
from templateleak_core.datasets.words.page import Source
from templateleak_core.datasets.words.reading import can_have_words, word_table
from templateleak_core.similarity.matching.candidates import Index, Keys
from templateleak_core.similarity.matching.minhash import band_keys
from templateleak_core.similarity.settings import Grouping
from templateleak_core.similarity.signals.base import Comparison, Evidence
from templateleak_core.similarity.signals.features import (
    Features,
    combine,
    searched_signal,
    sum_rows,
)
from templateleak_core.similarity.signals.spelling import (
    code_points,
    mend,
    plain_words,
    value_boxes,
)

ENOUGH = 30
"""Shared runs. Fewer, as in "Page of" or "Total", count only in part."""
_RUN, _BITS = 4, 22
_LEAST_WEIGHT = 0.3
_RARE = 20
"""A run that is on at most one page in this many is not boilerplate at all."""
_SHARED_LINE = 0.6
_TEXTS_AT_ONCE = 4096
_LINES: Memory[pa.Array] = Memory(2)


@dataclass(frozen=True, eq=False)
class LetterRuns(Features):
    VERSION, PAGE_SECONDS = 1 + pictures.VERSION, 0.005

    offsets: Ints
    runs: Ints
    """Each page's distinct runs, rising, as indexes into `squares`."""
    squares: Floats
    """Each run's squared weight."""
    totals: Floats
    """Their sum on each page."""

    @classmethod
    def extract(cls, dataset: Dataset, cache: bool, progress: Progress) -> Self:
        table = word_table(dataset, cache, progress)
        texts = pc.binary_join(_printed_lines(dataset), pa.scalar("\n", pa.large_string()))
        unread = np.flatnonzero(table.sources == Source.FAILED)
        progress("Describing text", 0.0)
        counts, hashes = _runs_of(texts)
        offsets, holders = offsets_of(counts), np.bincount(hashes, minlength=1)
        runs, holders = (np.cumsum(holders > 0, dtype=np.int32) - 1)[hashes], holders[holders > 0]
        digests = sum_rows(offsets, combine(np.arange(len(holders)))[runs])

        # Identical pages count once. A run that only one page has cannot lead to another.
        pages = np.unique(digests, return_index=True)[1]
        pages = pages[counts[pages] > 0]
        keys = band_keys(offsets, runs, holders > 1, progress)
        progress("Weighing the wording", 0.0)
        weights = _weights(offsets, runs, len(holders), pages, keys)
        everything, squares = np.arange(len(counts)), weights**2
        totals = _shared(everything, everything, offsets, runs, squares)[0]
        return cls(
            counts > 0,
            digests,
            keys.offsets,
            keys.values,
            offsets,
            runs,
            squares,
            totals,
            unread=unread,
        )

    @cached_property
    def telling(self) -> Flags:
        return np.diff(self.offsets) >= ENOUGH

    def score(self, first: Ints, second: Ints) -> Floats:
        pairs = first.astype(np.int64), second.astype(np.int64)
        weight, count = _shared(*pairs, self.offsets, self.runs, self.squares)
        cosine = weight / np.sqrt(self.totals[first] * self.totals[second]).clip(1e-9)
        return np.asarray(cosine * np.minimum(count / ENOUGH, 1)).round(9)


def lacks(dataset: Dataset) -> str | None:
    return None if can_have_words(dataset) else "boxes with text, or page images"


def compare(dataset: Dataset, grouping: Grouping, first: int, second: int) -> Comparison:
    lines = [_lines(dataset, page) for page in (first, second)]
    sizes, found = _runs_of(pa.array(lines[0] + lines[1], pa.string()))
    middle = len(lines[0])
    runs = list(
        zip(np.split(sizes, [middle]), np.split(found, [sizes[:middle].sum()]), strict=True)
    )
    sides = []
    for own, (counts, hashes), (_, others) in zip(lines, runs, runs[::-1], strict=True):
        found = sum_rows(offsets_of(counts), np.isin(hashes, others).astype(np.int64))
        shared = (counts > 0) & (found >= _SHARED_LINE * counts)
        differing = (counts > 0) & ~shared
        sides.append(Evidence(shared, differing, _distinct(own, differing)))
    reason = (
        f"{sides[0].shared.sum():,} of the first page's "
        f"{(sides[0].shared | sides[0].differing).sum():,} lines are on the second, and "
        f"{sides[1].shared.sum():,} of its {(sides[1].shared | sides[1].differing).sum():,} "
        "on the first"
    )
    both = _distinct(lines[0], sides[0].shared)
    for side, page in enumerate((first, second)):
        if not _has_lines_in_boxes(dataset, page):
            no_boxes = np.zeros(dataset.box_counts[page], bool)
            sides[side] = replace(sides[side], shared=no_boxes, differing=no_boxes)
    similarity = LetterRuns.of(dataset).score(np.array([first]), np.array([second]))[0]
    return Comparison(float(similarity), reason, sides[0], sides[1], both)


def _distinct(lines: list[str], chosen: Flags) -> tuple[str, ...]:
    return tuple(dict.fromkeys(lines[line].strip(" .") for line in np.flatnonzero(chosen)))


def _has_lines_in_boxes(dataset: Dataset, page: int) -> bool:
    table = word_table(dataset)
    return bool((table.boxes[table.rows(page)] >= 0).any())


def _lines(dataset: Dataset, page: int) -> list[str]:
    """One for each box, if the page's words are its boxes'."""
    if dataset.boxes.texts is None or not _has_lines_in_boxes(dataset, page):
        return list(_printed_lines(dataset)[page].as_py())
    rows = dataset.boxes.rows(page)
    pairs = zip(dataset.boxes.texts[rows].to_pylist(), value_boxes(dataset, rows), strict=True)
    return ["" if is_value else text or "" for text, is_value in pairs]


def _printed_lines(dataset: Dataset) -> pa.Array:
    """Each page's list of lines, without the words that the annotations call values."""

    def work() -> pa.Array:
        table = word_table(dataset)
        return table.lines(dataset.page_sizes, ~np.append(value_boxes(dataset), False)[table.boxes])

    return _LINES.get(dataset.fingerprint, work)


def _runs_of(texts: pa.Array) -> tuple[Ints, Ints]:
    """How many distinct runs each text has, and their hashes. No run crosses a line's end."""
    lines = pc.split_pattern_regex(texts, r"[\r\n]+")
    letters = pc.utf8_lower(pc.utf8_normalize(lines.flatten(), "NFKD"))
    # Accents are dropped and look-alikes merged, as OCR confuses them. Numbers are mostly values.
    for pattern, replacement in (
        (r"[\x{300}-\x{36f}]", ""),
        (r"(\pL)0|0(\pL)", r"\1o\2"),
        (r"(\pL)1|1(\pL)|i", r"\1l\2"),
        (r"\pN+", " "),
    ):
        letters = pc.replace_substring_regex(letters, pattern, replacement)
    words, starts = mend(plain_words(letters)), lines.offsets.to_numpy().astype(np.int64)
    parts = []
    for text in range(0, len(starts), _TEXTS_AT_ONCE):
        own = starts[text : text + _TEXTS_AT_ONCE + 1]
        padded = [f" {line} " for line in words[own[0] : own[-1]].to_pylist()]
        parts.append(_hash_runs(own - own[0], *code_points(padded)))
    counts, hashes = map(np.concatenate, zip(*parts, strict=True))
    return counts, hashes


def _weights(offsets: Ints, runs: Ints, count: int, pages: Ints, keys: Keys) -> Floats:
    nearest = Index(keys, pages).nearest(len(pages))
    holders, repeats = _repeats(
        pages, np.where(nearest >= 0, pages[nearest], -1), offsets, runs, count
    )
    rarity = (np.log((len(pages) + _RARE) / holders) / np.log(_RARE)).clip(0, 1)
    return np.asarray(_LEAST_WEIGHT + (1 - _LEAST_WEIGHT) * rarity * (repeats / holders) ** 2)


@kernel
def _hash_runs(text_lines: Ints, line_starts: Ints, codes: Ints) -> tuple[Ints, Ints]:
    counts, hashes, made = (
        np.zeros(len(text_lines) - 1, np.int64),
        np.empty(len(codes), np.int32),
        0,
    )
    for text in range(len(counts)):
        begin = made
        for line in range(text_lines[text], text_lines[text + 1]):
            for start in range(line_starts[line], line_starts[line + 1] - _RUN + 1):
                value = 0
                for place in range(start, start + _RUN):
                    value = (value + codes[place]) * 0x2545F4914F6CDD1D
                hashes[made] = value >> 40 & (1 << _BITS) - 1
                made += 1
        distinct = np.unique(hashes[begin:made])
        counts[text], made = len(distinct), begin + len(distinct)
        hashes[begin:made] = distinct
    return counts, hashes[:made].copy()


@kernel
def _repeats(
    pages: Ints, nearest: Ints, offsets: Ints, runs: Ints, count: int
) -> tuple[Ints, Ints]:
    """For each run, the pages that have it, and how many of their neighbours have it too."""
    holders, repeats = np.zeros(count, np.int64), np.zeros(count, np.int64)
    marks = np.full(count, -1, np.int64)
    for row in range(len(pages)):
        if nearest[row] >= 0:
            for place in range(offsets[nearest[row]], offsets[nearest[row] + 1]):
                marks[runs[place]] = row
        for place in range(offsets[pages[row]], offsets[pages[row] + 1]):
            holders[runs[place]] += 1
            repeats[runs[place]] += marks[runs[place]] == row
    return holders, repeats


@kernel
def _shared(
    first: Ints, second: Ints, offsets: Ints, runs: Ints, squares: Floats
) -> tuple[Floats, Ints]:
    weights, counts = np.zeros(len(first)), np.zeros(len(first), np.int64)
    for pair in range(len(first)):
        i, i_end = offsets[first[pair]], offsets[first[pair] + 1]
        j, j_end = offsets[second[pair]], offsets[second[pair] + 1]
        weight, count = 0.0, 0
        while i < i_end and j < j_end:
            left, right = runs[i], runs[j]
            weight += squares[left] * (left == right)
            count += left == right
            i += left <= right
            j += right <= left
        weights[pair], counts[pair] = weight, count
    return weights, counts


SIGNAL = searched_signal(
    LetterRuns,
    name="text",
    default_tau=0.85,
    subject="wording",
    pages="{} with text",
    blind_spot="The text signal compares printed wording alone. It misses a translated form, and "
    "a page with few printed words",
    lacks=lacks,
    reads_words=True,
    compare=compare,
)
