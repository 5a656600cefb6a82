"""The Review screen's tab that scores every signal and τ against templates the user knows."""

from functools import partial
from pathlib import Path

import pandas as pd
import streamlit as st

from templateleak_core._runtime.cache import MemoryCache
from templateleak_core._runtime.files import existing_path, stamp
from templateleak_core._runtime.messages import InputError, Progress
from templateleak_core._runtime.workspace import store_upload
from templateleak_core.datasets.dataset import Dataset
from templateleak_core.leakage.auditor import Auditor
from templateleak_core.leakage.review.known_groups import (
    KnownGroups,
    best_rows,
    read_groups,
    score_signals,
)
from templateleak_core.leakage.settings import Settings
from templateleak_core.reports.charts import review_charts
from templateleak_core.reports.sentences import review_text
from templateleak_core.reports.tables import review_tables
from templateleak_core.similarity.signals.registry import usable_signals
from templateleak_core.ui.dashboard import display, state, view
from templateleak_core.ui.dashboard.chooser import typed_path
from templateleak_core.ui.dashboard.work import cancellable, catch_errors, show_error

_DEFAULT_FILE = "templates.csv"
_SCORED: MemoryCache[tuple[KnownGroups, pd.DataFrame]] = MemoryCache(8)


def show_known_groups(auditor: Auditor, settings: Settings) -> None:
    dataset, access = auditor.dataset, state.access()
    typed, has_default = st.session_state.groups, (dataset.root / _DEFAULT_FILE).is_file()
    left, right = st.columns(2, gap="medium", vertical_alignment="bottom")
    with left:
        st.session_state.typed_groups = typed
        st.text_input(
            "A table with the columns page and template",
            key="typed_groups",
            placeholder=f"The data set's {_DEFAULT_FILE}" if has_default else "path/to/groups.csv",
            on_change=lambda: state.choose(groups=typed_path("typed_groups")),
        )
    if not access.restricted:
        with right.popover("Upload a table", icon=":material/upload:"):
            upload = catch_errors("groups", _upload)
            st.file_uploader("Groups file", key="groups_file", on_change=upload)
    show_error("groups")
    if not typed and not has_default:
        display.callout(
            "If you know the templates of some pages, give them here to see how well each signal "
            "and each τ recovers them. They are never an input to a signal."
        )
        return
    # τ, the shuffles and the splits' roles do not change the scores, so they stay out of the key.
    essentials = Settings(settings.grouping, 1.0, ())
    try:
        path = groups_file(dataset)
        key = (dataset.fingerprint, stamp([path]), essentials)
        work = partial(_score, auditor, essentials, path)
        scored = cancellable(
            "groups", key, lambda progress: _SCORED.get(key, partial(work, progress))
        )
    except InputError as error:
        display.callout(str(error), "error")
        return
    if scored:
        _show_scores(*scored)


def groups_file(dataset: Dataset) -> Path:
    """Return the table that the user chose, or else the data set's, which may not exist."""
    typed, access = st.session_state.groups, state.access()
    path = existing_path(access.locate(typed)) if typed else dataset.root / _DEFAULT_FILE
    if typed or path.is_symlink():
        access.require(path, path.name)
    return path


def _upload() -> None:
    if file := st.session_state.groups_file:
        folder = store_upload([(file.name, file.getvalue())])
        state.choose(groups=str(next(folder.iterdir())))


def _score(
    auditor: Auditor, settings: Settings, path: Path, progress: Progress
) -> tuple[KnownGroups, pd.DataFrame]:
    groups = read_groups(path, auditor.dataset)
    signals = usable_signals(auditor.dataset)
    return groups, score_signals(auditor, settings, signals, groups, progress)


def _show_scores(groups: KnownGroups, scores: pd.DataFrame) -> None:
    display.warnings(*groups.warnings)
    display.section(
        review_text.best_signal(scores, len(groups.pages)), review_text.PAIRWISE_MEASURES
    )
    left, right = st.columns([3, 2], gap="medium")
    with left:
        measure = view.switch(
            "Measure", "measure", review_charts.TITLES, labelled=False, default="f1"
        )
        figure = review_charts.signals_by_tau(scores, measure)
        display.chart(figure, "signals", "Each signal against the known groups, by τ")
        st.caption("A dot marks each signal's default τ. Manual corrections are left out.")
    with right:
        display.table(review_tables.signal_table(scores))
        best = best_rows(scores).sort_values("f1", ascending=False, kind="stable").iloc[0]
        name, tau = str(best["signal"]), float(best["tau"])
        with st.container(horizontal=True):
            use = partial(state.choose, signal=name, signal_in_use=name, tau=tau)
            st.button(
                f"Use {name} at τ = {tau:g}", type="primary", on_click=use, disabled=not best["f1"]
            )
            display.csv_button("All scores (CSV)", "known-groups.csv", lambda: scores)
