"""The Load screen: choose a data set, and see what was found in it."""

import streamlit as st

from templateleak_core._runtime.messages import counted
from templateleak_core.leakage.roles import choose_roles
from templateleak_core.reports.commands import data_set_name
from templateleak_core.reports.sentences import audit_text
from templateleak_core.ui.dashboard import display, session, shell
from templateleak_core.ui.dashboard.chooser import choose_data
from templateleak_core.ui.dashboard.contents import (
    map_splits,
    reading_options,
    scheduler_setting,
    show_contents,
)

shell.enter(__file__)
opened = session.current()
# A data set with splits to compare needs nothing more from this screen.
if st.session_state.pop("just_chosen", False) and opened.has_standard_splits:
    st.switch_page("pages/overview.py")

if opened.auditor is None:
    display.lead(
        "Choose a data set to audit.", "Its format is recognised, and its files are only read."
    )
    if opened.error and "error_choosing" not in st.session_state:
        display.callout(opened.error, "error")
    choose_data()
    reading_options()
    scheduler_setting()
    st.stop()

dataset = opened.auditor.dataset
origin = "These forms are synthetic, with a planted leak." if opened.is_demo else str(dataset.root)
if dataset.warnings:
    origin += f" · {counted(len(dataset.warnings), 'warning')} below"
name = "The demo" if opened.is_demo else data_set_name(dataset)
display.lead(f"{name} has {audit_text.contents(dataset)}.", origin)
choose_data()
roles, reasons = choose_roles(dataset, None, None)
can_map = len(dataset.findings.parts) > 1
if needs_mapping := bool(reasons) or not opened.has_standard_splits:
    mend = "“Map names to splits”" if can_map else "“Splits file”"
    if reasons:
        display.warnings(f"{' '.join(reasons)} To change that, use {mend} below.")
    map_splits(dataset, needed=True)
if roles is None:
    reading_options(needed=not can_map)
    st.page_link("pages/fix.py", label="Or make a split by template", icon=":material/call_split:")
if st.button("See the audit", type="primary", icon=":material/arrow_forward:"):
    st.switch_page("pages/overview.py")
show_contents(dataset, with_mapping=not needs_mapping)
if roles:
    reading_options()
scheduler_setting()
