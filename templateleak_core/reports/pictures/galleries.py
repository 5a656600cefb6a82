"""Clusters and single pages as HTML, styled by assets/pictures.css."""

from collections.abc import Iterable
from html import escape

import numpy as np

from templateleak_core._runtime.arrays import Ints
from templateleak_core._runtime.phrases import counted
from templateleak_core.datasets.dataset import Dataset
from templateleak_core.leakage.catalogue import most_similar_pair
from templateleak_core.leakage.result import Audit
from templateleak_core.reports import palette
from templateleak_core.reports.pictures import drawing
from templateleak_core.reports.pictures.drawing import Pen


def overlaid_pages(result: Audit) -> int:
    """Per split. More blur into a wash, and sooner where pages need not share their positions."""
    return 12 if result.signal.has_bins else 2


def unit_name(result: Audit, page: int) -> str:
    """Of the page, or of its document if those are compared."""
    name = result.dataset.page_name(page)
    return name if result.signal.unit == "page" else name.rpartition("#")[0]


def keys(entries: Iterable[str]) -> str:
    return f'<span class="keys">{"".join(entries)}</span>'


def card(picture: str, name: str, details: str, choice: object = None) -> str:
    """`details` is HTML. With a choice, the card is a button that reports it."""
    body = picture + name_line(name) + details
    if choice is None:
        return f'<div class="card">{body}</div>'
    return f'<button class="card" data-choice="{escape(str(choice))}">{body}</button>'


def name_line(name: str, look: str = "") -> str:
    """One line, cut short if need be, with the whole name as its tooltip."""
    return f'<span class="name {look}" title="{escape(name)}">{escape(name)}</span>'


def detail(text: str) -> str:
    return f'<span class="detail">{escape(text)}</span>'


def page_facts(dataset: Dataset, page: int, *, pictured: bool) -> str:
    boxes = f" · {counted(int(dataset.box_counts[page]), 'box')}" * dataset.has_boxes
    return detail(f"{dataset.split_name(page)}{boxes}{'' if pictured else ' · no image found'}")


def gallery(cards: Iterable[str], look: str = "") -> str:
    return f'<div class="gallery {look}">{"".join(cards)}</div>'


def cluster_gallery(result: Audit, clusters: Ints) -> str:
    """A card for each cluster. Its choice is one of its pages, which outlives a change of τ."""
    return gallery(cluster_card(result, int(cluster)) for cluster in clusters)


def cluster_card(
    result: Audit,
    cluster: int,
    size: int = drawing.THUMBNAIL,
    link: bool = True,
    private: bool = False,
) -> str:
    """If private, it has boxes alone, and no name."""
    dataset, pages = result.dataset, result.clusters.members(cluster)
    members, unit = pages[result.units[pages]], result.signal.unit
    background, page = most_similar_pair(result, members)
    layers, legend = [], []
    if not private:
        # Images can be missing for one split alone, so another member may stand in.
        candidates = (background, int(members[0]), int(members[-1]))
        background = next((p for p in candidates if drawing.picture(dataset, p, size)), background)
        overlaid = unit == "page" and bool(dataset.box_counts[members].any())
        layers.append(drawing.picture(dataset, background, size, "faded" * overlaid))
    for index in np.unique(dataset.page_splits[members]):
        pages, split = members[dataset.page_splits[members] == index], dataset.splits[index]
        pen = _split_pen(result, split)
        boxed = pages[dataset.box_counts[pages] > 0]
        spread = boxed[:: -(-len(boxed) // overlaid_pages(result)) or 1]
        if result.signal.robust:
            layers += (
                drawing.moved(
                    result.signal.align(dataset, background, own),
                    [drawing.boxes(dataset.page_boxes(own), pen)],
                )
                for own in spread.tolist()
            )
        else:
            layers.append(drawing.boxes(drawing.boxes_of(dataset, spread), pen))
        legend.append(drawing.key(pen, f"{len(pages):,} {split}"))
    values = result.field_values
    tightness = result.clusters.tightness[cluster]
    if len(members) == 1:
        bond = f"a single {unit}"
    elif result.clusters.is_merged(cluster):
        bond = "merged by a correction"
    else:
        bond = (
            f"identical {result.signal.subject}"
            if tightness == 1
            else f"weakest link {tightness:.2f}"
        )
    name = unit_name(result, page) if values is None else values.iloc[page]
    return card(
        drawing.sheet(dataset, background, f"The pages of cluster {cluster}", layers),
        counted(len(members), unit) if private else name,
        keys(legend) + detail(f"Cluster {cluster} · {bond}"),
        page if link else None,
    )


def sample_gallery(dataset: Dataset, pages: Ints) -> str:
    """Pages with their boxes coloured by class."""
    cards, seen = [], set()
    for page in map(int, pages):
        fractions, classes = (
            dataset.page_boxes(page),
            dataset.boxes.classes[dataset.boxes.rows(page)],
        )
        layers = [drawing.picture(dataset, page, drawing.THUMBNAIL)]
        for index in map(int, np.unique(classes)):
            layers.append(drawing.boxes(fractions[classes == index], _class_pen(index)))
            seen.add(index)
        name = dataset.page_name(page)
        facts = page_facts(dataset, page, pictured=bool(layers[0]))
        cards.append(card(drawing.sheet(dataset, page, name, layers), name, facts))
    legend = keys(drawing.key(_class_pen(index), dataset.classes[index]) for index in sorted(seen))
    return legend + gallery(cards)


def pair_cards(dataset: Dataset, pairs: Iterable[tuple[int, int]]) -> str:
    """The pictures of each pair's two pages, with no boxes."""

    def plain(page: int) -> str:
        name, image = dataset.page_name(page), drawing.picture(dataset, page, drawing.THUMBNAIL)
        facts = page_facts(dataset, page, pictured=bool(image))
        return card(drawing.sheet(dataset, page, name, [image]), name, facts)

    return gallery(plain(page) for pair in pairs for page in pair)


def binned_page(dataset: Dataset, page: int, bins: int) -> str:
    fractions = dataset.page_boxes(page)
    colour = palette.split_colour(dataset.split_name(page), dataset.splits)
    layers = [
        drawing.picture(dataset, page, drawing.LARGE, "faded"),
        drawing.boxes(fractions, Pen(colour, "outlined")),
        drawing.grid(bins, fractions[:, :2] + fractions[:, 2:] / 2, palette.BAR),
    ]
    name = dataset.page_name(page)
    return card(drawing.sheet(dataset, page, f"{name} under the bin grid", layers), name, "")


def _class_pen(index: int) -> Pen:
    return Pen(palette.SERIES[index % len(palette.SERIES)])


def _split_pen(result: Audit, split: str) -> Pen:
    roles = result.roles
    styles = {roles.reference: "filled", roles.target: "outlined"} if roles else {split: "filled"}
    return Pen(palette.split_colour(split, result.dataset.splits), styles.get(split, "dashed"))
