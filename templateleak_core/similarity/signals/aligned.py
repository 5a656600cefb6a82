"""Pages by their boxes, once one page has been shifted, scaled and tilted onto the other."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, ClassVar, Self

import numpy as np

from templateleak_core._runtime.arrays import Flags, Floats, Ints, offsets_of
from templateleak_core._runtime.compiled import kernel, map_threads
from templateleak_core._runtime.phrases import counted
from templateleak_core._runtime.progress import Progress
from templateleak_core.datasets.dataset import Dataset
from templateleak_core.similarity.matching.alignment import Map, align_boxes, flush_sides
from templateleak_core.similarity.matching.candidates import Index
from templateleak_core.similarity.matching.landmarks import landmarks, shared_landmarks
from templateleak_core.similarity.settings import Grouping
from templateleak_core.similarity.signals.base import Comparison, Evidence
from templateleak_core.similarity.signals.features import (
    Features,
    combine,
    searched_signal,
    sum_rows,
)
from templateleak_core.similarity.signals.spelling import value_boxes

TOO_FEW, ENOUGH = 2, 5
"""Paired boxes. Any two can be laid on another two, and fewer than five count only in part."""
_FLUSH_SHARE, _LEAST_TRUST = 0.6, 0.3
"""Rows of wide fields overlap on any two forms. On one form, most of their sides coincide too."""
_MOST_BOXES = 500
"""Aligning two pages takes time with the square of this."""
_SEEDS = 48
_SMALLEST = 1e-4
_PAGES_PER_TASK = 4096


@dataclass(frozen=True, eq=False)
class Geometry(Features):
    """The boxes as `matching.alignment` takes them."""

    VERSION, PAGE_SECONDS = 1, 0.0004
    KEYS_RISE = True
    MIRRORED: ClassVar[tuple[bool, ...]] = (False,)

    anchors: Ints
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
        starts, compared, parts = range(0, len(dataset), _PAGES_PER_TASK), ~value_boxes(dataset), []
        for mirrored in cls.MIRRORED:
            for part in map_threads(partial(cls._of_pages, dataset, compared, mirrored), starts):
                parts.append(vars(part))
                progress("Describing boxes", len(parts) / len(starts) / len(cls.MIRRORED))
        columns: dict[str, Any] = {}
        for name in list(parts[0]):
            pieces = [part.pop(name) for part in parts]
            ragged = name.endswith("offsets")
            columns[name] = (
                offsets_of(np.concatenate(list(map(np.diff, pieces))))
                if ragged
                else np.concatenate(pieces)
            )
        return cls(**columns)

    @classmethod
    def _of_pages(cls, dataset: Dataset, compared: Flags, mirrored: bool, start: int) -> Self:
        """The features of one task's pages, as if they were all that there is."""
        pages = slice(start, start + _PAGES_PER_TASK)
        counts, sizes, firsts = (
            dataset.box_counts[pages],
            dataset.page_sizes[pages],
            dataset.boxes.offsets[pages],
        )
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
        names = combine(np.array(dataset.classes, object)).astype(np.int32)
        classes = names[dataset.boxes.classes[rows]]
        hashes = combine(classes, *boxes.round(6).T)
        order = np.lexsort((hashes, owners << 32 | (boxes[:, 1] * 1e6).astype(np.int64)))
        rows, boxes, classes = rows[order], boxes[order], classes[order]
        offsets = offsets_of(np.bincount(owners, minlength=len(counts)))
        key_counts, keys, anchors = landmarks(offsets, boxes, classes)
        widths = sizes[:, 0] / units
        return cls(
            comparable=counts > 0,
            digests=combine(sum_rows(offsets, hashes[order]), widths.round(6), units),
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
    def seconds(cls, dataset: Dataset) -> float:
        sizes = dataset.box_counts.clip(max=_MOST_BOXES) / 25
        return cls.PAGE_SECONDS * float((sizes + sizes**2 / 4).sum())

    @cached_property
    def telling(self) -> Flags:
        return np.diff(self.offsets) >= ENOUGH - 1

    @cached_property
    def columns(self) -> Floats:
        """Each page's boxes, with a column of like ones counted once."""
        return np.diff(np.append(0, np.cumsum(self.weights**2))[self.offsets])

    def score(self, first: Ints, second: Ints) -> Floats:
        swap = self.digests[first] > self.digests[second]
        lower, higher = np.where(swap, [second, first], [first, second]).astype(np.int64)
        return _scores(lower, higher, *self._arrays).round(9)

    def laid_on(self, first: int, second: int) -> tuple[Floats, Flags, Flags]:
        """A 3 × 3 map from fractions of the second page to the first's, and the paired boxes."""
        if self.digests[first] > self.digests[second]:
            backwards, second_paired, first_paired = self.laid_on(second, first)
            return np.asarray(np.linalg.inv(backwards), np.float64), first_paired, second_paired
        _, found, partners, _ = _align(first, second, *self._arrays)
        to_units = [np.diag([w, 1 / w, 1]) for w in self.sizes[[first, second], 1]]
        forwards = np.linalg.inv(to_units[1]) @ [found[:3], found[3:], (0, 0, 1)] @ to_units[0]
        count = self.offsets[second + 1] - self.offsets[second]
        return np.linalg.inv(forwards), partners >= 0, np.isin(np.arange(count), partners)

    @property
    def _arrays(self) -> tuple[Ints, Floats, Ints, Floats, Floats, Ints, Ints, Ints]:
        boxes = self.offsets, self.boxes, self.classes, self.weights, self.sizes
        return *boxes, self.key_offsets, self.keys, self.anchors


class MirroredGeometry(Geometry):
    """The pages, and after them the same pages flipped left to right, as augmentation does."""

    MIRRORED = (False, True)

    def flipped_score(self, first: Ints, second: Ints) -> Floats:
        swap = self.digests[first] > self.digests[second]
        lower, higher = np.where(swap, [second, first], [first, second])
        return self.score(lower, higher + len(self.digests) // 2)

    def flipped_candidates(self, count: int) -> Ints:
        """(pages, count): the pages whose flipped boxes share most keys with each page, or -1."""
        pages, rows = len(self.digests) // 2, np.arange(len(self.digests))
        index = Index(self.page_keys, rows)
        found = index.best(rows * (rows >= pages), count, apart=True, rows=rows[:pages])[:pages]
        return np.maximum(found - pages, -1)


def _largest(dataset: Dataset, rows: Ints, owners: Ints) -> Ints:
    """Those of the rows that are among their page's largest boxes, the highest first."""
    counts = np.bincount(owners)
    crowded = np.flatnonzero(counts[owners] > _MOST_BOXES)
    x, y, width, height = dataset.boxes.xywh[rows[crowded]].T
    order = crowded[np.lexsort((x, y, -width * height, owners[crowded]))]
    return np.delete(rows, order[crowded - offsets_of(counts)[owners[crowded]] >= _MOST_BOXES])


def compare(dataset: Dataset, grouping: Grouping, first: int, second: int) -> Comparison:
    geometry = Geometry.of(dataset)
    _, *paired = geometry.laid_on(first, second)

    def evidence(page: int, own: Flags) -> Evidence:
        shared, differing = np.zeros((2, dataset.box_counts[page]), bool)
        places = geometry.places[geometry.offsets[page] : geometry.offsets[page + 1]]
        shared[places], differing[places] = own, ~own
        return Evidence(shared, differing)

    pairs, lone = int(paired[0].sum()), [int((~own).sum()) for own in paired]
    reason = f"once aligned, the pages share {counted(pairs, 'box')}"
    if any(lone):
        reason += f", with {lone[0]:,} only on the first and {lone[1]:,} only on the second"
    return Comparison(
        float(geometry.score(np.array([first]), np.array([second]))[0]),
        reason + (", which is too few to go by" if 0 < pairs < ENOUGH else ""),
        evidence(first, paired[0]),
        evidence(second, paired[1]),
    )


def align(dataset: Dataset, first: int, second: int) -> Floats | None:
    transform, paired, _ = Geometry.of(dataset).laid_on(first, second)
    return transform if paired.sum() > max(TOO_FEW, len(paired) / 4) else None


@kernel
def _align(
    a: int,
    b: int,
    offsets: Ints,
    boxes: Floats,
    classes: Ints,
    weights: Floats,
    sizes: Floats,
    key_offsets: Ints,
    keys: Ints,
    anchors: Ints,
) -> tuple[float, Map, Ints, float]:
    """What `align_boxes` finds, and the similarity that this gives, if the boxes are enough."""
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
    own, other, flush = weights[i], weights[j], flush_sides(boxes[i], boxes[j], partners, found)
    paired, exact = 1e-9, 0.0
    for box in range(len(partners)):
        if partners[box] >= 0:
            worth = credits[box] * (own[box] + other[partners[box]])
            paired, exact = paired + worth, exact + worth * flush[box]
    trust = min(_LEAST_TRUST + (1 - _LEAST_TRUST) * exact / paired / _FLUSH_SHARE, 1)
    return credits.sum(), found, partners, trust * paired / max(own.sum() + other.sum(), 1e-9)


@kernel
def _weights(offsets: Ints, boxes: Floats, classes: Ints) -> Floats:
    """A column of n like boxes counts as √n, since any two tables have rows."""
    alike = np.zeros(len(boxes))
    for page in range(len(offsets) - 1):
        for i in range(offsets[page], offsets[page + 1]):
            for j in range(offsets[page], offsets[page + 1]):
                apart = abs(boxes[i, 0] - boxes[j, 0]) + abs(boxes[i, 2] - boxes[j, 2])
                alike[i] += classes[i] == classes[j] and apart < 0.1 * boxes[i, 2]
    return 1 / np.sqrt(alike)


@kernel
def _scores(
    first: Ints,
    second: Ints,
    offsets: Ints,
    boxes: Floats,
    classes: Ints,
    weights: Floats,
    sizes: Floats,
    key_offsets: Ints,
    keys: Ints,
    anchors: Ints,
) -> Floats:
    scores = np.zeros(len(first))
    for pair in range(len(first)):
        a, b = first[pair], second[pair]
        own, other = offsets[a + 1] - offsets[a], offsets[b + 1] - offsets[b]
        if min(own, other) > TOO_FEW:
            worth, _, _, share = _align(
                a, b, offsets, boxes, classes, weights, sizes, key_offsets, keys, anchors
            )
            if worth > TOO_FEW:
                scores[pair] = share * min((worth - 1) / (ENOUGH - 1), 1)
    return scores


SIGNAL = searched_signal(
    Geometry,
    name="aligned",
    default_tau=0.77,
    subject="layouts",
    blind_spot="The aligned signal compares boxes alone. It misses a template whose boxes move "
    "with what is filled in, as on receipts, and pages with fewer than five boxes",
    lacks=lambda dataset: None if len(dataset.boxes.classes) else "boxes",
    compare=compare,
    align=align,
)
