"""One open cluster on the Clusters screen: two pages compared, an overlay, and its members."""

from functools import partial

import numpy as np
import streamlit as st

from templateleak_core._runtime.arrays import Ints
from templateleak_core._runtime.messages import counted
from templateleak_core.leakage.catalogue import most_similar_pair
from templateleak_core.leakage.result import Audit
from templateleak_core.reports.pictures import drawing, galleries
from templateleak_core.reports.pictures.pair import PairView
from templateleak_core.ui.dashboard import display
from templateleak_core.ui.dashboard.corrections import merge_picker, pair_actions, show_corrections

_MAX_LISTED = 2000
"""The most members that a table or a menu shows. The CSV has them all."""


def linked_page(result: Audit, name: str) -> int | None:
    """Return the page that this URL parameter names, if it exists and is in a cluster."""
    value, labels = st.query_params.get(name, ""), result.clusters.labels
    page = int(value) if value.isdecimal() and len(value) < 12 else len(labels)
    return page if page < len(labels) and labels[page] >= 0 else None


def show_cluster(result: Audit, page: int) -> None:
    cluster = int(result.clusters.labels[page])
    members = result.clusters.members(cluster)
    if st.button("All clusters", icon=":material/arrow_back:", type="tertiary"):
        st.switch_page("pages/clusters.py")
    display.lead(_contents(result, cluster, members), _why_together(result, cluster, members))
    show_corrections(result)
    beside = linked_page(result, "beside")
    if result.unit_counts[cluster] > 1 or beside is not None:
        pair = most_similar_pair(result, members, page) if beside is None else (beside, page)
        _compare(result, cluster, members[result.units[members]], pair)

    left, right = st.columns([1, 2], gap="medium")
    with left:
        if result.dataset.box_counts[members].any():
            most = galleries.max_overlaid_pages(result)
            display.section("Pages overlaid", f"The boxes of up to {most} pages of each split.")
        else:
            display.section("The template", "One page of this cluster.")
        display.pictures(galleries.cluster_card(result, cluster, drawing.MEDIUM, False), "overlaid")
    with right:
        shown = "Every page" if len(members) <= _MAX_LISTED else f"The first {_MAX_LISTED:,} pages"
        display.section("Members", f"{shown} of this cluster.")
        rows = result.page_rows(members[:_MAX_LISTED]).drop(columns=["cluster", "document"])
        display.table(rows.round(2).rename(columns=lambda c: c.replace("_", " ").capitalize()))
        all_rows = partial(result.page_rows, members)
        display.csv_button("Members (CSV)", f"cluster-{cluster}.csv", all_rows)
    merge_picker(result, page)


def _contents(result: Audit, cluster: int, members: Ints) -> str:
    dataset, units = result.dataset, members[result.units[members]]
    splits, counts = np.unique(dataset.page_splits[units], return_counts=True)
    mix = ", ".join(f"{n:,} {dataset.splits[s]}" for s, n in zip(splits, counts, strict=True))
    return f"Cluster {cluster} holds {counted(len(units), result.signal.unit)}: {mix}."


def _why_together(result: Audit, cluster: int, members: Ints) -> str:
    """Return a sentence on what holds the cluster together, or on why it has only one member."""
    if result.units[members].sum() == 1:
        if np.isin(members, result.settings.corrections.split_off).any():
            return "A correction has split it off."
        return f"No other {result.signal.unit} matches it at this τ."
    if result.clusters.is_merged(cluster):
        return "A correction holds it together, whatever τ is."
    link = result.clusters.weakest_link(cluster)
    if link.similarity[0] == 1:
        return f"Their {result.signal.compared_noun} are identical, so they stay together at any τ."
    if (linkage := result.settings.grouping.linkage) != "single":
        return f"By {linkage} linkage it holds together up to τ = {link.similarity[0]:.3f}."
    first, second = (galleries.unit_name(result, int(end[0])) for end in (link.first, link.second))
    return (
        f"Its weakest link joins {first} and {second} at {link.similarity[0]:.3f}. "
        "A higher τ breaks the cluster there."
    )


def _compare(result: Audit, cluster: int, members: Ints, pair: tuple[int, int]) -> None:
    """Show two pages, at first `pair`, with menus to pick others. A pick goes into the URL."""
    dataset, link = result.dataset, result.clusters.weakest_link(cluster)
    weakest = (int(link.first[0]), int(link.second[0])) if len(link) else pair
    keys = [f"{side}_{dataset.fingerprint}_{pair}" for side in ("first", "second")]
    options = list(dict.fromkeys([*members[:_MAX_LISTED].tolist(), *pair, *weakest]))
    names, unit = dataset.page_table["name"].array.take(options), result.signal.unit
    labels = {
        p: f"{dataset.split_name(p)} · {name}" for p, name in zip(options, names, strict=True)
    }
    if len(set(labels.values())) < len(labels):
        labels = {page: f"{label} (page {page})" for page, label in labels.items()}
    for key, default in zip(keys, pair, strict=True):
        if st.session_state.get(key) not in labels:
            st.session_state[key] = default

    def link_to(*pages: int) -> None:
        first, second = pages or [st.session_state[key] for key in keys]
        # Reset this pair's menus, in case the user comes back to it.
        st.session_state.update(zip(keys, pair, strict=True))
        st.query_params.update(beside=str(first), page=str(second))

    with st.container(horizontal=True, vertical_alignment="bottom"):
        first, second = (
            st.selectbox(label, options, format_func=labels.__getitem__, key=key, on_change=link_to)
            for label, key in zip((f"First {unit}", f"Second {unit}"), keys, strict=True)
        )
        mode = display.switch("View", ["Side by side", "Blended"], key="view")
        st.button("Weakest link", disabled=not len(link), on_click=link_to, args=weakest)
    view = PairView(result, first, second)
    apart = result.clusters.labels[first] != result.clusters.labels[second]
    display.paragraph(view.sentence() + (" They are in different clusters." if apart else ""))
    pair_actions(result, first, second)
    display.pictures(view.blended() if mode == "Blended" else view.side_by_side(), "pair")
