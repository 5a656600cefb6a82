"""The audit for stakeholders, the paper's tables, and saved audits."""

import streamlit as st

from templateleak_core.reports.html.document import compose
from templateleak_core.reports.tables.paper_tables import paper_tables
from templateleak_core.ui.dashboard import report_view, session, shell, state
from templateleak_core.ui.dashboard.report_view import current_subject
from templateleak_core.ui.dashboard.saved_audits import save_button, show_saved

shell.enter(__file__)
with st.container(horizontal=True, vertical_alignment="center"):
    parts = ["Report", "The paper's tables", "Saved audits"]
    part = st.segmented_control(
        "Part",
        parts,
        default=parts[0],
        required=True,
        key="show",
        bind="query-params",
        label_visibility="collapsed",
    )
    st.space("stretch")
    private = st.toggle(
        "Boxes only",
        help="For privacy: no page images, text or file names.",
        **state.mirror("private"),
    )
    actions = st.container(horizontal=True, width="content")

if part == parts[2]:
    show_saved(private)
    st.stop()
auditor, result = session.audited()
subject = current_subject(auditor, result)
if subject is None:
    st.stop()
if part == parts[1]:
    report_view.show_tables(paper_tables(subject.evaluation or result, private))
else:
    document = compose(subject, private)
    with actions:
        save_button(subject)
        report_view.download_button(document)
    report_view.show_document(document)
