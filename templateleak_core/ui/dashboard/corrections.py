"""List the corrections that a screen's figures include, and make new ones."""

import numpy as np
import streamlit as st

from templateleak_core.leakage.browsing import find_clusters, most_similar_pair, nearest_cluster
from templateleak_core.leakage.corrections import save_correction, withdraw_correction
from templateleak_core.leakage.result import Audit
from templateleak_core.reports.pictures import galleries
from templateleak_core.reports.pictures.pair import PairView
from templateleak_core.reports.sentences import audit_text
from templateleak_core.ui.dashboard import display, links, state
from templateleak_core.ui.dashboard.work import catch_errors, show_error

_OPEN_UP_TO = 2
"""A longer list of corrections starts folded."""
_MAX_LISTED = 200


def show_corrections(result: Audit) -> None:
    entries = result.settings.corrections.entries
    if not entries:
        st.empty()  # So that what follows keeps its place.
    else:
        title, expanded = audit_text.corrections_title(result), len(entries) <= _OPEN_UP_TO
        with st.container(), st.expander(title, expanded):
            for entry in entries:
                with st.container(horizontal=True, vertical_alignment="center", wrap=False):
                    display.paragraph(audit_text.describe_correction(result, entry))
                    undo = catch_errors("corrections", withdraw_correction, entry)
                    st.button("Withdraw", f"withdraw_{entry.id}", on_click=undo, type="tertiary")
    show_error("corrections")


def pair_actions(result: Audit, first: int, second: int) -> None:
    """Offer to split either page off their cluster, or to merge their two clusters."""
    labels = result.clusters.labels
    with st.container(horizontal=True, vertical_alignment="center"):
        if labels[first] != labels[second]:
            _merge_button(result, "Merge their clusters", first, second)
            return
        unit = result.signal.unit
        for place, page, staying in (("first", first, second), ("second", second, first)):
            split = display.literal(result.dataset.split_name(page))
            _split_button(result, f"Split off the {place} {unit}, in {split}", page, staying)
        reach = "under every signal and τ" if unit == "page" else "at any τ"
        st.caption(f"A {unit} that is split off matches nothing, {reach}.")


def merge_picker(result: Audit, page: int) -> None:
    clusters, cluster = result.clusters, int(result.clusters.labels[page])
    if len(clusters) < 2:
        return
    display.section(
        "Merge with another template",
        "The most similar is suggested. Search for any other, or click the pair to open it.",
    )
    member, other = nearest_cluster(result, cluster)
    key, names = (
        hash((result.dataset.fingerprint, result.settings, cluster)),
        result.templates.names(),
    )
    with st.container(horizontal=True):
        search = st.text_input("Find a template", key=f"merge_{key}", width=240).strip()
        found = (
            find_clusters(result, search=search, singles=True)
            if search
            else clusters.labels[[other]]
        )
        options = found[found != cluster][:_MAX_LISTED].tolist()
        number = st.selectbox("Template", options, format_func=names.iloc.__getitem__, width=480)
    if number is None:
        st.caption("No other template matches.")
        return
    if number != clusters.labels[other]:
        member = page
        _, other = most_similar_pair(result, np.flatnonzero(clusters.labels == number))
    pair = galleries.gallery([PairView(result, other, member).card()])
    links.follow(result.dataset, display.pictures(pair, "merge_preview"))
    _merge_button(result, "Merge the two templates", member, other)


def _split_button(result: Audit, label: str, page: int, staying: int) -> None:
    def split() -> None:
        save_correction(result.dataset, page, None, state.reviewer())
        st.query_params.update(links.link_to(result.dataset, staying, page))  # Stay here.

    st.button(label, icon=":material/call_split:", on_click=catch_errors("corrections", split))


def _merge_button(result: Audit, label: str, page: int, other: int) -> None:
    def merge() -> None:
        save_correction(result.dataset, page, other, state.reviewer())

    st.button(label, icon=":material/merge:", on_click=catch_errors("corrections", merge))
