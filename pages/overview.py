"""The Overview screen: how much leaks, what that does to a score, and the worst leaks."""

import streamlit as st

from templateleak_core._runtime.messages import counted
from templateleak_core.leakage.browsing import affected_pages, find_clusters, most_similar_pair
from templateleak_core.reports.pictures import galleries
from templateleak_core.reports.pictures.pair import PairView
from templateleak_core.reports.sentences import audit_text, score_text
from templateleak_core.reports.tables import audit_tables
from templateleak_core.ui.dashboard import display, session, shell
from templateleak_core.ui.dashboard.corrections import show_corrections
from templateleak_core.ui.dashboard.overview import (
    show_breakdown,
    show_omissions,
    show_paper_method,
)
from templateleak_core.ui.dashboard.scores import finish_intervals, score_models_quietly
from templateleak_core.ui.dashboard.work import cancellable

FURTHER_CLUSTERS = 4

shell.enter(__file__)
_, result = session.audited()
dataset = result.dataset

display.lead(
    audit_text.headline(result),
    "A model can score on such pages by remembering them."
    if result.overlap and result.overlap.overlap_pages
    else "",
)
show_omissions(result)
show_corrections(result)
scores = score_models_quietly()
evaluation = scores.evaluation if scores else None
display.answer_cards(
    score_text.three_answers(evaluation) if evaluation else audit_text.answers(result)
)
if evaluation:
    display.warnings(score_text.prediction_warnings(evaluation))
display.warnings(*(warning for warning in result.warnings if warning not in result.omissions))
display.warnings(audit_text.other_leaks(result), audit_text.blind_spot(result))
if dataset.warnings or result.overlap is None:
    count = len(dataset.warnings)
    session.link_to_load(
        f"See {counted(count, 'warning')} from loading" if count else "Set the splits"
    )

if cancellable("names", result.settings, result.templates.prepare) is None:
    st.stop()
ranked, affected = find_clusters(result), affected_pages(result)
leaks = ranked[result.shared_clusters[ranked]]
if len(leaks):
    members = result.clusters.members(int(leaks[0]))
    name = result.templates.names().iloc[leaks[0]]
    view = PairView(result, *most_similar_pair(result, members))
    display.section(
        f"The worst leak: {name}, on {counted(len(members), 'page')}, "
        f"{affected[leaks[0]]:,} of them in the overlap",
        view.sentence(),
    )
    display.pictures(view.all_three(), "worst")
    title, further = f"The worst of {counted(len(leaks), 'leaking template')}", leaks
else:
    title, further = "The largest templates", ranked
if len(further):
    display.section(title, f"{audit_text.gallery_caption(result)} Click one to open it.")
    gallery = galleries.cluster_gallery(result, further[:FURTHER_CLUSTERS])
    display.open_pages(display.pictures(gallery, "leaks"))
with st.container(horizontal=True):
    st.page_link("pages/clusters.py", label="Browse all templates", icon=":material/filter_none:")
    st.page_link("pages/evaluate.py", label="See what it does to a score", icon=":material/speed:")

show_breakdown(result)
show_paper_method(result)
display.section(
    "At other thresholds",
    f"{audit_text.tau_help(result.signal)} {audit_text.Z_AND_P_HELP if result.permutation else ''}",
)
display.table(audit_tables.outcome_table(result.sweep, evaluation))
display.csv_button("Every page with its slice (CSV)", "pages.csv", result.pages)
finish_intervals(scores)
