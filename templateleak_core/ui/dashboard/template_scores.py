"""The By template screen's two views: every template's score, and the pages of one."""

from functools import partial

import numpy as np
import pandas as pd
import streamlit as st

from templateleak_core._runtime.messages import counted
from templateleak_core.reports.charts import template_charts
from templateleak_core.reports.pictures import galleries
from templateleak_core.reports.pictures.scored import scored_gallery
from templateleak_core.reports.sentences import score_text, template_text
from templateleak_core.reports.tables import template_tables
from templateleak_core.scoring.result import Evaluation, ModelScores
from templateleak_core.ui.dashboard import display, links, state, view
from templateleak_core.ui.dashboard.corrections import show_corrections
from templateleak_core.ui.dashboard.score_details import choose_confidence, choose_task
from templateleak_core.ui.dashboard.scores import Scores

_SCREEN, _NO_MODEL = "pages/by_template.py", "No other model"
_CARDS, _MAX_ROWS, _PAGES_SHOWN = 4, 2000, 6


def show_templates(
    scores: Scores, result: Evaluation, model: ModelScores, old: ModelScores | None
) -> None:
    """Show the model's weakest templates, or given an `old` model those that have dropped most."""
    view.put("at", None)  # The template that is opened next starts at its worst pages.
    metric, amount = result.task.metric, st.session_state.allowed_drop / 100
    if old:
        table = result.compare(old.name, model.name, amount=amount)
        sentence = template_text.regressions(result, old.name, model.name, amount)
        display.lead(sentence, template_text.COMPARISON_HELP)
    else:
        table = result.by_template(model.name)
        display.lead(template_text.weakest(result, model), template_text.means(result, model))
    show_corrections(result.audit)
    _choose_models(scores, result, model, old)
    with st.container():
        display.warnings(*model.scored.predictions.warnings, *result.audit.omissions)
    if table.empty:
        return
    rows = table.head(_CARDS).to_dict("records")
    if old:
        lines = [template_text.drop_line(row) + " · regressed" * row["regressed"] for row in rows]
        figure = template_charts.old_against_new(table, old.name, model.name)
        title, about = "Old against new", "A template below the dotted line has got worse."
        formatted = template_tables.comparison_table(table.head(_MAX_ROWS))
    else:
        lines = [template_text.score_line(result, row) for row in rows]
        figure = template_charts.score_by_training_pages(table, metric)
        title, about = "How many examples does a template need?", template_text.LEARNING_HELP
        formatted = template_tables.score_table(table.head(_MAX_ROWS), metric)

    clusters = table["cluster"].to_numpy()
    cards = galleries.cluster_gallery(
        result.audit, clusters[:_CARDS], dict(zip(clusters.tolist(), lines, strict=False))
    )
    links.follow(result.audit.dataset, display.pictures(cards, "weakest"), _SCREEN)
    display.section(title, f"{about} Click a dot to see its pages.")
    display.chart(figure, "dots", title, on_select="rerun", selection_mode="points")
    for point in st.session_state.dots.selection.points:
        if "customdata" in point:
            _open(result, int(np.ravel(point["customdata"])[0]))
    explanation = template_text.P_HELP if old else template_text.ORDER_HELP
    display.section("Every template", f"{explanation} Click a row to see its pages.")
    picked = st.dataframe(
        formatted, hide_index=True, on_select="rerun", selection_mode="single-cell", key="rows"
    )
    for row, _ in picked.selection.cells:
        _open(result, int(clusters[row]))
    display.csv_button("Every template (CSV)", "by-template.csv", partial(pd.DataFrame, table))


def show_template(
    result: Evaluation, model: ModelScores, old: ModelScores | None, page: int
) -> None:
    """Show the scored pages of one page's template, the worst first."""
    cluster = int(result.audit.clusters.labels[page])
    name = result.audit.templates.names().iloc[cluster]
    with st.container(horizontal=True):
        if st.button("All templates", icon=":material/arrow_back:", type="tertiary"):
            st.switch_page(_SCREEN)
        st.space("stretch")
        if st.button("Open it in Clusters", icon=":material/filter_none:", type="tertiary"):
            links.follow(result.audit.dataset, str(page))
    rows = result.by_template(model.name).query("cluster == @cluster").to_dict("records")
    if not rows:
        split = result.slicing.truth.split
        display.lead(f"{name} has no {result.task.item} to find in {split}, so it has no score.")
        return
    row = rows[0]
    about = f"It has {counted(row['train_pages'], 'training page')}. The worst pages come first."
    if old:
        before = result.by_template(old.name).set_index("cluster")["score"][cluster]
        about = f"{old.name} scores {score_text.points(before)}. {about}"
    display.lead(
        f"{model.name} scores {template_text.score_line(result, row)} on the "
        f"{counted(row['test_pages'], 'page')} of {name}.",
        about,
    )
    pages = model.scored.worst_first(result.slicing.clusters == cluster)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        drawn = model
        if old and st.toggle("Draw the old model's predictions", **view.kept("draw_old", False)):
            drawn = old
        confidence = choose_confidence(result)
        shown = pages[view.pages("at", len(pages), _PAGES_SHOWN)]
    display.pictures(scored_gallery(drawn, shown, confidence), "scored")


def _choose_models(
    scores: Scores, result: Evaluation, model: ModelScores, old: ModelScores | None
) -> None:
    names = [other.name for other in result.models]
    with st.container(horizontal=True, vertical_alignment="bottom"):
        st.selectbox("Model", names, width=240, **state.mirror("model", model.name))
        if others := [name for name in names if name != model.name]:
            picked = state.mirror("old_model", old.name if old else _NO_MODEL)
            st.selectbox("Compare with", [_NO_MODEL, *others], width=240, **picked)
        if old:
            allowed = state.mirror("allowed_drop")
            st.number_input(
                "Allowed drop (points)", 0.0, 100.0, step=1.0, format="%.1f", width=170, **allowed
            )
        choose_task(scores)


def _open(result: Evaluation, cluster: int) -> None:
    links.follow(result.audit.dataset, str(result.audit.clusters.first_pages[cluster]), _SCREEN)
