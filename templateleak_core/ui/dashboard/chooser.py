"""The Load screen's ways to choose a data set: a path, the demo, a recent one, or an upload."""

import time
from functools import partial
from pathlib import Path

import streamlit as st

from templateleak_core._runtime.messages import InputError, counted
from templateleak_core._runtime.workspace import store_upload, upload_name
from templateleak_core.datasets.hub import repository_name
from templateleak_core.ui.access import Access
from templateleak_core.ui.dashboard import display, state
from templateleak_core.ui.dashboard.recent import recents
from templateleak_core.ui.dashboard.state import DEMO
from templateleak_core.ui.dashboard.work import catch_errors, show_error


def choose_data() -> None:
    access = state.access()
    with st.container(border=True):
        titles = ["Path", "Recent"] if access.restricted else ["Path", "Recent", "Upload"]
        by_path, recent, *upload = st.tabs(titles)
        with by_path:
            _by_path(access)
        with recent:
            _recent(access)
        for tab in upload:
            with tab:
                _upload()
        show_error("choosing")


def typed_path(key: str) -> str:
    """Return a text box's path, without the quotes that "copy as path" adds."""
    return str(st.session_state[key]).strip().strip("\"'")


def _open(data: str) -> None:
    """Ask for a data set. `session.take_chosen` opens it, once it has been found."""
    state.choose(chosen=state.as_last_read(data), chosen_at=time.monotonic())


def _by_path(access: Access) -> None:
    def submit() -> None:
        if path := typed_path("typed_path"):
            _open(path)

    left, right = st.columns([3, 1], vertical_alignment="bottom")
    with left, display.form_row("path"):
        st.text_input(
            "Folder or file " + ("in the data folder" if access.restricted else "on this machine"),
            key="typed_path",
            placeholder="A folder, a zip, a table of boxes, or a Hugging Face id",
        )
        st.form_submit_button("Load", type="primary", on_click=submit)
    open_demo = partial(_open, DEMO)
    right.button("Open the demo", icon=":material/science:", width="stretch", on_click=open_demo)


def _recent(access: Access) -> None:
    try:
        entries = [entry for entry in recents() if access.allows(Path(entry.path))]
    except InputError as error:
        display.warnings(str(error))
        return
    if not entries:
        st.caption("Data sets that you load will be listed here.")
    for place, entry in enumerate(entries):
        exists = Path(entry.path).exists() or repository_name(entry.path) is not None
        reopen, uploaded = partial(_open, entry.path), upload_name(Path(entry.path))
        contents = f"{entry.format}, {counted(entry.pages, 'page')}"
        with st.container(horizontal=True, vertical_alignment="center", wrap=False):
            st.button("Open", f"recent_{place}", disabled=not exists, on_click=reopen)
            name = f"Uploaded: {uploaded}" if uploaded else entry.path
            display.paragraph(f"{name} ({contents if exists else 'moved or deleted'})")


def _upload() -> None:
    def submit() -> None:
        chosen = [*st.session_state.uploaded_folder, *st.session_state.uploaded_files]
        if not chosen:
            raise InputError("Choose a folder or some files first.")
        _open(str(store_upload([(f.name, f.getvalue()) for f in chosen])))

    with st.form("upload", border=False, clear_on_submit=True):
        left, right = st.columns(2)
        left.file_uploader("A folder", accept_multiple_files="directory", key="uploaded_folder")
        right.file_uploader(
            "Or a zip, a tar, or files named by split (train.json)",
            accept_multiple_files=True,
            key="uploaded_files",
        )
        on_click = catch_errors("upload", submit)
        st.form_submit_button("Load the upload", type="primary", on_click=on_click)
    show_error("upload")
