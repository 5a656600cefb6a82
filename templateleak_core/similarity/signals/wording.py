"""The `wording` signal, and how it shows and aligns a pair. `fixed_wording.py` does the scoring."""

import numpy as np

from templateleak_core._runtime.arrays import Floats, Ints
from templateleak_core._runtime.messages import counted
from templateleak_core.datasets.dataset import Dataset
from templateleak_core.datasets.words.page import upright_map
from templateleak_core.datasets.words.reading import missing_words, pages_by_cause, word_table
from templateleak_core.similarity.settings import Grouping
from templateleak_core.similarity.signals.base import Comparison, Highlights
from templateleak_core.similarity.signals.features import features_signal
from templateleak_core.similarity.signals.fixed_wording import ENOUGH_ANCHORS, FixedWording

TAU = 0.55


def not_compared_pages(dataset: Dataset) -> dict[str, Ints]:
    wording = FixedWording.of(dataset)
    return pages_by_cause(dataset, wording.sources, ~wording.comparable)


def compare(dataset: Dataset, grouping: Grouping, first: int, second: int) -> Comparison:
    wording, table = FixedWording.of(dataset), word_table(dataset)
    sides, phrases = [], []
    for page, anchored in zip((first, second), wording.anchors(first, second), strict=True):
        rows = np.arange(wording.offsets[page], wording.offsets[page + 1])
        fixed = rows[wording.weights[rows] > 0.5 * wording.first_weights[rows]]
        shared = np.unique(wording.words[anchored])
        differing = np.setdiff1d(wording.words[fixed], shared)
        corners, texts = table.corners[table.rows(page)], table.phrases(page, differing)
        words = {"shared_words": corners[shared], "differing_words": corners[differing]}
        sides.append(Highlights.without_boxes(dataset, page, texts=texts, **words))
        phrases.append(table.phrases(page, shared))
    count = len(sides[0].shared_words)
    reason = f"the pages have {counted(count, 'word')} in the same place"
    reason += ", which is too few to go by" * (0 < count < ENOUGH_ANCHORS)
    return Comparison(wording.score_pair(first, second), reason, sides[0], sides[1], phrases[0])


def align(dataset: Dataset, first: int, second: int) -> Floats | None:
    """Fit the affine map that suits most anchors. A table that has grown moves the others."""
    wording, table = FixedWording.of(dataset), word_table(dataset)
    pairs = zip((first, second), wording.anchors(first, second), strict=True)
    corners = [table.corners[table.rows(page)][wording.words[rows]] for page, rows in pairs]
    if (count := len(corners[0])) < ENOUGH_ANCHORS:
        return None
    target, source = ((boxes[:, :2] + boxes[:, 2:]) / 2 for boxes in corners)
    source = np.column_stack([source, np.ones(count)])
    # Anchors in one line do not determine a map, so the pages' rotations serve as a prior.
    turned = np.linalg.inv(upright_map(table.turns[first])) @ upright_map(table.turns[second])
    prior = np.diag([0.02, 0.02, 0])
    trust = np.where(np.arange(count) < max(count // 2, ENOUGH_ANCHORS), 1.0, 0.05)[:, None]
    for _ in range(8):
        wanted = np.vstack([target * trust, prior @ turned[:2].T])
        fitted = np.linalg.lstsq(np.vstack([source * trust, prior]), wanted)[0]
        trust = 1 / (1 + (np.hypot(*(source @ fitted - target).T)[:, None] / 0.01) ** 2)
        trust /= trust.max()
    return np.vstack([fitted.T, [0, 0, 1]])


SIGNAL = features_signal(
    FixedWording,
    name="wording",
    default_tau=TAU,
    sweep=(0.4, 0.5, 0.7, 0.8),
    compared_noun="wording",
    pages_phrase="{} with words",
    blind_spot="The wording signal compares printed words and where they lie. It misses a form "
    "that was translated or set in type again, a page with under ten words, and letters that "
    "share only their letterhead",
    missing_input=missing_words,
    compare=compare,
    align=align,
    not_compared_pages=not_compared_pages,
    reads_words=True,
)
