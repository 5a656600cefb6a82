"""Cross-validate the title detector on the open data set."""

from functools import partial

import streamlit as st

from templateleak_core.auditing.result import Audit
from templateleak_core.dashboard import display, text
from templateleak_core.dashboard.job_panel import show_job
from templateleak_core.dashboard.work import reported, show_report
from templateleak_core.models.title_folds import folds_job, known_job
from templateleak_core.titles.scores import Validation
from templateleak_core.views import title_wording

_PRESETS = {"default": "All features", "paper": "The paper's features"}


def show_validation(audit: Audit) -> None:
    lead = st.container()
    preset = st.segmented_control(
        "Features",
        list(_PRESETS),
        default="default",
        format_func=_PRESETS.__getitem__,
        required=True,
        label_visibility="collapsed",
        key="title_preset",
    )
    job = known_job(audit, preset)
    done = job if job and job.status().state == "done" else None
    validations = done.result(list[Validation]) if done else []
    with lead:
        text.lead(
            title_wording.comparison(validations)
            if done
            else "Does the title detector's score hold on templates that it has not seen?",
            "It is trained on these PDFs' true titles, or else their bookmarks, with whole "
            f"documents held out, and then whole templates. {audit.grouping_text()}.",
        )
    if done:
        display.table(title_wording.validation_table(validations))
        text.paragraph(title_wording.MEASURES, "small")
        for warning in done.status().warnings:
            text.callout(warning, "warning")
    elif job:
        show_job(job, job.spec.title, partial(st.button, "Remove", on_click=job.remove))
    else:
        start = reported("jobs")(lambda: folds_job(audit, preset).start())
        st.button("Cross-validate", type="primary", icon=":material/play_arrow:", on_click=start)
    show_report("jobs")
