"""The Titles screen: a PDF's outline, and the title detector's cross-validation."""

import streamlit as st

from templateleak_core.similarity.signals import headings
from templateleak_core.ui.dashboard import display, session, shell
from templateleak_core.ui.dashboard.titles import show_reader, show_validation

shell.enter(__file__)
opened = session.current()
dataset = opened.auditor.dataset if opened.auditor else None
if opened.error:
    display.callout(opened.error, "error")
if dataset is None or headings.missing_input(dataset):
    show_reader(dataset)
    st.stop()

outline, validation = st.tabs(
    ["Outline", "Cross-validation"], key="show", bind="query-params", on_change="rerun"
)
if outline.open:
    with outline:
        show_reader(dataset)
if validation.open:
    with validation:
        show_validation(session.audited()[1])
