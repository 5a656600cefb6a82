"""Grouping settings belong to their data set: they are saved for it, and come back with it."""

from collections.abc import Mapping
from contextlib import suppress

import streamlit as st

from templateleak_core.errors import InputError
from templateleak_core.settings import DEFAULT_SIGNAL, METHOD_CHOICES, Grouping, Settings
from templateleak_core.signals.registry import SIGNALS
from templateleak_core.workspace.groupings import forget_grouping, save_grouping, saved_grouping

KEYS = ("signal", "field", "tau", "bins", "method", "linkage")
"""The names of the grouping settings, in the URL and in the session's state."""


def saved_choices(data: str) -> dict[str, object] | None:
    """Return the choices that were saved for the data set with this full path or id, if any."""
    with suppress(InputError):  # The Load screen reports a broken workspace.
        if (saved := saved_grouping(data)) and saved[0].signal in SIGNALS:
            return choices_for(*saved)
    return None


def implied_signal(link: Mapping[str, str]) -> str | None:
    """The signal of a setting that a link names without one, as on the command line.

    The data set is not loaded yet. If it has no questions, the sidebar falls back to layout.
    """
    implied = {"field": "business", "bins": "layout", "method": "questions"}
    if link.get("signal"):
        return None
    return next((signal for key, signal in implied.items() if link.get(key)), None)


def default_choices() -> dict[str, object]:
    usual = Grouping(DEFAULT_SIGNAL)
    return choices_for(usual, SIGNALS[DEFAULT_SIGNAL].default_tau) | {"signal": ""}


def choices_for(grouping: Grouping, tau: float) -> dict[str, object]:
    return _apart_from_tau(grouping) | {"in_use": grouping.signal, "tau": tau}


def mark_changed() -> None:
    """Note that the user chose a setting. The back button changes them too, but saves nothing."""
    st.session_state.grouping_changed = True


def save_if_changed(data: str, settings: Settings) -> None:
    own, grouping = st.session_state, settings.grouping
    if not own.pop("grouping_changed", False):
        return
    at_defaults = (
        not (own.signal or own.field)
        and settings.tau == SIGNALS[grouping.signal].default_tau
        and grouping == Grouping(grouping.signal, field=grouping.field)
    )
    with suppress(InputError):
        if at_defaults:  # The data set then follows the defaults, should they change.
            forget_grouping(data)
        else:
            save_grouping(data, grouping, settings.tau)


def _apart_from_tau(grouping: Grouping) -> dict[str, object]:
    titles = {method: title for title, method in METHOD_CHOICES.items()}
    return {
        "signal": grouping.signal,
        "field": grouping.field or "",
        "bins": grouping.bins,
        "method": titles[grouping.method, grouping.verify],
        "linkage": grouping.linkage,
    }
