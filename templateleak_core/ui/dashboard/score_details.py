"""The Evaluate screen's scoring options, and the tabs of evidence below its slice table."""

from functools import partial

import streamlit as st

from templateleak_core._runtime.messages import counted
from templateleak_core.reports.charts import score_charts
from templateleak_core.reports.pictures.galleries import scored_gallery
from templateleak_core.reports.sentences import score_text
from templateleak_core.reports.tables import score_tables
from templateleak_core.scoring.registry import TASKS
from templateleak_core.scoring.result import Evaluation, ModelScores
from templateleak_core.scoring.settings import MAX_DETS, SCORERS
from templateleak_core.scoring.task import CONFIDENT
from templateleak_core.ui.dashboard import display, state, text
from templateleak_core.ui.dashboard.mapping_editor import show_mapping
from templateleak_core.ui.dashboard.scores import Scores
from templateleak_core.ui.dashboard.work import cancellable

_PAGES_SHOWN = 6
_TAUS = tuple(step / 20 for step in range(10, 21))


def choose_task(scores: Scores) -> None:
    """Offer the choice of task, if the data set has the labels for more than one."""
    dataset = scores.model_list.dataset
    titles = {
        task.key: f"{task.title} ({task.metric})" for task in TASKS if task.applies_to(dataset)
    }
    if len(titles) > 1:
        display.switch(
            "Task", titles, labelled=False, default=None, **state.mirror("metric", scores.task.key)
        )


def scoring_options() -> None:
    with st.popover("Scoring", icon=":material/settings:"):
        st.selectbox(
            "Scorer",
            SCORERS,
            help="Both give the same scores. pycocotools is the slow reference.",
            **state.mirror("scorer"),
        )
        st.number_input(
            "Maximum detections per page and class", 1, MAX_DETS, **state.mirror("max_dets")
        )


def show_details(scores: Scores, result: Evaluation, model: ModelScores) -> None:
    # The slice table already gives one figure for each class.
    several = len(model.slices["full"].class_figures()) > 1
    panels = {
        "Pages": partial(_pages, result, model),
        **({"Types": partial(_types, model)} if several else {}),
        "Exposure": partial(_exposure, scores, result, model),
        "Confounds": partial(_confounds, result, model),
        "Models and verdict": partial(_models, result),
        "Source and mapping": partial(show_mapping, scores, model),
    }
    tabs = st.tabs(list(panels), key="detail", bind="query-params", on_change="rerun")
    for tab, show in zip(tabs, panels.values(), strict=True):
        if tab.open:
            with tab:
                show()


def _pages(result: Evaluation, model: ModelScores) -> None:
    slicing = result.slicing
    slices = {model.slice_titles[name]: pages for name, pages in reversed(slicing.slices.items())}
    slices[f"No true {result.task.item}"] = slicing.empty
    slices = {name: pages for name, pages in slices.items() if pages.any()}
    with st.container(horizontal=True, vertical_alignment="bottom"):
        name = st.selectbox("Slice", list(slices), key="slice", width=150)
        order = display.switch("Order", ["Worst", "Best"], key="order")
        confidence = 0.0
        if result.task.has_confidence:
            confidence = st.slider("Minimum confidence", 0.0, 1.0, CONFIDENT, 0.05, width=200)
        pages = model.scored.worst_first(slices[name])[:: 1 if order == "Worst" else -1]
        listing = hash((model.name, result.audit.settings, name, order, len(pages)))
        number = st.pagination(
            -(-len(pages) // _PAGES_SHOWN), max_visible_pages=5, key=f"scored_{listing}"
        )
        st.caption(counted(len(pages), "page"), width="content")
    shown = pages[(number - 1) * _PAGES_SHOWN :][:_PAGES_SHOWN]
    display.pictures(scored_gallery(model, shown, confidence), "scored")


def _types(model: ModelScores) -> None:
    display.table(score_tables.class_score_table(model))


def _exposure(scores: Scores, result: Evaluation, model: ModelScores) -> None:
    settings = result.audit.settings
    if result.audit.slices is None:
        text.paragraph("Scoring by exposure needs pages that can be compared, in two splits.")
        return
    left, right = st.columns(2, gap="medium")
    with left:
        text.section("Score by exposure", "Memorisation shows as a score that rises to the right.")
        display.chart(score_charts.exposure_bars(model), "exposure", "Score by exposure")
    text.section(
        "What to expect in production",
        "The two slices, mixed in your own proportion. It holds if your pages are like these.",
    )
    st.slider("Pages with an unseen template (%)", 0, 100, width=400, **state.mirror("unseen"))
    text.paragraph(score_text.expected_score(result, model), "name")
    with right:
        text.section(
            "The gap across τ", "A gap that holds at every τ does not depend on your choice."
        )
        floor = min(result.audit.signal.floor, settings.tau)
        taus = sorted({*(tau for tau in _TAUS if tau >= floor), settings.tau})
        task, max_dets = result.task, result.scoring.max_dets
        work = partial(scores.evaluator.gaps, task, model.scored, settings, taus, max_dets)
        if rows := cancellable("gaps", settings, work):
            figure = score_charts.gap_by_tau(rows, settings.tau, task)
            display.chart(figure, "gaps", "Scores against τ")


def _confounds(result: Evaluation, model: ModelScores) -> None:
    if not result.confounds.measures:
        text.paragraph("Comparing the slices needs both overlap and novel pages.")
        return
    text.section(
        "Are the novel pages simply harder?",
        "Cohen's d is the difference in standard deviations: 0.2 is small, and 0.8 is large.",
    )
    display.table(score_tables.confound_table(result))
    text.callout(score_text.balanced_gap(model))


def _models(result: Evaluation) -> None:
    if len(result.models) > 1:
        text.section("Side by side", score_text.ranking(result))
        display.table(score_tables.model_table(result))
    if result.verdict is None:
        text.paragraph("There is no verdict, since there is no overlap figure to test.")
        return
    text.section(
        "The paper's verdict",
        "It measures the gap against G: what a larger model gains over a smaller one.",
    )
    text.callout(score_text.verdict(result))
    trained = [model.name for model in result.models if not model.baseline]
    with st.container(horizontal=True, vertical_alignment="bottom"):
        if len(trained) > 1:
            for place, (label, key) in enumerate((("Take G between", "size_a"), ("and", "size_b"))):
                shown = (result.scale_pair or trained)[place]
                st.selectbox(
                    label,
                    trained,
                    disabled=result.scoring.scale_gap is not None,
                    **state.mirror(key, shown),
                )
        label = "Or type G (points)" if len(trained) > 1 else "G (points)"
        st.number_input(label, 0.0, 100.0, None, 0.5, "%.1f", width=200, **state.mirror("g"))
