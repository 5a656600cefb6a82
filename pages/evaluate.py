"""What the overlap does to a model's score."""

import streamlit as st

from templateleak_core.dashboard import display, scores, session, shell, state, text
from templateleak_core.dashboard.add_model import add_model, start_demo_baseline
from templateleak_core.dashboard.corrections import show_corrections
from templateleak_core.dashboard.job_panel import show_unscored
from templateleak_core.dashboard.score_controls import choose_metric, scoring_options
from templateleak_core.dashboard.score_details import show_details
from templateleak_core.evaluating.roster import Roster
from templateleak_core.metric import MAP
from templateleak_core.settings import SCORERS
from templateleak_core.views import score_charts, score_tables, score_wording, wording

shell.enter(__file__)
_, audit = session.audited()
start_demo_baseline(Roster(audit.dataset, audit.settings))
found = scores.gather()
if found is None:
    if st.session_state.scorer != SCORERS[0]:
        st.button("Use the fast scorer", on_click=lambda: state.choose(scorer=SCORERS[0]))
    st.stop()

result, metric = found.evaluation, found.metric
if result is None:
    if audit.roles:
        text.lead(
            "Add a model to see what the overlap does to its score.",
            f"It is scored on the {wording.split_word(audit.roles.target)} pages that share a "
            "template with training, and on those that do not. No model at hand? Run the lookup "
            "baseline.",
        )
    else:
        text.lead(
            "Add a model to score it.",
            "Without a second split there is no overlap, so it gets one score and no gap.",
        )
        session.link_to_load("Set the splits")
    choose_metric(found)
    show_unscored(found)
    with st.container(border=True):
        add_model(found.roster, metric)
    st.stop()

models = {model.name: model for model in result.models}
model = models.get(st.session_state.model, result.lead)
text.lead(
    score_wording.headline(result, model),
    metric.lookup if model.baseline else metric.explanation,
)
show_corrections(audit)
with st.container(horizontal=True, vertical_alignment="center"):
    picked = state.mirror("model", model.name)
    st.selectbox("Model", list(models), label_visibility="collapsed", width=280, **picked)
    st.toggle("Add a model", key="adding")
    st.space("stretch")
    choose_metric(found)
    if metric is MAP:
        scoring_options()
with st.container():  # Always there, so that what follows keeps its place.
    if st.session_state.adding:
        with st.container(border=True):
            add_model(found.roster, metric)
    show_unscored(found)
    for warning in model.scored.predictions.warnings:
        text.callout(warning, "warning")

text.answer_cards(score_wording.answers(result, model))
left, right = st.columns(2, gap="medium")
with left:
    display.chart(score_charts.slice_bars(result), "slices", f"{metric.title} on each slice")
if model.gap.value is not None:
    with right:
        display.chart(score_charts.gap_intervals(result, model), "intervals", "Gap and inflation")

text.section(
    f"{model.name}, slice by slice",
    "The paper's Table 1. Full includes the empty pages."
    + " AP50 is the score for a loose fit." * (metric is MAP),
)
display.table(score_tables.slice_table(model))
with st.container():
    notes = (score_wording.empty_pages(model), score_wording.resampling(result))
    text.paragraph(" ".join(notes), "small")
    for warning in (*result.warnings, *model.warnings):
        if warning not in model.scored.predictions.warnings:
            text.callout(warning, "warning")
    if shared := score_wording.shared_classes(model):
        text.callout(shared)
    if blind_spot := wording.blind_spot(audit):
        text.callout(blind_spot, "warning")
display.csv_button("Every model's table", "scores.csv", result.table)

show_details(found, result, model)
scores.finish_intervals(found)
