"""Where a model's predictions came from, and how they were matched to pages and classes."""

from dataclasses import replace

import streamlit as st

from templateleak_core.dashboard import state, text
from templateleak_core.dashboard.job_panel import remove_button, show_log
from templateleak_core.dashboard.scores import Scores
from templateleak_core.dashboard.work import reported, show_report
from templateleak_core.models.roster import Entry
from templateleak_core.predictions.mapping import Choices
from templateleak_core.predictions.writing import results_json
from templateleak_core.progress import silent
from templateleak_core.scoring.result import ModelScores
from templateleak_core.settings import PAGE_MATCHES
from templateleak_core.views import score_tables, score_wording

_AUTOMATIC = "whichever fits most"


def show_mapping(found: Scores, model: ModelScores) -> None:
    entry = found.entry(model.name)
    source, truth = found.sources[entry], model.scored.truth
    text.paragraph(_origin(entry, model))
    if not model.baseline:
        _edit(found, entry, model)
    with st.container(horizontal=True):
        if entry.job:
            st.download_button(
                "Predictions as COCO results",
                lambda: b"".join(results_json(source.read(silent), truth)[0]),
                "predictions.json",
                "application/json",
                on_click="ignore",
                icon=":material/download:",
            )
            st.button("Run again", on_click=reported("jobs")(entry.job.start))
        remove_button(found.roster, entry)
    if entry.job:
        show_log(entry.job)


def _origin(entry: Entry, model: ModelScores) -> str:
    if model.baseline:
        return score_wording.LOOKUP
    if entry.job:
        return f"It ran here, on {entry.job.status().device}."
    mapping = score_tables.mapping_sentence(model)
    if entry.shipped:
        return f"This model was trained on the demo's training split. {mapping}"
    return f"From {entry.path}. {mapping}"


def _edit(found: Scores, entry: Entry, model: ModelScores) -> None:
    rows = score_tables.mapping_table(model)
    # A new key for each mapping, or the editor would lay its old edits over the new table.
    key = f"{entry.key}_{hash(entry.choices)}"

    def save(choices: Choices) -> None:
        source = replace(found.sources[entry], choices=choices)
        found.evaluator.model(source, state.settings(), silent)  # Refuses one that matches no page.
        found.roster.set_choices(entry, choices)

    def apply() -> None:
        classes = dict(entry.choices.classes)
        for row, cells in st.session_state[f"classes_{key}"]["edited_rows"].items():
            classes[rows["Predicted id"][row]] = cells["Scored as"] or None
        pages = st.session_state.get(f"pages_{key}")
        save(Choices(pages if pages in PAGE_MATCHES else None, tuple(classes.items())))

    with st.form(f"mapping_{key}", border=False):
        if entry.path:
            ways = [_AUTOMATIC, *PAGE_MATCHES]
            index = ways.index(entry.choices.pages or _AUTOMATIC)
            st.selectbox("Match pages by", ways, index, key=f"pages_{key}", width=240)
        choice = st.column_config.SelectboxColumn(options=model.scored.truth.dataset.classes)
        st.data_editor(
            rows,
            key=f"classes_{key}",
            hide_index=True,
            disabled=list(rows.columns.drop("Scored as")),
            column_config={"Scored as": choice},
            placeholder="",
        )
        st.caption("Double-click under “Scored as” to change a class. Clear it to leave it out.")
        with st.container(horizontal=True):
            st.form_submit_button("Apply", type="primary", on_click=reported("mapping")(apply))
            st.form_submit_button(
                "Reset",
                disabled=entry.choices == Choices(),
                on_click=reported("mapping")(lambda: save(Choices())),
            )
    show_report("mapping")
