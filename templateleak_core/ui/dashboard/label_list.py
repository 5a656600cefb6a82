"""The Review screen's saved labels: their table, export and import, and reviewers' agreement."""

from functools import partial

import streamlit as st

from templateleak_core._runtime.messages import counted
from templateleak_core.datasets.dataset import Dataset
from templateleak_core.leakage.review.labels import (
    import_labels,
    label_table,
    remove_labels,
    saved_labels,
)
from templateleak_core.leakage.review.queue import Review
from templateleak_core.reports.tables import review_tables
from templateleak_core.ui.dashboard import display, state, text
from templateleak_core.ui.dashboard.uploads import temporary_upload
from templateleak_core.ui.dashboard.work import catch_errors, show_error


def show_labels(dataset: Dataset, review: Review | None) -> None:
    labels = review.labels if review else saved_labels(dataset)
    if len(labels):
        reviewers = counted(labels["reviewer"].nunique(), "reviewer")
        text.section(
            f"{counted(len(labels), 'label')} by {reviewers}",
            "A weight is how many pages the answer stands for in the estimates. Labels that were "
            "imported, or sampled under other settings, have none.",
        )
        shown = review_tables.labels_shown(dataset, labels, review)
        listing = hash(tuple(labels["id"]))
        picked = st.dataframe(
            shown, hide_index=True, placeholder="", key=f"labels_{listing}", on_select="rerun"
        ).selection.rows
        with st.container(horizontal=True):
            display.csv_button("Export (CSV)", "labels.csv", partial(label_table, dataset, labels))
            if picked:
                remove = catch_errors("labels", remove_labels, labels["id"][shown.index[picked]])
                st.button(f"Delete {counted(len(picked), 'label')}", on_click=remove)
    else:
        text.callout("There is no label yet. Answer some pairs, or import a file.")

    left, right = st.columns(2, gap="medium")
    with left:
        table = review_tables.agreement_table(labels)
        text.section(
            "Agreement between reviewers",
            "Cohen's κ is 1 for full agreement, and 0 for no more than chance."
            if len(table)
            else "It is shown once two reviewers have answered the same pair.",
        )
        if len(table):
            display.table(table)
    with right:
        text.section(
            "Import labels",
            "An exported file, or any table with the columns first_page, second_page and answer.",
        )
        st.file_uploader(
            "Labels file",
            key="labels_file",
            label_visibility="collapsed",
            on_change=catch_errors("labels", _import, dataset),
        )
        show_error("labels")
        if message := st.session_state.pop("imported", None):
            text.callout(message)


def _import(dataset: Dataset) -> None:
    if file := st.session_state.labels_file:
        with temporary_upload(file.name, file.getvalue()) as path:
            imported = import_labels(path, dataset, state.reviewer())
        known = [f"{imported.known:,} were there already."] if imported.known else []
        sentences = [f"{counted(imported.added, 'label')} imported.", *known, *imported.warnings]
        st.session_state.imported = " ".join(sentences)
