"""The Load screen's options: documents, splits, the image folder, and a Dask cluster."""

import json
from dataclasses import replace

import streamlit as st

from templateleak_core._runtime.pool.executor import executor, scheduled_on
from templateleak_core._runtime.pool.work import FileWork
from templateleak_core.datasets.dataset import UNASSIGNED, Dataset
from templateleak_core.datasets.split_names import STANDARD_SPLITS
from templateleak_core.ui.dashboard import display, session, state, text
from templateleak_core.ui.dashboard.chooser import typed_path
from templateleak_core.ui.dashboard.state import Request
from templateleak_core.ui.dashboard.work import catch_errors, show_error


def reading_options(*, needed: bool = False) -> None:
    """Draw the form of loading options, unfolded if one is in use or they are `needed`."""
    request = state.request()

    def submit() -> None:
        pattern = st.session_state.typed_pattern.strip()
        splits, images = typed_path("typed_splits"), typed_path("typed_images")
        read_all = st.session_state.typed_read_all
        names = request.names if splits == request.splits and session.current().auditor else ""
        state.open_data(Request(request.data, splits, pattern, names, images, read_all))

    # Filled in once per request, so that a rerun does not undo what is being typed.
    if st.session_state.get("typed_for") != request or "typed_pattern" not in st.session_state:
        state.choose(typed_for=request, typed_pattern=request.pattern, typed_splits=request.splits)
        state.choose(typed_images=request.images, typed_read_all=request.read_all)
    in_use = bool(request.pattern or request.splits or request.images or request.read_all)
    with (
        st.expander("Set documents, splits or images yourself", in_use or needed),
        st.form("reading", border=False),
    ):
        left, right, last = st.columns(3)
        left.text_input("Document pattern", key="typed_pattern", placeholder=r"^(.+)-\d+\.png$")
        left.caption(
            "A regular expression whose first group is the document in a page's name. "
            "`(.*)` makes each page a document."
        )
        right.text_input("Splits file", key="typed_splits", placeholder="splits.csv")
        right.caption("The path of a CSV with the columns `document` and `split`.")
        last.text_input("Image folder", key="typed_images")
        last.caption("For page images that lie outside the data set's folder.")
        st.checkbox(
            "Read every picture, even if that takes hours or a download", key="typed_read_all"
        )
        st.form_submit_button("Apply", on_click=submit)


def map_splits(dataset: Dataset) -> None:
    """Draw a menu of splits for each folder or file name that was taken for a split."""
    parts, request = dataset.findings.parts, state.request()
    if len(parts) < 2:
        return

    def pick(name: str, key: str) -> None:
        names = request.split_names | {name: st.session_state[key]}
        state.open_data(replace(request, names=json.dumps(names)))

    unusual = bool(request.names) or not set(parts.values()) <= set(STANDARD_SPLITS)
    with st.expander("Map names to splits", unusual), st.container(horizontal=True):
        for place, (name, split) in enumerate(parts.items()):
            st.session_state[key := f"split_of_{place}"] = split
            options = list(dict.fromkeys([*STANDARD_SPLITS, split, name, UNASSIGNED]))
            st.selectbox(
                text.literal(name), options, key=key, width=150, on_change=pick, args=(name, key)
            )


def scheduler_setting() -> None:
    address = state.scheduler()
    with st.expander("Use a Dask cluster", bool(address) or "error_cluster" in st.session_state):
        where = f"through {address}" if address else "on this machine"
        text.paragraph(f"PDFs are read, images hashed and detectors run {where}.")
        if state.access().restricted:
            st.caption("Whoever starts this dashboard sets the cluster, with `--scheduler`.")
            return
        with display.form_row("cluster"):
            st.text_input(
                "Scheduler", address or "", key="typed_scheduler", placeholder="tcp://host:8786"
            )
            st.form_submit_button("Use this scheduler", on_click=catch_errors("cluster", _connect))
        st.caption("Its workers need TemplateLeak, and your data under the same path.")
        show_error("cluster")


def _connect() -> None:
    if address := st.session_state.typed_scheduler.strip():
        with scheduled_on(address), executor(FileWork(str, ())):
            pass  # Entering raises unless the scheduler answers.
    state.choose(scheduler=address)
