"""Set a study up: choose the models, see how long they will take, and start."""

from functools import partial

import streamlit as st

from templateleak_core import settings as limits
from templateleak_core.auditing.auditor import Auditor
from templateleak_core.dashboard import state, text
from templateleak_core.dashboard.training_controls import (
    MODEL_HELP,
    chosen_learners,
    model_label,
    recipe_controls,
    suggestions,
)
from templateleak_core.dashboard.work import cancellable, reported, show_report
from templateleak_core.errors import InputError
from templateleak_core.extraction.task import find_task, is_for_extraction, is_for_titles
from templateleak_core.formats.registry import has_pictures
from templateleak_core.metric import F1, MAP
from templateleak_core.progress import Progress
from templateleak_core.settings import Settings, Studying
from templateleak_core.study.design import Design, design_each
from templateleak_core.study.job import runs_left, study_job
from templateleak_core.study.timing import time_each
from templateleak_core.training.learner import Learner
from templateleak_core.views import study_wording, training_wording

_Request = tuple[Settings, Studying, tuple[str, ...], tuple[Learner, ...]]
_Plan = tuple[list[Design], list[str], str]
"""The experiments, why any were left out, and the estimate: none if nothing is left to train."""


def set_up(auditor: Auditor) -> None:
    dataset = auditor.dataset
    if is_for_titles(dataset):
        text.paragraph("For titles, compare cross-validation by document and by template.")
        st.page_link("pages/titles.py", label="Open Titles", icon=":material/toc:")
        return
    extractors = suggestions(F1) if find_task(dataset) else []
    detectors = suggestions(MAP) if dataset.has_boxes and has_pictures(dataset) else []
    if not find_task(dataset) and not detectors:
        text.paragraph("Training takes labelled words or fields, or else boxes with page images.")
        return
    offered = [*extractors, *detectors] if is_for_extraction(dataset) else [*detectors, *extractors]
    with st.container(horizontal=True, vertical_alignment="bottom"):
        models = st.multiselect(
            model_label(),
            offered,
            offered[:1],
            accept_new_options=True,
            help=MODEL_HELP,
            key=f"studied_{dataset.fingerprint}",
        )
        recipe_controls()
        with st.popover("Experiments", icon=":material/science:"):
            experiments = [
                name for name, title in study_wording.TITLES.items() if st.checkbox(title, True)
            ]
            runs = st.slider(
                "Runs on each kind of split", limits.MIN_RUNS, limits.MAX_RUNS, limits.MAX_RUNS
            )
            draws = st.number_input("Draws of templates", limits.MIN_DRAWS, limits.MAX_DRAWS)
    try:
        if not experiments:
            raise InputError("Choose an experiment first.")
        learners = tuple(chosen_learners(models))
        _offer(auditor, (state.settings(), Studying(runs, draws), tuple(experiments), learners))
    except InputError as error:
        st.session_state.pop("timing", None)
        text.callout(str(error), "error" if models and experiments else "note")
    show_report("study")


def _offer(auditor: Auditor, request: _Request) -> None:
    """Nothing is downloaded or trained until a button is pressed."""
    key, plans = (
        (auditor.dataset.fingerprint, request),
        st.session_state.setdefault("study_plans", {}),
    )
    if key not in plans and st.session_state.get("timing") == key:
        if (plan := cancellable("timing", key, partial(_plan, auditor, request))) is None:
            return
        plans[key] = plan
    if key not in plans:
        ask = partial(state.choose, timing=key)
        st.button("Estimate the time", type="primary", icon=":material/timer:", on_click=ask)
        return
    designs, skipped, estimate = plans[key]

    @reported("study")
    def start() -> None:
        for design in designs:
            for learner in request[-1]:
                study_job(auditor.dataset, design, learner).start()
        plans.clear()
        state.choose(timing=None, planning=False)

    for reason in skipped:
        text.callout(reason, "warning")
    with st.container(horizontal=True, vertical_alignment="center"):
        st.button("Start", type="primary", icon=":material/play_arrow:", on_click=start)
        text.paragraph(estimate or "These runs have all been done.", "name")
    st.caption("It runs in the background, so you can leave. If it is stopped, it can resume.")


def _plan(auditor: Auditor, request: _Request, progress: Progress) -> _Plan:
    settings, studying, experiments, learners = request
    dataset = auditor.dataset
    designs, skipped = design_each(auditor, settings, studying, experiments, progress)
    left = {own: runs for own in learners if (runs := runs_left(dataset, designs, own))}
    paces = time_each(dataset, left, True, lambda status: progress(status.step, 0.5))
    return designs, skipped, training_wording.time_estimate(left, paces) if left else ""
