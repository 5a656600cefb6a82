"""The Review screen's saved labels: list them, and move a review to or from a colleague."""

from functools import partial
from pathlib import Path

import streamlit as st

from templateleak_core._runtime.files import temporary_upload
from templateleak_core._runtime.messages import counted, joined
from templateleak_core.datasets.dataset import Dataset
from templateleak_core.leakage.review.exchange import export_review, import_review
from templateleak_core.leakage.review.labels import (
    import_labels,
    label_table,
    remove_labels,
    saved_labels,
)
from templateleak_core.leakage.review.queue import Review
from templateleak_core.reports.tables import review_tables
from templateleak_core.similarity.signals.registry import usable_signals
from templateleak_core.ui.dashboard import display, grouping, state
from templateleak_core.ui.dashboard.work import catch_errors, show_error


def show_labels(dataset: Dataset, review: Review | None) -> None:
    labels = review.labels if review else saved_labels(dataset)
    if len(labels):
        reviewers = counted(labels["reviewer"].nunique(), "reviewer")
        display.section(
            f"{counted(len(labels), 'label')} by {reviewers}",
            "A weight is how many pages the answer stands for in the estimates. Labels that were "
            "sampled under other settings, or not by TemplateLeak, have none.",
        )
        shown = review_tables.labels_shown(dataset, labels, review)
        listing = hash(tuple(labels["id"]))
        picked = st.dataframe(
            shown, hide_index=True, placeholder="", key=f"labels_{listing}", on_select="rerun"
        ).selection.rows
        with st.container(horizontal=True):
            display.csv_button(
                "These labels (CSV)", "labels.csv", partial(label_table, dataset, labels)
            )
            if picked:
                remove = catch_errors("labels", remove_labels, labels["id"][shown.index[picked]])
                loss = f"This deletes {counted(len(picked), 'label')}."
                display.removal_button("Delete", f"delete_{listing}", loss, remove)
    else:
        display.callout("There is no label yet. Answer some pairs, or import a file.")

    left, right = st.columns(2, gap="medium")
    with left:
        table = review_tables.agreement_table(labels)
        display.section(
            "Agreement between reviewers",
            "Cohen's κ is 1 for full agreement, and 0 for no more than chance."
            if len(table)
            else "It is shown once two reviewers have answered the same pair.",
        )
        if len(table):
            display.table(table)
    with right:
        display.section(
            "Move the review to a colleague",
            "One file holds the labels with their weights, the corrections, the names and notes, "
            "the decisions on conflicts, and τ.",
        )
        content = partial(export_review, dataset, state.settings())
        display.download_button("Export the review", content, "review.json", type="primary")
        st.file_uploader(
            "Import a review, or a table with the columns `first_page`, `second_page` and `answer`",
            key="labels_file",
            on_change=catch_errors("labels", _import, dataset),
        )
        show_error("labels")
        if message := st.session_state.pop("imported", None):
            display.callout(f"{message} {_unweighted(review)}".strip())


def _unweighted(review: Review | None) -> str:
    if review is None or not (count := len(review.labels) - len(review.frame_labels)):
        return ""
    return (
        f"The estimates leave out {counted(count, 'label')}. To count, a label has to be drawn "
        "from exactly these pages and splits, under this signal."
    )


def _import(dataset: Dataset) -> None:
    if file := st.session_state.labels_file:
        with temporary_upload(file.name, file.getvalue()) as path:
            read = _import_review if path.suffix.lower() == ".json" else _import_table
            st.session_state.imported = " ".join(read(path, dataset))


def _import_table(path: Path, dataset: Dataset) -> list[str]:
    imported = import_labels(path, dataset, state.reviewer())
    known = [f"{imported.known:,} were there already."] if imported.known else []
    return [f"{counted(imported.added, 'label')} imported.", *known, *imported.warnings]


def _import_review(path: Path, dataset: Dataset) -> list[str]:
    imported = import_review(path, dataset)
    settings, before = imported.settings, state.settings()
    roles = {role: getattr(settings, role) or "" for role in ("reference", "target")}
    signal = settings.grouping.signal
    if signal in [usable.name for usable in usable_signals(dataset)]:
        state.choose(**grouping.choices_for(settings.grouping, settings.tau), **roles)
        adopted = f"The signal is now {signal}, at τ = {settings.tau:g}."
        if (before.grouping.signal, before.tau) != (signal, settings.tau):
            adopted += f" It was {before.grouping.signal}, at τ = {before.tau:g}."
    else:
        adopted = f"Its signal, {signal}, does not apply to this data set, so yours is kept."
    counts = [
        counted(imported.labels, "label"),
        counted(imported.corrections, "correction"),
        f"{imported.texts:,} names or notes",
        f"{counted(imported.decisions, 'decision')} on conflicts",
    ]
    return [f"New here: {joined(counts)}.", adopted, *imported.warnings]
