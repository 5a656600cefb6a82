"""The dashboard's navigation. Start it with `streamlit run app.py` or `templateleak`."""

import streamlit as st

from templateleak_core.leakage.conflicts.finder import has_labels
from templateleak_core.scoring.registry import has_labels_to_score
from templateleak_core.ui import server
from templateleak_core.ui.dashboard import shell
from templateleak_core.ui.dashboard.navigation import Screen, has_pdfs, has_two_splits

SCREENS = {
    "": [Screen("load", "Load", "folder_open")],
    "Can we trust the score?": [
        Screen("overview", "Overview", "fact_check"),
        Screen("evaluate", "Evaluate", "speed", has_labels_to_score),
        Screen("by_template", "By template", "scatter_plot", has_labels_to_score),
        Screen("study", "Study", "science", has_labels_to_score, has_two_splits),
    ],
    "What is in the data?": [
        Screen("clusters", "Clusters", "filter_none"),
        Screen("conflicts", "Conflicts", "difference", has_labels),
        Screen("titles", "Titles", "toc", has_pdfs),
    ],
    "Is the audit right?": [
        Screen("tune", "Tune", "tune"),
        Screen("review", "Review", "rule"),
        Screen("permutation", "Permutation test", "shuffle", has_two_splits),
    ],
    "What do we do next?": [
        Screen("fix", "Fix", "call_split"),
        Screen("report", "Report", "co_present"),
        Screen("batches", "Batches", "move_to_inbox"),
    ],
}


def draw() -> None:
    shell.run(SCREENS)


# Streamlit finds this line and serves it, so the dashboard never runs without its guard.
app = st.App(draw, middleware=server.middleware(), lifespan=server.lifespan)
