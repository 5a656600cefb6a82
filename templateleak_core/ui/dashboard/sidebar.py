"""The data set and the grouping settings, in view on every screen."""

from contextlib import AbstractContextManager

import streamlit as st

from templateleak_core._runtime.errors import InputError
from templateleak_core._runtime.phrases import counted
from templateleak_core.datasets.dataset import Dataset
from templateleak_core.leakage.roles import choose_roles
from templateleak_core.reports.sentences import audit_text
from templateleak_core.similarity.settings import (
    DEFAULT_BINS,
    DEFAULT_SIGNAL,
    LINKAGES,
    MAX_BINS,
    METHOD_CHOICES,
    MIN_BINS,
)
from templateleak_core.similarity.signals.base import Signal
from templateleak_core.similarity.signals.registry import SIGNALS, usable_signals
from templateleak_core.ui.dashboard import grouping, state, text
from templateleak_core.ui.dashboard.session import Opened


def grouping_controls(dataset: Dataset | None) -> None:
    signal = (
        _choose_signal(dataset)
        if dataset
        else SIGNALS[st.session_state.get("in_use", DEFAULT_SIGNAL)]
    )
    st.slider(
        "Similarity threshold τ",
        min_value=0.1,
        max_value=1.0,
        value=signal.default_tau,
        step=0.01,
        key="tau",
        on_change=grouping.mark_changed,
        bind="query-params",
        help=f"{audit_text.tau(signal)} Below {signal.floor:g}, the pages are matched afresh.",
    )
    with _shown_if(signal.has_bins, "bins"):
        st.slider(
            "Bins B",
            MIN_BINS,
            MAX_BINS,
            DEFAULT_BINS,
            key="bins",
            on_change=grouping.mark_changed,
            bind="query-params",
            help=audit_text.BINS,
        )
    st.session_state.pop("opening_with", None)
    if dataset:
        grouping.save_if_changed(st.session_state.data_in_view, state.settings())


def further_controls(dataset: Dataset | None) -> None:
    """Its button names whatever is not at its default."""
    own = st.session_state
    changed = [value for value in (own.method, own.linkage) if value not in ("Exact", LINKAGES[0])]
    changed += [f"scored on {text.literal(own.target)}"] * bool(own.target)
    with st.popover(", ".join(changed) or "Splits, method, linkage", width="stretch", key="more"):
        if dataset:
            _role_controls(dataset)
        with _shown_if(
            SIGNALS[st.session_state.get("in_use", DEFAULT_SIGNAL)].has_methods, "method"
        ):
            st.selectbox(
                "Method",
                list(METHOD_CHOICES),
                help="Exact finds every match, and fastest. MinHash is the paper's estimate.",
                **state.mirror("method"),
            )
        st.selectbox("Linkage", LINKAGES, help=audit_text.LINKAGE, **state.mirror("linkage"))


def describe(opened: Opened) -> None:
    if opened.auditor is None:
        text.paragraph("No data set is open", "name")
        return
    dataset = opened.auditor.dataset
    text.paragraph("Demo" if opened.is_demo else dataset.root.name, "name")
    origin = "synthetic forms" if opened.is_demo else counted(len(dataset.splits), "split")
    text.paragraph(f"{counted(len(dataset), 'page')} · {origin}", "small")


def _role_controls(dataset: Dataset) -> None:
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


def _choose_signal(dataset: Dataset) -> Signal:
    """Settles `in_use` and `field_in_use`, since a link may name ones that this data set lacks."""
    usable = {signal.name: signal for signal in usable_signals(dataset)}
    wanted = st.session_state.signal
    signal = usable.get(wanted) or SIGNALS["layout" if wanted == "questions" else DEFAULT_SIGNAL]
    if st.session_state.get("in_use", signal.name) != signal.name:
        st.session_state.tau = signal.default_tau
    fields = signal.fields(dataset) if signal.fields else []
    field = st.session_state.field if st.session_state.field in fields else next(iter(fields), None)
    state.choose(in_use=signal.name, field_in_use=field)
    with st.container(horizontal=True, wrap=False) if len(usable) > 1 else st.empty():
        if len(usable) > 1:
            picked = state.mirror("signal", signal.name)
            st.selectbox("Signal", list(usable), help=audit_text.SIGNAL, **picked)
        if fields:
            st.selectbox("Field", fields, **state.mirror("field", field))
    return signal


def _shown_if(wanted: bool, name: str) -> AbstractContextManager[object]:
    """A widget that is hidden, and not left out, keeps its value."""
    return st.container(key=f"{'shown' if wanted else 'hidden'}_{name}")
