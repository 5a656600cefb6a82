"""The Clusters screen's gallery of templates or families, with its search, order and filters."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
import streamlit as st

from templateleak_core._runtime.arrays import Ints
from templateleak_core._runtime.messages import counted, silent
from templateleak_core.leakage.browsing import RANKINGS, find_clusters, found_pages, rank_families
from templateleak_core.leakage.catalogue import Catalogue
from templateleak_core.reports.html.gallery import gallery_html
from templateleak_core.reports.pictures import galleries
from templateleak_core.reports.sentences import audit_text, template_text
from templateleak_core.ui.dashboard import display, links, view
from templateleak_core.ui.dashboard.scores import chosen_model, score_models_quietly

_PER_SCREEN, _PAGE = 24, "at"
_BY_SCORE, _REPEATED, _ALL = "Weakest score", "Repeated", "All"
_UNITS = {"template": "Templates", "family": "Families"}


@dataclass(frozen=True)
class _Filters:
    search: str
    ranking: str
    show: str
    unit: str
    splits: tuple[str, ...]
    classes: tuple[str, ...]


def show_catalogue(catalogue: Catalogue) -> None:
    result, filters = catalogue.audit, _choose_filters(catalogue)
    clusters = _matching(catalogue, filters)
    with st.container():  # Always there, so that the gallery keeps its place.
        scores = _scores() if filters.ranking == _BY_SCORE else {}
    if scores:
        scored = np.array(list(scores))
        clusters = np.append(
            scored[np.isin(scored, clusters)], clusters[~np.isin(clusters, scored)]
        )
    by_family = filters.unit == "family"
    listed = rank_families(result, clusters, filters.ranking) if by_family else clusters
    if not len(listed):
        display.callout("No template matches. Clear a filter, show all, or lower τ in the sidebar.")
        return
    with st.container(horizontal=True, vertical_alignment="center"):
        part = view.pages(_PAGE, len(listed), _PER_SCREEN)
        start, shown = part.start, listed[part]
        st.caption(f"{start + 1:,}–{start + len(shown):,} of {counted(len(listed), filters.unit)}")
        with st.popover("Download", icon=":material/download:"):
            rows = _family_rows if by_family else Catalogue.rows
            title = _UNITS[filters.unit].lower()
            display.csv_button(
                f"These {title} (CSV)", f"{title}.csv", partial(rows, catalogue, listed)
            )
            display.csv_button("All pages (CSV)", "pages.csv", result.pages)
            gallery = partial(gallery_html, catalogue, silent)
            display.download_button("Gallery (HTML)", gallery, "templates.html", mime="text/html")
    found = found_pages(result, filters.search) if filters.search else {}
    cards = (
        galleries.family_gallery(result, shown, found)
        if by_family
        else galleries.cluster_gallery(result, shown, scores, found)
    )
    links.follow(result.dataset, display.pictures(cards, "gallery"))
    display.paragraph(f"{audit_text.gallery_caption(result)} Click one to open it.", "small")


def _choose_filters(catalogue: Catalogue) -> _Filters:
    dataset, unit = catalogue.audit.dataset, catalogue.audit.signal.unit
    kept = partial(view.kept, resets=_PAGE)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        search = st.text_input(
            "Search", placeholder="A name, a note or any word", **kept("search", "")
        )
        ranking = view.menu("Rank by", "rank", [*RANKINGS, _BY_SCORE], _PAGE, width=190)
        show = view.menu(
            "Show",
            "show",
            [_REPEATED, _ALL, *(f"Missing from {split}" for split in catalogue.missing_from)],
            _PAGE,
            width=180,
            help=f"“Repeated” leaves out the templates of a single {unit}. A search finds them.",
        )
        grouped = view.switch("Group as", "unit", _UNITS, resets=_PAGE)
        in_use = view.get("in", [], dataset.splits) + view.get("class", [], dataset.classes)
        label = f"Filter ({len(in_use)})" if in_use else "Filter"
        with st.popover(label, icon=":material/filter_list:", key="filter"):
            picked = kept("in", [], dataset.splits)
            splits = st.multiselect(
                "Has pages in", dataset.splits, placeholder="Any split", **picked
            )
            classes = []
            if dataset.has_boxes:
                picked = kept("class", [], dataset.classes)
                classes = st.multiselect(
                    "Has boxes of class", dataset.classes, placeholder="Any class", **picked
                )
    return _Filters((search or "").strip(), ranking, show, grouped, tuple(splits), tuple(classes))


def _matching(catalogue: Catalogue, filters: _Filters) -> Ints:
    """Return the clusters that pass the filters. As families, "Show" is about the whole family."""
    result = catalogue.audit
    clusters = find_clusters(
        result,
        filters.ranking if filters.ranking in RANKINGS else RANKINGS[0],
        splits=filters.splits,
        classes=filters.classes,
        search=filters.search,
        singles=True,
    )
    groups = result.templates.families if filters.unit == "family" else np.arange(len(catalogue))
    if filters.show == _ALL or (filters.show == _REPEATED and filters.search):
        return clusters
    if filters.show == _REPEATED:
        return clusters[np.bincount(groups, result.unit_counts)[groups[clusters]] > 1]
    split = filters.show.removeprefix("Missing from ")
    in_split = result.clusters.count(
        result.dataset.page_splits == result.dataset.splits.index(split)
    )
    clusters = clusters[catalogue.missing_from[split][clusters]]
    return clusters[~np.isin(groups[clusters], groups[in_split > 0])]


def _scores() -> dict[int, str]:
    """Return each scored cluster's score as a line for its card, the weakest first."""
    scores = score_models_quietly()
    if scores is None or (result := scores.evaluation) is None:
        st.page_link(
            "pages/evaluate.py", label="Add a model to rank by score", icon=":material/speed:"
        )
        return {}
    model = chosen_model(result)
    display.paragraph(f"The scores are those of {model.name}. {template_text.ORDER_HELP}", "small")
    rows = result.by_template(model.name).to_dict("records")
    return {row["cluster"]: template_text.score_line(result, row) for row in rows}


def _family_rows(catalogue: Catalogue, editions: Ints) -> pd.DataFrame:
    families = catalogue.audit.templates.families[editions]
    return catalogue.families().set_index("family").loc[families].reset_index()
