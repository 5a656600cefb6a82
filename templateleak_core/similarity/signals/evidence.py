"""The kinds of evidence that a data set's pages have, gathered once for the combined signal."""

from dataclasses import dataclass
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np

from templateleak_core._runtime.arrays import Flags, Ints
from templateleak_core._runtime.cache import Memory
from templateleak_core._runtime.progress import Progress, silent
from templateleak_core.datasets.dataset import Dataset
from templateleak_core.datasets.words.page import Source
from templateleak_core.datasets.words.reading import can_have_words, pictures_left_out
from templateleak_core.similarity.matching.sets import TokenSets
from templateleak_core.similarity.settings import DEFAULT_BINS
from templateleak_core.similarity.signals import (
    aligned,
    business,
    headings,
    image,
    layout,
    questions,
    wording,
)
from templateleak_core.similarity.signals.aligned import Geometry, MirroredGeometry
from templateleak_core.similarity.signals.blank_forms import BlankForms
from templateleak_core.similarity.signals.copies import same_file
from templateleak_core.similarity.signals.features import Features
from templateleak_core.similarity.signals.image import Thumbnails
from templateleak_core.similarity.signals.spelling import worded_boxes
from templateleak_core.similarity.signals.text import LetterRuns
from templateleak_core.similarity.signals.wording import FixedWording

_FULL_PAGE = 25
"""Annotations with fewer tokens may hold only a few values, and then cannot overrule the boxes."""
_LONG_DOCUMENT, _MOST_FLIPPED = 4, 20_000
_HELD: WeakKeyDictionary[Dataset, Memory["Parts"]] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class Parts:
    """A part is None where no page has it, or where it could add nothing."""

    wording: FixedWording | None
    pictures: Thumbnails | None
    boxes: Geometry | None
    flipped_boxes: MirroredGeometry | None
    """For pages with no picture, on which only the boxes can show a flipped copy."""
    layouts: TokenSets | None
    text: LetterRuns | None
    blank_forms: BlankForms | None
    businesses: Ints | None
    """A number for each page's company name, or -1."""
    has_questions: bool
    outlined: Flags
    """The pages of long documents that are also compared by their headings."""
    same_file: Ints
    """A number that pages share if they are one file or one source picture, or -1."""
    box_counts: Ints
    in_training: Flags
    """The pages of the training split, or of the first split if none has that name."""
    sources: Ints
    read: Flags
    """The pages whose wording is known well enough to overrule their boxes."""
    transcribed: Flags
    """Those of them whose boxes only frame their words, and so add nothing."""

    @property
    def searched(self) -> list[Features]:
        return [part for part in (self.wording, self.pictures, self.boxes, self.text) if part]

    @cached_property
    def inked(self) -> Flags:
        if self.pictures is None:
            return np.zeros(len(self.sources), bool)
        return np.asarray(self.pictures.comparable & (self.sources != Source.BLANK))

    @cached_property
    def comparable(self) -> Flags:
        """A page that could not be read can be shown to be a copy, but never to be new.

        It counts if it matches a page that was read, or one across the border of training. Two
        unread test pages that match each other have still not been compared with anything.
        """
        unread = np.isin(self.sources, list(wording.unread_sources(self.sources)))
        worded = self.wording.comparable if self.wording else False
        # A few boxes say too little to stand in for a picture that should have been read.
        enough = (
            (self.box_counts >= aligned.ENOUGH - 1) | ~unread | (self.sources == Source.LEFT_OUT)
        )
        found = (self.has_boxes & enough) | self.outlined | (~unread & (self.inked | worded))
        if self.businesses is not None:
            found |= self.businesses >= 0
        doubtful, vouched = unread & ~found, found.copy()
        if not doubtful.any():
            return np.asarray(found)
        for groups in (self.same_file, *([self.layouts.page_sets] if self.layouts else [])):
            for side in (self.in_training, ~self.in_training):
                trusted = groups[(found | ~side) & (groups >= 0)]
                vouched |= doubtful & side & np.isin(groups, trusted)
        for part, signal in ((self.pictures, image.SIGNAL), (self.wording, wording.SIGNAL)):
            if part:
                own, other = part.matches_of(
                    doubtful, self.in_training.astype(np.int64), signal.default_tau
                )
                across = self.in_training[own] != self.in_training[other]
                vouched[own[across | found[other]]] = vouched[other[across]] = True
        return np.asarray(vouched)

    @cached_property
    def has_boxes(self) -> Flags:
        return self.box_counts > 0


def parts_of(dataset: Dataset, cache: bool = False, progress: Progress = silent) -> Parts:
    """Held for as long as the data set is."""
    return _HELD.setdefault(dataset, Memory(1)).get("", lambda: _gather(dataset, cache, progress))


def _gather(dataset: Dataset, cache: bool, progress: Progress) -> Parts:
    nowhere, has_boxes = np.zeros(len(dataset), bool), dataset.box_counts > 0
    words = FixedWording.of(dataset, cache, progress) if can_have_words(dataset) else None
    sources = words.sources if words else np.zeros(len(dataset), np.int8)
    words = words if words and words.comparable.any() else None
    read, transcribed, blank = nowhere, nowhere, None
    if words:
        annotated = sources == Source.ANNOTATIONS
        read = words.telling & np.isin(sources, [Source.TEXT_LAYER, Source.OCR])
        read |= annotated & (np.diff(words.offsets) >= _FULL_PAGE)
        with_text = np.diff(np.append(0, np.cumsum(worded_boxes(dataset)))[dataset.boxes.offsets])
        transcribed = read & annotated & (2 * with_text > dataset.box_counts)
        blank = BlankForms.find(dataset, cache, progress)
        blank = blank if blank.pages.any() else None
    by_boxes = bool((has_boxes & ~transcribed).any())
    pictured = dataset.has_pictures and not pictures_left_out(dataset)
    bare = has_boxes & (sources == Source.NONE)
    flippable = bare.any() and has_boxes.sum() <= _MOST_FLIPPED
    return Parts(
        wording=words,
        pictures=Thumbnails.of(dataset, cache, progress) if pictured else None,
        boxes=Geometry.of(dataset, cache, progress) if by_boxes or blank else None,
        flipped_boxes=MirroredGeometry.of(dataset, cache, progress) if flippable else None,
        layouts=layout.token_sets(dataset, DEFAULT_BINS) if by_boxes else None,
        text=LetterRuns.of(dataset, cache, progress) if blank else None,
        blank_forms=blank,
        businesses=business.companies(dataset),
        has_questions=questions.lacks(dataset) is None,
        outlined=_outlined(dataset, sources, cache, progress),
        same_file=same_file(dataset),
        box_counts=dataset.box_counts,
        in_training=dataset.page_splits
        == (dataset.splits.index("train") if "train" in dataset.splits else 0),
        sources=sources,
        read=read,
        transcribed=transcribed,
    )


def _outlined(dataset: Dataset, sources: Ints, cache: bool, progress: Progress) -> Flags:
    """Headings are looked for where the documents are mostly long, typed, and without fields."""
    long = (np.diff(dataset.file_starts) >= _LONG_DOCUMENT)[dataset.page_files]
    typed = long & (sources == Source.TEXT_LAYER)
    listed = dataset.page_reader.title_files is not None
    if headings.lacks(dataset) or not (listed or (headings.suits(dataset) and typed.mean() > 0.75)):
        return np.zeros(len(dataset), bool)
    headings.prepare(dataset, cache, progress)
    return np.asarray(
        (long | listed) & (headings.page_groups(dataset) >= 0) & (sources != Source.BLANK)
    )
