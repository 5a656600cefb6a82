"""The Overview screen's sections: the next step, what was not compared, and the details."""

from functools import partial
from html import escape

import numpy as np
import streamlit as st

from templateleak_core._runtime.messages import counted
from templateleak_core.leakage.browsing import clearest_leak, most_similar_pair
from templateleak_core.leakage.result import Audit
from templateleak_core.leakage.settings import STRATEGIES
from templateleak_core.reports.charts import tuning_charts
from templateleak_core.reports.html.blocks import Step
from templateleak_core.reports.pictures import galleries
from templateleak_core.reports.pictures.pair import PairView
from templateleak_core.reports.sentences import audit_text, score_text
from templateleak_core.reports.tables import audit_tables
from templateleak_core.scoring.result import Evaluation
from templateleak_core.similarity.matching.pairs import reaches
from templateleak_core.ui.dashboard import display, grouping, state, view

_MAX_LISTED, _PAIRS_SHOWN = 2000, 2


def show_step(step: Step, *, with_button: bool) -> None:
    with st.container(key="next_step", horizontal=True, vertical_alignment="center", wrap=False):
        cost = step.cost if with_button and step.button else f"{step.cost} {step.how}"
        st.html(
            f'<p class="tl-text"><b>Next step.</b> {escape(step.action)}</p>'
            f'<p class="tl-small"><b>Cost.</b> {escape(cost)}</p>'
        )
        if with_button and step.button and st.button(step.button, type="primary"):
            if step.strategy:
                view.put("strategy", step.strategy, STRATEGIES[0], step.screen)
            st.switch_page(f"pages/{step.screen}.py")


def show_worst_leak(result: Audit) -> None:
    """Show why two pages of a template that leaks most match, one on top of the other."""
    if (cluster := clearest_leak(result)) is None:
        return
    members, name = result.clusters.members(cluster), result.templates.names().iloc[cluster]
    pair = PairView(result, *most_similar_pair(result, members))
    sentence = pair.sentence()
    if not reaches(np.array(pair.similarity), result.settings.tau):
        sentence += " That is no match by itself: they are linked by other pages, or by a merge."
    display.section(f"A closer look at {name}", sentence)
    display.pictures(pair.all_three(), "worst")


def show_statistics(result: Audit, evaluation: Evaluation | None) -> None:
    if result.permutation:
        display.section("Is it more than a random split gives?", audit_text.against_chance(result))
        verdict = (
            score_text.verdict(evaluation) if evaluation else audit_text.verdict_meaning(result)
        )
        display.paragraph(verdict)
    about_test = audit_text.Z_AND_P_HELP if result.permutation else ""
    display.section("At other thresholds", f"{audit_text.tau_help(result.signal)} {about_test}")
    display.table(audit_tables.outcome_table(result.sweep, evaluation))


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
