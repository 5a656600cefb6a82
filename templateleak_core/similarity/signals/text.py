"""The `text` signal: the cosine of two pages' weighted runs of four letters, wherever they lie.

An OCR error that is not corrected spoils only the four runs that hold it. Two kinds of run are
weighted down: boilerplate, which most pages have, and filled-in values, which a page's closest
neighbour does not repeat.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from templateleak_core._runtime.arrays import Flags, Floats, Ints, offsets_of
from templateleak_core._runtime.cache import kept_with
from templateleak_core._runtime.compiled import kernel
from templateleak_core._runtime.messages import Progress
from templateleak_core.datasets.dataset import Dataset
from templateleak_core.datasets.words import from_files
from templateleak_core.datasets.words.page import Source
from templateleak_core.datasets.words.reading import missing_words, word_table
from templateleak_core.similarity.matching.candidates import Index, Keys
from templateleak_core.similarity.matching.minhash import band_keys
from templateleak_core.similarity.settings import Grouping
from templateleak_core.similarity.signals.base import Comparison, Highlights
from templateleak_core.similarity.signals.box_roles import printed_words, value_boxes
from templateleak_core.similarity.signals.features import (
    Features,
    features_signal,
    hash_rows,
    sum_rows,
)
from templateleak_core.similarity.signals.spelling import code_points, correct_lines, plain_words

ENOUGH_RUNS = 30
"""Fewer shared runs, as in "Page of" or "Total", count only in part."""
_RUN, _BITS = 4, 22
_LEAST_WEIGHT = 0.3
_RARE = 20
"""A run that is on at most one page in this many is not boilerplate at all."""
_SHARED_LINE = 0.6
_TEXTS_AT_ONCE = 4096


@dataclass(frozen=True, eq=False)
class LetterRuns(Features):
    VERSION, PAGE_SECONDS = 1 + from_files.VERSION, 0.005

    offsets: Ints
    runs: Ints
    """Each page's distinct runs, rising, as indexes into `squares`."""
    squares: Floats
    """Each run's squared weight."""
    totals: Floats
    """The sum of the squared weights on each page."""

    @classmethod
    def extract(cls, dataset: Dataset, cache: bool, progress: Progress) -> Self:
        table = word_table(dataset, cache, progress)
        texts = pc.binary_join(_printed_lines(dataset), pa.scalar("\n", pa.large_string()))
        unread = np.flatnonzero(table.sources == Source.FAILED)
        progress("Describing text", 0.0)
        counts, hashes = _runs_of(texts)
        offsets, frequencies = offsets_of(counts), np.bincount(hashes, minlength=1)
        runs = (np.cumsum(frequencies > 0, dtype=np.int32) - 1)[hashes]
        frequencies = frequencies[frequencies > 0]
        digests = sum_rows(offsets, hash_rows(np.arange(len(frequencies)))[runs])

        # Identical pages count once. A run that only one page has cannot lead to another.
        pages = np.unique(digests, return_index=True)[1]
        pages = pages[counts[pages] > 0]
        keys = band_keys(offsets, runs, frequencies > 1, progress)
        progress("Weighing the wording", 0.0)
        weights = _weights(offsets, runs, len(frequencies), pages, keys)
        everything, squares = np.arange(len(counts)), weights**2
        totals = _shared_runs(everything, everything, offsets, runs, squares)[0]
        common = counts > 0, digests, keys.offsets, keys.values
        return cls(*common, offsets, runs, squares, totals, unread=unread)

    def score(self, first: Ints, second: Ints) -> Floats:
        pairs = first.astype(np.int64), second.astype(np.int64)
        weight, count = _shared_runs(*pairs, self.offsets, self.runs, self.squares)
        cosine = weight / np.sqrt(self.totals[first] * self.totals[second]).clip(1e-9)
        return np.asarray(cosine * np.minimum(count / ENOUGH_RUNS, 1)).round(9)


def compare(dataset: Dataset, grouping: Grouping, first: int, second: int) -> Comparison:
    lines = [_lines(dataset, page) for page in (first, second)]
    sizes, found = _runs_of(pa.array(lines[0] + lines[1], pa.string()))
    middle = len(lines[0])
    counts, hashes = np.split(sizes, [middle]), np.split(found, [sizes[:middle].sum()])
    sides, shared_lines = [], []
    for side, page in enumerate((first, second)):
        on_other = np.isin(hashes[side], hashes[1 - side])
        repeated, compared = sum_rows(offsets_of(counts[side]), on_other), counts[side] > 0
        shared = compared & (repeated >= _SHARED_LINE * counts[side])
        differing = compared & ~shared
        shared_lines.append(shared)
        texts = _distinct(lines[side], differing)
        if _has_lines_in_boxes(dataset, page):
            sides.append(Highlights(shared, differing, texts))
        else:
            sides.append(Highlights.without_boxes(dataset, page, texts=texts))
    reason = (
        f"{shared_lines[0].sum():,} of the first page's {np.count_nonzero(counts[0]):,} lines are "
        f"on the second, and {shared_lines[1].sum():,} of its {np.count_nonzero(counts[1]):,} "
        "on the first"
    )
    similarity = LetterRuns.of(dataset).score_pair(first, second)
    return Comparison(similarity, reason, sides[0], sides[1], _distinct(lines[0], shared_lines[0]))


def _distinct(lines: list[str], chosen: Flags) -> tuple[str, ...]:
    return tuple(dict.fromkeys(lines[line].strip(" .") for line in np.flatnonzero(chosen)))


def _has_lines_in_boxes(dataset: Dataset, page: int) -> bool:
    table = word_table(dataset)
    return bool((table.boxes[table.rows(page)] >= 0).any())


def _lines(dataset: Dataset, page: int) -> list[str]:
    """Return the page's printed lines: one for each box, if its words come from its boxes."""
    if dataset.boxes.texts is None or not _has_lines_in_boxes(dataset, page):
        return list(_printed_lines(dataset)[page].as_py())
    rows = dataset.boxes.rows(page)
    pairs = zip(dataset.boxes.texts[rows].to_pylist(), value_boxes(dataset, rows), strict=True)
    return ["" if is_value else text or "" for text, is_value in pairs]


def _printed_lines(dataset: Dataset) -> pa.Array:
    """Return each page's list of lines, without the words that the annotations call values."""

    def work() -> pa.Array:
        table = word_table(dataset)
        return table.lines(dataset.page_sizes, printed_words(dataset, table))

    return kept_with(dataset, "printed lines", work)


def _runs_of(texts: pa.Array) -> tuple[Ints, Ints]:
    """Return each text's number of distinct runs, and their hashes. No run spans two lines."""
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
    words, starts = correct_lines(plain_words(letters)), lines.offsets.to_numpy().astype(np.int64)
    parts = []
    for text in range(0, len(starts), _TEXTS_AT_ONCE):
        bounds = starts[text : text + _TEXTS_AT_ONCE + 1]
        padded = [f" {line} " for line in words[bounds[0] : bounds[-1]].to_pylist()]
        parts.append(_hash_runs(bounds - bounds[0], *code_points(padded)))
    counts, hashes = map(np.concatenate, zip(*parts, strict=True))
    return counts, hashes


def _weights(offsets: Ints, runs: Ints, count: int, pages: Ints, keys: Keys) -> Floats:
    rows = Index(keys, pages).best(np.arange(len(pages)), 1)[:, 0]
    nearest = np.where(rows >= 0, pages[rows], -1)
    frequencies, repeats = _repeats(pages, nearest, offsets, runs, count)
    rarity = (np.log((len(pages) + _RARE) / frequencies) / np.log(_RARE)).clip(0, 1)
    return np.asarray(_LEAST_WEIGHT + (1 - _LEAST_WEIGHT) * rarity * (repeats / frequencies) ** 2)


@kernel
def _hash_runs(text_lines: Ints, line_starts: Ints, codes: Ints) -> tuple[Ints, Ints]:
    counts = np.zeros(len(text_lines) - 1, np.int64)
    hashes, made = np.empty(len(codes), np.int32), 0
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
    """Count the pages that have each run, and how many of their nearest neighbours have it too."""
    frequencies, repeats = np.zeros(count, np.int64), np.zeros(count, np.int64)
    marks = np.full(count, -1, np.int64)
    for row in range(len(pages)):
        if nearest[row] >= 0:
            for place in range(offsets[nearest[row]], offsets[nearest[row] + 1]):
                marks[runs[place]] = row
        for place in range(offsets[pages[row]], offsets[pages[row] + 1]):
            frequencies[runs[place]] += 1
            repeats[runs[place]] += marks[runs[place]] == row
    return frequencies, repeats


@kernel
def _shared_runs(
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


SIGNAL = features_signal(
    LetterRuns,
    name="text",
    default_tau=0.85,
    compared_noun="wording",
    pages_phrase="{} with text",
    blind_spot="The text signal compares printed wording alone. It misses a translated form, and "
    "a page with few printed words",
    missing_input=missing_words,
    reads_words=True,
    compare=compare,
)
