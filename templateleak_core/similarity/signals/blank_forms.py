"""A stricter comparison for blank forms: pages whose fields are marked, and are empty.

Nothing on such a page is a filled-in value, so a few other words or boxes make it another form.
The scores of boxes, wording and text are averaged. A pair then loses twice what it falls short of
both pages' best matches, which separates close relatives that each have truer copies.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from templateleak_core._runtime import cache as disk
from templateleak_core._runtime.arrays import Flags, Floats, Ints
from templateleak_core._runtime.compiled import kernel
from templateleak_core._runtime.messages import Progress
from templateleak_core.datasets.dataset import Dataset
from templateleak_core.datasets.words.page import Source
from templateleak_core.datasets.words.reading import word_table
from templateleak_core.similarity.signals.aligned import Geometry
from templateleak_core.similarity.signals.box_roles import boxes_with_text, value_boxes
from templateleak_core.similarity.signals.features import score_in_batches
from templateleak_core.similarity.signals.fixed_wording import FixedWording
from templateleak_core.similarity.signals.text import LetterRuns

VERSION = 1
TAU = 0.82
_SHORTFALL_COST = 2.0
_FEWEST_FIELDS, _EMPTY_SHARE = 3, 0.8
_NEIGHBOURS_TRIED = 4


@dataclass(frozen=True, eq=False)
class BlankForms:
    pages: Flags
    best: Floats
    """For each blank form, the averaged similarity to the nearest other blank form."""

    @staticmethod
    def find(dataset: Dataset, cache: bool, progress: Progress) -> "BlankForms":
        versions = VERSION, FixedWording.VERSION, Geometry.VERSION, LetterRuns.VERSION
        key = disk.key(dataset.fingerprint, *versions, FixedWording.of(dataset).unread.tolist())
        if cache and (entry := disk.read("blank-forms", key)):
            return BlankForms(**entry.arrays)
        pages, best = _blank_pages(dataset, cache, progress), np.zeros(len(dataset))
        if pages.any():
            _find_best(dataset, pages, best, cache, progress)
        if cache:
            disk.write("blank-forms", key, disk.Entry({}, {"pages": pages, "best": best}))
        return BlankForms(pages, best)

    def score(
        self, first: Ints, second: Ints, boxes: Floats, wording: Floats, text: Floats
    ) -> Floats:
        mean = _mean(boxes, wording, text)
        shortfall = (np.minimum(self.best[first], self.best[second]) - mean).clip(0)
        # Far below τ the cost stops growing, so that unlike pages keep their order.
        return np.asarray(np.maximum(mean - _SHORTFALL_COST * shortfall, 0.7 * mean))


def _mean(boxes: Floats, wording: Floats, text: Floats) -> Floats:
    return 0.25 * boxes + 0.25 * wording + 0.5 * text


def _find_best(
    dataset: Dataset, blank: Flags, best: Floats, cache: bool, progress: Progress
) -> None:
    wording = FixedWording.of(dataset)
    parts = Geometry.of(dataset, cache, progress), wording, LetterRuns.of(dataset, cache, progress)
    near = wording.near[:, :_NEIGHBOURS_TRIED]
    usable = blank[:, None] & (near >= 0) & blank[near]
    first, second = np.nonzero(usable)[0], near[usable]

    def mean_score(a: Ints, b: Ints) -> Floats:
        return _mean(*(part.score(a, b) for part in parts))

    means = score_in_batches(mean_score, first, second, partial(progress, "Comparing blank forms"))
    for side in (first, second):
        np.maximum.at(best, side, means)


def _blank_pages(dataset: Dataset, cache: bool, progress: Progress) -> Flags:
    """Flag blank forms, but no page read by OCR, which misses handwriting and misreads words."""
    wording = FixedWording.of(dataset, cache, progress)
    exact = np.isin(wording.sources, [Source.ANNOTATIONS, Source.TEXT_LAYER])
    exact &= wording.has_enough_words
    with_text = boxes_with_text(dataset)
    fields = ~with_text | value_boxes(dataset)
    if not (exact.any() and fields.any()):
        return np.zeros(len(dataset), bool)
    table = word_table(dataset, cache, progress)
    owners = np.repeat(np.arange(len(dataset)), dataset.box_counts)
    corners = table.corners[np.repeat(table.offsets[:-1], np.diff(wording.offsets)) + wording.words]
    centres = (corners[:, :2] + corners[:, 2:]).astype(np.float64) / 2
    boxes = dataset.boxes.xywh / np.tile(dataset.page_sizes[owners], 2)
    covering = _contain_a_point(dataset.boxes.offsets, boxes, wording.offsets, centres)
    filled = with_text | (covering & (wording.sources == Source.TEXT_LAYER)[owners])
    total, empty = (np.bincount(owners, kind, len(dataset)) for kind in (fields, fields & ~filled))
    return np.asarray(exact & (empty >= _FEWEST_FIELDS) & (empty >= _EMPTY_SHARE * total))


@kernel
def _contain_a_point(box_offsets: Ints, boxes: Floats, offsets: Ints, points: Floats) -> Flags:
    contains = np.zeros(len(boxes), np.bool_)
    for page in range(len(offsets) - 1):
        for box in range(box_offsets[page], box_offsets[page + 1]):
            for point in range(offsets[page], offsets[page + 1]):
                x, y = points[point, 0] - boxes[box, 0], points[point, 1] - boxes[box, 1]
                contains[box] |= 0 < x < boxes[box, 2] and 0 < y < boxes[box, 3]
    return contains
