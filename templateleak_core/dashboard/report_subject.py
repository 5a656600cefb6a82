"""Gather what a browser tab's report is about: its audit, its models and its known groups."""

import streamlit as st

from templateleak_core.auditing.auditor import Auditor
from templateleak_core.auditing.result import Audit
from templateleak_core.dashboard import scores, state, text
from templateleak_core.dashboard.known_groups import groups_file
from templateleak_core.dashboard.work import cancellable
from templateleak_core.errors import InputError
from templateleak_core.phrases import counted
from templateleak_core.progress import Progress
from templateleak_core.reporting.subject import Subject, gather
from templateleak_core.review.known_groups import read_groups


def current_subject(auditor: Auditor, result: Audit) -> Subject | None:
    """None if the user cancelled."""
    found, groups = scores.gather_quietly(), None
    with st.container():
        if found and (count := len(found.unfinished) + len(found.problems)):
            text.callout(
                f"This leaves out {counted(count, 'model')} with no scores yet.", "warning"
            )
        try:
            if (path := groups_file(result.dataset)).is_file():
                groups = read_groups(path, result.dataset)
        except InputError as error:
            text.callout(f"This leaves out the known groups. {error}", "warning")

    def work(progress: Progress) -> Subject:
        scored = found.evaluate(progress, intervals=True) if found and found.sources else None
        return gather(auditor, scored or result, groups, progress)

    return cancellable("report", (result.settings, state.scoring()), work)
