"""The Fix screen's export: where to write it, its job, and its audit before and after."""

from functools import partial
from pathlib import Path

import pandas as pd
import streamlit as st

from templateleak_core._runtime.jobs import Job
from templateleak_core._runtime.messages import printable
from templateleak_core.datasets.formats.registry import CONVERSIONS, FORMATS
from templateleak_core.leakage.resplitting.result import Resplit
from templateleak_core.reports import commands
from templateleak_core.reports.sentences import fix_text
from templateleak_core.ui import export_job
from templateleak_core.ui.dashboard import display, state, view
from templateleak_core.ui.dashboard.job_panel import show_job
from templateleak_core.ui.dashboard.state import Request
from templateleak_core.ui.dashboard.work import catch_errors, show_error


def show_export(plan: Resplit) -> None:
    dataset = plan.before.dataset
    if state.access().restricted:
        display.callout("This dashboard is shared, so it writes no folder. Use splits.csv, or run:")
        st.code(commands.split_command(plan, "DIR", None), None, wrap_lines=True)
        return
    formats = list(dict.fromkeys([dataset.format, *(CONVERSIONS if dataset.has_boxes else ())]))
    stem = commands.data_set_name(dataset).partition(".")[0]
    suggested = str(Path.home() / f"{stem}-{plan.splitting.strategy}")
    with st.container():
        display.warnings(fix_text.missing_images(plan))
    with st.container(horizontal=True, vertical_alignment="bottom"):
        typed = st.text_input("Folder", placeholder=suggested, **view.kept("out", "")) or ""
        out = typed.strip().strip("\"'") or suggested
        format = view.menu(
            "Format", "format", formats, format_func=lambda name: FORMATS[name].title, width=190
        )
        overwrite = st.checkbox("Replace an earlier export")
        job = export_job.latest_export(dataset)
        # Not a callback, which would be given the plan and the folder of the run before.
        if st.button(
            "Write the data set", type="primary", disabled=bool(job and job.status().active)
        ):
            order = plan, out, format, overwrite, state.scheduler()
            catch_errors("export", export_job.start_export, *order)()
            st.rerun()
    with st.container():
        show_error("export")
        if job and job.status().state == "done":
            _show_outcome(job)
        elif job:
            if not job.status().active:
                export_job.clear_draft(job)
            dismiss = partial(st.button, "Dismiss", on_click=job.remove)
            show_job(job, job.spec.title, dismiss, resumes=False)
            show_error("jobs")
    with st.expander("The same from the command line", type="compact"):
        other = None if format == dataset.format else format
        st.code(commands.split_command(plan, out, other), None, wrap_lines=True)


def _show_outcome(job: Job) -> None:
    order, outcome = export_job.order_of(job), export_job.outcome_of(job)
    origin = outcome.origin
    request = Request(origin.path, pattern=origin.document_pattern or "", read_all=origin.read_all)

    def open_export() -> None:
        state.open_data(request, outcome.settings)
        state.choose(just_chosen=True)

    with st.container(key=f"job_result_{job.folder.name}"):
        about = f"This is the last export, by {order.splitting.strategy}. It is in {order.out}."
        display.section(outcome.sentence, printable(about))
        display.answer_cards(outcome.cards)
        display.table(pd.DataFrame(outcome.overlaps.rows, columns=outcome.overlaps.columns))
        display.warnings(*outcome.warnings)
        st.button("Open the export", on_click=open_export, icon=":material/folder_open:")
