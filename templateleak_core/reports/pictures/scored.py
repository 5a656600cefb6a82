"""Cards of scored pages: truth and predictions drawn, and wrong values beside the right ones."""

from html import escape
from itertools import zip_longest
from textwrap import shorten

from templateleak_core._runtime.arrays import Ints
from templateleak_core._runtime.messages import counted
from templateleak_core.reports import palette
from templateleak_core.reports.pictures import drawing
from templateleak_core.reports.pictures.drawing import Pen
from templateleak_core.reports.pictures.galleries import card, detail, gallery
from templateleak_core.reports.sentences.score_text import points
from templateleak_core.scoring.result import ModelScores
from templateleak_core.scoring.task import PageResult

_MAX_MISTAKES, _MAX_LETTERS = 6, 120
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
    summary = f"{result.false:,} false"
    if wanted := int(truth.page_counts[page]):
        found = f"{result.found:,} of {counted(wanted, task.item)} found"
        summary = f"{task.metric} {points(result.score)} · {found} · {summary}"
    name = dataset.page_name(row)
    picture = drawing.page_svg(dataset, row, name, layers)
    return card(picture, name, detail(summary) + _mistakes(result))


def _mistakes(result: PageResult) -> str:
    """Return a table that sets each false value beside a missed one of its class."""
    sides = result.false_values, result.missed_values
    rows = [
        (label, *pair)
        for label in dict.fromkeys(label for side in reversed(sides) for label, _ in side)
        for pair in zip_longest(
            *([t for c, t in side if c == label] for side in sides), fillvalue="–"
        )
    ]
    if not rows:
        return ""
    body = "".join(
        f"<tr>{''.join(f'<td>{escape(shorten(cell, _MAX_LETTERS))}</td>' for cell in row)}</tr>"
        for row in rows[:_MAX_MISTAKES]
    )
    more = detail(f"and {len(rows) - _MAX_MISTAKES:,} more") * (len(rows) > _MAX_MISTAKES)
    head = "<tr><td></td><th>Predicted</th><th>Right</th></tr>"
    return f'<table class="mistakes">{head}{body}</table>{more}'
