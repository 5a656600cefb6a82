"""Save each data set's grouping and τ in the workspace, and turn them into widget values."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import astuple

import streamlit as st

from templateleak_core._runtime import workspace
from templateleak_core._runtime.messages import InputError
from templateleak_core.leakage.settings import Settings
from templateleak_core.similarity.settings import (
    DEFAULT_SIGNAL,
    MAX_BINS,
    METHOD_CHOICES,
    MIN_BINS,
    Grouping,
)
from templateleak_core.similarity.signals.registry import SIGNALS

KEYS = ("signal", "field", "tau", "bins", "method", "linkage")
"""The names of the grouping settings, in the URL and in the session's state."""
TAU_RANGE = 0.1, 1.0
METHOD_TITLES = {method: title for title, method in METHOD_CHOICES.items()}
"""The menu's title for each (method, verify)."""
_COLUMNS = "tau, signal, bins, method, verify, field, linkage"


def saved_grouping(data: str) -> tuple[Grouping, float] | None:
    """Return the grouping and τ of the data set with this full path or id, if it has any."""
    query = f"SELECT {_COLUMNS} FROM groupings WHERE data = ?"
    if not (workspace.exists() and (rows := workspace.execute(query, data))):
        return None
    tau, signal, bins, method, verify, field, linkage = rows[0]
    return Grouping(signal, bins, method, bool(verify), field, linkage), tau


def save_grouping(data: str, grouping: Grouping, tau: float) -> None:
    insert = f"INSERT OR REPLACE INTO groupings (data, {_COLUMNS}) VALUES (?, ?, ?, ?, ?, ?, ?, ?)"
    workspace.execute(insert, data, tau, *astuple(grouping))


def forget_grouping(data: str) -> None:
    if workspace.exists():
        workspace.execute("DELETE FROM groupings WHERE data = ?", data)


def saved_choices(data: str) -> dict[str, object] | None:
    """Return the choices that were saved for the data set with this full path or id, if any."""
    with suppress(InputError):  # The Load screen reports a broken workspace.
        if (saved := saved_grouping(data)) and saved[0].signal in SIGNALS:
            return choices_for(*saved)
    return None


def implied_signal(link: Mapping[str, str]) -> str | None:
    """Return the signal that a link's other settings imply, if it names none, as the CLI does.

    The data set is not loaded yet. If it has no questions, the sidebar falls back to layout.
    """
    implied = {"field": "business", "bins": "layout", "method": "questions"}
    if link.get("signal"):
        return None
    return next((signal for key, signal in implied.items() if link.get(key)), None)


def linked_numbers(link: Mapping[str, str]) -> dict[str, object]:
    """Return the τ and B that a link names, if the sliders can show them."""
    found: dict[str, object] = {}
    for key, (low, high) in (("tau", TAU_RANGE), ("bins", (MIN_BINS, MAX_BINS))):
        with suppress(KeyError, ValueError):
            if low <= (value := type(low)(link[key])) <= high:
                found[key] = value
    return found


def default_choices() -> dict[str, object]:
    tau = SIGNALS[DEFAULT_SIGNAL].default_tau
    return choices_for(Grouping(DEFAULT_SIGNAL), tau) | {"signal": ""}


def choices_for(grouping: Grouping, tau: float) -> dict[str, object]:
    """Return the arguments for `state.choose` that select this grouping and τ."""
    return {
        "signal": grouping.signal,
        "signal_in_use": grouping.signal,
        "field": grouping.field or "",
        "tau": tau,
        "bins": grouping.bins,
        "method": METHOD_TITLES[grouping.method, grouping.verify],
        "linkage": grouping.linkage,
    }


def mark_changed() -> None:
    """Note that the user chose a setting. The back button changes them too, but saves nothing."""
    st.session_state.grouping_changed = True


def save_if_changed(data: str, settings: Settings) -> None:
    state, grouping = st.session_state, settings.grouping
    if not state.pop("grouping_changed", False):
        return
    at_defaults = (
        not (state.signal or state.field)
        and settings.tau == SIGNALS[grouping.signal].default_tau
        and grouping == Grouping(grouping.signal, field=grouping.field)
    )
    with suppress(InputError):
        if at_defaults:  # The data set then follows the defaults, should they change.
            forget_grouping(data)
        else:
            save_grouping(data, grouping, settings.tau)
