"""The overlap by kind of leak, by pair of splits, by size of group and by the paper's method."""

from functools import partial

import streamlit as st

from templateleak_core._runtime.phrases import counted
from templateleak_core.leakage.result import Audit
from templateleak_core.reports.charts import tuning_charts
from templateleak_core.reports.pictures import galleries
from templateleak_core.reports.sentences import audit_text
from templateleak_core.reports.tables import audit_tables
from templateleak_core.ui.dashboard import display, grouping, state, text

# MERGED: What an audit did not look at: pages that it could not compare, and pictures it left
# MERGED: out.

_LISTED = 2000


def show_omissions(result: Audit) -> None:
    with st.container(key="omissions"):
        if result.not_compared:
            text.callout(result.not_compared.warning(), "warning")
        if len(pages := audit_tables.not_compared_table(result)):
            with st.expander(f"The {counted(len(pages), 'page')} not compared", type="compact"):
                display.table(pages.head(_LISTED))
                display.csv_button("All of them", "not-compared.csv", result.not_compared.table)
        for sentence in result.left_out:
            text.callout(sentence, "warning")
        if any("--read-all" in sentence for sentence in result.left_out):
            st.button(
                "Read every picture",
                on_click=partial(state.choose, read_all=True),
                help="It can take hours. You can cancel it, and go on later.",
            )


_PAIRS_SHOWN = 2


def show_paper_method(result: Audit) -> None:
    if (paper := result.paper) is None:
        return
    text.section("The paper's method", audit_text.PAPER_METHOD)
    with st.container(horizontal=True, vertical_alignment="center", wrap=False):
        text.paragraph(audit_text.paper_method(result))
        choices = grouping.choices_for(paper.grouping, paper.tau)
        st.button(f"Switch to {paper.signal}", on_click=partial(state.choose, **choices))


def show_breakdown(result: Audit) -> None:
    if result.roles:
        left, right = st.columns([3, 2], gap="medium")
        with left:
            target = audit_text.split_word(result.roles.target).capitalize()
            text.section("Kinds of leak", f"{target} pages. One page can leak in several ways.")
            display.table(audit_tables.leak_table(result))
        if len(result.split_pairs):
            with right:
                pages = audit_text.compared_pages(result.signal).capitalize()
                text.section("Every pair of splits", f"{pages} that overlap.")
                display.table(audit_tables.pair_table(result))
    for kind, leak in result.leaks.items():
        if leak.pages and kind != "same_template":
            text.section(audit_text.LEAK_KINDS[kind][0], f"Pairs from the {leak.pages:,} found.")
            display.pictures(
                galleries.pair_cards(result.dataset, leak.examples[:_PAIRS_SHOWN]), kind
            )
    if len(result.clusters):
        text.section("Cluster sizes", audit_text.clustering(result))
        display.chart(tuning_charts.cluster_sizes(result), "sizes", "Clusters by size")
