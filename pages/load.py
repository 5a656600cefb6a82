"""Choose a data set, and see what was found in it."""

import streamlit as st

from templateleak_core.dashboard import session, shell, text
from templateleak_core.dashboard.chooser import choose_data
from templateleak_core.dashboard.cluster_setting import cluster_setting
from templateleak_core.dashboard.findings import reading_options, show_findings
from templateleak_core.phrases import counted
from templateleak_core.views import wording

shell.enter(__file__)
opened = session.current()
# A data set with splits to compare needs nothing more from this screen.
if st.session_state.pop("just_chosen", False) and opened.has_plain_splits:
    st.switch_page("pages/overview.py")

if opened.auditor is None:
    text.lead(
        "Choose a data set to audit.", "Its format is recognised, and its files are only read."
    )
    if opened.error:
        text.callout(opened.error, "error")
    choose_data()
    reading_options()
    cluster_setting()
    st.stop()

dataset = opened.auditor.dataset
origin = "These forms are synthetic, with a planted leak." if opened.is_demo else str(dataset.root)
if dataset.warnings:
    origin += f" · {counted(len(dataset.warnings), 'warning')} below"
name = "The demo" if opened.is_demo else dataset.root.name
text.lead(f"{name} has {wording.contents(dataset)}.", origin)
choose_data()
if st.button("See the audit", type="primary", icon=":material/arrow_forward:"):
    st.switch_page("pages/overview.py")
show_findings(dataset)
reading_options()
cluster_setting()
