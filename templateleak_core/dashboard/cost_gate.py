"""Ask before an audit that would take long."""

from functools import partial

import streamlit as st

from templateleak_core.auditing.auditor import Auditor
from templateleak_core.auditing.cost import high_cost
from templateleak_core.dashboard import state, text
from templateleak_core.settings import DEFAULT_SIGNAL, Settings


def confirm_cost(auditor: Auditor, settings: Settings) -> None:
    """Ends the screen if other settings than the default are slow, and have a quicker form."""
    slot = st.empty()  # Always there, so that it is cleared while the audit runs.
    if settings.grouping.signal == DEFAULT_SIGNAL:
        return
    agreed = st.session_state.setdefault("agreed_costs", {})
    key = auditor.dataset.fingerprint, settings.grouping
    cost = None if settings.tau >= agreed.get(key, 2) else high_cost(auditor, settings)
    if cost is None or (cheaper := cost.cheaper) is None:
        return
    own = cheaper.grouping
    choices = {"signal": own.signal, "in_use": own.signal, "bins": own.bins, "tau": cheaper.tau}
    if own.method == "exact":
        choices["method"] = "Exact"
    with (box := slot.container()):
        text.lead(cost.sentence, "It can be cancelled, and its result is kept for next time.")
    with box.container(horizontal=True):
        st.button(f"Use {cost.change}", type="primary", on_click=partial(state.choose, **choices))
        st.button("Run it anyway", on_click=lambda: agreed.update({key: settings.tau}))
    st.stop()
