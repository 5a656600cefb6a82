"""The report's pictures: test pages beside their training twins, and the top clusters."""

from itertools import accumulate

import numpy as np

from templateleak_core._runtime.messages import counted
from templateleak_core.leakage.browsing import (
    affected_pages,
    find_clusters,
    leaking_clusters,
    most_similar_pair,
)
from templateleak_core.leakage.result import Audit
from templateleak_core.reports.pictures import drawing, galleries
from templateleak_core.reports.pictures.pair import PairView
from templateleak_core.reports.sentences.audit_text import split_word

_TWINS, _CLUSTERS, _CANDIDATES = 3, 8, 30
_PIXELS, _FEW_BOXES, _OUTLINE_ROWS = 720, 5, 40
_TWIN_BYTES, _CLUSTER_BYTES = 700_000, 1_800_000
"""The limits for one twin card and for all cluster cards: with plotly's 5 MB, under 10 MB."""


def twin_pairs(result: Audit) -> list[tuple[int, int]]:
    """Pick a (reference, target) pair of pages from each of the templates that leak most.

    A pair with nothing to show, having no image and few boxes, gives way to the next.
    """
    if result.roles is None or result.slices is None:
        return []
    dataset, leaking = result.dataset, leaking_clusters(result)[:_CANDIDATES]
    pairs = [most_similar_pair(result, result.clusters.members(c)) for c in leaking.tolist()]
    shows = dataset.pictured_pages | (dataset.box_counts >= _FEW_BOXES)
    pairs.sort(key=lambda pair: not shows[list(pair)].all())
    # Any direct matches make up the number, if few templates leak.
    nearest = result.nearest_reference()[0]
    direct = np.flatnonzero(result.slices.matched & result.units)
    pairs += [(int(nearest[page]), int(page)) for page in direct[: 2 * _TWINS]]
    reference, target = result.roles.pages(result.dataset)
    crossing = [(a, b) for a, b in pairs if a >= 0 and reference[a] and target[b]]
    return list(dict.fromkeys(crossing))[:_TWINS]


def twins(result: Audit, private: bool, *, link: bool = False) -> str:
    """Return the twin cards as HTML, or "". Private or oversized cards show only boxes.

    With `link`, a click on a card sends its two pages to the dashboard.
    """
    cards = []
    for pair in twin_pairs(result):
        if private and not result.dataset.box_counts[list(pair)].any():
            continue
        card = _twin_card(result, *pair, private)
        card = card if len(card) <= _TWIN_BYTES else _twin_card(result, *pair, True)
        cluster = result.clusters.labels[pair[1]]
        pages = counted(int(affected_pages(result)[cluster]), "leaking page")
        name = "" if private else galleries.name_line(result.templates.names().iloc[cluster])
        body = name + galleries.detail(pages) + card
        cards.append(
            f'<button class="card" data-choice="{pair[0]},{pair[1]}">{body}</button>'
            if link
            else f'<div class="card" tabindex="0">{body}</div>'
        )
    return galleries.gallery(cards, "twins") if cards else ""


def twin_outlines(result: Audit, private: bool) -> str:
    """Return the first twins' outlines as HTML, if the signal compares whole documents."""
    pairs = [] if private or result.signal.unit == "page" else twin_pairs(result)
    return PairView(result, *pairs[0]).outlines(_OUTLINE_ROWS) if pairs else ""


def top_clusters(result: Audit, private: bool) -> str:
    if private and not result.dataset.has_boxes:
        return ""
    cards = []
    for cluster in find_clusters(result)[:_CLUSTERS].tolist():
        caption = None if private else galleries.Caption(result.templates.names().iloc[cluster])
        cards.append(galleries.cluster_card(result, cluster, caption, link=False))
    count = sum(total <= _CLUSTER_BYTES for total in accumulate(map(len, cards)))
    return galleries.gallery(cards[:count]) if count else ""


def _twin_card(result: Audit, reference: int, target: int, private: bool) -> str:
    dataset, figures = result.dataset, []
    for page, noun in ((target, "page"), (reference, "twin")):
        title = f"{split_word(dataset.split_name(page)).capitalize()} {noun}"
        pen = drawing.split_pen(dataset, dataset.split_name(page))
        under = "" if private else drawing.picture_or_text(dataset, page, _PIXELS)
        layers = [under, drawing.boxes(dataset.page_boxes(page), pen, "light" if under else "")]
        name = "" if private else galleries.name_line(dataset.page_name(page), "plain")
        svg = drawing.page_svg(dataset, page, title, layers)
        figures.append(f"<figure>{galleries.name_line(title, 'role')}{svg}{name}</figure>")
    return f'<div class="row">{"".join(figures)}</div>'
