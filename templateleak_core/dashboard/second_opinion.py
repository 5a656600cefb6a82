"""Run a robust signal beside the chosen one, and say so if it finds more."""

from functools import partial
from weakref import WeakKeyDictionary, proxy

import streamlit as st

from templateleak_core.auditing.auditor import Auditor
from templateleak_core.auditing.result import Audit
from templateleak_core.auditing.second_opinion import (
    SecondOpinion,
    checking_settings,
    checking_signal,
    second_opinion,
)
from templateleak_core.dashboard import state, text
from templateleak_core.dashboard.background import Background
from templateleak_core.progress import Progress
from templateleak_core.settings import Settings
from templateleak_core.signals.base import Signal
from templateleak_core.views import wording

_PATIENCE_SECONDS, _POLL_SECONDS, _UNASKED_SECONDS = 0.5, 1, 300
_CHECKS: WeakKeyDictionary[Auditor, tuple[Settings, Background[SecondOpinion]]] = (
    WeakKeyDictionary()
)
"""The latest for each data set. An earlier one that has finished is in the auditor's memory."""


def show_second_opinion(auditor: Auditor, result: Audit) -> None:
    with st.container(key="second_opinion"):
        if signal := checking_signal(result):
            check = _check(auditor, result, signal)
            panel = st.fragment(_panel, run_every=_POLL_SECONDS if check.running else None)
            panel(result, signal, check, check.running)


def follow(auditor: Auditor, progress: Progress) -> None:
    """Work that needs the same features would wait for the check with nothing to show."""
    _, check = _CHECKS.get(auditor, (None, None))
    while check and check.running:
        progress(check.step, check.fraction)
        check.wait(0.1)


def _check(auditor: Auditor, result: Audit, signal: Signal) -> Background[SecondOpinion]:
    wanted, (settings, check) = (
        checking_settings(result, signal),
        _CHECKS.get(auditor, (None, None)),
    )
    if check is None or settings != wanted:
        check = Background(partial(second_opinion, proxy(auditor), wanted, signal))
        _CHECKS[auditor] = wanted, check
        if auditor.seconds(wanted) < _UNASKED_SECONDS:
            check.start()
            check.wait(_PATIENCE_SECONDS)
    return check


def _panel(result: Audit, signal: Signal, check: Background[SecondOpinion], polling: bool) -> None:
    if polling != check.running:
        st.rerun()
    with st.container(horizontal=True, vertical_alignment="center", wrap=False):
        if check.running:
            st.progress(check.fraction, f"Second opinion, by {signal.name}. {check.step}…")
            st.button("Skip it", on_click=check.cancel, type="tertiary")
        elif check.result is None:
            cause = f"failed. {check.error}" if check.error else "was skipped."
            text.paragraph(f"The {signal.name} signal's second opinion {cause}", "small")
            st.button("Get it now", on_click=check.start, type="tertiary")
        elif check.result.finds_more(result):
            grave = check.result.overrules(result)
            sentence = wording.second_opinion(result, check.result)
            text.callout(sentence, "alarm" if grave else "warning")
            if st.button(f"Use {signal.name}", type="primary" if grave else "secondary"):
                state.choose_later(signal=signal.name)
                st.rerun()
        else:
            text.paragraph(wording.second_opinion(result, check.result), "small")
