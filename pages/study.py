"""The Study screen: retrain a model with and without the shared templates."""

import streamlit as st

from templateleak_core.experiments.study.job import findings_of, study_jobs
from templateleak_core.reports.sentences import study_text
from templateleak_core.ui.dashboard import display, session, shell
from templateleak_core.ui.dashboard.study import set_up, show_findings, show_unfinished

shell.enter(__file__)
auditor, audit = session.audited()
if audit.roles is None or audit.overlap is None:
    display.lead("A study needs a training and a test split with pages to compare.")
    session.link_to_load("Set the splits")
    st.stop()

jobs = study_jobs(audit.dataset, audit.roles)
findings = findings_of(jobs)
if findings:
    lead = study_text.lead_finding(list(findings.values()))
    display.lead(study_text.headline(lead), f"{study_text.certainty(lead)} {lead.task.explanation}")
else:
    display.lead(
        "Retrain a model to measure what it gains by remembering templates.",
        "Novel pages may simply be harder. Only retraining shows what causes a gap.",
    )
with st.container():
    if not jobs or st.toggle("Plan another study", key="planning"):
        with st.container(border=True):
            set_up(auditor)
    show_unfinished([job for job in jobs if job not in findings])
if findings:
    show_findings(findings)
else:
    for column, name in zip(st.columns(2, gap="medium"), study_text.TITLES, strict=True):
        with column:
            display.section(study_text.TITLES[name], study_text.ABOUT[name])
