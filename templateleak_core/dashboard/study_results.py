"""A data set's studies: those under way, and what the finished ones found."""

from collections.abc import Mapping, Sequence
from functools import partial

import streamlit as st

from templateleak_core.dashboard import display, text
from templateleak_core.dashboard.job_panel import show_job
from templateleak_core.dashboard.work import reported, show_report
from templateleak_core.jobs.job import Job
from templateleak_core.study.result import Finding
from templateleak_core.views import study_charts, study_wording


def show_unfinished(jobs: Sequence[Job]) -> None:
    for job in jobs:
        name = _name(job, job.spec.title)
        if job.status().state == "done":
            text.callout(
                f"{name}: its saved result is damaged. Remove it, and study again.", "error"
            )
            _remove_button(job)
        else:
            show_job(job, name, partial(_remove_button, job))
    show_report("jobs")


def show_findings(found: Mapping[Job, Finding]) -> None:
    findings = list(found.values())
    for experiment, own in reversed(study_wording.by_experiment(findings).items()):
        text.section(study_wording.TITLES[experiment], study_wording.ABOUT[experiment])
        figures = study_charts.figures(own)
        for column, (about, figure) in zip(
            st.columns(2, gap="medium"), figures.items(), strict=True
        ):
            with column:
                display.chart(figure, f"{experiment}_{about}", about)
        display.table(study_wording.model_table(own))
        text.paragraph(study_wording.READING[experiment], "small")
        for warning in dict.fromkeys(warning for one in own for warning in one.warnings):
            text.callout(warning, "warning")
        with st.expander("Every run", key=f"runs_{experiment}"):
            display.table(study_wording.run_table(own))
    text.paragraph(study_wording.method(findings), "small")
    with st.container(horizontal=True):
        display.csv_button("Every run", "study.csv", partial(study_wording.exact_table, findings))
        with st.popover("Remove a result", icon=":material/delete:"):
            for job, finding in found.items():
                with st.container(horizontal=True, vertical_alignment="center", wrap=False):
                    text.paragraph(_name(job, finding.model))
                    _remove_button(job)


def _name(job: Job, model: str) -> str:
    return f"{model}: {study_wording.TITLES[job.spec.inputs['experiment']].lower()}"


def _remove_button(job: Job) -> None:
    remove = reported("jobs")(job.remove)
    st.button("Remove", f"remove_{job.folder.name}", "Deletes its runs for good.", on_click=remove)
