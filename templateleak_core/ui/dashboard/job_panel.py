"""Show background jobs with their progress, and the models that have no score yet."""

from collections.abc import Callable
from functools import partial

import streamlit as st

from templateleak_core._runtime.jobs import Job
from templateleak_core.experiments.model_list import ModelEntry, ModelList
from templateleak_core.experiments.predictors import is_baseline
from templateleak_core.reports.sentences.training_text import job_progress, job_step
from templateleak_core.scoring.predictions.raw import MappingChoices
from templateleak_core.ui.dashboard import display, state
from templateleak_core.ui.dashboard.scores import Scores
from templateleak_core.ui.dashboard.work import catch_errors, show_error

_POLL_SECONDS = 1


def show_unscored(scores: Scores) -> None:
    """Show the jobs that have not finished, and the predictions that cannot be scored."""
    for entry in scores.unfinished:
        if entry.job:
            remove = partial(remove_button, scores.model_list, entry)
            show_job(
                entry.job, entry.name, remove, partial(_select_model, scores.model_list, entry)
            )
    for entry, problem in scores.problems.items():
        with st.container(horizontal=True, vertical_alignment="center", wrap=False):
            display.callout(f"{entry.name} cannot be scored. {problem}", "error")
            if entry.choices != MappingChoices():
                reset = catch_errors("jobs", scores.model_list.set_choices, entry, MappingChoices())
                st.button("Reset its mapping", f"reset_{entry.key}", on_click=reset)
            remove_button(scores.model_list, entry)
    show_error("jobs")


def remove_button(model_list: ModelList, entry: ModelEntry) -> None:
    key, remove = f"remove_{entry.key}", catch_errors("jobs", model_list.remove, entry)
    if entry.job:
        loss = f"This deletes what {entry.name} has predicted, and any model that it trained."
        display.removal_button("Remove", key, loss, remove)
    elif not entry.shipped:
        st.button("Remove", key, "Leaves your file as it is.", on_click=remove)


def show_log(job: Job) -> None:
    with st.expander("Log", key=f"log_{job.folder.name}", type="compact"):
        st.code(job.log() or "Nothing yet.", None, wrap_lines=True, height=200)


def show_job(
    job: Job,
    name: str,
    remove: Callable[[], object],
    done: Callable[[], object] = lambda: None,
    *,
    resumes: bool = True,
) -> None:
    """Show a job's progress until it ends, then call `done` and redraw the screen.

    `remove` draws its Remove button. The caller shows errors, with `show_error("jobs")`.
    `resumes` is False for a job that has no parts to count, and that the caller starts afresh.
    """
    active = job.status().active
    panel = st.fragment(_job_panel, run_every=_POLL_SECONDS if active else None)
    with st.container(border=True, key=f"job_{job.folder.name}"):
        panel(job, name, remove, done, active, resumes)


def _select_model(model_list: ModelList, entry: ModelEntry) -> None:
    if entry.job and not is_baseline(entry.job):
        state.choose_later(model=model_list.name_of(entry.key))


def _job_panel(
    job: Job,
    name: str,
    remove: Callable[[], object],
    done: Callable[[], object],
    was_active: bool,
    resumes: bool,
) -> None:
    status, key = job.status(), job.folder.name
    if status.active != was_active or status.state == "done" or not job.folder.exists():
        if status.state == "done":
            done()
        st.rerun()
    with st.container(horizontal=True, vertical_alignment="center", wrap=False):
        with st.container(gap="xxsmall"):
            display.paragraph(name, "name")
            display.paragraph(job_progress(status) if resumes else job_step(status), "small")
            if status.active or (status.done and resumes):
                st.progress(status.fraction)
        if status.active:
            st.button("Cancel", f"cancel_{key}", on_click=job.cancel)
        else:
            if resumes:
                label = "Try again" if status.state == "failed" else "Resume"
                st.button(label, f"resume_{key}", on_click=catch_errors("jobs", job.start))
            remove()
    if status.error:
        display.callout(status.error, "error")
    show_log(job)
