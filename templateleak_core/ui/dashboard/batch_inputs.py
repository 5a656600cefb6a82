"""The Batches screen's two inputs: the index, and the batch that is checked against it."""

from functools import partial
from pathlib import Path

import streamlit as st

from templateleak_core._runtime import cache as disk
from templateleak_core._runtime.messages import InputError, Progress
from templateleak_core._runtime.workspace import home, store_upload
from templateleak_core.leakage.indexing.building import build_index
from templateleak_core.leakage.indexing.checking import check_batch
from templateleak_core.leakage.indexing.file import reading
from templateleak_core.leakage.indexing.result import Check, Index
from templateleak_core.ui.dashboard import display, session, state
from templateleak_core.ui.dashboard.chooser import typed_path
from templateleak_core.ui.dashboard.state import Request
from templateleak_core.ui.dashboard.work import cancellable, catch_errors, show_error


def own_index() -> Path:
    """Return where the workspace keeps the open data set's index, whether or not it has one."""
    return home() / "indexes" / f"{disk.key(st.session_state.data_in_view)}.index"


def open_index() -> Index | None:
    """Return the index that the user has named, or else the data set's own if it has one."""
    typed = st.session_state["index"]
    path = state.access().locate(typed) if typed else own_index()
    if not typed and not path.exists():
        return None
    with reading(path, verify=False) as file:
        return Index(path, file.header())


def offer_to_index() -> None:
    """Draw the button that indexes the open data set, and do so if it is pressed."""
    if (auditor := session.current().auditor) is None:
        return
    if exists := (path := own_index()).exists():
        with st.popover("Index it again"):
            st.write("This starts afresh, with today's names and settings, and no added batch.")
            pressed = st.button("Replace the index")
    else:
        pressed = st.button("Index this data set", type="primary")
    if pressed:
        path.parent.mkdir(parents=True, exist_ok=True)
        work = partial(
            build_index, auditor, state.settings(), path, private=False, overwrite=exists
        )
        if cancellable("indexing", object(), lambda progress: work(progress=progress)):
            st.session_state.pop("checked", None)
            st.rerun()


def choose_index() -> None:
    def submit() -> None:
        state.choose(index=typed_path("typed_index"))

    with st.popover("Use another index"), display.form_row("index_form"):
        st.text_input(
            "Index file",
            st.session_state["index"],
            key="typed_index",
            placeholder="Empty: this data set's own",
            width=320,
        )
        st.form_submit_button("Use it", on_click=submit)


def choose_batch() -> None:
    def by_path() -> None:
        _open_batch(typed_path("typed_batch"))

    def by_upload() -> None:
        if not (chosen := [*st.session_state.batch_folder, *st.session_state.batch_files]):
            raise InputError("Choose a folder or some files first.")
        _open_batch(str(store_upload([(file.name, file.getvalue()) for file in chosen])))

    with display.form_row("batch_form"):
        st.text_input("Batch", key="typed_batch", placeholder="The path of a folder or a zip")
        st.form_submit_button("Check", type="primary", on_click=by_path)
    if not state.access().restricted:
        with st.form("batch_upload", border=False, clear_on_submit=True):
            left, right = st.columns(2)
            left.file_uploader(
                "Or drop a folder", accept_multiple_files="directory", key="batch_folder"
            )
            right.file_uploader(
                "Or a zip, or some pages", accept_multiple_files=True, key="batch_files"
            )
            st.form_submit_button("Check the upload", on_click=catch_errors("batch", by_upload))
        show_error("batch")


def checked_batch(index: Index) -> Check | None:
    """Return the check of the batch that the user has named. It is kept until either changes."""
    typed = st.session_state.batch
    inputs = typed, index.path, tuple(batch.digest for batch in index.header.batches)
    if st.session_state.get("checked", (None,))[0] != inputs:

        def work(progress: Progress) -> Check:
            batch = session.plan_request(Request(typed), progress).load(True, progress)
            return check_batch(batch, index.path, True, progress)

        if not typed or (result := cancellable("check", inputs, work)) is None:
            return None
        st.session_state.checked = inputs, result
    check: Check = st.session_state.checked[1]
    return check


def _open_batch(path: str) -> None:
    state.choose(batch=path)
    for key in ("checked", "stopped"):  # Its files may have changed.
        st.session_state.pop(key, None)
