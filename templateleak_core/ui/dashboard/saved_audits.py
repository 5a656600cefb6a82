"""Save an audit under a name, reopen one, and compare several."""

import json
from pathlib import Path
from urllib.parse import urlencode

import streamlit as st

from templateleak_core._runtime.phrases import counted
from templateleak_core.datasets.demo.folder import is_demo
from templateleak_core.reports.html import saved
from templateleak_core.reports.html.saved import Saved
from templateleak_core.reports.html.subject import Subject
from templateleak_core.similarity.settings import METHOD_CHOICES
from templateleak_core.ui.dashboard import display, report_view, state, text
from templateleak_core.ui.dashboard.work import reported, show_report


def save_button(subject: Subject) -> None:
    def submit() -> None:
        saved.save(st.session_state.audit_name, subject)
        st.session_state.just_saved = True

    with st.popover("Save", icon=":material/bookmark:"):
        with st.form("save", border=False):
            st.text_input("Name", key="audit_name", max_chars=saved.NAME_LENGTH)
            st.form_submit_button("Save this audit", on_click=reported("save")(submit))
        show_report("save")
        if st.session_state.pop("just_saved", False):
            text.callout("It is saved. Reopen and compare it under Saved audits.")


def show_saved(private: bool) -> None:
    access = state.access()
    audits = {
        own.name: own
        for own in saved.saved_audits()
        if _is_demo(own) or access.allows(Path(own.origin.path))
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
            "The comparison",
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
            "Audit its data set now", _address(audits[name]), icon=":material/open_in_new:"
        )
        with st.popover("Remove", icon=":material/delete:"):
            st.button("Remove it for good", on_click=saved.remove_saved, args=(name,))
    text.callout(f"This is {name}, as it was saved on {audits[name].made[:10]}.")
    report_view.show_document(document)


def _is_demo(audit: Saved) -> bool:
    return is_demo(Path(audit.origin.path))


def _address(audit: Saved) -> str:
    origin, own = audit.origin, audit.audit["settings"]
    methods = {choice: title for title, choice in METHOD_CHOICES.items()}
    choices = {
        "data": state.DEMO if _is_demo(audit) else origin.path,
        "splits": origin.splits,
        "pattern": origin.document_pattern,
        "names": origin.split_names and json.dumps(origin.split_names),
        "images": origin.images,
        "read_all": origin.read_all and "true",
        "method": methods[own["method"], own["verify"]],
        "n": own["permutations"],
    } | {
        k: own[k]
        for k in ("signal", "field", "tau", "bins", "linkage", "seed", "reference", "target")
    }
    return "overview?" + urlencode({key: value for key, value in choices.items() if value})
