"""Field values: when two are equal, and where one stands among a page's words."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import NamedTuple

import numpy as np
from rapidfuzz import fuzz

from templateleak_core._runtime.arrays import Floats, Ints
from templateleak_core.datasets.dataset import Dataset
from templateleak_core.datasets.words.reading import all_words

# MERGED: A page's words, as an extractor takes them: in its file's order, or else as they are
# MERGED: read.

_JOINTS = re.compile(r"(?<=[^\d\s]:)(?=\S)|(?<=[^\W\d_]|[$€£¥])(?=\d)")
"""Where a value can begin inside a word, as in `DATE:25/12/2018` and `RM9.00`."""

_Word = tuple[str, Sequence[float], bool]


@dataclass(frozen=True, eq=False)
class Words:
    """Blank words are left out."""

    texts: list[str]
    corners: Floats
    """(words, 4): left, top, right and bottom, in fractions of the page."""
    owners: Ints
    """Each word's box, counted within the page, or -1."""
    spaced: list[bool]
    """Whether a space comes before it."""
    places: Ints
    """Each word's place among the file's words, blank ones included."""
    stated: int
    """How many those are."""

    def __len__(self) -> int:
        return len(self.texts)

    def text(self, words: Sequence[int]) -> str:
        return "".join(" " * self.spaced[word] + self.texts[word] for word in words).strip()


def page_words(dataset: Dataset, page: int, *, fine: bool = False) -> Words:
    """Those of its annotations; or if they have none, of its text layer or OCR."""
    annotated = box_words(dataset, page, fine=fine)
    if annotated.stated:
        return annotated
    (read,) = all_words(dataset, [page])
    cut = [(word, *piece) for word, text in enumerate(read.texts) for piece in _cut(text, fine)]
    frames = read.corners[[word for word, *_ in cut]]
    within = np.array([place for _, _, place, _ in cut]).reshape(-1, 4)
    return Words(
        [text for _, text, _, _ in cut],
        np.tile(frames[:, :2], 2) + within * np.tile(frames[:, 2:] - frames[:, :2], 2),
        np.full(len(cut), -1),
        [spaced for *_, spaced in cut],
        np.arange(len(cut)),
        len(cut),
    )


def box_words(dataset: Dataset, page: int, *, fine: bool = False) -> Words:
    """A box that lists no words is cut at its spaces, and if `fine`, where a value can begin."""
    boxes, rows = dataset.boxes, dataset.boxes.rows(page)
    texts, listed = (
        [None] * (rows.stop - rows.start) if column is None else column[rows].to_pylist()
        for column in (boxes.texts, boxes.words)
    )
    found: list[_Word] = []
    owned: list[int] = []
    for box, (text, own) in enumerate(zip(texts, listed, strict=True)):
        found += [(w["text"], w["place"], True) for w in own] if own else _cut(text or "", fine)
        owned += [box] * (len(found) - len(owned))
    places = np.flatnonzero([bool(text) for text, _, _ in found])
    kept, owners = [found[place] for place in places], np.array(owned, np.int64)[places]
    frames = dataset.page_boxes(page)[owners]
    within = np.nan_to_num(np.array([place for _, place, _ in kept]).reshape(-1, 4))
    corners = np.tile(frames[:, :2], 2) + within * np.tile(frames[:, 2:], 2)
    return Words(
        [text for text, _, _ in kept],
        corners.clip(0, 1),
        owners,
        [spaced for _, _, spaced in kept],
        places,
        len(found),
    )


def _cut(text: str, fine: bool) -> Iterator[_Word]:
    """Every letter is taken to be as wide as the next."""
    for word in re.finditer(r"\S+", text):
        start = word.start()
        for piece in _JOINTS.split(word[0]) if fine else [word[0]]:
            end = start + len(piece)
            yield piece, (start / len(text), 0, end / len(text), 1), start == word.start()
            start = end


_CLOSE, _LONG_ENOUGH = 85, 10
"""A value of that many characters may be found at that Levenshtein ratio, out of 100."""


class Alignment(NamedTuple):
    places: list[range]
    """Runs of words; none if the value is not on the page."""
    exact: bool
    """Whether they spell the value, spaces aside."""


def normalised(value: str) -> str:
    """Unicode NFKC, in one case, with each run of white space as one space."""
    return " ".join(unicodedata.normalize("NFKC", value).casefold().split())


def align(value: str, words: Words) -> Alignment:
    """Every run of whole words that spells the value; or else the closest, for a long value."""
    wanted, pieces = _squeezed(value), list(map(_squeezed, words.texts))
    text, edges = "".join(pieces), [0, *accumulate(map(len, pieces))]
    ends = {edge: word for word, edge in enumerate(edges)}
    places = [
        range(word, ends[edge + len(wanted)])
        for word, edge in enumerate(edges)
        if wanted and text.startswith(wanted, edge) and edge + len(wanted) in ends
    ]
    if places or not wanted or not text:
        return Alignment(places, bool(places))
    if len(wanted) >= _LONG_ENOUGH and (near := fuzz.partial_ratio_alignment(wanted, text)):
        first, last = (
            int(np.abs(np.subtract(edges, at)).argmin()) for at in (near.dest_start, near.dest_end)
        )
        runs = [
            range(start, end)
            for start in range(max(first - 1, 0), first + 2)
            for end in range(max(last - 1, start + 1), min(last + 2, len(edges)))
        ]
        ratios = [fuzz.ratio(wanted, text[edges[run.start] : edges[run.stop]]) for run in runs]
        if max(ratios, default=0) >= _CLOSE:
            return Alignment([runs[int(np.argmax(ratios))]], False)
    return Alignment([], False)


def _squeezed(text: str) -> str:
    return normalised(text).replace(" ", "")
