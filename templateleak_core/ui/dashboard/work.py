"""Run work that the user starts: show its progress and a Cancel button, or its error."""

import time
from collections.abc import Callable, Hashable
from typing import TypeVar

import streamlit as st

from templateleak_core._runtime.compiled import COMPILING, when_compiling
from templateleak_core._runtime.messages import InputError, Progress
from templateleak_core._runtime.pool.executor import scheduled_on
from templateleak_core.ui.dashboard import display, state

T = TypeVar("T")
_REDRAW_SECONDS = 0.15


def cancellable(
    name: str, inputs: Hashable, work: Callable[[Progress], T], if_cancelled: str = ""
) -> T | None:
    """Run `work` under a progress bar. Return None if the user cancelled it for these inputs.

    Any click makes Streamlit raise inside the next progress report, and that is what ends the work.
    `if_cancelled` is a sentence to add to the notice that is then shown.
    """
    stopped = st.session_state.setdefault("stopped", set())
    slot = st.empty()
    if (name, inputs) in stopped:
        with slot.container(horizontal=True, vertical_alignment="center"):
            st.write(f"Cancelled. Change the settings, or start again. {if_cancelled}")
            st.button(
                "Start again", f"again_{name}", on_click=lambda: stopped.discard((name, inputs))
            )
        return None
    bar, drawn_at, drawn_step = None, 0.0, ""

    def progress(step: str, fraction: float) -> None:
        nonlocal bar, drawn_at, drawn_step
        if bar is None:
            with slot.container(
                border=True, key=f"working_{name}", horizontal=True, vertical_alignment="center"
            ):
                bar = st.progress(0.0)
                st.button("Cancel", f"cancel_{name}", on_click=lambda: stopped.add((name, inputs)))
        if step != drawn_step or time.monotonic() - drawn_at > _REDRAW_SECONDS:
            bar.progress(fraction, f"{step}…")
            drawn_at, drawn_step = time.monotonic(), step

    try:
        with when_compiling(lambda: progress(COMPILING, 0.0)):
            return work(progress)
    finally:
        slot.empty()


def is_cancelled(name: str, inputs: Hashable) -> bool:
    return (name, inputs) in st.session_state.get("stopped", ())


def catch_errors(place: str, callback: Callable[..., object], *args: object) -> Callable[[], None]:
    """Wrap a widget's callback, so that `show_error(place)` shows any `InputError` it raises."""

    def run() -> None:
        try:
            # Callbacks run before `shell.run` has set the scheduler.
            with scheduled_on(state.scheduler()):
                callback(*args)
        except InputError as error:
            st.session_state[f"error_{place}"] = str(error)

    return run


def show_error(place: str) -> None:
    if message := st.session_state.pop(f"error_{place}", None):
        display.callout(message, "error")
