"""Show one label conflict at a time, and save what the user decides about it."""

import time
from functools import partial

import streamlit as st

from templateleak_core.leakage.conflicts.decisions import CONFIRMED, DISMISSED, save_decision
from templateleak_core.leakage.conflicts.finder import Conflicts
from templateleak_core.reports.pictures.differences import conflict_pages
from templateleak_core.reports.sentences import conflict_text
from templateleak_core.ui.dashboard import display, state, view
from templateleak_core.ui.dashboard.work import catch_errors, show_error

_LISTS = {"open": "Open", CONFIRMED: "Confirmed", DISMISSED: "Dismissed"}
_SECONDS_TO_SEE = 0.4
"""A decision that comes sooner is the second half of a double click, and is ignored."""


def show_queue(result: Conflicts) -> None:
    audit, session = result.audit, st.session_state
    decisions = [decision or "open" for decision in result.decisions()]
    scope = hash((audit.dataset.fingerprint, audit.settings))
    history: list[tuple[int, str]] = session.setdefault(f"decided_{scope}", [])

    def go_to(index: int) -> None:
        view.put("at", index, 0, "conflicts")

    def decide(index: int, decision: str) -> None:
        if time.monotonic() - session.get("conflict_shown", (None, 0))[1] >= _SECONDS_TO_SEE:
            save_decision(audit.dataset, result.found[index], decision, state.reviewer())
            history.append((index, decisions[index]))
            go_to(index)

    def undo() -> None:
        if history:
            index, before = history[-1]
            restored = "" if before == "open" else before
            save_decision(audit.dataset, result.found[index], restored, state.reviewer())
            view.put("list", before, "open", "conflicts")
            go_to(history.pop()[0])

    with st.container(horizontal=True, vertical_alignment="center"):
        chosen = view.switch("List", "list", _LISTS, labelled=False, resets="at")
        listed = [index for index, decision in enumerate(decisions) if decision == chosen]
        place = next((k for k, index in enumerate(listed) if index >= view.get("at", 0)), 0)
        if listed:
            st.caption(f"{place + 1:,} of {len(listed):,}, the most certain first")
        st.space("stretch")
        st.button(
            "Undo", shortcut="U", disabled=not history, on_click=catch_errors("deciding", undo)
        )
        display.csv_button("The list (CSV)", "conflicts.csv", result.spreadsheet)
    show_error("deciding")
    if not listed:
        display.callout(f"No conflict is {chosen}.")
        return

    index, conflict = listed[place], result.found[listed[place]]
    with st.container(horizontal=True, vertical_alignment="center"):
        for label, key, decision, about in (
            ("Confirm", "Y", CONFIRMED, "The label is wrong."),
            ("Dismiss", "N", DISMISSED, "The label is right, so leave it off the list."),
        ):
            st.button(
                label,
                f"{decision}_{scope}_{index}",  # A click that arrives late finds no button.
                help=about,
                shortcut=key,
                type="primary" if decision == CONFIRMED else "secondary",
                disabled=decision == chosen,
                on_click=catch_errors("deciding", decide, index, decision),
            )
        for label, key, step in (("Previous", "Left", -1), ("Next", "Right", 1)):
            target = listed[(place + step) % len(listed)]
            move = partial(go_to, target)
            st.button(label, f"step_{key}", shortcut=key, type="tertiary", on_click=move)
    cluster = audit.clusters.labels[conflict.page]
    template = f"Template: {audit.templates.names().iloc[cluster]}" if cluster >= 0 else ""
    display.section(conflict_text.describe(conflict), template)
    display.pictures(conflict_pages(audit.dataset, conflict), "conflict")
    if session.get("conflict_shown", (None,))[0] != (scope, index):
        session["conflict_shown"] = (scope, index), time.monotonic()
