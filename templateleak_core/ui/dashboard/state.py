"""The choices that all screens share. Each lives in the URL, so it survives a reload or a link."""

import contextlib
import getpass
import os
from dataclasses import dataclass, replace
from typing import Any

import msgspec
import streamlit as st

from templateleak_core._runtime.messages import InputError, printable
from templateleak_core._runtime.pool.executor import SCHEDULER_VARIABLE
from templateleak_core.datasets.hub import repository_name
from templateleak_core.leakage.options import make_settings
from templateleak_core.leakage.settings import DEFAULT_PERMUTATIONS, Settings
from templateleak_core.scoring.settings import DEFAULT_MAX_DETS, MAX_DETS, SCORERS, Scoring
from templateleak_core.similarity.settings import (
    DEFAULT_SIGNAL,
    LINKAGES,
    METHOD_CHOICES,
    Corrections,
)
from templateleak_core.similarity.signals.base import Signal
from templateleak_core.similarity.signals.registry import signal_named
from templateleak_core.ui.access import START_VARIABLE, Access
from templateleak_core.ui.dashboard import grouping, view
from templateleak_core.ui.dashboard.recent import last_opened

DEMO = "demo"
MAX_PERMUTATIONS, MAX_SEED = 10_000, 2**31 - 1
_PER_DATA_SET: tuple[str, ...] = (
    "reference",
    "target",
    "groups",
    "metric",
    "pdf",
    "index",
    "batch",
)
_PER_DATA_SET += ("model", "old_model", "size_a", "size_b")
"""The choices that are cleared when a data set is opened."""
_MENUS = {"scorer": SCORERS, "method": METHOD_CHOICES, "linkage": LINKAGES}
_SCORING_NUMBERS = (
    ("max_dets", 1, MAX_DETS, DEFAULT_MAX_DETS),
    ("g", 0.0, 100.0, None),
    ("unseen", 0, 100, 50),
    ("allowed_drop", 0.0, 100.0, 0.0),
)


@dataclass(frozen=True)
class Request:
    """Which data set to show, and how to read it, as the user typed it."""

    data: str
    splits: str = ""
    pattern: str = ""
    names: str = ""
    """Split names, as a JSON object."""
    images: str = ""
    read_all: bool = False

    @property
    def split_names(self) -> dict[str, str]:
        """`names` as a dict, which is empty if a link has mangled the JSON."""
        with contextlib.suppress(msgspec.MsgspecError):
            return msgspec.json.decode(self.names, type=dict[str, str])
        return {}


_READING_OPTIONS = vars(Request("")).keys() - {"data"}
_BOUND = frozenset(
    [
        *vars(Request("")),
        *grouping.KEYS,
        *_PER_DATA_SET,
        *_MENUS,
        *(key for key, *_ in _SCORING_NUMBERS),
        *("reviewer", "n", "private", "seed"),
    ]
)
PARAMETERS = _BOUND | {"page", "beside"}
"""The URL's parameters that belong to no one screen."""


def bind_to_url() -> None:
    """Draw hidden widgets for the choices that have no widget on every screen.

    Streamlit carries a bound widget's value across screens, and puts it back on Back.
    """
    choose(**st.session_state.pop("later", {}))
    session = st.session_state
    session.update({key: session[key] for key in session.pop("dropped", ()) if key in session})
    session.setdefault("linked", set()).update(_BOUND & set(st.query_params))
    _restore_reading()
    with st.container(key="hidden_state"):
        for key, blank in vars(Request("")).items():
            widget = st.checkbox if isinstance(blank, bool) else st.text_input
            widget(key, key=key, bind="query-params")
        _restore_grouping()
        for key in (*_PER_DATA_SET, "signal", "field", "reviewer"):
            st.text_input(key, key=key, bind="query-params")
        st.number_input(
            "n", 1, MAX_PERMUTATIONS, DEFAULT_PERMUTATIONS, key="n", bind="query-params"
        )
        st.checkbox("private", key="private", bind="query-params")
        st.number_input("seed", 0, MAX_SEED, 0, key="seed", bind="query-params")
        for key, options in _MENUS.items():
            st.selectbox(key, list(options), key=key, bind="query-params")
        for key, low, high, default in _SCORING_NUMBERS:
            st.number_input(key, low, high, default, key=key, bind="query-params")


def restore_url(screen: str) -> None:
    """On another screen, draw again if the URL has lost a choice. Call it after their widgets.

    A click on a link drops the parameters of widgets that the browser has not loaded yet. Giving a
    widget its own value has Streamlit write that to the URL again.
    """
    session = st.session_state
    is_same, session.linked_screen = session.get("linked_screen") == screen, screen
    linked, session.linked = session.linked, set(_BOUND & set(st.query_params))
    if not is_same and (dropped := linked - session.linked):
        session.dropped = dropped
        st.rerun()


def mirror(key: str, shown: object = None) -> dict[str, Any]:
    """Return the arguments that tie a visible widget to the hidden one with this key.

    The widget displays `shown` if that is given, as when the choice is blank and a default applies.
    """
    visible = f"{key}_visible"
    st.session_state[visible] = st.session_state[key] if shown is None else shown
    return {"key": visible, "on_change": lambda: choose(**{key: st.session_state[visible]})}


def choose(**choices: object) -> None:
    """Change choices. Call it from a widget's callback, before their widgets are drawn."""
    st.session_state.update(choices)
    if choices.keys() & grouping.KEYS:
        grouping.mark_changed()


def choose_later(**choices: object) -> None:
    """Change choices on the next run, for code that is not a callback."""
    st.session_state.later = choices


def open_data(request: Request, settings: Settings | None = None) -> None:
    """From a callback, switch to a data set. Its files are read afresh if they have changed.

    It opens with the grouping of `settings`, or else with the one that it had last.
    """
    if settings:
        choose(opening_with=grouping.choices_for(settings.grouping, settings.tau))
        grouping.mark_changed()
    elif (data := _data_key(request)) != st.session_state.data_in_view:
        choose(opening_with=grouping.saved_choices(data) or grouping.default_choices())
    if _data_key(request) != st.session_state.data_in_view:
        view.forget()
    choose(**vars(request), **dict.fromkeys(_PER_DATA_SET, ""), g=None)
    for key in ("opened", "stopped"):
        st.session_state.pop(key, None)


def request() -> Request:
    state = st.session_state
    data = state.data or os.environ.get(START_VARIABLE) or DEMO
    return Request(data, state.splits, state.pattern, state.names, state.images, state.read_all)


def as_last_read(data: str) -> Request:
    """Return a request for a data set, with the options that it had when it was last opened."""
    with contextlib.suppress(InputError):  # The Load screen reports a broken workspace.
        if last := last_opened(_data_key(Request(data))):
            reading = last.splits, last.document_pattern, last.split_names, last.images
            return Request(data, *reading, bool(last.read_all))
    return Request(data)


def signal_in_use() -> Signal:
    return signal_named(st.session_state.get("signal_in_use", DEFAULT_SIGNAL))


def settings() -> Settings:
    state, signal = st.session_state, signal_in_use()
    method, verify = METHOD_CHOICES[state.method if signal.has_minhash else "Exact"]
    chosen = make_settings(
        None,
        signal=signal.name,
        field=state.get("field_in_use"),
        linkage=state.linkage,
        tau=round(state.tau, 6),
        bins=state.bins,
        method=method,
        verify=verify,
        permutations=state.n,
        seed=state.seed,
        reference=state.reference or None,
        target=state.target or None,
    )
    return replace(chosen, corrections=state.get("corrections", Corrections()))


def reviewer() -> str:
    """Return the name that was typed, or else the login name unless the dashboard is shared."""
    if typed := str(st.session_state.reviewer).strip():
        return typed
    with contextlib.suppress(OSError, KeyError):
        if not access().restricted:
            return getpass.getuser()
    return "anonymous"


def scoring() -> Scoring:
    state = st.session_state
    scale_gap, share = None if state.g is None else state.g / 100, state.unseen / 100
    return Scoring(state.max_dets, state.scorer, scale_gap, share, (state.size_a, state.size_b))


def scheduler() -> str | None:
    """Return the Dask scheduler's address. It can run code here, so it is never in the URL."""
    typed = None if access().restricted else st.session_state.get("scheduler")
    return (os.environ.get(SCHEDULER_VARIABLE) if typed is None else typed) or None


def access() -> Access:
    return Access.for_address(st.get_option("server.address"))


def _restore_reading() -> None:
    """In a new tab, read the data set as it was last read, unless the link says how."""
    if "data_in_view" in st.session_state or set(st.query_params) & _READING_OPTIONS:
        return
    last = as_last_read(st.query_params.get("data") or os.environ.get(START_VARIABLE) or DEMO)
    options = {key: value for key in _READING_OPTIONS if (value := getattr(last, key))}
    st.session_state.update(options)
    st.query_params.update({key: "true" if v is True else v for key, v in options.items()})


def _restore_grouping() -> None:
    """Give a data set that is being opened its grouping, unless the link to it names one."""
    state = st.session_state
    is_new_tab, state.data_in_view = "data_in_view" not in state, _data_key(request())
    if is_new_tab and any(key in st.query_params for key in grouping.KEYS):
        grouping.mark_changed()
        if implied := grouping.implied_signal(st.query_params):
            state.signal = st.query_params["signal"] = implied
        # The sliders are drawn after the load, and a click meanwhile drops their parameters.
        state.opening_with = grouping.linked_numbers(st.query_params)
    elif is_new_tab and (saved := grouping.saved_choices(state.data_in_view)):
        state.opening_with, defaults = saved, grouping.default_choices()
        # On a tab's first run, Streamlit does not put a widget's value in the URL.
        st.query_params.update(
            {key: str(saved[key]) for key in grouping.KEYS if saved[key] != defaults.get(key)}
        )
    # Until the sidebar is drawn again, any click during the load sends its old values back.
    state.update(state.get("opening_with", {}))


def _data_key(request: Request) -> str:
    """Return the name that a data set's settings are saved under, however its path was typed."""
    if request.data != DEMO and (access().restricted or not repository_name(request.data)):
        with contextlib.suppress(InputError, OSError, RuntimeError):  # Loading reports these.
            return printable(str(access().locate(request.data).resolve()))
    return request.data
