"""The choices that decide how models are scored."""

import streamlit as st

from templateleak_core.dashboard import state
from templateleak_core.dashboard.scores import Scores
from templateleak_core.extraction.task import find_task
from templateleak_core.metric import F1, MAP
from templateleak_core.settings import MAX_DETS, SCORERS


def choose_metric(scores: Scores) -> None:
    """Only where the data set has both boxes and words to score."""
    dataset = scores.roster.dataset
    if dataset.has_boxes and find_task(dataset):
        st.segmented_control(
            "Task",
            [F1.key, MAP.key],
            format_func={F1.key: "Extraction (F1)", MAP.key: "Detection (mAP)"}.__getitem__,
            required=True,
            label_visibility="collapsed",
            **state.mirror("metric", scores.metric.key),
        )


def scoring_options() -> None:
    with st.popover("Scoring", icon=":material/settings:"):
        st.selectbox(
            "Scorer",
            SCORERS,
            help="Both give the same scores. pycocotools is the slow reference.",
            **state.mirror("scorer"),
        )
        st.number_input(
            "Detections that count, per page and class", 1, MAX_DETS, **state.mirror("max_dets")
        )
