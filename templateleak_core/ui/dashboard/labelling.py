"""The Review screen's labelling: show pairs of pages, and save the answers.

The browser holds the next few pairs, so that it can show one without waiting for the server. It
sends every event until the server has acknowledged it, so no answer is lost. A key that is
pressed while no pair is in view answers nothing.
"""

from dataclasses import replace
from functools import partial
from typing import Any

import streamlit as st

from templateleak_core._runtime.cache import MemoryCache
from templateleak_core._runtime.messages import Progress
from templateleak_core.leakage.auditor import Auditor
from templateleak_core.leakage.result import Audit
from templateleak_core.leakage.review.labels import ANSWERS, remove_labels, save_labels
from templateleak_core.leakage.review.queue import Review
from templateleak_core.leakage.review.sampling import SamplingFrame, build_frame
from templateleak_core.reports.charts import review_charts
from templateleak_core.reports.pictures.pair import blind_pair
from templateleak_core.reports.sentences import review_text
from templateleak_core.ui.dashboard import display, state, view
from templateleak_core.ui.dashboard.work import catch_errors, show_error

_PAIRS_AHEAD = 5
_NAME_LENGTH = 80
_FRAMES: MemoryCache[SamplingFrame | None] = MemoryCache(6)


def open_review(auditor: Auditor, result: Audit, progress: Progress) -> Review | None:
    """Return the pairs to label, with the answers so far, or None if there is no such pair."""
    settings = result.settings
    key = (auditor.dataset.fingerprint, settings.grouping, result.roles)
    frame = _FRAMES.get(key, partial(build_frame, auditor, settings, progress))
    return None if frame is None else Review.read(frame)


def show_labelling(review: Review, result: Audit) -> None:
    left, right = st.columns([7, 2], gap="medium")
    with right:
        name = state.mirror("reviewer", state.reviewer())
        st.text_input("Reviewer", max_chars=_NAME_LENGTH, help="Saved with each answer.", **name)
        repeat = st.toggle(
            "Include others' pairs",
            help="Also ask about pairs that another reviewer has answered, to measure agreement.",
            **view.kept("others", False),
        )
        _show_recommendation(review, result)
    with left:
        asked = state.reviewer() if repeat else None
        if len(review.waiting(asked)) < _PAIRS_AHEAD and len(review.draws) < len(review.frame):
            review = review.with_next_batch(result.settings.tau, result.settings.seed)
        _show_pairs(review, result, review.waiting(asked))
        show_error("labelling")
    with right:
        labels = review.frame_labels
        if len(from_this_tab := labels[labels["id"].isin(_handled())]):
            display.callout(review_text.reveal(review, from_this_tab.iloc[-1], result.settings.tau))
    _show_estimates(review, result)


def _show_recommendation(review: Review, result: Audit) -> None:
    estimates = review.estimates
    display.paragraph(review_text.recommendation(estimates))
    if estimates and (best := estimates.recommended) is not None:
        st.button(
            f"Use τ = {best:g}",
            "use_tau",
            type="primary",
            disabled=best == result.settings.tau,
            on_click=partial(state.choose, tau=best),
            width="stretch",
        )


def _show_pairs(review: Review, result: Audit, waiting: list[int]) -> None:
    """Send the next pairs to assets/review.js, without the pictures that it already holds."""
    frame, reviewer = review.frame, state.reviewer()
    drawn_under = result.grouping_text(with_tau=False)
    scope = f"{frame.key} {reviewer}"
    # An answer can arrive after the settings have changed, so each scope keeps its review.
    scopes = st.session_state.setdefault("review_scopes", {})
    scopes[scope] = replace(review, labels=review.labels[:0]), reviewer, drawn_under
    held, pairs = st.session_state.get("review_held", ()), []
    for row in waiting[:_PAIRS_AHEAD]:
        key = f"{frame.key} {row}"
        html = (
            "" if key in held else blind_pair(frame.dataset, frame.grouping, review.pair(row), row)
        )
        pairs.append({"row": row, "key": key, "html": html})
    data = {
        "scope": scope,
        "pairs": pairs,
        "handled": list(_handled())[-200:],
        "finished": len(review.draws) == len(frame) and len(waiting) <= _PAIRS_AHEAD,
        "answered": len(review.draws) - len(waiting),
        "total": len(frame),
    }
    display.component("review")(
        data=data, key="review", on_events_change=catch_errors("labelling", _save)
    )


def _handled() -> dict[str, None]:
    """Return the ids of this browser tab's saved events, as an ordered set."""
    handled: dict[str, None] = st.session_state.setdefault("review_handled", {})
    return handled


def _save() -> None:
    """Save the answers and undos that the browser sent, skipping any that it sent before."""
    events: list[dict[str, Any]] = st.session_state.review.get("events") or []
    for event in events:
        st.session_state.review_held = event["held"]
        scope = st.session_state.get("review_scopes", {}).get(event["scope"])
        if event["id"] in _handled() or not (scope or event.get("undo")):
            continue
        if event.get("undo"):
            remove_labels([event["undo"]])
            _handled()[event["undo"]] = None
        elif event.get("answer") in ANSWERS and event["row"] in scope[0].sample.rows:
            review, reviewer, drawn_under = scope
            # A name that was typed just now reaches the server after the answer.
            typed = str(event.get("reviewer") or "").strip()[:_NAME_LENGTH]
            answer = event["id"], event["row"], event["answer"]
            save_labels([review.label(*answer, typed or reviewer, drawn_under)])
        _handled()[event["id"]] = None


def _show_estimates(review: Review, result: Audit) -> None:
    """Draw the charts even with no answers, since loading their code later would delay a pair."""
    estimates, tau = review.estimates, result.settings.tau
    with st.container():
        display.section("What the answers show", review_text.coverage(review))
        if estimates:
            display.answer_cards(review_text.answers(review, result))
    left, right = st.columns([3, 2], gap="medium")
    with left:
        display.section("Estimates at each τ", review_text.MEASURES)
        figure = review_charts.estimates_by_tau(estimates, tau)
        display.chart(figure, "estimates", "Precision, recall and F1 against τ")
    with right:
        display.section("The answers", "A larger dot stands for more pages. The dashed line is τ.")
        figure = review_charts.answers_by_similarity(review, tau)
        display.chart(figure, "answers", "Each answer at its pair's similarity")
