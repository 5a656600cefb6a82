"""The `questions` signal: |A ∩ B| / max(|A|, |B|) of forms' questions, after Laatiri et al."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from templateleak_core._runtime.arrays import Flags, Floats, Ints, offsets_of
from templateleak_core._runtime.cache import MemoryCache
from templateleak_core._runtime.messages import Progress, counted
from templateleak_core.datasets.dataset import Dataset
from templateleak_core.similarity.matching.matches import Collect, Matches
from templateleak_core.similarity.matching.sets import TokenSets, build_sets
from templateleak_core.similarity.settings import Grouping
from templateleak_core.similarity.signals.base import Comparison, Highlights, Signal
from templateleak_core.similarity.signals.box_roles import (
    QUESTION_CLASSES,
    boxes_with_text,
    classes_named,
    pages_of,
)
from templateleak_core.similarity.signals.layout import match_sets
from templateleak_core.similarity.signals.spelling import plain_words


@dataclass(frozen=True)
class _Questions:
    codes: Ints
    """Each box's wording as a number, or -1 if it is no question."""
    sets: TokenSets


_QUESTIONS: MemoryCache[_Questions] = MemoryCache(3)


def missing_input(dataset: Dataset) -> str | None:
    return None if len(_question_boxes(dataset)) else "boxes of the class question, with their text"


def comparable(dataset: Dataset, grouping: Grouping) -> Flags:
    """Flag pages with boxes. One with no question counts, as in the paper, but matches nothing."""
    return dataset.box_counts > 0


def question_counts(dataset: Dataset) -> Ints:
    """Return the number of distinct questions on each page."""
    sets = _questions(dataset).sets
    return np.append(np.diff(sets.offsets), 0)[sets.page_sets]


def match(
    dataset: Dataset, grouping: Grouping, floor: float, collect: Collect, progress: Progress
) -> Matches:
    progress("Matching pages", 0.0)
    return match_sets(_questions(dataset).sets, grouping, floor, collect, progress)


def score(dataset: Dataset, grouping: Grouping, first: Ints, second: Ints) -> Floats:
    sets = _questions(dataset).sets
    a, b = sets.page_sets[first], sets.page_sets[second]
    both, scores = (a >= 0) & (b >= 0), np.zeros(len(first))
    scores[both] = sets.similarity(a[both], b[both])
    return scores


def compare(dataset: Dataset, grouping: Grouping, first: int, second: int) -> Comparison:
    codes, texts = _questions(dataset).codes, dataset.boxes.texts

    def wording(page: int) -> dict[int, str]:
        rows = dataset.boxes.rows(page)
        pairs = zip(codes[rows].tolist(), texts[rows].to_pylist() if texts else [], strict=False)
        return {code: text for code, text in pairs if code >= 0}

    def highlights(page: int, questions: dict[int, str]) -> Highlights:
        boxes = codes[dataset.boxes.rows(page)]
        unshared = tuple(text for code, text in questions.items() if code not in shared)
        in_both = np.isin(boxes, list(shared))
        return Highlights(in_both, (boxes >= 0) & ~in_both, unshared)

    a, b = wording(first), wording(second)
    shared = {code: text for code, text in a.items() if code in b}
    return Comparison(
        len(shared) / max(len(a), len(b), 1),
        f"{counted(len(shared), 'question')} shared, of {len(a):,} on the first page and "
        f"{len(b):,} on the second",
        highlights(first, a),
        highlights(second, b),
        tuple(shared.values()),
    )


def _question_boxes(dataset: Dataset) -> Ints:
    classes = classes_named(dataset, QUESTION_CLASSES)
    if not classes:
        return np.zeros(0, np.int64)
    return np.flatnonzero(np.isin(dataset.boxes.classes, classes) & boxes_with_text(dataset))


def _questions(dataset: Dataset) -> _Questions:
    def work() -> _Questions:
        boxes, texts = _question_boxes(dataset), dataset.boxes.texts
        words = plain_words(pa.array([], pa.string()) if texts is None else texts.take(boxes))
        codes = np.full(len(dataset.boxes.classes), -1)
        codes[boxes] = words.dictionary_encode().indices.to_numpy()
        codes[boxes[words.to_numpy(zero_copy_only=False) == ""]] = -1
        boxes = np.flatnonzero(codes >= 0)
        cells = np.unique(pages_of(dataset, boxes) << 32 | codes[boxes])
        offsets = offsets_of(np.bincount(cells >> 32, minlength=len(dataset)))
        return _Questions(codes, replace(build_sets(offsets, cells & 0xFFFFFFFF), by_larger=True))

    return _QUESTIONS.get(dataset.fingerprint, work)


SIGNAL = Signal(
    name="questions",
    version=1,
    default_tau=0.7,
    floor=0.5,
    compared_noun="questions",
    blind_spot="The questions signal matches whole questions, word for word. It misses copies of a "
    "form whose questions were transcribed or divided differently",
    missing_input=missing_input,
    comparable=comparable,
    match=match,
    score=score,
    compare=compare,
    has_minhash=True,
)
