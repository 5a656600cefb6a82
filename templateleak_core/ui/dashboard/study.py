"""The Study screen: plan a retraining study, follow its jobs, and show what they found."""

from collections.abc import Mapping, Sequence
from functools import partial

import streamlit as st

from templateleak_core._runtime.jobs import Job
from templateleak_core._runtime.messages import InputError, Progress
from templateleak_core.experiments.settings import (
    MAX_DRAWS,
    MAX_RUNS,
    MIN_DRAWS,
    MIN_RUNS,
    StudySettings,
)
from templateleak_core.experiments.study.design import Design, design_experiments
from templateleak_core.experiments.study.job import runs_left, study_job
from templateleak_core.experiments.study.result import Finding
from templateleak_core.experiments.study.timing import measure_speeds
from templateleak_core.experiments.training.config import UNTRAINED_DETECTORS, TrainingConfig
from templateleak_core.leakage.auditor import Auditor
from templateleak_core.leakage.settings import Settings
from templateleak_core.reports.charts import score_charts
from templateleak_core.reports.sentences import study_text, training_text
from templateleak_core.scoring.extraction.schema import (
    find_schema,
    is_for_extraction,
    is_for_titles,
)
from templateleak_core.ui.dashboard import display, state, view
from templateleak_core.ui.dashboard.job_panel import show_job
from templateleak_core.ui.dashboard.training_controls import (
    MODEL_HELP,
    chosen_configs,
    model_label,
    recipe_controls,
    suggested_encoders,
)
from templateleak_core.ui.dashboard.work import cancellable, catch_errors, show_error

_Request = tuple[Settings, StudySettings, tuple[str, ...], tuple[TrainingConfig, ...]]
"""What the user asks for. The strings are the experiments' names."""
_Plan = tuple[list[Design], list[str], str]
"""The experiments, why any were left out, and the time estimate ("" if no run is left)."""


def show_unfinished(jobs: Sequence[Job]) -> None:
    for job in jobs:
        name = _name(job, job.spec.title)
        if job.status().state == "done":
            display.callout(
                f"{name}: its saved result is damaged. Remove it, and run it again.", "error"
            )
            _remove_button(job)
        else:
            show_job(job, name, partial(_remove_button, job))
    show_error("jobs")


def show_findings(by_job: Mapping[Job, Finding]) -> None:
    findings = list(by_job.values())
    for experiment, results in reversed(study_text.by_experiment(findings).items()):
        display.section(study_text.TITLES[experiment], study_text.ABOUT[experiment])
        figures = score_charts.study_figures(results).items()
        for column, (about, figure) in zip(st.columns(2, gap="medium"), figures, strict=True):
            with column:
                display.chart(figure, f"{experiment}_{about}", about)
        display.table(study_text.model_table(results))
        display.paragraph(study_text.TABLE_NOTES[experiment], "small")
        display.warnings(
            *dict.fromkeys(warning for result in results for warning in result.warnings)
        )
        with st.expander("Every run", key=f"runs_{experiment}"):
            display.table(study_text.run_table(results))
    display.paragraph(study_text.method(findings), "small")
    with st.container(horizontal=True):
        display.csv_button("All runs (CSV)", "study.csv", partial(study_text.exact_table, findings))
        names = {job.folder.name: _name(job, finding.model) for job, finding in by_job.items()}
        chosen = view.menu(
            "Result",
            "result",
            list(names),
            format_func=names.get,
            label_visibility="collapsed",
            width=420,
        )
        _remove_button(next(job for job in by_job if job.folder.name == chosen))


def _name(job: Job, model: str) -> str:
    return f"{model}: {study_text.TITLES[job.spec.inputs['experiment']].lower()}"


def _remove_button(job: Job) -> None:
    loss = f"This deletes every run of “{_name(job, job.spec.title)}”."
    remove = catch_errors("jobs", job.remove)
    display.removal_button("Remove", f"remove_{job.folder.name}", loss, remove)


def set_up(auditor: Auditor) -> None:
    dataset = auditor.dataset
    if is_for_titles(dataset):
        display.paragraph("For titles, compare cross-validation by document and by template.")
        st.page_link("pages/titles.py", label="Open Titles", icon=":material/toc:")
        return
    extractors = suggested_encoders() if find_schema(dataset) else []
    detectors = list(UNTRAINED_DETECTORS) if dataset.has_boxes and dataset.has_pictures else []
    if not find_schema(dataset) and not detectors:
        display.paragraph(
            "Training needs labelled words or fields, or else boxes with page images."
        )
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
            persist_state="session",
        )
        recipe_controls()
        with st.popover("Experiments", icon=":material/science:"):
            experiments = [
                name
                for name, title in study_text.TITLES.items()
                if st.checkbox(title, **view.kept(name, True))
            ]
            label = "Runs on each kind of split"
            runs = view.number(st.slider, label, "runs", MIN_RUNS, MAX_RUNS, MAX_RUNS)
            label = "Random draws of templates to withhold"
            draws = view.number(st.number_input, label, "draws", MIN_DRAWS, MAX_DRAWS, MIN_DRAWS)
    try:
        if not experiments:
            raise InputError("Choose an experiment first.")
        configs = tuple(chosen_configs(models))
        request = state.settings(), StudySettings(runs, draws), tuple(experiments), configs
        _estimate_then_start(auditor, request)
    except InputError as error:
        st.session_state.pop("timing", None)
        display.callout(str(error), "error" if models and experiments else "note")
    show_error("study")


def _estimate_then_start(auditor: Auditor, request: _Request) -> None:
    """Offer a time estimate, then Start. Nothing is downloaded or trained without a click."""
    key = auditor.dataset.fingerprint, request
    plans = st.session_state.setdefault("study_plans", {})
    if key not in plans and st.session_state.get("timing") == key:
        if (plan := cancellable("timing", key, partial(_plan, auditor, request))) is None:
            return
        plans[key] = plan
    if key not in plans:
        ask = partial(state.choose, timing=key)
        st.button("Estimate the time", type="primary", icon=":material/timer:", on_click=ask)
        return
    designs, skipped, estimate = plans[key]

    def start() -> None:
        for design in designs:
            for config in request[-1]:
                study_job(auditor.dataset, design, config).start()
        plans.clear()
        state.choose(timing=None, planning=False)

    display.warnings(*skipped)
    with st.container(horizontal=True, vertical_alignment="center"):
        on_click = catch_errors("study", start)
        st.button("Start", type="primary", icon=":material/play_arrow:", on_click=on_click)
        display.paragraph(estimate or "These runs have all been done.", "name")
    st.caption("It runs in the background, so you can leave. If it is stopped, it can resume.")


def _plan(auditor: Auditor, request: _Request, progress: Progress) -> _Plan:
    settings, study_settings, experiments, configs = request
    dataset = auditor.dataset
    designs, skipped = design_experiments(auditor, settings, study_settings, experiments, progress)
    left = {model: runs for model in configs if (runs := runs_left(dataset, designs, model))}
    speeds = measure_speeds(dataset, left, True, lambda status: progress(status.step, 0.5))
    return designs, skipped, training_text.time_estimate(left, speeds) if left else ""
