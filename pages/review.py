"""The Review screen: validate the threshold by labelling pairs, or against known groups."""

from functools import partial

import streamlit as st

from templateleak_core.reports.sentences import review_text
from templateleak_core.ui.dashboard import display, session, shell, view
from templateleak_core.ui.dashboard.known_groups import show_known_groups
from templateleak_core.ui.dashboard.labelling import open_review, show_labelling
from templateleak_core.ui.dashboard.saved_labels import show_labels
from templateleak_core.ui.dashboard.work import cancellable

shell.enter(__file__)
auditor, result = session.audited()
settings = result.settings
review = cancellable("review", settings.grouping, partial(open_review, auditor, result))

display.lead(
    review_text.headline(review.estimates, settings.tau, result.signal.unit)
    if review
    else "There is no pair to label.",
    review_text.without_corrections(result),
)


def label_pairs() -> None:
    if review:
        show_labelling(review, result)
    else:
        st.write("Labelling needs pages that this signal can compare, in two splits.")
        session.link_to_load("Set the splits, or choose another data set")


view.tabs(
    "part",
    {
        "Label pairs": label_pairs,
        "Saved labels": partial(show_labels, result.dataset, review),
        "Known groups": partial(show_known_groups, auditor, settings),
    },
)
