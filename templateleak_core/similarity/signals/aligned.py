"""The `aligned` signal: the share of boxes that coincide once one page is moved onto the other."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, ClassVar, Self

import numpy as np

from templateleak_core._runtime.arrays import Flags, Floats, Ints, offsets_of
from templateleak_core._runtime.compiled import cores, kernel, map_threads
from templateleak_core._runtime.messages import Progress, counted
from templateleak_core.datasets.dataset import Dataset
from templateleak_core.similarity.matching.alignment import Map, align_boxes, flush_sides
from templateleak_core.similarity.matching.candidates import Index
from templateleak_core.similarity.matching.landmarks import landmarks, shared_landmarks
from templateleak_core.similarity.settings import Grouping
from templateleak_core.similarity.signals.base import Comparison, Highlights
from templateleak_core.similarity.signals.box_roles import value_boxes
from templateleak_core.similarity.signals.features import (
    Features,
    features_signal,
    hash_rows,
    sum_rows,
)

_TOO_FEW, ENOUGH_BOXES = 2, 5
"""Any two boxes can be aligned with another two, and under five pairs count only in part."""
_FLUSH_SHARE, _LEAST_TRUST = 0.6, 0.3
"""Rows of wide fields overlap on any two forms. On one form, most of their sides coincide too."""
_MOST_BOXES = 500
"""Aligning two pages takes time with the square of this."""
_SEEDS = 48
_SMALLEST = 1e-4
_PAGES_PER_TASK = 4096
_Arrays = tuple[Ints, Floats, Ints, Floats, Floats, Ints, Ints, Ints]


@dataclass(frozen=True, eq=False)
class Geometry(Features):
    """Each page's boxes, in the units and order that `matching.alignment` takes."""

    VERSION, PAGE_SECONDS = 1, 0.0004
    KEYS_RISE = True
    MIRRORED: ClassVar[tuple[bool, ...]] = (False,)

    anchors: Ints
    """The box that each key describes, counted within its page."""
    offsets: Ints
    boxes: Floats
    classes: Ints
    weights: Floats
    places: Ints
    """Each box's place among its page's boxes in the data set."""
    sizes: Floats
    """(pages, 2): the root of the page's area, and its width in that unit."""

    @classmethod
    def extract(cls, dataset: Dataset, cache: bool, progress: Progress) -> Self:
        progress("Describing boxes", 0.0)
        size = min(_PAGES_PER_TASK, len(dataset) // cores() + 1)
        tasks = [slice(start, start + size) for start in range(0, len(dataset), size)]
        compared, parts = ~value_boxes(dataset), []
        for mirrored in cls.MIRRORED:
            for part in map_threads(partial(cls._of_pages, dataset, compared, mirrored), tasks):
                parts.append(vars(part))
                progress("Describing boxes", len(parts) / len(tasks) / len(cls.MIRRORED))
        columns: dict[str, Any] = {}
        for name in list(parts[0]):
            pieces = [part.pop(name) for part in parts]
            if name.endswith("offsets"):
                columns[name] = offsets_of(np.concatenate(list(map(np.diff, pieces))))
            else:
                columns[name] = np.concatenate(pieces)
        return cls(**columns)

    @classmethod
    def _of_pages(cls, dataset: Dataset, compared: Flags, mirrored: bool, pages: slice) -> Self:
        """Extract one task's pages, as if they were the whole data set."""
        counts, sizes = dataset.box_counts[pages], dataset.page_sizes[pages]
        firsts = dataset.boxes.offsets[pages]
        owners, units = np.repeat(np.arange(len(counts)), counts), np.sqrt(sizes.prod(1))
        rows = np.flatnonzero(compared[firsts[0] : firsts[0] + len(owners)])
        rows = _largest(dataset, firsts[0] + rows, owners[rows])
        owners = owners[rows - firsts[0]]
        boxes = dataset.boxes.xywh[rows] / units[owners, None]
        boxes[:, :2] += boxes[:, 2:] / 2
        if mirrored:
            boxes[:, 0] = (sizes[:, 0] / units)[owners] - boxes[:, 0]
        boxes[:, 2:] = boxes[:, 2:].clip(_SMALLEST)
        # By name, so that keys do not depend on how a format numbers its classes.
        names = hash_rows(np.array(dataset.classes, object)).astype(np.int32)
        classes = names[dataset.boxes.classes[rows]]
        hashes = hash_rows(classes, *boxes.round(6).T)
        order = np.lexsort((hashes, owners << 32 | (boxes[:, 1] * 1e6).astype(np.int64)))
        rows, boxes, classes = rows[order], boxes[order], classes[order]
        offsets = offsets_of(np.bincount(owners, minlength=len(counts)))
        key_counts, keys, anchors = landmarks(offsets, boxes, classes)
        widths = sizes[:, 0] / units
        return cls(
            comparable=counts > 0,
            digests=hash_rows(sum_rows(offsets, hashes[order]), widths.round(6), units),
            key_offsets=offsets_of(key_counts),
            keys=keys,
            anchors=anchors,
            offsets=offsets,
            boxes=boxes,
            classes=classes,
            weights=_weights(offsets, boxes, classes),
            places=(rows - firsts[owners]).astype(np.int32),
            sizes=np.column_stack([units, widths]),
        )

    @classmethod
    def estimate_seconds(cls, dataset: Dataset) -> float:
        sizes = dataset.box_counts.clip(max=_MOST_BOXES) / 25
        return cls.PAGE_SECONDS * float((sizes + sizes**2 / 4).sum())

    @cached_property
    def distinct_columns(self) -> Floats:
        """The number of boxes on each page, with a column of like boxes counted once."""
        return sum_rows(self.offsets, self.weights**2)

    def score(self, first: Ints, second: Ints) -> Floats:
        lower, higher = self.by_digest(first, second)
        return _scores(lower, higher, self._arrays).round(9)

    def alignment(self, first: int, second: int) -> tuple[Floats, Flags, Flags]:
        """Return the map that `Signal.align` describes, and which boxes of each page are paired."""
        if self.digests[first] > self.digests[second]:
            backwards, second_paired, first_paired = self.alignment(second, first)
            return np.asarray(np.linalg.inv(backwards), np.float64), first_paired, second_paired
        _, found, partners, _ = _align(first, second, self._arrays)
        to_units = [np.diag([w, 1 / w, 1]) for w in self.sizes[[first, second], 1]]
        forwards = np.linalg.inv(to_units[1]) @ [found[:3], found[3:], (0, 0, 1)] @ to_units[0]
        count = self.offsets[second + 1] - self.offsets[second]
        return np.linalg.inv(forwards), partners >= 0, np.isin(np.arange(count), partners)

    @property
    def _arrays(self) -> _Arrays:
        boxes = self.offsets, self.boxes, self.classes, self.weights, self.sizes
        return *boxes, self.key_offsets, self.keys, self.anchors


class MirroredGeometry(Geometry):
    """The pages, and after them the same pages flipped left to right, as augmentation does."""

    MIRRORED = (False, True)

    def flipped_score(self, first: Ints, second: Ints) -> Floats:
        lower, higher = self.by_digest(first, second)
        return self.score(lower, higher + len(self.digests) // 2)

    def flipped_candidates(self, count: int) -> Ints:
        """Return (pages, count): the flipped pages that share most keys with each page, or -1."""
        pages, rows = len(self.digests) // 2, np.arange(len(self.digests))
        index = Index(self.page_keys, rows)
        found = index.best(rows * (rows >= pages), count, rows=rows[:pages])[:pages]
        return np.maximum(found - pages, -1)


def _largest(dataset: Dataset, rows: Ints, owners: Ints) -> Ints:
    """Keep the rows of each page's largest boxes. Among equal boxes, the highest ones stay."""
    counts = np.bincount(owners)
    ranked = np.flatnonzero(counts[owners] > _MOST_BOXES)
    x, y, width, height = dataset.boxes.xywh[rows[ranked]].T
    order = ranked[np.lexsort((x, y, -width * height, owners[ranked]))]
    return np.delete(rows, order[ranked - offsets_of(counts)[owners[ranked]] >= _MOST_BOXES])


def compare(dataset: Dataset, grouping: Grouping, first: int, second: int) -> Comparison:
    geometry = Geometry.of(dataset)
    _, *paired = geometry.alignment(first, second)

    def highlights(page: int, is_paired: Flags) -> Highlights:
        shared, differing = np.zeros((2, dataset.box_counts[page]), bool)
        places = geometry.places[geometry.offsets[page] : geometry.offsets[page + 1]]
        shared[places], differing[places] = is_paired, ~is_paired
        return Highlights(shared, differing)

    pairs, lone = int(paired[0].sum()), [int((~side).sum()) for side in paired]
    reason = f"once aligned, the pages share {counted(pairs, 'box')}"
    if any(lone):
        reason += f", with {lone[0]:,} only on the first and {lone[1]:,} only on the second"
    return Comparison(
        geometry.score_pair(first, second),
        reason + (", which is too few to go by" if 0 < pairs < ENOUGH_BOXES else ""),
        highlights(first, paired[0]),
        highlights(second, paired[1]),
    )


def align(dataset: Dataset, first: int, second: int) -> Floats | None:
    transform, paired, _ = Geometry.of(dataset).alignment(first, second)
    return transform if paired.sum() > max(_TOO_FEW, len(paired) / 4) else None


@kernel
def _align(a: int, b: int, arrays: _Arrays) -> tuple[float, Map, Ints, float]:
    """Return the pairs' total credit, the map, each box's partner, and the share that is paired."""
    offsets, boxes, classes, weights, sizes, key_offsets, keys, anchors = arrays
    seeds = np.empty((_SEEDS, 2), np.int64)
    i, j = slice(key_offsets[a], key_offsets[a + 1]), slice(key_offsets[b], key_offsets[b + 1])
    count = shared_landmarks(keys[i], anchors[i], keys[j], anchors[j], seeds)
    i, j = slice(offsets[a], offsets[a + 1]), slice(offsets[b], offsets[b + 1])
    # Scans of about one size differ in their margins, and others in their resolution.
    ratio, stretch = sizes[a, 0] / sizes[b, 0], sizes[b, 1] / sizes[a, 1]
    scale = ratio if 0.8 < ratio < 1.25 else 1.0
    found, partners, credits = align_boxes(
        boxes[i], classes[i], boxes[j], classes[j], seeds[:count], stretch, scale
    )
    a_weights, b_weights = weights[i], weights[j]
    flush = flush_sides(boxes[i], boxes[j], partners, found)
    paired, exact = 1e-9, 0.0
    for box in range(len(partners)):
        if partners[box] >= 0:
            worth = credits[box] * (a_weights[box] + b_weights[partners[box]])
            paired, exact = paired + worth, exact + worth * flush[box]
    trust = min(_LEAST_TRUST + (1 - _LEAST_TRUST) * exact / paired / _FLUSH_SHARE, 1)
    total = max(a_weights.sum() + b_weights.sum(), 1e-9)
    return credits.sum(), found, partners, trust * paired / total


@kernel
def _weights(offsets: Ints, boxes: Floats, classes: Ints) -> Floats:
    """Weigh boxes so that a column of n like ones counts as √n, since any two tables have rows."""
    alike = np.zeros(len(boxes))
    for page in range(len(offsets) - 1):
        for i in range(offsets[page], offsets[page + 1]):
            for j in range(offsets[page], offsets[page + 1]):
                apart = abs(boxes[i, 0] - boxes[j, 0]) + abs(boxes[i, 2] - boxes[j, 2])
                alike[i] += classes[i] == classes[j] and apart < 0.1 * boxes[i, 2]
    return 1 / np.sqrt(alike)


@kernel
def _scores(first: Ints, second: Ints, arrays: _Arrays) -> Floats:
    scores, offsets = np.zeros(len(first)), arrays[0]
    for pair in range(len(first)):
        a, b = first[pair], second[pair]
        if min(offsets[a + 1] - offsets[a], offsets[b + 1] - offsets[b]) > _TOO_FEW:
            credit, _, _, share = _align(a, b, arrays)
            if credit > _TOO_FEW:
                scores[pair] = share * min((credit - 1) / (ENOUGH_BOXES - 1), 1)
    return scores


SIGNAL = features_signal(
    Geometry,
    name="aligned",
    default_tau=0.77,
    compared_noun="layouts",
    blind_spot="The aligned signal compares boxes alone. It misses a template whose boxes move "
    "with what is filled in, as on receipts, and pages with fewer than five boxes",
    missing_input=lambda dataset: None if len(dataset.boxes.classes) else "boxes",
    compare=compare,
    align=align,
)
