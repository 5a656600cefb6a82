"""A slice's best and worst pages, with truth and predictions drawn."""

from collections.abc import Sequence
from textwrap import shorten

import numpy as np

from templateleak_core.arrays import Floats, Ints
from templateleak_core.extraction.task import TITLES, Entity
from templateleak_core.extraction.values import align
from templateleak_core.extraction.words import Words
from templateleak_core.phrases import counted
from templateleak_core.scoring.boxes import ScoredBoxes
from templateleak_core.scoring.entities import ScoredEntities, f1
from templateleak_core.views import palette, sheets
from templateleak_core.views.galleries import card, detail, gallery, keys
from templateleak_core.views.score_wording import points
from templateleak_core.views.sheets import Pen

_MISTAKES, _LETTERS = 3, 90
_TRUTH, _RIGHT, _WRONG = (
    Pen(palette.GREY),
    Pen(palette.RIGHT, "outlined"),
    Pen(palette.WRONG, "dashed"),
)


def scored_gallery(model: ScoredBoxes, pages: Ints, confidence: float) -> str:
    legend = keys(
        [
            sheets.key(_TRUTH, "true box"),
            sheets.key(_RIGHT, "prediction that covers one (IoU 0.5 or more)"),
            sheets.key(_WRONG, "false prediction"),
        ]
    )
    return legend + gallery((_card(model, page, confidence) for page in pages.tolist()), "wide")


def _card(model: ScoredBoxes, page: int, confidence: float) -> str:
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


def entity_gallery(model: ScoredEntities, pages: Ints) -> str:
    legend = keys(
        [
            sheets.key(_TRUTH, "true entity"),
            sheets.key(_RIGHT, "found exactly"),
            sheets.key(_WRONG, "false answer"),
        ]
    ) * (model.truth.task.kind != TITLES)
    return legend + gallery((_entity_card(model, page) for page in pages.tolist()), "wide")


def _entity_card(model: ScoredEntities, page: int) -> str:
    truth, found = model.truth, model.predictions.entities[page]
    dataset, row, true = truth.dataset, int(truth.pages[page]), truth.entities[page]
    false, missed = [e for e in found if e not in true], [e for e in true if e not in found]
    words, titled = truth.task.words(row), truth.task.kind == TITLES
    layers = [
        sheets.picture(dataset, row, sheets.MEDIUM, "faded" * (not titled))
        or sheets.wording(dataset, row),
        sheets.boxes(_places(true, words), _TRUTH),
        sheets.boxes(_places([e for e in found if e in true], words), _RIGHT),
        sheets.boxes(_places(false, words), _WRONG),
    ]
    lines = [
        f"F1 {points(f1(model.counts[page].sum(axis=0)))} · {len(true) - len(missed):,} of "
        f"{counted(len(true), 'entity')} found · {len(false):,} false"
    ]
    for verb, own in (("Missed", missed), ("False", false)):
        lines += [f"{verb} {e.label}: {shorten(e.text, _LETTERS)}" for e in own[:_MISTAKES]]
    name = dataset.page_name(row)
    return card(sheets.sheet(dataset, row, name, layers), name, "".join(map(detail, lines)))


def _places(entities: Sequence[Entity], words: Words) -> Floats:
    """A box around each: around a span's words, or the first words that spell a value."""
    runs = [
        [word for word in e.key if word >= 0]
        if isinstance(e.key, tuple)
        else list(next(iter(align(e.text, words).places), ()))
        for e in entities
    ]
    corners = [words.corners[run].reshape(-1, 2) for run in runs if run]
    return np.array([[*own.min(axis=0), *np.ptp(own, axis=0)] for own in corners]).reshape(-1, 4)
