"""The overlap by kind of leak, by pair of splits and by size of group."""

import streamlit as st

from templateleak_core.auditing.result import Audit
from templateleak_core.dashboard import display, text
from templateleak_core.views import galleries, tables, tuning_charts, wording

_PAIRS_SHOWN = 2


def show_breakdown(result: Audit) -> None:
    if result.roles:
        left, right = st.columns([3, 2], gap="medium")
        with left:
            target = wording.split_word(result.roles.target).capitalize()
            text.section("Kinds of leak", f"{target} pages. One page can leak in several ways.")
            display.table(tables.leak_table(result))
        if len(result.split_pairs):
            with right:
                text.section("Every pair of splits", "Annotated pages that share a template.")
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
