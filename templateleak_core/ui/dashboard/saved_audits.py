"""The Report screen's saved audits: save one under a name, reopen one, and compare several."""

import json
from pathlib import Path
from urllib.parse import urlencode

import streamlit as st

from templateleak_core._runtime.phrases import counted
from templateleak_core.datasets.demo.folder import is_demo
from templateleak_core.reports.html import saved
from templateleak_core.reports.html.saved import SavedAudit
from templateleak_core.reports.html.subject import Subject
from templateleak_core.ui.dashboard import display, grouping, report_view, state, text
from templateleak_core.ui.dashboard.work import catch_errors, show_error


def save_button(subject: Subject) -> None:
    def submit() -> None:
        saved.save(st.session_state.audit_name, subject)
        st.session_state.just_saved = True

    with st.popover("Save", icon=":material/bookmark:"):
        with st.form("save", border=False):
            st.text_input("Name", key="audit_name", max_chars=saved.NAME_LENGTH)
            st.form_submit_button("Save this audit", on_click=catch_errors("save", submit))
        show_error("save")
        if st.session_state.pop("just_saved", False):
            text.callout("It is saved. Reopen and compare it under Saved audits.")


def show_saved(private: bool) -> None:
    access = state.access()
    audits = {
        audit.name: audit
        for audit in saved.saved_audits()
        if _is_demo(audit) or access.allows(Path(audit.origin.path))
    }
    if not audits:
        text.lead(
            "No audit is saved yet.", "Save one from the Report tab, to reopen or compare it."
        )
        return
    count = counted(len(audits), "saved audit")
    text.lead(f"{count}, to compare or reopen.", "Each stays as it was when it was saved.")
    chosen = st.multiselect("Compare", list(audits), list(audits)[:3][::-1])
    if chosen:
        table = saved.side_by_side([audits[name] for name in chosen])
        table = table.drop(["Data set", "Model"] * private, errors="ignore")
        st.dataframe(table, height="content")
        display.csv_button(
            "Comparison (CSV)",
            "audits.csv",
            lambda: table.reset_index(names="figure", allow_duplicates=True),
        )
    with st.container(horizontal=True, vertical_alignment="bottom"):
        name = st.selectbox("Reopen", list(audits), index=None, width=320)
        if name is None:
            return
        document = saved.saved_report(name, private)
        report_view.download_button(document)
        st.link_button(
            "Audit this data set again", _address(audits[name]), icon=":material/open_in_new:"
        )
        with st.popover("Remove", icon=":material/delete:"):
            st.button("Remove it permanently", on_click=saved.remove_saved, args=(name,))
    text.callout(f"This is {name}, as it was saved on {audits[name].made[:10]}.")
    report_view.show_document(document)


def _is_demo(audit: SavedAudit) -> bool:
    return is_demo(Path(audit.origin.path))


def _address(audit: SavedAudit) -> str:
    """Return a link to the Overview screen with this audit's data set and settings."""
    origin, settings = audit.origin, audit.audit["settings"]
    copied = ("signal", "field", "tau", "bins", "linkage", "seed", "reference", "target")
    choices = {
        "data": state.DEMO if _is_demo(audit) else origin.path,
        "splits": origin.splits,
        "pattern": origin.document_pattern,
        "names": origin.split_names and json.dumps(origin.split_names),
        "images": origin.images,
        "read_all": origin.read_all and "true",
        "method": grouping.METHOD_TITLES[settings["method"], settings["verify"]],
        "n": settings["permutations"],
        **{key: settings[key] for key in copied},
    }
    return "overview?" + urlencode({key: value for key, value in choices.items() if value})
