"""The overlap by kind of leak, by pair of splits, by size of group and by the paper's method."""

from functools import partial

import streamlit as st

from templateleak_core.auditing.result import Audit
from templateleak_core.dashboard import display, grouping, state, text
from templateleak_core.views import galleries, tables, tuning_charts, wording

_PAIRS_SHOWN = 2


def show_paper_method(result: Audit) -> None:
    if (paper := result.paper) is None:
        return
    text.section("The paper's method", wording.PAPER_METHOD)
    with st.container(horizontal=True, vertical_alignment="center", wrap=False):
        text.paragraph(wording.paper_method(result))
        choices = grouping.choices_for(paper.grouping, paper.tau)
        st.button(f"Switch to {paper.signal}", on_click=partial(state.choose, **choices))


def show_breakdown(result: Audit) -> None:
    if result.roles:
        left, right = st.columns([3, 2], gap="medium")
        with left:
            target = wording.split_word(result.roles.target).capitalize()
            text.section("Kinds of leak", f"{target} pages. One page can leak in several ways.")
            display.table(tables.leak_table(result))
        if len(result.split_pairs):
            with right:
                pages = wording.compared_pages(result.signal).capitalize()
                text.section("Every pair of splits", f"{pages} that overlap.")
                display.table(tables.pair_table(result))
    for kind, leak in result.leaks.items():
        if leak.pages and kind != "same_template":
            text.section(wording.LEAK_KINDS[kind][0], f"Pairs from the {leak.pages:,} found.")
            display.pictures(
                galleries.pair_cards(result.dataset, leak.examples[:_PAIRS_SHOWN]), kind
            )
    if len(result.clusters):
        text.section("Cluster sizes", wording.clustering(result))
        display.chart(tuning_charts.cluster_sizes(result), "sizes", "Clusters by size")
