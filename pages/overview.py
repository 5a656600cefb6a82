"""The Overview screen: the report's first page with a button for its next step, then details."""

from functools import partial

import streamlit as st

from templateleak_core._runtime.messages import counted
from templateleak_core.leakage.browsing import find_clusters
from templateleak_core.reports.html import examples, first_page
from templateleak_core.reports.html.next_step import next_step
from templateleak_core.reports.html.subject import gather_first_page
from templateleak_core.reports.pictures import galleries
from templateleak_core.reports.sentences import audit_text, score_text
from templateleak_core.scoring.registry import has_labels_to_score
from templateleak_core.ui.dashboard import display, links, overview, session, shell
from templateleak_core.ui.dashboard.corrections import show_corrections
from templateleak_core.ui.dashboard.scores import (
    finish_intervals,
    picked_name,
    score_models_quietly,
)
from templateleak_core.ui.dashboard.work import cancellable

LARGEST_SHOWN = 4

shell.enter(__file__)
auditor, result = session.audited()
dataset = result.dataset
scores = score_models_quietly()
evaluation = scores.evaluation if scores else None
gather = partial(gather_first_page, auditor, evaluation or result, picked_name(evaluation))
if (subject := cancellable("summary", result.settings, gather)) is None:
    st.stop()

display.lead(first_page.conclusion(subject), first_page.INTRODUCTION)
if cancellable("names", result.settings, result.templates.prepare) is None:
    st.stop()
display.answer_cards(first_page.answers(subject))
overview.show_step(next_step(subject), with_button=True)
if twins := examples.twins(result, private=False, link=True):
    links.follow(dataset, display.pictures(twins, "leaks"))
elif len(largest := find_clusters(result, singles=True)[:LARGEST_SHOWN]):
    display.section("The largest templates", audit_text.gallery_caption(result))
    links.follow(dataset, display.pictures(galleries.cluster_gallery(result, largest), "leaks"))

overview.show_omissions(result)
show_corrections(result)
with st.container():  # Always there, so that what follows keeps its place.
    display.warnings(*first_page.cautions(subject), audit_text.blind_spot(result))
    if evaluation:
        display.warnings(score_text.prediction_warnings(evaluation, subject.model))
    display.warnings(*(warning for warning in result.warnings if warning not in result.omissions))
with st.container(horizontal=True):
    if result.overlap is None or not session.current().has_standard_splits:
        session.link_to_load("Set the splits")
    if dataset.warnings:
        session.link_to_load(f"See {counted(len(dataset.warnings), 'warning')} from loading")
    st.page_link("pages/clusters.py", label="Browse all templates", icon=":material/filter_none:")
    if has_labels_to_score(dataset):
        label = "See the scores" if evaluation else "Score a model"
        st.page_link("pages/evaluate.py", label=label, icon=":material/speed:")

overview.show_worst_leak(result)
overview.show_breakdown(result)
overview.show_paper_method(result)
overview.show_statistics(result, evaluation)
display.csv_button("Every page with its slice (CSV)", "pages.csv", result.pages)
finish_intervals(scores)
