"""The data set and the grouping settings, in view on every screen."""

import streamlit as st

from templateleak_core.auditing.roles import choose_roles
from templateleak_core.dashboard import state, text
from templateleak_core.dashboard.session import Opened
from templateleak_core.dataset import Dataset
from templateleak_core.errors import InputError
from templateleak_core.phrases import counted
from templateleak_core.settings import (
    DEFAULT_BINS,
    DEFAULT_SIGNAL,
    MAX_BINS,
    METHOD_CHOICES,
    MIN_BINS,
)
from templateleak_core.signals.registry import signal_named
from templateleak_core.views import wording


def grouping_controls() -> None:
    st.slider(
        "Similarity threshold τ",
        min_value=0.1,
        max_value=1.0,
        value=signal_named(DEFAULT_SIGNAL).default_tau,
        step=0.01,
        key="tau",
        bind="query-params",
        help=f"{wording.TAU} Below 0.5, the pages are matched afresh.",
    )
    st.slider(
        "Bins B",
        MIN_BINS,
        MAX_BINS,
        DEFAULT_BINS,
        key="bins",
        bind="query-params",
        help=wording.BINS,
    )
    st.selectbox(
        "Method",
        list(METHOD_CHOICES),
        key="method",
        bind="query-params",
        help="Exact finds every matching pair and is the fastest. MinHash is the paper's estimate.",
    )


def describe(opened: Opened) -> None:
    if opened.auditor is None:
        text.paragraph("No data set is open", "name")
        return
    dataset = opened.auditor.dataset
    text.paragraph("Demo" if opened.is_demo else dataset.root.name, "name")
    origin = "synthetic forms" if opened.is_demo else counted(len(dataset.splits), "split")
    text.paragraph(f"{counted(len(dataset), 'page')} · {origin}", "small")


def role_controls(dataset: Dataset) -> None:
    if len(dataset.splits) < 2:
        return
    settings = state.settings()
    try:
        roles, _ = choose_roles(dataset, settings.reference, settings.target)
    except InputError:
        return  # The screen itself shows the error, and a way out.
    before = vars(roles) if roles else {"reference": settings.reference, "target": settings.target}

    def pick(role: str, other: str) -> None:
        chosen = st.session_state[f"{role}_visible"]
        # Picking the split that has the other role swaps the two.
        kept = before[role if chosen == before[other] else other]
        state.choose(**{role: chosen, other: kept or ""})

    for column, label, role, other in zip(
        st.columns(2),
        ("Trained on", "Scored on"),
        ("reference", "target"),
        ("target", "reference"),
        strict=True,
    ):
        key = f"{role}_visible"
        st.session_state[key] = before[role] if before[role] in dataset.splits else None
        column.selectbox(
            label, dataset.splits, key=key, on_change=pick, args=(role, other), placeholder="Choose"
        )
