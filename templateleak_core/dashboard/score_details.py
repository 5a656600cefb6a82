"""The evidence below the slice table, one tab for each question."""

from functools import partial

import streamlit as st

from templateleak_core.dashboard import display, state, text
from templateleak_core.dashboard.mapping_editor import show_mapping
from templateleak_core.dashboard.scores import Scores
from templateleak_core.dashboard.work import cancellable
from templateleak_core.metric import MAP
from templateleak_core.phrases import counted
from templateleak_core.scoring.boxes import CONFIDENT, ScoredBoxes
from templateleak_core.scoring.entities import ScoredEntities
from templateleak_core.scoring.result import Evaluation, ModelScores
from templateleak_core.views import score_charts, score_tables, score_wording
from templateleak_core.views.scored_pages import entity_gallery, scored_gallery

_PAGES_SHOWN = 6
_TAUS = tuple(step / 20 for step in range(10, 21))


def show_details(found: Scores, result: Evaluation, model: ModelScores) -> None:
    panels = {
        "Pages": partial(_pages, result, model),
        **({} if result.metric is MAP else {"Types": partial(_types, model)}),
        "Exposure": partial(_exposure, found, result, model),
        "Confounds": partial(_confounds, result, model),
        "Models and verdict": partial(_models, result),
        "Source and mapping": partial(show_mapping, found, model),
    }
    tabs = st.tabs(list(panels), key="detail", bind="query-params", on_change="rerun")
    for tab, show in zip(tabs, panels.values(), strict=True):
        if tab.open:
            with tab:
                show()


def _pages(result: Evaluation, model: ModelScores) -> None:
    slicing = result.slicing
    slices = {model.slice_titles[name]: pages for name, pages in reversed(slicing.slices.items())}
    slices[f"No true {result.metric.item}"] = slicing.empty
    slices = {name: pages for name, pages in slices.items() if pages.any()}
    with st.container(horizontal=True, vertical_alignment="bottom"):
        name = st.selectbox("Slice", list(slices), key="slice", width=150)
        order = st.segmented_control(
            "Order", ["Worst", "Best"], default="Worst", required=True, key="order"
        )
        if isinstance(scored := model.scored, ScoredBoxes):
            confidence = st.slider("Draw from confidence", 0.0, 1.0, CONFIDENT, 0.05, width=200)
        pages = scored.worst_first(slices[name])[:: 1 if order == "Worst" else -1]
        listing = hash((model.name, result.audit.settings, name, order, len(pages)))
        number = st.pagination(
            -(-len(pages) // _PAGES_SHOWN), max_visible_pages=5, key=f"scored_{listing}"
        )
        st.caption(counted(len(pages), "page"), width="content")
    shown = pages[(number - 1) * _PAGES_SHOWN :][:_PAGES_SHOWN]
    if isinstance(scored, ScoredBoxes):
        display.pictures(scored_gallery(scored, shown, confidence), "scored")
    elif isinstance(scored, ScoredEntities):
        display.pictures(entity_gallery(scored, shown), "scored")


def _types(model: ModelScores) -> None:
    display.table(score_tables.class_score_table(model))


def _exposure(found: Scores, result: Evaluation, model: ModelScores) -> None:
    settings = result.audit.settings
    if result.audit.slices is None:
        text.paragraph("Exposure takes pages that can be compared, in two splits.")
        return
    left, right = st.columns(2, gap="medium")
    with left:
        text.section("Score by exposure", "Memory shows as a score that rises to the right.")
        display.chart(score_charts.exposure_bars(model), "exposure", "Score by exposure")
    text.section(
        "What to expect in production",
        "The two slices, mixed in your own proportion. It holds if your pages are like these.",
    )
    st.slider("Pages with an unseen template (%)", 0, 100, width=400, **state.mirror("unseen"))
    text.paragraph(score_wording.expected(result, model), "name")
    with right:
        text.section(
            "The gap across τ", "A gap that holds at every τ does not hang on your choice."
        )
        floor = min(result.audit.signal.floor, settings.tau)
        taus, cap = (
            sorted({*(tau for tau in _TAUS if tau >= floor), settings.tau}),
            result.scoring.max_dets,
        )
        work = partial(found.evaluator.gaps, model.scored, settings, taus, cap)
        if rows := cancellable("gaps", settings, work):
            display.chart(
                score_charts.gap_by_tau(rows, settings.tau, result.metric),
                "gaps",
                "Scores against τ",
            )


def _confounds(result: Evaluation, model: ModelScores) -> None:
    if not result.confounds.measures:
        text.paragraph("Comparing the slices takes both overlap and novel pages.")
        return
    text.section(
        "Are the novel pages simply harder?",
        "Cohen's d is the difference in standard deviations: 0.2 is small, and 0.8 is large.",
    )
    display.table(score_tables.confound_table(result))
    text.callout(score_wording.balance(model))


def _models(result: Evaluation) -> None:
    if len(result.models) > 1:
        text.section("Side by side", score_wording.ranking(result))
        display.table(score_tables.model_table(result))
    if result.verdict is None:
        text.paragraph("There is no verdict, since there is no overlap figure to test.")
        return
    text.section(
        "The paper's verdict",
        "It measures the gap against G: what a larger model gains over a smaller one.",
    )
    text.callout(score_wording.verdict(result))
    trained = [model.name for model in result.models if not model.baseline]
    with st.container(horizontal=True, vertical_alignment="bottom"):
        if len(trained) > 1:
            for place, (label, key) in enumerate((("G between", "size_a"), ("and", "size_b"))):
                shown = (result.scale_pair or trained)[place]
                st.selectbox(
                    label,
                    trained,
                    disabled=result.scoring.scale_gap is not None,
                    **state.mirror(key, shown),
                )
        label = "Or type G (points)" if len(trained) > 1 else "G (points)"
        st.number_input(label, 0.0, 100.0, None, 0.5, "%.1f", width=200, **state.mirror("g"))
