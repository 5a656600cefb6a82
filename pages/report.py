"""The Report screen: the audit for stakeholders, the paper's tables, and saved audits."""

import streamlit as st

from templateleak_core.reports.html.render import compose
from templateleak_core.reports.tables.paper_tables import paper_tables
from templateleak_core.ui.dashboard import report_view, session, shell, state, view

REPORT, TABLES, SAVED = "Report", "The paper's tables", "Saved audits"

shell.enter(__file__)
with st.container(horizontal=True, vertical_alignment="center"):
    part = view.switch("View", "show", [REPORT, TABLES, SAVED], labelled=False)
    st.space("stretch")
    private = st.toggle(
        "Boxes only",
        help="For privacy: no page images, text or file names.",
        **state.mirror("private"),
    )
    actions = st.container(horizontal=True, width="content")

if part == SAVED:
    report_view.show_saved(private)
    st.stop()
auditor, result = session.audited()
subject = report_view.current_subject(auditor, result)
if subject is None:
    st.stop()
if part == TABLES:
    report_view.show_tables(paper_tables(subject.evaluation or result, private))
else:
    document = compose(subject, private)
    with actions:
        report_view.save_button(subject)
        report_view.download_button(document)
    report_view.show_document(document)
