"""A slice's best and worst pages, with truth and predictions drawn."""

import numpy as np

from templateleak_core.arrays import Flags, Ints
from templateleak_core.phrases import counted
from templateleak_core.scoring.model import ScoredModel
from templateleak_core.views import palette, sheets
from templateleak_core.views.galleries import card, detail, gallery, keys
from templateleak_core.views.score_wording import points
from templateleak_core.views.sheets import Pen

_TRUTH, _RIGHT, _WRONG = (
    Pen(palette.GREY),
    Pen(palette.RIGHT, "outlined"),
    Pen(palette.WRONG, "dashed"),
)


def worst_first(model: ScoredModel, pages: Flags) -> Ints:
    """By each page's own mAP. An empty page counts as 0 if it has a confident prediction."""
    chosen = np.flatnonzero(pages)
    scores, false = model.page_scores[chosen], model.confident_counts[chosen]
    empty = np.isnan(scores)
    return chosen[np.lexsort((-false * empty, np.where(empty, false == 0, scores)))]


def scored_gallery(model: ScoredModel, pages: Ints, confidence: float) -> str:
    legend = keys(
        [
            sheets.key(_TRUTH, "true box"),
            sheets.key(_RIGHT, "prediction that covers one (IoU 0.5 or more)"),
            sheets.key(_WRONG, "false prediction"),
        ]
    )
    return legend + gallery((_card(model, page, confidence) for page in pages.tolist()), "wide")


def _card(model: ScoredModel, page: int, confidence: float) -> str:
    truth, hits = model.truth, model.hits
    dataset, row = truth.dataset, int(truth.pages[page])
    rows = np.arange(hits.offsets[page], hits.offsets[page + 1])
    rows = rows[(hits.detections.scores[rows] >= confidence) & (hits.ignored[rows] & 1 == 0)]
    right = hits.true[rows] & 1 == 1
    fractions = hits.detections.xywh[rows] / np.tile(truth.sizes[page], 2)
    layers = [
        sheets.picture(dataset, row, sheets.MEDIUM, "faded"),
        sheets.boxes(dataset.page_boxes(row), _TRUTH),
        sheets.boxes(fractions[right], _RIGHT),
        sheets.boxes(fractions[~right], _WRONG),
    ]
    facts = f"{int((~right).sum()):,} false"
    if wanted := int(truth.page_counts[page]):
        found = f"{int(right.sum()):,} of {counted(wanted, 'box')} found"
        facts = f"mAP {points(model.page_scores[page])} · {found} · {facts}"
    name = dataset.page_name(row)
    return card(sheets.sheet(dataset, row, name, layers), name, detail(facts))
