"""The Evaluate screen: what the overlap does to a model's score."""

import streamlit as st

from templateleak_core.experiments.model_list import ModelList
from templateleak_core.experiments.predictors import baseline_of
from templateleak_core.reports.charts import score_charts
from templateleak_core.reports.sentences import audit_text, score_text
from templateleak_core.reports.tables import score_tables
from templateleak_core.scoring.settings import SCORERS
from templateleak_core.ui.dashboard import display, session, shell, state
from templateleak_core.ui.dashboard.add_model import add_model, start_demo_baseline
from templateleak_core.ui.dashboard.corrections import show_corrections
from templateleak_core.ui.dashboard.job_panel import show_unscored
from templateleak_core.ui.dashboard.score_details import choose_task, scoring_options, show_details
from templateleak_core.ui.dashboard.scores import chosen_model, finish_intervals, score_models

shell.enter(__file__)
_, audit = session.audited()
start_demo_baseline(ModelList(audit.dataset, audit.settings))
scores = score_models()
if scores is None:
    if st.session_state.scorer != SCORERS[0]:
        st.button("Use the fast scorer", on_click=lambda: state.choose(scorer=SCORERS[0]))
    st.stop()

result, task = scores.evaluation, scores.task
if result is None:
    if audit.roles:
        display.lead(
            "Add a model to see what the overlap does to its score.",
            f"It is scored on the {audit_text.split_word(audit.roles.target)} pages that share a "
            "template with training, and on those that do not. No model at hand? Run the lookup "
            "baseline.",
        )
    else:
        display.lead(
            "Add a model to score it.",
            "Without a second split there is no overlap, so it gets one score and no gap.",
        )
        session.link_to_load("Set the splits")
    choose_task(scores)
    show_unscored(scores)
    with st.container(border=True):
        add_model(scores.model_list, task)
    st.stop()

model = chosen_model(result)
prediction_warnings = model.scored.predictions.warnings
display.lead(
    score_text.headline(result, model),
    baseline_of(task).about if model.baseline else task.explanation,
)
show_corrections(audit)
with st.container(horizontal=True, vertical_alignment="center"):
    picked = state.mirror("model", model.name)
    names = [other.name for other in result.models]
    st.selectbox("Model", names, label_visibility="collapsed", width=280, **picked)
    st.toggle("Add a model", key="adding")
    st.space("stretch")
    choose_task(scores)
    if task.has_confidence:
        scoring_options()
with st.container():  # Always there, so that what follows keeps its place.
    if st.session_state.adding:
        with st.container(border=True):
            add_model(scores.model_list, task)
    show_unscored(scores)
    display.warnings(*prediction_warnings)

display.answer_cards(score_text.answers(result, model))
left, right = st.columns(2, gap="medium")
with left:
    display.chart(score_charts.slice_bars(result), "slices", f"{task.metric} on each slice")
if model.gap.value is not None:
    with right:
        display.chart(score_charts.gap_intervals(result, model), "intervals", "Gap and inflation")

display.section(
    f"{model.name}, slice by slice",
    f"The paper's Table 1. Full includes the empty pages. {task.table_note}".strip(),
)
display.table(score_tables.slice_table(model))
with st.container():
    notes = (score_text.empty_pages(model), score_text.resampling(result))
    display.paragraph(" ".join(notes), "small")
    warnings = (*result.warnings, *model.warnings)
    display.warnings(*(warning for warning in warnings if warning not in prediction_warnings))
    if shared := score_text.shared_classes(model):
        display.callout(shared)
    display.warnings(audit_text.blind_spot(audit))
with st.container(horizontal=True, vertical_alignment="center"):
    display.csv_button("Every model's scores (CSV)", "scores.csv", result.table)
    st.page_link(
        "pages/by_template.py", label="See the scores by template", icon=":material/scatter_plot:"
    )

show_details(scores, result, model)
finish_intervals(scores)
