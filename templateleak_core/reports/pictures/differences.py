"""Pages side by side with a difference marked: two editions of a form, or a label conflict."""

from difflib import SequenceMatcher
from html import escape

import numpy as np

from templateleak_core._runtime.arrays import Floats
from templateleak_core.datasets.dataset import Dataset
from templateleak_core.leakage.conflicts.conflict import (
    EXTRA_BOX,
    FIELD_DIFFERS,
    MISSING_BOX,
    Box,
    Conflict,
)
from templateleak_core.leakage.templates.editions import Changes, Wording
from templateleak_core.reports import palette
from templateleak_core.reports.pictures import drawing
from templateleak_core.reports.pictures.drawing import Pen
from templateleak_core.reports.pictures.galleries import detail
from templateleak_core.reports.pictures.pair import figure, phrase_list

_SIBLINGS_SHOWN = 2
_ZOOM_RATIO, _LEAST_ZOOMED_WIDTH = 3.0, 0.45
"""A close-up's width over its height, and the least share of the page's width that it shows."""
_OTHER_BOXES = Pen(palette.GREY, "outlined")


def editions(dataset: Dataset, changes: Changes, names: tuple[str, str]) -> str:
    """Return a page of each edition, with the words that only it has."""

    def side(name: str, wording: Wording, colour: str) -> str:
        layers = [
            drawing.picture_or_text(dataset, wording.page, drawing.LARGE),
            drawing.word_marks(wording.corners, colour),
        ]
        picture = drawing.page_svg(dataset, wording.page, name, layers)
        return figure(name, detail(dataset.page_name(wording.page)), picture)

    sides = (
        side(names[0], changes.removed, palette.WRONG),
        side(names[1], changes.added, palette.RIGHT),
    )
    legend = drawing.legend([(Pen(palette.WRONG), "removed"), (Pen(palette.RIGHT), "added")])
    lists = {"Removed": changes.removed.phrases, "Added": changes.added.phrases}
    phrases = "".join(phrase_list(title, texts) for title, texts in lists.items() if texts)
    return f'{legend}<div class="row tall">{"".join(sides)}</div>{phrases}'


def conflict_pages(dataset: Dataset, conflict: Conflict) -> str:
    """Return the suspect page and its nearest siblings, each under a close-up of the place."""

    def side(title: str, page: int, box: Box | None, colour: str, label: str, filled: bool) -> str:
        layers = [
            drawing.picture_or_text(dataset, page, drawing.LARGE),
            drawing.boxes(dataset.page_boxes(page), _OTHER_BOXES, "quiet"),
        ]
        close_up = ""
        if box is not None:
            pen = Pen(colour, "outlined" if filled else "dashed")
            layers.append(drawing.boxes(np.array([box]), pen, "marked"))
            zoomed = drawing.transformed(_zoom(box, *dataset.page_sizes[page]), layers)
            close_up = drawing.svg(str(_ZOOM_RATIO), f"{title}, close up", [zoomed])
        whole = drawing.page_svg(dataset, page, title, layers)
        facts = detail(f"{dataset.split_name(page)} · {dataset.page_name(page)}")
        return figure(f"{title}: {label}", facts, close_up + whole)

    nothing = "no box" if conflict.is_about_a_box else f"no {conflict.label}"
    own = conflict.found or nothing
    theirs = conflict.expected or (
        nothing if conflict.is_about_a_box else f"has a {conflict.label}"
    )
    sides = [
        side(
            "This page",
            conflict.page,
            conflict.box,
            palette.WRONG,
            own,
            conflict.kind != MISSING_BOX,
        )
    ]
    places = (*conflict.sibling_boxes, *[None] * _SIBLINGS_SHOWN)
    for sibling, place in zip(conflict.siblings[:_SIBLINGS_SHOWN], places, strict=False):
        sides.append(
            side("Sibling", sibling, place, palette.RIGHT, theirs, conflict.kind != EXTRA_BOX)
        )
    values = _values(conflict.found, conflict.expected) * (conflict.kind == FIELD_DIFFERS)
    return f'{values}<div class="row tall conflict">{"".join(sides)}</div>'


def _values(found: str, expected: str) -> str:
    """Return two values, one above the other, with the letters that differ marked."""
    steps, rows = SequenceMatcher(None, found, expected, autojunk=False).get_opcodes(), ["", ""]
    for kind, i, j, k, m in steps:
        for side, text in enumerate((escape(found[i:j]), escape(expected[k:m]))):
            rows[side] += f"<mark>{text}</mark>" if text and kind != "equal" else text
    cells = f"<b>This page</b><span>{rows[0]}</span><b>Siblings</b><span>{rows[1]}</span>"
    return f'<p class="values" style="--differing:{palette.DIFFERING}">{cells}</p>'


def _zoom(box: Box, page_width: float, page_height: float) -> Floats:
    """Return the map that fills a close-up with the box and what lies around it."""
    left, top, width, height = box
    shape = _ZOOM_RATIO * page_height / page_width
    across = max(_LEAST_ZOOMED_WIDTH, 1.15 * width, 1.3 * height * shape)
    size = np.array([across, across / shape])
    corner = np.array([left + width / 2, top + height / 2]) - size / 2
    corner = np.where(size < 1, corner.clip(0, 1 - size.clip(max=1)), (1 - size) / 2)
    transform = np.diag([*(1 / size), 1.0])
    transform[:2, 2] = -corner / size
    return transform
