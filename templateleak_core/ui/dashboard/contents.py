"""The Load screen's account of what was read, and the options that have it read differently."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import streamlit as st

from templateleak_core._runtime.arrays import Ints
from templateleak_core._runtime.files import to_csv
from templateleak_core._runtime.messages import counted
from templateleak_core._runtime.pool.executor import executor, scheduled_on
from templateleak_core._runtime.pool.work import FileWork
from templateleak_core.datasets.dataset import UNASSIGNED, Dataset
from templateleak_core.datasets.split_names import STANDARD_SPLITS
from templateleak_core.datasets.words.reading import annotated_text
from templateleak_core.reports.pictures import galleries
from templateleak_core.reports.sentences import audit_text
from templateleak_core.reports.tables import audit_tables
from templateleak_core.ui.dashboard import display, session, state
from templateleak_core.ui.dashboard.chooser import typed_path
from templateleak_core.ui.dashboard.state import Request
from templateleak_core.ui.dashboard.work import catch_errors, show_error

_SAMPLES, _WARNINGS_IN_VIEW, _NAMES_SHOWN, _FILES_SHOWN = 4, 3, 200, 5000


def show_contents(dataset: Dataset, *, with_mapping: bool) -> None:
    check = "Check that the boxes lie where you expect them."
    display.section("Sample pages", check if dataset.has_boxes else "")
    samples = _sample_pages(dataset)
    display.pictures(galleries.sample_gallery(dataset, samples), "samples")
    if words := annotated_text(dataset, int(samples[0])).strip():
        with st.expander("The first sample's text", type="compact"):
            st.code(words, None, wrap_lines=True, height=200)
    _warn_of_missing_images(dataset)

    left, right = st.columns(2, gap="medium")
    with left:
        display.section("Splits", audit_text.split_origin(dataset))
        display.table(audit_tables.split_table(dataset))
        if with_mapping:
            map_splits(dataset)
    if dataset.has_boxes:
        with right:
            display.section("Classes", "Boxes in each split. Classes are matched by name.")
            display.table(audit_tables.class_table(dataset))

    if len(dataset.fields.columns):
        display.section(
            "Key fields and metadata", "The business signal can group pages by any of them."
        )
        index = dataset.page_table["name"].head(_NAMES_SHOWN)
        fields = dataset.fields.head(_NAMES_SHOWN).set_index(index)
        st.dataframe(fields.rename_axis(None), height=_height(fields), placeholder="")

    display.section("What was loaded", audit_text.load_counts(dataset))
    display.warnings(*dataset.warnings[:_WARNINGS_IN_VIEW])
    if len(dataset.warnings) > _WARNINGS_IN_VIEW:
        with st.expander(f"All {counted(len(dataset.warnings), 'warning')}"):
            st.code("\n".join(dataset.warnings), None, wrap_lines=True, height=300)

    _show_files(dataset)

    display.section(
        "Documents",
        f"They come from {dataset.findings.document_source}. A document's pages stay together "
        "when splits are shuffled.",
    )
    pages = dataset.page_table.head(_NAMES_SHOWN)
    documents = dataset.document_table["name"].to_numpy()[pages["document"].to_numpy()]
    names = pd.DataFrame({"Page": pages["name"], "Document": documents})
    st.dataframe(names, hide_index=True, height=_height(names))
    if len(dataset.shared_documents):
        display.section("Documents in more than one split")
        display.table(dataset.shared_documents[["name", "split", "pages"]])


def _show_files(dataset: Dataset) -> None:
    """Give the account of the files, with each one that was left out and the reason."""
    display.section("Files", f"{audit_text.file_counts(dataset)} {audit_text.encodings(dataset)}")
    if not len(table := dataset.left_out()):
        return
    shown = table.head(_FILES_SHOWN).set_axis(["File", "Left out because", "Not compared"], axis=1)
    explained = "It holds pages, or may, so the overlap could be higher than is shown."
    columns = {"Not compared": st.column_config.CheckboxColumn(help=explained, width="small")}
    st.dataframe(shown, hide_index=True, height=_height(shown, 8), column_config=columns)
    st.download_button(
        "Download this list", lambda: to_csv(table), "left-out.csv", "text/csv", on_click="ignore"
    )


def _height(table: pd.DataFrame, rows: int = 5) -> int:
    """Return the pixels that a table's header and up to this many rows take."""
    return 36 + 35 * min(len(table), rows)


def _warn_of_missing_images(dataset: Dataset) -> None:
    """Warn of a split with no images while others have some, which is probably a mistake."""
    pictured = np.unique(dataset.page_splits[dataset.pictured_pages])
    blank = [split for index, split in enumerate(dataset.splits) if index not in pictured]
    for split in blank if len(pictured) else []:
        display.warnings(
            f"No image was found for the pages of {split}, such as "
            f"{dataset.page_name(dataset.split_pages(split)[0])}, though other splits have "
            "theirs. They are shown on blank paper."
        )


def _sample_pages(dataset: Dataset) -> Ints:
    """Return a few annotated pages, from each split in turn, preferring pages with an image."""
    annotated = dataset.box_counts > 0
    pages = np.random.default_rng(0).permutation(np.flatnonzero(annotated | ~annotated.any()))
    pages = pages[np.argsort(~dataset.pictured_pages[pages], kind="stable")]
    turns = pd.Series(pages).groupby(dataset.page_splits[pages]).cumcount().to_numpy()
    return np.sort(pages[np.argsort(turns, kind="stable")[:_SAMPLES]])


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


def map_splits(dataset: Dataset, *, needed: bool = False) -> None:
    """Draw a menu of splits for each folder or file name that was taken for a split."""
    parts, request = dataset.findings.parts, state.request()
    if len(parts) < 2:
        return

    def pick(name: str, key: str) -> None:
        names = request.split_names | {name: st.session_state[key]}
        state.open_data(replace(request, names=json.dumps(names)))

    unfolded = needed or bool(request.names)
    with st.expander("Map names to splits", unfolded), st.container(horizontal=True):
        for place, (name, split) in enumerate(parts.items()):
            st.session_state[key := f"split_of_{place}"] = split
            options = list(dict.fromkeys([*STANDARD_SPLITS, split, name, UNASSIGNED]))
            st.selectbox(
                display.literal(name), options, key=key, width=150, on_change=pick, args=(name, key)
            )


def scheduler_setting() -> None:
    address = state.scheduler()
    with st.expander("Use a Dask cluster", bool(address) or "error_cluster" in st.session_state):
        where = f"through {address}" if address else "on this machine"
        display.paragraph(f"PDFs are read, images hashed and detectors run {where}.")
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
