"""A slice's best and worst pages, with truth and predictions drawn."""

from textwrap import shorten

from templateleak_core._runtime.arrays import Ints
from templateleak_core._runtime.phrases import counted
from templateleak_core.reports import palette
from templateleak_core.reports.pictures import drawing
from templateleak_core.reports.pictures.drawing import Pen
from templateleak_core.reports.pictures.galleries import card, detail, gallery
from templateleak_core.reports.sentences.score_text import points
from templateleak_core.scoring.result import ModelScores

_MAX_MISTAKES, _MAX_LETTERS = 3, 90
_TRUTH = Pen(palette.GREY)
_RIGHT, _WRONG = Pen(palette.RIGHT, "outlined"), Pen(palette.WRONG, "dashed")


def scored_gallery(model: ModelScores, pages: Ints, confidence: float) -> str:
    """Draw the predictions of at least this confidence. `pages` index the scored split's pages."""
    pens = zip((_TRUTH, _RIGHT, _WRONG), model.scored.legend, strict=False)
    legend = drawing.legend(pens) if model.scored.legend else ""
    return legend + gallery((_card(model, page, confidence) for page in pages.tolist()), "wide")


def _card(model: ModelScores, page: int, confidence: float) -> str:
    truth, task = model.scored.truth, model.source.task
    result = model.scored.on_page(page, confidence)
    dataset, row = truth.dataset, int(truth.pages[page])
    css = "faded" if model.scored.legend else ""
    layers = [
        drawing.picture_or_text(dataset, row, drawing.MEDIUM, css),
        drawing.boxes(result.true_boxes, _TRUTH),
        drawing.boxes(result.right_boxes, _RIGHT),
        drawing.boxes(result.false_boxes, _WRONG),
    ]
    lines = [f"{result.false:,} false"]
    if wanted := int(truth.page_counts[page]):
        found = f"{result.found:,} of {counted(wanted, task.item)} found"
        lines = [f"{task.metric} {points(result.score)} · {found} · {lines[0]}"]
    for kind, mistakes in result.mistakes.items():
        for label, text in mistakes[:_MAX_MISTAKES]:
            lines.append(f"{kind} {label}: {shorten(text, _MAX_LETTERS)}")
    name = dataset.page_name(row)
    return card(drawing.page_svg(dataset, row, name, layers), name, "".join(map(detail, lines)))
