"""The Overview screen's sections: what was not compared, kinds of leak, the paper's method."""

from functools import partial

import streamlit as st

from templateleak_core._runtime.messages import counted
from templateleak_core.leakage.result import Audit
from templateleak_core.reports.charts import tuning_charts
from templateleak_core.reports.pictures import galleries
from templateleak_core.reports.sentences import audit_text
from templateleak_core.reports.tables import audit_tables
from templateleak_core.ui.dashboard import display, grouping, state

_MAX_LISTED, _PAIRS_SHOWN = 2000, 2


def show_omissions(result: Audit) -> None:
    """Warn of pages that could not be compared, and of pictures that were not read."""
    with st.container(key="omissions"):
        if result.not_compared:
            display.warnings(result.not_compared.warning())
        if len(pages := audit_tables.not_compared_table(result)):
            with st.expander(f"The {counted(len(pages), 'page')} not compared", type="compact"):
                display.table(pages.head(_MAX_LISTED))
                display.csv_button("Full list (CSV)", "not-compared.csv", result.not_compared.table)
        display.warnings(*result.left_out)
        if any("--read-all" in sentence for sentence in result.left_out):
            st.button(
                "Read every picture",
                on_click=partial(state.choose, read_all=True),
                help="It can take hours. You can cancel it, and go on later.",
            )


def show_paper_method(result: Audit) -> None:
    if (paper := result.paper) is None:
        return
    display.section("The paper's method", audit_text.PAPER_METHOD_HELP)
    with st.container(horizontal=True, vertical_alignment="center", wrap=False):
        display.paragraph(audit_text.paper_method(result))
        choices = grouping.choices_for(paper.grouping, paper.tau)
        st.button(f"Switch to {paper.signal}", on_click=partial(state.choose, **choices))


def show_breakdown(result: Audit) -> None:
    """Show the overlap by kind of leak and by pair of splits, then the clusters' sizes."""
    if result.roles:
        left, right = st.columns([3, 2], gap="medium")
        with left:
            target = audit_text.split_word(result.roles.target).capitalize()
            display.section("Kinds of leak", f"{target} pages. One page can leak in several ways.")
            display.table(audit_tables.leak_table(result))
        if len(result.split_pairs):
            with right:
                pages = audit_text.compared_pages(result.signal).capitalize()
                display.section("Every pair of splits", f"{pages} that overlap.")
                display.table(audit_tables.pair_table(result))
    for kind, leak in result.leaks.items():
        if leak.pages and kind != "same_template":
            display.section(audit_text.LEAK_KINDS[kind][0], f"Pairs from the {leak.pages:,} found.")
            cards = galleries.pair_cards(result.dataset, leak.examples[:_PAIRS_SHOWN])
            display.pictures(cards, kind)
    if len(result.clusters):
        display.section("Cluster sizes", audit_text.clustering(result))
        display.chart(tuning_charts.cluster_sizes(result), "sizes", "Clusters by size")
