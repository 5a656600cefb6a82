"""The Fix screen: what each way to remove the leak costs, and the export."""

from functools import partial

import streamlit as st

from templateleak_core.leakage.resplitting.resplit import plan_each
from templateleak_core.reports.sentences import audit_text, fix_text
from templateleak_core.ui.dashboard import display, session, shell
from templateleak_core.ui.dashboard.corrections import show_corrections
from templateleak_core.ui.dashboard.exporting import show_export
from templateleak_core.ui.dashboard.fix_controls import choose_splitting, show_warnings
from templateleak_core.ui.dashboard.work import cancellable

shell.enter(__file__)
if st.session_state.pop("just_chosen", False):
    st.switch_page("pages/overview.py")
auditor, result = session.audited()

display.lead(
    audit_text.headline(result),
    "Three ways to remove the leak, and what each costs. Your data set is never changed.",
)
show_corrections(result)
cards = st.container()
splitting = choose_splitting(result.dataset, result.signal.name)
work = partial(plan_each, auditor, result.settings, splitting)
plans = cancellable("plans", (result.settings, splitting), work)
if plans is None:
    st.stop()
with cards:
    display.answer_cards(fix_text.costs(plans))
plan = plans[splitting.strategy]
if isinstance(plan, str):
    display.callout(plan, "error")
    st.stop()

with st.container():
    if result.settings.grouping.linkage != "single":
        display.callout(
            "A fix uses single linkage, since other linkages can separate matching pages."
        )
    show_warnings(plan)
left, right = st.columns([3, 2], gap="medium")
with left:
    display.section("Sizes", "Before → after.")
    display.table(fix_text.size_table(plan))
    display.csv_button("splits.csv", "splits.csv", plan.splits)
if result.dataset.has_boxes:
    with right:
        display.section("Class balance", "Each class's share of a new split's boxes.")
        display.table(fix_text.class_table(plan))

display.section("Export", "Write a full copy with the new splits. It is then audited again.")
show_export(plan)
