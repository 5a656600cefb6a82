"""A page's words as an extractor takes them, their tags, and where a field's value stands.

Tags are IOB: `B-DATE` begins an entity, `I-DATE` continues it, and `O` is outside any.
"""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import NamedTuple

import numpy as np
from rapidfuzz import fuzz

from templateleak_core._runtime.arrays import Floats, Ints
from templateleak_core.datasets.dataset import Dataset
from templateleak_core.datasets.words.reading import all_words

OUTSIDE = "O"
_TAG = re.compile(r"([BIESLU])[-_](.+)", re.IGNORECASE)
_VALUE_STARTS = re.compile(r"(?<=[^\d\s]:)(?=\S)|(?<=[^\W\d_]|[$€£¥])(?=\d)")
"""Where a value can begin inside a word, as in `DATE:25/12/2018` and `RM9.00`."""
_MIN_RATIO, _MIN_FUZZY_LENGTH = 85, 10
"""A long enough value matches words that reach this Levenshtein ratio, out of 100."""

_Word = tuple[str, Sequence[float], bool]
"""A word's text, its corners in fractions of its box, and whether a space comes before it."""


class Span(NamedTuple):
    label: str
    start: int
    end: int
    """The index one past the span's last word."""


def is_tag(tag: object) -> bool:
    return isinstance(tag, str) and (tag.upper() == OUTSIDE or bool(_TAG.fullmatch(tag)))


def tag_names(labels: Sequence[str]) -> list[str]:
    return [OUTSIDE, *(f"{prefix}-{label}" for label in labels for prefix in "BI")]


def tags_of(spans: Iterable[Span], length: int) -> list[str]:
    tags = [OUTSIDE] * length
    for label, start, end in spans:
        tags[start:end] = [f"B-{label}"] + [f"I-{label}"] * (end - start - 1)
    return tags


def spans_of(tags: Sequence[str]) -> list[Span]:
    """Read the entities out of tags, strictly: an `I` that follows no `B` of its label is none.

    The `E` and `S` of IOBES, and the `L` and `U` of BILOU, end the entity that they are in.
    """
    spans: list[Span] = []
    inside = None
    for place, (prefix, label) in enumerate(map(_prefix_and_label, tags)):
        if prefix in "BSU":
            spans.append(Span(label, place, place + 1))
        elif prefix in "IEL" and label == inside:
            spans[-1] = spans[-1]._replace(end=place + 1)
        inside = label if prefix == "B" or (prefix == "I" and label == inside) else None
    return spans


def likeliest_tags(log_probabilities: Floats, names: Sequence[str]) -> list[int]:
    """For (words, tags), find the best path in which each `I` continues an entity (Viterbi)."""
    parts = list(map(_prefix_and_label, names))
    allowed = [  # By previous tag and next tag. The last row is for the first word.
        [prefix not in "IEL" or (before in "BI" and previous == label) for prefix, label in parts]
        for before, previous in [*parts, (OUTSIDE, "")]
    ]
    costs = np.where(allowed, 0.0, -1e9)
    best, choices = costs[-1], []
    for row in log_probabilities:
        totals = (best + row)[:, None] + costs[:-1]
        choices.append(totals.argmax(axis=0))
        last, best = best + row, totals.max(axis=0)
    if not choices:
        return []
    path = [int(last.argmax())]
    for choice in reversed(choices[:-1]):
        path.append(int(choice[path[-1]]))
    return path[::-1]


def _prefix_and_label(tag: str) -> tuple[str, str]:
    found = _TAG.fullmatch(tag)
    return (found[1].upper(), found[2]) if found else (OUTSIDE, "")


@dataclass(frozen=True, eq=False)
class Words:
    """A page's words in order, with an entry in each list and array. Blank words are left out."""

    texts: list[str]
    corners: Floats
    """(words, 4): left, top, right and bottom, in fractions of the page."""
    boxes: Ints
    """Each word's box, counted within the page, or -1 for a word from a text layer or OCR."""
    space_before: list[bool]
    """False for a piece that was cut from the word before it."""
    positions: Ints
    """Each word's index among the file's words, blank ones included."""
    count_with_blanks: int

    def __len__(self) -> int:
        return len(self.texts)

    def text(self, words: Sequence[int]) -> str:
        return "".join(" " * self.space_before[word] + self.texts[word] for word in words).strip()


def page_words(dataset: Dataset, page: int, *, fine: bool = False) -> Words:
    """Return the words of a page's annotations, or if they have none, of its text layer or OCR."""
    annotated = box_words(dataset, page, fine=fine)
    if annotated.count_with_blanks:
        return annotated
    (read,) = all_words(dataset, [page])
    cut = [(word, *piece) for word, text in enumerate(read.texts) for piece in _split(text, fine)]
    frames = read.corners[[word for word, *_ in cut]]
    within = np.array([place for _, _, place, _ in cut]).reshape(-1, 4)
    return Words(
        [text for _, text, _, _ in cut],
        np.tile(frames[:, :2], 2) + within * np.tile(frames[:, 2:] - frames[:, :2], 2),
        np.full(len(cut), -1),
        [space_before for *_, space_before in cut],
        np.arange(len(cut)),
        len(cut),
    )


def box_words(dataset: Dataset, page: int, *, fine: bool = False) -> Words:
    """Return the words of a page's annotations.

    A box that lists no words is cut at its spaces, and if `fine`, also where a value can begin.
    """
    boxes, rows = dataset.boxes, dataset.boxes.rows(page)
    texts, listed = (
        [None] * (rows.stop - rows.start) if column is None else column[rows].to_pylist()
        for column in (boxes.texts, boxes.words)
    )
    found: list[_Word] = []
    box_of_word: list[int] = []
    for box, (text, words) in enumerate(zip(texts, listed, strict=True)):
        found += [(w["text"], w["place"], True) for w in words or ()] or _split(text or "", fine)
        box_of_word += [box] * (len(found) - len(box_of_word))
    positions = np.flatnonzero([bool(text) for text, _, _ in found])
    kept, word_boxes = [found[i] for i in positions], np.array(box_of_word, np.int64)[positions]
    frames = dataset.page_boxes(page)[word_boxes]
    within = np.nan_to_num(np.array([place for _, place, _ in kept]).reshape(-1, 4))
    corners = np.tile(frames[:, :2], 2) + within * np.tile(frames[:, 2:], 2)
    kept_texts, spaces = [text for text, _, _ in kept], [space for _, _, space in kept]
    return Words(kept_texts, corners.clip(0, 1), word_boxes, spaces, positions, len(found))


def _split(text: str, fine: bool) -> Iterator[_Word]:
    """Cut a line into words, placing each as if all letters were equally wide."""
    for word in re.finditer(r"\S+", text):
        start = word.start()
        for piece in _VALUE_STARTS.split(word[0]) if fine else [word[0]]:
            end = start + len(piece)
            yield piece, (start / len(text), 0, end / len(text), 1), start == word.start()
            start = end


class Alignment(NamedTuple):
    runs: list[range]
    """Each run of words that gives the value. Empty if the value is not on the page."""
    exact: bool
    """Whether the runs spell the value exactly, spaces aside."""


def normalised(value: str) -> str:
    """Return the form in which values are compared: NFKC, case folded, with single spaces."""
    return " ".join(unicodedata.normalize("NFKC", value).casefold().split())


def align(value: str, words: Words) -> Alignment:
    """Find every run of whole words that spells the value, or else a long value's closest run."""
    wanted, pieces = _without_spaces(value), list(map(_without_spaces, words.texts))
    text, edges = "".join(pieces), [0, *accumulate(map(len, pieces))]
    ends = {edge: word for word, edge in enumerate(edges)}
    runs = [
        range(word, ends[edge + len(wanted)])
        for word, edge in enumerate(edges)
        if wanted and text.startswith(wanted, edge) and edge + len(wanted) in ends
    ]
    if runs or not wanted or not text:
        return Alignment(runs, bool(runs))
    if len(wanted) >= _MIN_FUZZY_LENGTH and (near := fuzz.partial_ratio_alignment(wanted, text)):
        first, last = (
            int(np.abs(np.subtract(edges, at)).argmin()) for at in (near.dest_start, near.dest_end)
        )
        nearby = [
            range(start, end)
            for start in range(max(first - 1, 0), first + 2)
            for end in range(max(last - 1, start + 1), min(last + 2, len(edges)))
        ]
        ratios = [fuzz.ratio(wanted, text[edges[run.start] : edges[run.stop]]) for run in nearby]
        if max(ratios, default=0) >= _MIN_RATIO:
            return Alignment([nearby[int(np.argmax(ratios))]], False)
    return Alignment([], False)


def _without_spaces(text: str) -> str:
    return normalised(text).replace(" ", "")
