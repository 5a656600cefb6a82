"""A slice's best and worst pages, with truth and predictions drawn."""

from textwrap import shorten

from templateleak_core._runtime.arrays import Ints
from templateleak_core._runtime.phrases import counted
from templateleak_core.reports import palette
from templateleak_core.reports.pictures import drawing
from templateleak_core.reports.pictures.drawing import Pen
from templateleak_core.reports.pictures.galleries import card, detail, gallery, keys
from templateleak_core.reports.sentences.score_text import points
from templateleak_core.scoring.result import ModelScores

_MISTAKES, _LETTERS = 3, 90
_TRUTH, _RIGHT, _WRONG = (
    Pen(palette.GREY),
    Pen(palette.RIGHT, "outlined"),
    Pen(palette.WRONG, "dashed"),
)


def scored_gallery(model: ModelScores, pages: Ints, confidence: float) -> str:
    """Draw these pages of the truth, with the predictions that have at least this confidence."""
    pens = zip((_TRUTH, _RIGHT, _WRONG), model.scored.legend, strict=False)
    legend = keys([drawing.key(*pen) for pen in pens]) if model.scored.legend else ""
    return legend + gallery((_card(model, page, confidence) for page in pages.tolist()), "wide")


def _card(model: ModelScores, page: int, confidence: float) -> str:
    truth, task, result = (
        model.scored.truth,
        model.source.task,
        model.scored.on_page(page, confidence),
    )
    dataset, row = truth.dataset, int(truth.pages[page])
    layers = [
        drawing.picture(dataset, row, drawing.MEDIUM, "faded" if model.scored.legend else "")
        or drawing.wording(dataset, row),
        drawing.boxes(result.true_boxes, _TRUTH),
        drawing.boxes(result.right_boxes, _RIGHT),
        drawing.boxes(result.false_boxes, _WRONG),
    ]
    lines = [f"{result.false:,} false"]
    if wanted := int(truth.page_counts[page]):
        found = f"{result.found:,} of {counted(wanted, task.item)} found"
        lines = [f"{task.metric} {points(result.score)} · {found} · {lines[0]}"]
    for kind, mistakes in result.mistakes.items():
        lines += [
            f"{kind} {label}: {shorten(text, _LETTERS)}" for label, text in mistakes[:_MISTAKES]
        ]
    name = dataset.page_name(row)
    return card(drawing.sheet(dataset, row, name, layers), name, "".join(map(detail, lines)))
