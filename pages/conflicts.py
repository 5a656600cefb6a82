"""The Conflicts screen: labels that disagree with their siblings', to confirm or dismiss."""

from functools import partial

import streamlit as st

from templateleak_core.leakage.conflicts.finder import find_conflicts, has_labels
from templateleak_core.reports.sentences import conflict_text
from templateleak_core.ui.dashboard import display, session, shell
from templateleak_core.ui.dashboard.conflict_queue import show_queue
from templateleak_core.ui.dashboard.corrections import show_corrections
from templateleak_core.ui.dashboard.work import cancellable

shell.enter(__file__)
_, audit = session.audited()
if not has_labels(audit.dataset):
    display.lead(
        "This data set has no labels to compare.",
        "With boxes or key fields, this screen finds the pages that are labelled unlike the other "
        "pages of their template.",
    )
    session.link_to_load("Choose another data set")
    st.stop()
if (result := cancellable("conflicts", audit.settings, partial(find_conflicts, audit))) is None:
    st.stop()

display.lead(conflict_text.headline(result), conflict_text.coverage(result))
show_corrections(audit)
with st.container():
    display.warnings(*result.warnings)
if result.found:
    show_queue(result)
else:
    st.page_link("pages/clusters.py", label="Browse the templates", icon=":material/filter_none:")
