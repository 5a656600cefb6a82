"""List the corrections that a screen's figures include, and make new ones."""

from functools import partial

import numpy as np
import streamlit as st

from templateleak_core.leakage.catalogue import most_similar_pair, nearest_cluster
from templateleak_core.leakage.corrections import correct, withdraw
from templateleak_core.leakage.result import Audit
from templateleak_core.reports.pictures import galleries
from templateleak_core.reports.pictures.pair import PairView
from templateleak_core.reports.sentences import audit_text as wording
from templateleak_core.ui.dashboard import display, state, text
from templateleak_core.ui.dashboard.work import reported, show_report

_OPEN_UP_TO = 2


def show_corrections(result: Audit) -> None:
    entries = result.settings.corrections.entries
    with st.container() if entries else st.empty():  # What follows keeps its place.
        if entries:
            with st.expander(
                wording.title(result), len(entries) <= _OPEN_UP_TO, icon=":material/edit:"
            ):
                for entry in entries:
                    with st.container(horizontal=True, vertical_alignment="center", wrap=False):
                        text.paragraph(wording.sentence(result, entry))
                        undo = reported("corrections")(partial(withdraw, entry))
                        st.button(
                            "Withdraw", f"withdraw_{entry.id}", on_click=undo, type="tertiary"
                        )
    show_report("corrections")


def pair_actions(result: Audit, first: int, second: int) -> None:
    """Under a pair's view: part two pages of one cluster, or join the clusters of two."""
    labels = result.clusters.labels
    with st.container(horizontal=True, vertical_alignment="center"):
        if labels[first] != labels[second]:
            _merge_button(result, "Merge their clusters", first, second)
            return
        unit = result.signal.unit
        _split_button(result, f"Split off the first {unit}", first, second)
        _split_button(result, f"Split off the second {unit}", second, first)
        reach = "under every signal and τ" if unit == "page" else "at any τ"
        st.caption(f"A {unit} that is split off matches nothing, {reach}.")


def merge_picker(result: Audit, page: int) -> None:
    clusters, cluster = result.clusters, int(result.clusters.labels[page])
    if len(clusters) < 2:
        return
    text.section(
        "Merge with another cluster",
        "The most alike is offered. Type any cluster's number, or click the pair to look closer.",
    )
    own, other = nearest_cluster(result, cluster)
    number = st.number_input(
        "Cluster",
        0,
        len(clusters) - 1,
        int(clusters.labels[other]),
        key=f"merge_{hash((result.dataset.fingerprint, result.settings, cluster))}",
        width=160,
    )
    if number == cluster:
        st.caption("That is this cluster.")
        return
    if number != clusters.labels[other]:
        own, other = page, most_similar_pair(result, np.flatnonzero(clusters.labels == number))[1]
    pair = galleries.gallery([PairView(result, other, own).card()])
    display.open_pages(display.pictures(pair, "merge_preview"))
    _merge_button(result, f"Merge with cluster {number}", own, other)


def _split_button(result: Audit, label: str, page: int, staying: int) -> None:
    @reported("corrections")
    def split() -> None:
        correct(result.dataset, page, None, state.reviewer())
        st.query_params.update(page=str(staying), beside=str(page))  # Stay on this cluster.

    st.button(label, icon=":material/call_split:", on_click=split)


def _merge_button(result: Audit, label: str, page: int, other: int) -> None:
    @reported("corrections")
    def merge() -> None:
        correct(result.dataset, page, other, state.reviewer())

    st.button(label, icon=":material/merge:", on_click=merge)
