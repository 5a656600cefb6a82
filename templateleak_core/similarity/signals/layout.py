"""The `layout` signal, which is the paper's: Jaccard similarity of boxes put into B bins."""

import numpy as np
import pandas as pd

from templateleak_core._runtime.arrays import Flags, Floats, Ints, take_rows
from templateleak_core._runtime.compiled import kernel
from templateleak_core._runtime.messages import Progress, counted
from templateleak_core.datasets.dataset import Dataset
from templateleak_core.similarity.matching.dense import clustering_join, find_dense_groups
from templateleak_core.similarity.matching.exact import list_prefixes
from templateleak_core.similarity.matching.matches import Collect, Matches
from templateleak_core.similarity.matching.minhash import minhash_join, minhash_seconds
from templateleak_core.similarity.matching.sets import TokenSets, build_sets
from templateleak_core.similarity.settings import Grouping
from templateleak_core.similarity.signals.base import Comparison, Highlights, Signal

_BIN_BITS = 7
_PAIR_SECONDS, _ESTIMATE_FACTOR = 0.8e-9, 2
"""The join's estimate is multiplied, since it leaves out the work that both its routes share."""
_USUAL_BINS, _FEW_PAGES = 24, 10_000
_EDGE = 1e-9
"""A value on a bin's edge belongs to the upper bin, even if rounding left it a hair below."""


def comparable(dataset: Dataset, grouping: Grouping) -> Flags:
    return dataset.box_counts > 0


def match(
    dataset: Dataset, grouping: Grouping, floor: float, collect: Collect, progress: Progress
) -> Matches:
    progress("Matching pages", 0.0)
    return match_sets(token_sets(dataset, grouping.bins), grouping, floor, collect, progress)


def match_sets(
    sets: TokenSets, grouping: Grouping, floor: float, collect: Collect, progress: Progress
) -> Matches:
    collector = collect(sets.page_sets)
    if grouping.method == "exact":
        clustering_join(sets, floor, collector, progress)
    else:
        verify, first_pages = grouping.verify, collector.first_pages
        minhash_join(sets, floor, collector.add, progress, verify=verify, first_pages=first_pages)
    return collector.finish(floor, verified=grouping.verify)


def estimate_seconds(dataset: Dataset, grouping: Grouping, floor: float) -> float:
    pages = np.flatnonzero(dataset.box_counts)
    usual = grouping.bins >= _USUAL_BINS and floor >= SIGNAL.floor and grouping.method == "exact"
    if len(pages) < _FEW_PAGES:
        return 0.0
    if usual:  # Only near-duplicates are slow then, and a cheap sample of pairs shows them.
        alike = score(dataset, grouping, *np.random.default_rng(0).choice(pages, (2, 500)))
        return float(((alike > 0.3) & (alike < 1)).mean()) * len(pages) ** 2 * _PAIR_SECONDS
    sets = token_sets(dataset, grouping.bins)
    exact = find_dense_groups(sets, list_prefixes(sets, floor), floor).seconds * _ESTIMATE_FACTOR
    return exact if grouping.method == "exact" else minhash_seconds(len(sets), exact)


def score(dataset: Dataset, grouping: Grouping, first: Ints, second: Ints) -> Floats:
    pages, places = np.unique(np.concatenate([first, second]), return_inverse=True)
    sets = build_sets(*_page_codes(dataset, pages, grouping.bins))
    rows = sets.page_sets[places]
    return sets.similarity(rows[: len(first)], rows[len(first) :])


def compare(dataset: Dataset, grouping: Grouping, first: int, second: int) -> Comparison:
    offsets, codes = _page_codes(dataset, np.array([first, second]), grouping.bins)
    a, b = (pd.Series(part) for part in np.split(codes, [offsets[1]]))
    a_shared, b_shared = (
        (side.groupby(side).cumcount() < side.map(other.value_counts())).to_numpy(bool)
        for side, other in ((a, b), (b, a))
    )
    shared = int(a_shared.sum())
    reason = (
        f"{counted(shared, 'box')} shared, {len(a) - shared:,} only on the first page and "
        f"{len(b) - shared:,} only on the second"
    )
    return Comparison(
        shared / max(len(codes) - shared, 1),
        f"every box matches, {shared:,} in all" if 2 * shared == len(codes) else reason,
        Highlights(a_shared, ~a_shared),
        Highlights(b_shared, ~b_shared),
    )


def token_sets(dataset: Dataset, bins: int) -> TokenSets:
    boxes = dataset.boxes
    codes = _codes(boxes.offsets, boxes.xywh, boxes.classes, dataset.page_sizes, bins)
    return build_sets(boxes.offsets, codes)


def _page_codes(dataset: Dataset, pages: Ints, bins: int) -> tuple[Ints, Ints]:
    boxes = dataset.boxes
    offsets, rows = take_rows(boxes.offsets, pages)
    sizes = dataset.page_sizes[pages]
    return offsets, _codes(offsets, boxes.xywh[rows], boxes.classes[rows], sizes, bins)


@kernel
def _codes(offsets: Ints, xywh: Floats, classes: Ints, sizes: Floats, bins: int) -> Ints:
    """Pack each box's (class, centre x, centre y, width, height) into one number."""
    codes = np.empty(len(classes), np.int64)
    for page in range(len(sizes)):
        page_width, page_height = sizes[page, 0], sizes[page, 1]
        for box in range(offsets[page], offsets[page + 1]):
            width, height = xywh[box, 2], xywh[box, 3]
            code = np.int64(classes[box])
            for fraction in (
                (xywh[box, 0] + width / 2) / page_width,
                (xywh[box, 1] + height / 2) / page_height,
                width / page_width,
                height / page_height,
            ):
                code = code << _BIN_BITS | min(max(int(fraction * bins + _EDGE), 0), bins - 1)
            codes[box] = code
    return codes


SIGNAL = Signal(
    name="layout",
    version=1,
    default_tau=0.8,
    floor=0.5,
    compared_noun="layouts",
    blind_spot="The layout signal matches boxes at the same place on the page. It misses a "
    "template that is shifted, scaled or flipped, as scans and photos usually are",
    missing_input=lambda dataset: None,
    comparable=comparable,
    match=match,
    score=score,
    compare=compare,
    estimate_seconds=estimate_seconds,
    has_bins=True,
    has_minhash=True,
)
