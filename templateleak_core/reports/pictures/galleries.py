"""Cards and galleries of templates and pages, styled by assets/pictures.css."""

import math
from collections.abc import Iterable, Mapping
from html import escape
from typing import NamedTuple

import numpy as np

from templateleak_core._runtime.arrays import Ints
from templateleak_core._runtime.messages import counted
from templateleak_core.datasets.dataset import Dataset
from templateleak_core.leakage.browsing import most_similar_pair
from templateleak_core.leakage.result import Audit
from templateleak_core.reports import palette
from templateleak_core.reports.pictures import drawing
from templateleak_core.reports.pictures.drawing import Pen


class Caption(NamedTuple):
    """The words on a template's card."""

    name: str
    figure: str = ""
    note: str = ""
    page: int | None = None
    """The page to name as an example, if not a typical one."""


def max_overlaid_pages(result: Audit) -> int:
    """Return how many pages of each split a cluster's picture overlays.

    More would be a blur. It is fewer if the signal lets matching boxes lie in different places.
    """
    return 12 if result.signal.has_bins else 2


def unit_name(result: Audit, page: int) -> str:
    """Return the page's name, or its document's if the signal compares whole documents."""
    name = result.dataset.page_name(page)
    return name if result.signal.unit == "page" else name.rpartition("#")[0]


def card(picture: str, name: str, details: str, choice: object = None, css: str = "") -> str:
    """Return a card. `details` is HTML. With a `choice`, a click sends that to the dashboard.

    `css` is a class for the name.
    """
    body = picture + name_line(name, css) + details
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


def cluster_gallery(
    result: Audit, clusters: Ints, figures: Mapping[int, str] = {}, found: Mapping[int, int] = {}
) -> str:
    """Return a card per cluster. A click sends a page, since cluster numbers change with τ.

    `figures` has a line to stand out on a cluster's card, such as its score. `found` has the page
    that a search found in a cluster, which its card then names and opens.
    """
    names, notes = result.templates.names(), result.templates.saved("note")
    return gallery(
        cluster_card(
            result, c, Caption(names.iloc[c], figures.get(c, ""), notes.get(c, ""), found.get(c))
        )
        for c in clusters.tolist()
    )


def family_gallery(result: Audit, editions: Ints, found: Mapping[int, int] = {}) -> str:
    """Return a card for the family of each of these clusters, with the pages of all editions."""
    named, dataset = result.templates, result.dataset
    names, page_families, cards = named.family_names(), named.page_families, []
    for cluster in editions.tolist():
        family = named.families[cluster]
        picture, _, page = _overlay(result, cluster, drawing.THUMBNAIL, private=False)
        page = next((p for c, p in found.items() if named.families[c] == family), page)
        counts = np.bincount(dataset.page_splits[(page_families == family) & result.units])
        legend = drawing.legend(
            (_member_pen(result, split), f"{count:,} {split}")
            for split, count in zip(dataset.splits, counts, strict=False)
            if count
        )
        details = legend + detail(counted(int((named.families == family).sum()), "edition"))
        cards.append(card(picture, names.iloc[family], details, page, "whole"))
    return gallery(cards)


def cluster_card(
    result: Audit,
    cluster: int,
    caption: Caption | None,
    size: int = drawing.THUMBNAIL,
    link: bool = True,
) -> str:
    """Draw a cluster with its counts. With no caption it is private, and shows only boxes."""
    picture, legend, page = _overlay(result, cluster, size, private=caption is None)
    count, unit = int(result.unit_counts[cluster]), result.signal.unit
    if count == 1:
        joined_by = f"A single {unit}"
    elif result.clusters.is_merged(cluster):
        joined_by = "Merged by a correction"
    elif (tightness := result.clusters.tightness[cluster]) == 1 and not result.signal.robust:
        joined_by = f"Identical {result.signal.compared_noun}"
    else:
        joined_by = f"Weakest link {tightness:.2f}"
    name, figure, note, example_page = caption or Caption(counted(count, unit))
    page = page if example_page is None else example_page
    values = result.field_values
    example = unit_name(result, page) if values is None else values.iloc[page]
    details = [
        name_line(example, "plain") if caption and not figure else "",
        figure and f'<span class="figure">{escape(figure)}</span>',
        legend,
        "" if figure else detail(joined_by),
        note and name_line(note, "plain note"),
    ]
    return card(picture, name, "".join(details), page if link else None, "whole")


def _overlay(result: Audit, cluster: int, size: int, *, private: bool) -> tuple[str, str, int]:
    """Return one page's image under the members' boxes, its legend, and a page to link to."""
    dataset, pages = result.dataset, result.clusters.members(cluster)
    members = pages[result.units[pages]]
    background, page = most_similar_pair(result, members)
    layers, legend = [], []
    if not private:
        # Images can be missing for one split alone, so another member may stand in.
        candidates = (background, int(members[0]), int(members[-1]))
        background = next((p for p in candidates if drawing.picture(dataset, p, size)), background)
        overlaid = result.signal.unit == "page" and bool(dataset.box_counts[members].any())
        layers.append(drawing.picture_or_text(dataset, background, size, "faded" * overlaid))
    for index in np.unique(dataset.page_splits[members]):
        pages, split = members[dataset.page_splits[members] == index], dataset.splits[index]
        pen, boxed = _member_pen(result, split), pages[dataset.box_counts[pages] > 0]
        sample = boxed[:: math.ceil(len(boxed) / max_overlaid_pages(result)) or 1]
        if result.signal.robust:
            for member in sample.tolist():
                boxes = drawing.boxes(dataset.page_boxes(member), pen)
                transform = result.signal.align(dataset, background, member)
                layers.append(drawing.transformed(transform, [boxes]))
        else:
            layers.append(drawing.boxes(drawing.boxes_of(dataset, sample), pen))
        legend.append((pen, f"{len(pages):,} {split}"))
    picture = drawing.page_svg(dataset, background, "The template's pages, overlaid", layers)
    return picture, drawing.legend(legend), page


def _member_pen(result: Audit, split: str) -> Pen:
    styles = (
        {result.roles.reference: "filled", result.roles.target: "outlined"} if result.roles else {}
    )
    return drawing.split_pen(
        result.dataset, split, styles.get(split, "dashed" if styles else "filled")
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
