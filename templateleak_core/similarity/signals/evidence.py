"""The kinds of evidence that a data set's pages have, gathered once for the combined signal."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from templateleak_core._runtime.arrays import Flags, Ints
from templateleak_core._runtime.cache import kept_with
from templateleak_core._runtime.messages import Progress, silent
from templateleak_core.datasets.dataset import Dataset
from templateleak_core.datasets.words.page import Source
from templateleak_core.datasets.words.reading import (
    can_have_words,
    pictures_left_out,
    unread_causes,
)
from templateleak_core.datasets.words.stored import StoredPages
from templateleak_core.similarity.matching.sets import TokenSets
from templateleak_core.similarity.settings import DEFAULT_BINS, Grouping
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
from templateleak_core.similarity.signals.box_roles import boxes_with_text
from templateleak_core.similarity.signals.copies import same_file, same_text
from templateleak_core.similarity.signals.features import Features, sum_rows
from templateleak_core.similarity.signals.fixed_wording import FixedWording
from templateleak_core.similarity.signals.image import Thumbnails
from templateleak_core.similarity.signals.text import ENOUGH_RUNS, LetterRuns

_FULL_PAGE_TOKENS = 25
"""Annotations with fewer tokens may hold only a few values, and then cannot overrule the boxes."""
LETTERS_ALONE = 0.65
"""The text signal's threshold for plain text, where the order of the words cannot be compared."""
_LONG_DOCUMENT, _MOST_FLIPPED = 4, 20_000


@dataclass(frozen=True, eq=False)
class DatasetEvidence:
    """Each kind of evidence, or None where no page has it or it could add nothing."""

    wording: FixedWording | None
    pictures: Thumbnails | None
    boxes: Geometry | None
    flipped_boxes: MirroredGeometry | None
    """Gathered if some pages have no picture, so that only their boxes can show a flipped copy."""
    layouts: TokenSets | None
    text: LetterRuns | None
    blank_forms: BlankForms | None
    companies: Ints | None
    """A number for each page's company name, or -1."""
    has_questions: bool
    has_headings: Flags
    """The pages of long documents that are also compared by their headings."""
    same_file: Ints
    """A label that pages share if they have one file, one source picture or one text, or -1."""
    box_counts: Ints
    in_training: Flags
    """The pages of the training split, or of the first split if none has that name."""
    sources: Ints
    """The `Source` of each page's words."""
    wording_known: Flags
    """The pages whose wording is known well enough to overrule their boxes."""
    boxes_are_words: Flags
    """The pages with known wording whose boxes only frame their words, and so add nothing."""
    unread: Ints
    """The pages whose words, picture or headings could not be read."""

    @property
    def features(self) -> list[Features]:
        """The kinds of evidence whose keys are searched for candidate pairs."""
        return [kind for kind in (self.wording, self.pictures, self.boxes, self.text) if kind]

    @cached_property
    def has_ink(self) -> Flags:
        if self.pictures is None:
            return np.zeros(len(self.sources), bool)
        return np.asarray(self.pictures.comparable & (self.sources != Source.BLANK))

    @cached_property
    def comparable(self) -> Flags:
        """The pages that are compared. An unread page can be shown to be a copy, but never new.

        It counts if it matches a page that was read, or if just one of the two is in training. Two
        unread test pages that match each other have still not been compared with anything.
        """
        unread = np.isin(self.sources, list(unread_causes(self.sources)))
        has_words = self.wording.comparable if self.wording else False
        if self.text and self.is_plain_text.any():
            long_enough = np.diff(self.text.offsets) >= LETTERS_ALONE * ENOUGH_RUNS
            unread |= self.is_plain_text & ~long_enough
            has_words = has_words | (self.is_plain_text & long_enough)
        # A few boxes say too little to stand in for a picture that should have been read.
        boxes_suffice = self.box_counts >= aligned.ENOUGH_BOXES - 1
        boxes_suffice |= ~unread | (self.sources == Source.LEFT_OUT)
        found = (self.has_boxes & boxes_suffice) | self.has_headings
        found |= ~unread & (self.has_ink | has_words)
        if self.companies is not None:
            found |= self.companies >= 0
        doubtful, compared = unread & ~found, found.copy()
        if not doubtful.any():
            return found
        for groups in (self.same_file, *([self.layouts.page_sets] if self.layouts else [])):
            for side in (self.in_training, ~self.in_training):
                trusted = groups[(found | ~side) & (groups >= 0)]
                compared |= doubtful & side & np.isin(groups, trusted)
        sides = self.in_training.astype(np.int64)
        for features, signal in ((self.pictures, image.SIGNAL), (self.wording, wording.SIGNAL)):
            if features:
                pages, others = features.matches_of(doubtful, sides, signal.default_tau)
                across = sides[pages] != sides[others]
                compared[pages[across | found[others]]] = compared[others[across]] = True
        return compared

    @cached_property
    def is_plain_text(self) -> Flags:
        return np.asarray(self.sources == Source.PLAIN_TEXT)

    @cached_property
    def has_boxes(self) -> Flags:
        return self.box_counts > 0


def evidence_of(
    dataset: Dataset, cache: bool = False, progress: Progress = silent
) -> DatasetEvidence:
    """Return the evidence, which is gathered once and kept for as long as the data set."""
    return kept_with(dataset, DatasetEvidence, lambda: _gather(dataset, cache, progress))


def _gather(dataset: Dataset, cache: bool, progress: Progress) -> DatasetEvidence:
    nowhere, has_boxes = np.zeros(len(dataset), bool), dataset.box_counts > 0
    words = FixedWording.of(dataset, cache, progress) if can_have_words(dataset) else None
    sources = words.sources if words else np.zeros(len(dataset), np.int8)
    words = words if words and words.comparable.any() else None
    wording_known, boxes_are_words, blank = nowhere, nowhere, None
    if words:
        annotated = sources == Source.ANNOTATIONS
        wording_known = words.has_enough_words & np.isin(sources, [Source.TEXT_LAYER, Source.OCR])
        wording_known |= annotated & (np.diff(words.offsets) >= _FULL_PAGE_TOKENS)
        with_text = sum_rows(dataset.boxes.offsets, boxes_with_text(dataset))
        boxes_are_words = wording_known & annotated & (2 * with_text > dataset.box_counts)
        blank = BlankForms.find(dataset, cache, progress)
        blank = blank if blank.pages.any() else None
    is_plain = sources == Source.PLAIN_TEXT
    by_boxes = bool((has_boxes & ~boxes_are_words).any())
    pictured = dataset.has_pictures and not pictures_left_out(dataset)
    flippable = bool(
        (has_boxes & (sources == Source.NONE)).any() and has_boxes.sum() <= _MOST_FLIPPED
    )
    if isinstance(dataset, StoredPages) and dataset.queries is not None:
        flippable = False  # The search of a large index brings in no flipped page.
    training = dataset.splits.index("train") if "train" in dataset.splits else 0
    pictures = Thumbnails.of(dataset, cache, progress) if pictured else None
    has_headings, unread = _pages_with_headings(dataset, sources, cache, progress)
    unread = np.union1d(unread, np.flatnonzero(sources == Source.FAILED))
    return DatasetEvidence(
        wording=words,
        pictures=pictures,
        boxes=Geometry.of(dataset, cache, progress) if by_boxes or blank else None,
        flipped_boxes=MirroredGeometry.of(dataset, cache, progress) if flippable else None,
        layouts=layout.token_sets(dataset, DEFAULT_BINS) if by_boxes else None,
        text=LetterRuns.of(dataset, cache, progress) if blank or is_plain.any() else None,
        blank_forms=blank,
        companies=business.companies(dataset),
        has_questions=questions.missing_input(dataset) is None,
        has_headings=has_headings,
        same_file=_same_file_or_text(dataset, is_plain),
        box_counts=dataset.box_counts,
        in_training=dataset.page_splits == training,
        sources=sources,
        wording_known=wording_known,
        boxes_are_words=boxes_are_words,
        unread=np.union1d(unread, pictures.unread) if pictures else unread,
    )


def _same_file_or_text(dataset: Dataset, is_plain: Flags) -> Ints:
    files = same_file(dataset)
    if not is_plain.any():
        return files
    texts = same_text(dataset)
    return np.where(texts >= 0, files.max() + 1 + texts, files)


def _pages_with_headings(
    dataset: Dataset, sources: Ints, cache: bool, progress: Progress
) -> tuple[Flags, Ints]:
    """Flag the pages to compare by headings, if most documents are long, typed and not forms.

    Also returns the pages whose headings could not be read.
    """
    long = (np.diff(dataset.file_starts) >= _LONG_DOCUMENT)[dataset.page_files]
    typed = long & (sources == Source.TEXT_LAYER)
    listed = dataset.title_files is not None
    suited = listed or (typed.mean() > 0.75 and headings.suits(dataset))
    if headings.missing_input(dataset) or not suited:
        return np.zeros(len(dataset), bool), np.zeros(0, np.int64)
    unread = headings.prepare(dataset, cache, progress)
    comparable = headings.comparable(dataset, Grouping())
    return (long | listed) & comparable & ~np.isin(sources, [Source.BLANK, Source.FAILED]), unread
