"""The Titles screen: a PDF's outline, and the title detector's cross-validation."""

import streamlit as st

from templateleak_core.similarity.signals import headings
from templateleak_core.ui.dashboard import display, session, shell, view
from templateleak_core.ui.dashboard.titles import show_reader, show_validation

shell.enter(__file__)
opened = session.current()
dataset = opened.auditor.dataset if opened.auditor else None
if opened.error:
    display.callout(opened.error, "error")
if dataset is None or headings.missing_input(dataset):
    show_reader(dataset)
    st.stop()

view.tabs(
    "show",
    {
        "Outline": lambda: show_reader(dataset),
        "Cross-validation": lambda: show_validation(session.audited()[1]),
    },
)
