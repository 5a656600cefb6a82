"""What surrounds every screen: the styles, loading the data set, and the sidebar of settings."""

import threading
from contextlib import AbstractContextManager
from pathlib import Path

import streamlit as st

from templateleak_core._runtime.install import ASSETS
from templateleak_core._runtime.messages import InputError, counted
from templateleak_core._runtime.pool.executor import scheduled_on
from templateleak_core.datasets.dataset import Dataset
from templateleak_core.leakage.corrections import saved_corrections
from templateleak_core.leakage.roles import choose_roles
from templateleak_core.reports.commands import data_set_name
from templateleak_core.reports.sentences import audit_text
from templateleak_core.similarity.settings import (
    DEFAULT_BINS,
    DEFAULT_SIGNAL,
    LINKAGES,
    MAX_BINS,
    METHOD_CHOICES,
    MIN_BINS,
    Corrections,
)
from templateleak_core.similarity.signals.base import Signal
from templateleak_core.similarity.signals.registry import SIGNALS, usable_signals
from templateleak_core.ui.dashboard import display, grouping, navigation, session, state, view
from templateleak_core.ui.dashboard.session import Opened

_this_run = threading.local()


def run(screens: navigation.Screens) -> None:
    # Unless this precedes the navigation, the icon is fetched from the web.
    st.set_page_config("TemplateLeak", ASSETS / "icon.svg", "wide", 280)
    with scheduled_on(state.scheduler()):
        _draw(screens)


def _draw(screens: navigation.Screens) -> None:
    screen = navigation.draw(screens)
    st.set_page_config(f"{screen.title} · TemplateLeak")
    st.logo(str(ASSETS / "logo.svg"), size="large", icon_image=str(ASSETS / "icon.svg"))
    st.html(ASSETS / "text.css")
    st.html(ASSETS / "dashboard.css")
    with st.sidebar:
        controls = st.container()
        with st.container(key="hidden_script"):
            st.html(f"<script>{display.asset('shell.js')}</script>", unsafe_allow_javascript=True)
    session.take_chosen()
    with st.sidebar:
        state.bind_to_url()
    view.enter(screen.url_path, state.PARAMETERS)
    opened = session.open_requested()
    dataset = opened.auditor.dataset if opened.auditor else None
    state.choose(corrections=saved_corrections(dataset) if dataset else Corrections())
    with controls:
        with st.container(gap=None):
            _describe_data_set(opened)
        _grouping_controls(dataset)
        _further_controls(dataset)
    state.restore_url(screen.url_path)
    navigation.fit_to(screens, dataset)
    _this_run.in_shell = True
    try:
        screen.run()
    except InputError as error:
        display.callout(str(error), "error")
    finally:
        _this_run.in_shell = False


def enter(screen_file: str) -> None:
    """Make sure that the screen is running inside app.py. Every screen calls this first.

    A screen that is started by itself would have no guard in front of it, so it shows nothing.
    """
    if not getattr(_this_run, "in_shell", False):
        st.error(
            f"{Path(screen_file).name} is one screen. Start the dashboard with `templateleak`."
        )
        st.stop()


def _describe_data_set(opened: Opened) -> None:
    if opened.auditor is None:
        display.paragraph("No data set is open", "name")
        return
    dataset = opened.auditor.dataset
    display.paragraph("Demo" if opened.is_demo else data_set_name(dataset), "name")
    origin = "synthetic forms" if opened.is_demo else counted(len(dataset.splits), "split")
    display.paragraph(f"{counted(len(dataset), 'page')} · {origin}", "small")


def _grouping_controls(dataset: Dataset | None) -> None:
    signal = _choose_signal(dataset) if dataset else state.signal_in_use()
    st.slider(
        "Similarity threshold τ",
        *grouping.TAU_RANGE,
        value=signal.default_tau,
        step=0.01,
        key="tau",
        on_change=grouping.mark_changed,
        bind="query-params",
        help=f"{audit_text.tau_help(signal)} Below {signal.floor:g}, the pages are matched afresh.",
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
            help=audit_text.BINS_HELP,
        )
    st.session_state.pop("opening_with", None)
    if dataset:
        grouping.save_if_changed(st.session_state.data_in_view, state.settings())


def _further_controls(dataset: Dataset | None) -> None:
    """Draw the popover of rarer settings. Its button names those that are not at their default."""
    chosen, defaults = st.session_state, ("Exact", LINKAGES[0])
    changed = [value for value in (chosen.method, chosen.linkage) if value not in defaults]
    if chosen.target:
        changed.append(f"scored on {display.literal(chosen.target)}")
    with st.popover(", ".join(changed) or "Splits, method, linkage", width="stretch", key="more"):
        if dataset:
            _role_controls(dataset)
        with _shown_if(state.signal_in_use().has_minhash, "method"):
            st.selectbox(
                "Method",
                list(METHOD_CHOICES),
                help="Exact finds every match, and is fastest. MinHash is the paper's estimate.",
                **state.mirror("method"),
            )
        st.selectbox("Linkage", LINKAGES, help=audit_text.LINKAGE_HELP, **state.mirror("linkage"))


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

    menus = ("Trained on", "reference", "target"), ("Scored on", "target", "reference")
    for column, (label, role, other) in zip(st.columns(2), menus, strict=True):
        key = f"{role}_visible"
        st.session_state[key] = before[role] if before[role] in dataset.splits else None
        column.selectbox(
            label, dataset.splits, key=key, on_change=pick, args=(role, other), placeholder="Choose"
        )


def _choose_signal(dataset: Dataset) -> Signal:
    """Draw the menus of signals and fields, and set `signal_in_use` and `field_in_use`.

    Those can differ from `signal` and `field`, since a link may name ones that this data set lacks.
    """
    usable = {signal.name: signal for signal in usable_signals(dataset)}
    wanted = st.session_state.signal
    signal = usable.get(wanted) or SIGNALS["layout" if wanted == "questions" else DEFAULT_SIGNAL]
    if st.session_state.get("signal_in_use", signal.name) != signal.name:
        st.session_state.tau = signal.default_tau
    fields = signal.field_choices(dataset) if signal.field_choices else []
    field = st.session_state.field if st.session_state.field in fields else next(iter(fields), None)
    state.choose(signal_in_use=signal.name, field_in_use=field)
    with st.container(horizontal=True, wrap=False) if len(usable) > 1 else st.empty():
        if len(usable) > 1:
            picked = state.mirror("signal", signal.name)
            st.selectbox("Signal", list(usable), help=audit_text.SIGNAL_HELP, **picked)
        if fields:
            st.selectbox("Field", fields, **state.mirror("field", field))
    return signal


def _shown_if(wanted: bool, name: str) -> AbstractContextManager[object]:
    """Return a container that CSS may hide. A widget that was left out would lose its value."""
    return st.container(key=f"{'shown' if wanted else 'hidden'}_{name}")
