"""The By template screen: where a model is weak, or with `?page=…` that page's template."""

import streamlit as st

from templateleak_core.experiments.model_list import ModelList
from templateleak_core.ui.dashboard import display, session, shell, template_scores
from templateleak_core.ui.dashboard.add_model import start_demo_baseline
from templateleak_core.ui.dashboard.links import linked_page
from templateleak_core.ui.dashboard.scores import chosen_model, score_models

shell.enter(__file__)
audit = session.named()
start_demo_baseline(ModelList(audit.dataset, audit.settings))
if (scores := score_models()) is None:
    st.stop()
if (result := scores.evaluation) is None:
    display.lead(
        "Add a model to see on which templates it fails.",
        "Each template gets its own score, and two models can be compared template by template.",
    )
    st.page_link("pages/evaluate.py", label="Add a model", icon=":material/speed:")
    st.stop()

model = chosen_model(result)
old = next((m for m in result.models if m.name == st.session_state.old_model != model.name), None)
if (page := linked_page(audit, "page")) is not None:
    template_scores.show_template(result, model, old, page)
else:
    template_scores.show_templates(scores, result, model, old)
