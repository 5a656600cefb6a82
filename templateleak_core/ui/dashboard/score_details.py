"""The Evaluate screen's scoring options, and its tabs of evidence, verdict and class mapping."""

from dataclasses import replace
from functools import partial

import streamlit as st

from templateleak_core._runtime.messages import counted, silent
from templateleak_core.experiments.model_list import ModelEntry
from templateleak_core.experiments.predictors import baseline_of
from templateleak_core.experiments.training.extraction_job import read_alignment_counts
from templateleak_core.reports.charts import score_charts
from templateleak_core.reports.pictures.scored import scored_gallery
from templateleak_core.reports.sentences import score_text, training_text
from templateleak_core.reports.tables import score_tables
from templateleak_core.scoring.predictions.mapping import LEFT_OUT
from templateleak_core.scoring.predictions.raw import MappingChoices
from templateleak_core.scoring.registry import TASKS
from templateleak_core.scoring.result import Evaluation, ModelScores
from templateleak_core.scoring.settings import DEFAULT_MAX_DETS, MAX_DETS, PAGE_MATCHES, SCORERS
from templateleak_core.scoring.sources import Source
from templateleak_core.scoring.task import CONFIDENT, Truth
from templateleak_core.ui.dashboard import display, state, view
from templateleak_core.ui.dashboard.job_panel import remove_button, show_log
from templateleak_core.ui.dashboard.scores import Scores
from templateleak_core.ui.dashboard.work import cancellable, catch_errors, show_error

_PAGES_SHOWN = 6
_TAUS = tuple(step / 20 for step in range(10, 21))
_AUTOMATIC = "whichever fits most"
_CLASSES_SHOWN, _WIDTH = 200, 200


def choose_task(scores: Scores) -> None:
    """Offer the choice of task, if the data set has the labels for more than one."""
    dataset = scores.model_list.dataset
    titles = {
        task.key: f"{task.title} ({task.metric})" for task in TASKS if task.applies_to(dataset)
    }
    if len(titles) > 1:
        st.segmented_control(
            "Task",
            list(titles),
            format_func=titles.__getitem__,
            required=True,
            label_visibility="collapsed",
            **state.mirror("metric", scores.task.key),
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
            "Maximum detections per page and class",
            1,
            MAX_DETS,
            DEFAULT_MAX_DETS,
            **state.mirror("max_dets"),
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
    view.tabs("detail", panels)


def _pages(result: Evaluation, model: ModelScores) -> None:
    slicing = result.slicing
    slices = {model.slice_titles[name]: pages for name, pages in reversed(slicing.slices.items())}
    slices[f"No true {result.task.item}"] = slicing.empty
    slices = {name: pages for name, pages in slices.items() if pages.any()}
    with st.container(horizontal=True, vertical_alignment="bottom"):
        name = view.menu("Slice", "slice", list(slices), "at", width=150)
        order = view.switch("Order", "order", ["Worst", "Best"], resets="at")
        confidence = choose_confidence(result)
        pages = model.scored.worst_first(slices[name])[:: 1 if order == "Worst" else -1]
        shown = pages[view.pages("at", len(pages), _PAGES_SHOWN, max_visible_pages=5)]
        st.caption(counted(len(pages), "page"), width="content")
    display.pictures(scored_gallery(model, shown, confidence), "scored")


def choose_confidence(result: Evaluation) -> float:
    """Return the lowest confidence of the predictions to draw."""
    if not result.task.has_confidence:
        return 0.0
    label, limits = "Minimum confidence", (0.0, 1.0, CONFIDENT)
    return float(view.number(st.slider, label, "confidence", *limits, step=0.05, width=200))


def _types(model: ModelScores) -> None:
    display.table(score_tables.class_score_table(model))


def _exposure(scores: Scores, result: Evaluation, model: ModelScores) -> None:
    settings = result.audit.settings
    if result.audit.slices is None:
        display.paragraph("Scoring by exposure needs pages that can be compared, in two splits.")
        return
    left, right = st.columns(2, gap="medium")
    with left:
        display.section(
            "Score by exposure", "Memorisation shows as a score that rises to the right."
        )
        display.chart(score_charts.exposure_bars(model), "exposure", "Score by exposure")
    display.section(
        "What to expect in production",
        "The two slices, mixed in your own proportion. It holds if your pages are like these.",
    )
    st.slider("Pages with an unseen template (%)", 0, 100, width=400, **state.mirror("unseen"))
    display.paragraph(score_text.expected_score(result, model), "name")
    with right:
        display.section(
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
        display.paragraph("Comparing the slices needs both overlap and novel pages.")
        return
    display.section(
        "Are the novel pages simply harder?",
        "Cohen's d is the difference in standard deviations: 0.2 is small, and 0.8 is large.",
    )
    display.table(score_tables.confound_table(result))
    display.callout(score_text.balanced_gap(model))


def _models(result: Evaluation) -> None:
    if len(result.models) > 1:
        display.section("Side by side", score_text.ranking(result))
        display.table(score_tables.model_table(result))
    if result.verdict is None:
        display.paragraph("There is no verdict, since there is no overlap figure to test.")
        return
    display.section(
        "The paper's verdict",
        "It measures the gap against G: what a larger model gains over a smaller one.",
    )
    display.callout(score_text.verdict(result))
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


def show_mapping(scores: Scores, model: ModelScores) -> None:
    entry = scores.entry(model.name)
    source, truth = scores.sources[entry], model.scored.truth
    display.paragraph(_origin(entry, model))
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
                f"{display.literal(match.name or match.id)} is scored as",
                [*range(len(names)), LEFT_OUT],
                format_func=(*names, "(left out)").__getitem__,
                key=key,
                width=_WIDTH,
                on_change=catch_errors("mapping", choose_class, match.id, key),
            )
        if entry.choices != MappingChoices():
            st.button("Reset", on_click=catch_errors("mapping", save, MappingChoices()))
    display.table(score_tables.mapping_table(model))
