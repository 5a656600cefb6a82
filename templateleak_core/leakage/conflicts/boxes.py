"""Find the boxes that a page lacks, has alone, or gives another class than its siblings do."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from templateleak_core._runtime.arrays import Floats, Ints, offsets_of
from templateleak_core._runtime.messages import Progress
from templateleak_core.datasets.dataset import Dataset
from templateleak_core.leakage.conflicts.appearance import Appearance, Place
from templateleak_core.leakage.conflicts.conflict import (
    MISSING_BOX,
    OTHER_CLASS,
    Box,
    Conflict,
    certainty,
)
from templateleak_core.leakage.conflicts.pairing import PAIRED
from templateleak_core.leakage.conflicts.voting import (
    DEFENDERS_ALLOWED,
    BoxVoting,
    Sibling,
    Suspect,
)
from templateleak_core.leakage.result import Audit
from templateleak_core.leakage.templates.describing import spread
from templateleak_core.leakage.templates.vocabulary import squashed
from templateleak_core.similarity.matching.candidates import Index
from templateleak_core.similarity.signals.aligned import Geometry
from templateleak_core.similarity.signals.box_roles import transcribes
from templateleak_core.similarity.signals.copies import same_file
from templateleak_core.similarity.signals.features import hash_rows

_NEAREST, _MOST_SIBLINGS, _SHOWN = 8, 24, 3
_FEWEST_FOR_A_VALUE, _FEWEST_FOR_A_CLASS = 4, 3
"""The siblings needed to doubt a filled-in value with no picture, and a class that is absent."""
_COPY_SHARE = 0.9
_UNSEEN = 0.75
"""The certainty is multiplied by this where the box's place or contents could not be checked."""


def box_conflicts(
    audit: Audit, labels: Ints, copies: Ints, progress: Progress
) -> Iterator[Conflict]:
    """`labels` has each page's template, or -1 for a page that has no sibling or no labels.

    `copies` has one number for the copies of a page, or -1.
    """
    dataset, geometry = audit.dataset, Geometry.of(audit.dataset, audit.cached, progress)
    pages = np.flatnonzero(labels >= 0)
    pages = pages[np.argsort(labels[pages], kind="stable")]
    starts = offsets_of(np.bincount(labels[pages]))
    progress("Comparing labels", 0.0)
    nearest = np.append(pages, -1)[
        Index(geometry.page_keys, pages).best(np.arange(len(pages)), _NEAREST)
    ]
    # Pages with the very same boxes defend each other. A value's box is not in the digest.
    codes = hash_rows(labels[pages], geometry.digests[pages], _class_totals(dataset)[pages])
    originals = _augmented_from(dataset, geometry, copies)
    alike = pd.Series(originals[pages]).groupby(codes).transform("nunique").to_numpy()
    doubtful = alike <= 2
    if transcribes(dataset) and audit.signal.reads_words:
        doubtful &= copies[pages] >= 0  # Lines of text rightly differ on any other two pages.
    doubtful |= dataset.box_counts[pages] == 0
    judge, voting = _Judge(audit, progress), BoxVoting(dataset, geometry, originals)
    for row in np.flatnonzero(doubtful).tolist():
        progress("Comparing labels", row / len(pages))
        page, label = int(pages[row]), labels[pages[row]]
        near = [p for p in nearest[row].tolist() if p >= 0 and labels[p] == label]
        others = spread(pages[starts[label] : starts[label + 1]], _MOST_SIBLINGS)
        siblings = [p for p in dict.fromkeys(near + others) if p != page][:_MOST_SIBLINGS]
        voters, suspects = voting.vote(page, siblings)
        yield from filter(None, (judge.conflict(page, suspect) for suspect in suspects))
        if voters < min(2, len(siblings)):
            yield from judge.absent_classes(page, siblings)


def _augmented_from(dataset: Dataset, geometry: Geometry, copies: Ints) -> Ints:
    """Give the augmented copies of a picture one number, and every other page one of its own.

    Blurring or brightening leaves two copies with exactly the same boxes. Scanning again does not.
    """
    candidates = np.flatnonzero((copies >= 0) & ~dataset.pdf_pages)
    repeated = pd.Series(hash_rows(copies, geometry.digests)[candidates]).duplicated().to_numpy()
    augmented = np.isin(copies, copies[candidates[repeated]])
    return np.where(augmented, copies, -1 - np.arange(len(copies)))


def _class_totals(dataset: Dataset) -> Ints:
    """Return a checksum of each page's classes. Cubes keep 1 + 3 apart from 2 + 2."""
    return np.diff(offsets_of((dataset.boxes.classes + 1) ** 3)[dataset.boxes.offsets])


class _Judge:
    """Decides whether a box that the siblings vote against is a conflict, from what pages show."""

    def __init__(self, audit: Audit, progress: Progress) -> None:
        self._audit, self._dataset = audit, audit.dataset
        self._appearance = Appearance(audit.dataset, audit.templates.words(progress))
        self._files = same_file(audit.dataset)
        self._transcribes = transcribes(audit.dataset)

    def conflict(self, page: int, suspect: Suspect) -> Conflict | None:
        (nearest, nearest_box), names = suspect.against[0], self._dataset.classes
        one_file = self._files[page] >= 0 and self._files[page] == self._files[nearest.page]
        # Two copies of a file disagree in both directions, and that is reported once.
        reported = suspect.kind == MISSING_BOX or (
            suspect.kind == OTHER_CLASS and page > nearest.page
        )
        if len(suspect.against) < 2 and not (one_file and reported):
            return None
        box = _as_box(suspect.corners)
        places = [(s.page, self._place(s, k, suspect.corners)) for s, k in suspect.against[:_SHOWN]]
        if self._appearance.is_printed_differently((page, box), places):
            return None
        weight = 1.0 if suspect.kind == OTHER_CLASS else self._weight(page, suspect, places[0])
        if not weight:
            return None
        name = names[suspect.label]
        found, expected = ("", name) if suspect.kind == MISSING_BOX else (name, "")
        if suspect.kind == OTHER_CLASS:
            expected = names[nearest.classes[nearest_box]]
        # The more else differs, the likelier it is that the page is simply another one.
        alike = 1 - nearest.differences / (len(nearest.page_states) + len(nearest.states))
        return Conflict(
            page,
            suspect.kind,
            name,
            tuple(sibling.page for sibling, _ in suspect.against),
            certainty(len(suspect.against), suspect.defenders + suspect.abstentions)
            * alike
            * weight,
            found,
            expected,
            box,
            tuple(place for _, place in places),
        )

    def absent_classes(self, page: int, siblings: list[int]) -> Iterator[Conflict]:
        """For a page whose boxes lie like no sibling's: the classes that all but it have."""
        dataset, boxes = self._dataset, self._dataset.boxes
        classes = {p: boxes.classes[boxes.rows(p)].tolist() for p in (page, *siblings)}
        for label in sorted({c for p in siblings for c in classes[p]} - set(classes[page])):
            having = [p for p in siblings if label in classes[p]]
            lacking = len(siblings) - len(having)
            if len(having) < _FEWEST_FOR_A_CLASS or lacking > DEFENDERS_ALLOWED * len(siblings):
                continue
            shown = [dataset.page_boxes(p)[classes[p].index(label)] for p in having[:_SHOWN]]
            places: list[Box] = [tuple(box.tolist()) for box in shown]
            box, transform = None, self._audit.signal.align(dataset, page, having[0])
            if transform is not None:
                box = _as_box(_enclosing(places[0], transform))
                if self._appearance.is_empty((page, box), (having[0], places[0])):
                    continue
            name, confidence = dataset.classes[label], certainty(len(having), lacking) * _UNSEEN
            conflict = Conflict(page, MISSING_BOX, name, tuple(having), confidence, expected=name)
            yield replace(conflict, box=box, sibling_boxes=tuple(places))

    def _weight(self, page: int, suspect: Suspect, other: Place) -> float:
        """Return 0 if the page without the box may be rightly empty there, and else up to 1."""
        own, nearest = (page, _as_box(suspect.corners)), suspect.against[0][0]
        if self._transcribes and not self._is_copy(page, nearest):
            return 0
        is_missing = suspect.kind == MISSING_BOX
        lacking, having = (own, other) if is_missing else (other, own)
        holders = (
            [(s.page, k) for s, k in suspect.against] if is_missing else [(page, suspect.page_box)]
        )
        texts = {self._text(*holder) for holder in holders}
        there = squashed("".join(self._appearance.words_in(lacking)))
        if self._annotates(lacking[0], {text for text in texts if text in there}):
            return 0  # Its words are labelled there, in a box of another shape.
        if (empty := self._appearance.is_empty(lacking, having)) is not None:
            return float(not empty)
        is_fixed = texts == {""} or (is_missing and len(texts) == 1)
        if is_fixed or self._is_copy(page, nearest):
            return 1
        return _UNSEEN if is_missing and len(holders) >= _FEWEST_FOR_A_VALUE else 0

    def _annotates(self, page: int, texts: set[str]) -> bool:
        own = "".join(self._text(page, box) for box in range(self._dataset.box_counts[page]))
        return any(text and text in own for text in texts)

    def _is_copy(self, page: int, sibling: Sibling) -> bool:
        paired = np.flatnonzero(sibling.page_states == PAIRED).tolist()
        texts = [
            (self._text(page, k), self._text(sibling.page, sibling.partners[k])) for k in paired
        ]
        figures = [a == b for a, b in texts if any(map(str.isdigit, a + b))]
        return (
            all(figures)
            and sum(a == b for a, b in texts) >= _COPY_SHARE * len(sibling.page_states) - 1
        )

    def _text(self, page: int, box: int) -> str:
        boxes = self._dataset.boxes
        text = None if boxes.texts is None else boxes.texts[boxes.offsets[page] + box].as_py()
        return squashed(text or "")

    def _place(self, sibling: Sibling, box: int, corners: Floats) -> Box:
        """Return the sibling's own box, or else the place on it that `corners` marks."""
        if box >= 0:
            return tuple(self._dataset.page_boxes(sibling.page)[box].tolist())
        return _as_box(sibling.from_page(corners))


def _as_box(corners: Floats) -> Box:
    left, top, right, bottom = corners.clip(0, 1).tolist()
    return left, top, right - left, bottom - top


def _enclosing(box: Box, transform: Floats) -> Floats:
    """Return the corners of a box under a map that may turn or flip it."""
    left, top, width, height = box
    ends = np.array([[left, top, 1], [left + width, top + height, 1]]) @ transform[:2].T
    return np.concatenate([ends.min(axis=0), ends.max(axis=0)])
