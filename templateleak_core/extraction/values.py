"""Field values: when two are equal, and where one stands among a page's words."""

import unicodedata
from itertools import accumulate
from typing import NamedTuple

import numpy as np
from rapidfuzz import fuzz

from templateleak_core.extraction.words import Words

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
