"""The Evaluate screen's tab on a model's source, and its mapping to pages and classes."""

from dataclasses import replace

import streamlit as st

from templateleak_core._runtime.messages import silent
from templateleak_core.experiments.model_list import ModelEntry
from templateleak_core.experiments.predictors import baseline_of
from templateleak_core.experiments.training.extraction_job import read_alignment_counts
from templateleak_core.reports.sentences import score_text, training_text
from templateleak_core.reports.tables import score_tables
from templateleak_core.scoring.predictions.classes import LEFT_OUT
from templateleak_core.scoring.predictions.raw import MappingChoices
from templateleak_core.scoring.result import ModelScores
from templateleak_core.scoring.settings import PAGE_MATCHES
from templateleak_core.scoring.sources import Source
from templateleak_core.scoring.task import Truth
from templateleak_core.ui.dashboard import display, state, text
from templateleak_core.ui.dashboard.job_panel import remove_button, show_log
from templateleak_core.ui.dashboard.scores import Scores
from templateleak_core.ui.dashboard.work import catch_errors, show_error

_AUTOMATIC = "whichever fits most"
_CLASSES_SHOWN, _WIDTH = 200, 200


def show_mapping(scores: Scores, model: ModelScores) -> None:
    entry = scores.entry(model.name)
    source, truth = scores.sources[entry], model.scored.truth
    text.paragraph(_origin(entry, model))
    if not model.baseline:
        _edit(scores, entry, model)
    with st.container(horizontal=True):
        if entry.job:
            _download(source, truth)
            again = catch_errors("mapping", scores.model_list.run_again, entry.job)
            st.button("Run again", on_click=again, help="These scores stay until it has finished.")
        remove_button(scores.model_list, entry)
    show_error("mapping")
    if entry.job:
        show_log(entry.job)


def _download(source: Source, truth: Truth) -> None:
    def content() -> bytes:
        written = source.task.write(source.read(silent), truth.dataset, truth.split)
        return b"".join(written.pieces)

    form, suffix = source.task.export_format
    name, mime = f"predictions.{suffix}", f"application/{suffix}"
    display.download_button(f"Predictions as {form}", content, name, mime=mime)


def _origin(entry: ModelEntry, model: ModelScores) -> str:
    if model.baseline:
        return baseline_of(model.source.task).about
    if entry.job:
        aligned = training_text.alignment(read_alignment_counts(entry.job))
        return f"It ran here, on {entry.job.status().device}. {aligned}".strip()
    mapping = score_text.mapping_sentence(model)
    if entry.shipped:
        return f"This model was trained on the demo's training split. {mapping}"
    return f"From {entry.path}. {mapping}"


def _edit(scores: Scores, entry: ModelEntry, model: ModelScores) -> None:
    names, matches = model.scored.truth.class_names, model.scored.predictions.classes

    def save(choices: MappingChoices) -> None:
        source = replace(scores.sources[entry], choices=choices)
        scores.evaluator.model(source, state.settings(), silent)  # Raises if no page matches.
        scores.model_list.set_choices(entry, choices)

    def choose_pages() -> None:
        way = st.session_state.match_pages
        save(replace(entry.choices, pages=way if way in PAGE_MATCHES else None))

    def choose_class(class_id: str, key: str) -> None:
        index = st.session_state[key]
        name = None if index == LEFT_OUT else names[index]
        chosen = dict(entry.choices.classes) | {class_id: name}
        save(replace(entry.choices, classes=tuple(chosen.items())))

    with st.container(horizontal=True, vertical_alignment="bottom"):
        if entry.path:
            st.session_state.match_pages = entry.choices.pages or _AUTOMATIC
            st.selectbox(
                "Match pages by",
                [_AUTOMATIC, *PAGE_MATCHES],
                key="match_pages",
                width=_WIDTH,
                on_change=catch_errors("mapping", choose_pages),
            )
        for place, match in enumerate(matches[:_CLASSES_SHOWN]):
            st.session_state[key := f"scored_as_{place}"] = match.index
            st.selectbox(
                f"{text.literal(match.name or match.id)} is scored as",
                [*range(len(names)), LEFT_OUT],
                format_func=(*names, "(left out)").__getitem__,
                key=key,
                width=_WIDTH,
                on_change=catch_errors("mapping", choose_class, match.id, key),
            )
        if entry.choices != MappingChoices():
            st.button("Reset", on_click=catch_errors("mapping", save, MappingChoices()))
    display.table(score_tables.mapping_table(model))
