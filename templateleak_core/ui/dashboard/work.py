"""Work that the user sets off: with a progress bar and Cancel, or with its error shown."""

import time
from collections.abc import Callable, Hashable
from typing import TypeVar

import streamlit as st

from templateleak_core._runtime.compiled import COMPILING, when_compiling
from templateleak_core._runtime.errors import InputError
from templateleak_core._runtime.pool.executor import scheduled_on
from templateleak_core._runtime.progress import Progress
from templateleak_core.ui.dashboard import state, text

T = TypeVar("T")
_REDRAW_SECONDS = 0.15


def cancellable(
    name: str, inputs: Hashable, work: Callable[[Progress], T], if_cancelled: str = ""
) -> T | None:
    """Do the work, or return None if the user cancelled it with these same inputs.

    Any click makes Streamlit raise inside the next progress report, and that is what ends the work.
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
    bar, drawn, drawn_step = None, 0.0, ""

    def progress(step: str, fraction: float) -> None:
        nonlocal bar, drawn, drawn_step
        if bar is None:
            with slot.container(
                border=True, key=f"working_{name}", horizontal=True, vertical_alignment="center"
            ):
                bar = st.progress(0.0)
                st.button("Cancel", f"cancel_{name}", on_click=lambda: stopped.add((name, inputs)))
        if step != drawn_step or time.monotonic() - drawn > _REDRAW_SECONDS:
            bar.progress(fraction, f"{step}…")
            drawn, drawn_step = time.monotonic(), step

    try:
        with when_compiling(lambda: progress(COMPILING, 0.0)):
            return work(progress)
    finally:
        slot.empty()


def reported(place: str) -> Callable[[Callable[[], object]], Callable[[], None]]:
    """Wrap a widget's callback, so that `show_report(place)` shows any bad input that it meets."""

    def wrap(callback: Callable[[], object]) -> Callable[[], None]:
        def run() -> None:
            try:
                with scheduled_on(state.scheduler()):  # A callback runs before the shell does.
                    callback()
            except InputError as error:
                st.session_state[f"report_{place}"] = str(error)

        return run

    return wrap


def show_report(place: str) -> None:
    if message := st.session_state.pop(f"report_{place}", None):
        text.callout(message, "error")
