"""Cards and galleries of clusters, pages and scored pages, styled by assets/pictures.css."""

import math
from collections.abc import Iterable
from html import escape
from textwrap import shorten

import numpy as np

from templateleak_core._runtime.arrays import Ints
from templateleak_core._runtime.messages import counted
from templateleak_core.datasets.dataset import Dataset
from templateleak_core.leakage.catalogue import most_similar_pair
from templateleak_core.leakage.result import Audit
from templateleak_core.reports import palette
from templateleak_core.reports.pictures import drawing
from templateleak_core.reports.pictures.drawing import Pen
from templateleak_core.reports.sentences.score_text import points
from templateleak_core.scoring.result import ModelScores

_MAX_MISTAKES, _MAX_LETTERS = 3, 90
_TRUTH = Pen(palette.GREY)
_RIGHT, _WRONG = Pen(palette.RIGHT, "outlined"), Pen(palette.WRONG, "dashed")


def max_overlaid_pages(result: Audit) -> int:
    """Return how many pages of each split a cluster's picture overlays.

    More would be a blur. It is fewer if the signal lets matching boxes lie in different places.
    """
    return 12 if result.signal.has_bins else 2


def unit_name(result: Audit, page: int) -> str:
    """Return the page's name, or its document's if the signal compares whole documents."""
    name = result.dataset.page_name(page)
    return name if result.signal.unit == "page" else name.rpartition("#")[0]


def card(picture: str, name: str, details: str, choice: object = None) -> str:
    """Return a card. `details` is HTML. With a `choice`, a click sends that to the dashboard."""
    body = picture + name_line(name) + details
    if choice is None:
        return f'<div class="card">{body}</div>'
    return f'<button class="card" data-choice="{escape(str(choice))}">{body}</button>'


def name_line(name: str, css: str = "") -> str:
    """Return the name on one line, cut short if need be, with the whole name as its tooltip."""
    return f'<span class="name {css}" title="{escape(name)}">{escape(name)}</span>'


def detail(text: str) -> str:
    return f'<span class="detail">{escape(text)}</span>'


def page_facts(dataset: Dataset, page: int, *, has_image: bool) -> str:
    boxes = f" · {counted(int(dataset.box_counts[page]), 'box')}" * dataset.has_boxes
    return detail(f"{dataset.split_name(page)}{boxes}{'' if has_image else ' · no image found'}")


def gallery(cards: Iterable[str], css: str = "") -> str:
    return f'<div class="gallery {css}">{"".join(cards)}</div>'


def cluster_gallery(result: Audit, clusters: Ints) -> str:
    """Return a card per cluster. A click sends a page, since cluster numbers change with τ."""
    return gallery(cluster_card(result, int(cluster)) for cluster in clusters)


def cluster_card(
    result: Audit,
    cluster: int,
    size: int = drawing.THUMBNAIL,
    link: bool = True,
    private: bool = False,
) -> str:
    """Draw a cluster as one page's image under its members' boxes. `private` shows boxes only."""
    dataset, pages = result.dataset, result.clusters.members(cluster)
    members, unit = pages[result.units[pages]], result.signal.unit
    background, page = most_similar_pair(result, members)
    roles, layers, legend = result.roles, [], []
    if not private:
        # Images can be missing for one split alone, so another member may stand in.
        candidates = (background, int(members[0]), int(members[-1]))
        background = next((p for p in candidates if drawing.picture(dataset, p, size)), background)
        overlaid = unit == "page" and bool(dataset.box_counts[members].any())
        layers.append(drawing.picture(dataset, background, size, "faded" * overlaid))
    styles = {roles.reference: "filled", roles.target: "outlined"} if roles else {}
    for index in np.unique(dataset.page_splits[members]):
        pages, split = members[dataset.page_splits[members] == index], dataset.splits[index]
        pen = drawing.split_pen(dataset, split, styles.get(split, "dashed" if roles else "filled"))
        boxed = pages[dataset.box_counts[pages] > 0]
        sample = boxed[:: math.ceil(len(boxed) / max_overlaid_pages(result)) or 1]
        if result.signal.robust:
            for member in sample.tolist():
                boxes = drawing.boxes(dataset.page_boxes(member), pen)
                transform = result.signal.align(dataset, background, member)
                layers.append(drawing.transformed(transform, [boxes]))
        else:
            layers.append(drawing.boxes(drawing.boxes_of(dataset, sample), pen))
        legend.append((pen, f"{len(pages):,} {split}"))
    values, tightness = result.field_values, result.clusters.tightness[cluster]
    if len(members) == 1:
        joined_by = f"a single {unit}"
    elif result.clusters.is_merged(cluster):
        joined_by = "merged by a correction"
    elif tightness == 1:
        joined_by = f"identical {result.signal.compared_noun}"
    else:
        joined_by = f"weakest link {tightness:.2f}"
    name = unit_name(result, page) if values is None else values.iloc[page]
    return card(
        drawing.page_svg(dataset, background, f"The pages of cluster {cluster}", layers),
        counted(len(members), unit) if private else name,
        drawing.legend(legend) + detail(f"Cluster {cluster} · {joined_by}"),
        page if link else None,
    )


def sample_gallery(dataset: Dataset, pages: Ints) -> str:
    """Return a card for each page, with its boxes coloured by class."""
    cards, seen = [], set()
    for page in map(int, pages):
        fractions = dataset.page_boxes(page)
        classes = dataset.boxes.classes[dataset.boxes.rows(page)]
        layers = []
        for index in map(int, np.unique(classes)):
            layers.append(drawing.boxes(fractions[classes == index], _class_pen(index)))
            seen.add(index)
        cards.append(_page_card(dataset, page, layers))
    legend = drawing.legend((_class_pen(index), dataset.classes[index]) for index in sorted(seen))
    return legend + gallery(cards)


def pair_cards(dataset: Dataset, pairs: Iterable[tuple[int, int]]) -> str:
    """Return a card for both pages of each pair, with no boxes."""
    return gallery(_page_card(dataset, page, []) for pair in pairs for page in pair)


def binned_page(dataset: Dataset, page: int, bins: int) -> str:
    """Return a card of the page under the layout signal's B × B grid."""
    fractions = dataset.page_boxes(page)
    layers = [
        drawing.picture(dataset, page, drawing.LARGE, "faded"),
        drawing.boxes(fractions, drawing.split_pen(dataset, dataset.split_name(page), "outlined")),
        drawing.grid(bins, fractions[:, :2] + fractions[:, 2:] / 2, palette.ACCENT),
    ]
    name = dataset.page_name(page)
    return card(drawing.page_svg(dataset, page, f"{name} under the bin grid", layers), name, "")


def _page_card(dataset: Dataset, page: int, layers: list[str]) -> str:
    name, image = dataset.page_name(page), drawing.picture(dataset, page, drawing.THUMBNAIL)
    facts = page_facts(dataset, page, has_image=bool(image))
    return card(drawing.page_svg(dataset, page, name, [image, *layers]), name, facts)


def _class_pen(index: int) -> Pen:
    return Pen(palette.series_colour(index))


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
