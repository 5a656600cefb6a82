"""Where per-file work runs."""

import streamlit as st

from templateleak_core.dashboard import state, text
from templateleak_core.dashboard.work import reported, show_report
from templateleak_core.execution.executor import executor, scheduled_on
from templateleak_core.execution.task import Task


def scheduler_setting() -> None:
    address = state.scheduler()
    with st.expander("Use a Dask cluster", bool(address) or "report_cluster" in st.session_state):
        where = f"through {address}" if address else "on this machine"
        text.paragraph(f"PDFs are read, images hashed and detectors run {where}.")
        if state.access().restricted:
            st.caption("Whoever starts this dashboard sets that, with `--scheduler`.")
            return
        with (
            st.form("cluster", border=False),
            st.container(horizontal=True, vertical_alignment="bottom"),
        ):
            st.text_input(
                "Scheduler", address or "", key="typed_scheduler", placeholder="tcp://host:8786"
            )
            st.form_submit_button("Use it", on_click=reported("cluster")(_connect))
        st.caption("Its workers need TemplateLeak, and your data under the same path.")
        show_report("cluster")


def _connect() -> None:
    if address := st.session_state.typed_scheduler.strip():
        with scheduled_on(address), executor(Task(str, ())):
            pass  # It answers.
    state.choose(scheduler=address)
