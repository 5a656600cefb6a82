"""Sentences about checking τ, against a reviewer's answers or against known groups."""

import math

import pandas as pd

from templateleak_core._runtime.messages import counted, joined
from templateleak_core.leakage.result import Audit
from templateleak_core.leakage.review.estimates import (
    FEWEST_ANSWERS,
    WANTED_MARGIN,
    EstimatedShare,
    Estimates,
)
from templateleak_core.leakage.review.known_groups import best_rows
from templateleak_core.leakage.review.queue import Review
from templateleak_core.leakage.review.sampling import STRATUM_EDGES, SamplingFrame
from templateleak_core.reports.sentences.audit_text import Answer, percent
from templateleak_core.similarity.signals.registry import signal_named

MEASURES = (
    "Precision is the share of matched pairs that really have the same template. Recall is the "
    "share of pairs with the same template that are matched. Each pair is a test page and its "
    "nearest training page, and nearest-match F1 combines the two."
)
PAIRWISE_MEASURES = (
    "These figures cover all pairs of the listed pages. Precision is the share of pairs in the "
    "same cluster that really have the same template. Recall is the share of pairs with the same "
    "template that are in the same cluster. Pairwise F1 combines the two."
)


def headline(estimates: Estimates | None, tau: float, unit: str) -> str:
    if estimates is None or estimates.recommended is None:
        return f"Are these two {unit}s one template?"
    best = estimates.recommended
    f1 = estimates.curve[best]["f1"]
    given = counted(estimates.answers, "answer")
    advice = "the present τ" if best == tau else "τ"
    spread = f" ({f1.low:.2f} to {f1.high:.2f})" if f1.high - f1.low > 0.005 else ""
    figure = f"nearest-match F1 is {f1.value:.2f}{spread}"
    return f"The {given} support {advice} = {best:g}, where {figure}."


def answers(review: Review, result: Audit) -> list[Answer]:
    """Return cards for the overlap, precision and recall that the reviewers' answers imply."""
    estimates = review.estimates
    assert estimates is not None
    tau, overlap = result.settings.tau, estimates.overlap
    alone = " alone" if result.settings.corrections.entries else ""
    measured = f" The signal{alone} says {percent(review.frame.matched_share(tau))} at τ = {tau:g}."
    question = f"How many {result.signal.unit}s match directly, by the answers?"
    cards = [Answer("Overlap", question, percent(overlap.value), _interval(overlap) + measured)]
    at_tau = estimates.curve.get(round(tau, 2), {})
    for name, topic, question, undefined in (
        ("precision", "Precision", "Are the signal's matches right?", "No page matches at this τ."),
        ("recall", "Recall", "Does it find every true match?", "No pair has been marked Same."),
    ):
        share = at_tau.get(name)
        if share is None or math.isnan(share.value):
            reason = undefined if share else "The review does not cover a τ this low."
            cards.append(Answer(topic, question, "–", reason))
        else:
            cards.append(Answer(topic, question, percent(share.value), _interval(share)))
    return cards


def without_corrections(result: Audit) -> str:
    if not result.settings.corrections.entries:
        return ""
    return "The answers judge the signal alone, so every figure here leaves out your corrections."


def recommendation(estimates: Estimates | None) -> str:
    """Say why no τ is recommended yet, or how many more answers would make it precise."""
    if estimates is None:
        return "Your answers show where to set the threshold τ. A first estimate takes about 15."
    fewest = min(FEWEST_ANSWERS, estimates.pages)
    if more := max(len(estimates.unanswered_strata), fewest - estimates.answers):
        return f"A τ is recommended after {counted(more, 'more answer')}."
    if estimates.recommended is None:
        return "No pair has been marked Same, so there is no τ to recommend."
    margin = f"±{100 * WANTED_MARGIN:.0f} points"
    if not estimates.more_needed:
        return (
            f"No more answers are needed: the sampling error of F1 and overlap is within {margin}."
        )
    needed = counted(estimates.more_needed, "more answer")
    return f"About {needed} would narrow F1 and the overlap to {margin}."


def coverage(review: Review) -> str:
    """Say which pages, similarities and labels the estimates cover, and which they leave out."""
    frame, others = review.frame, len(review.labels) - len(review.frame_labels)
    unused = (
        f" {counted(others, 'label')} from a file or from other settings "
        f"{'is' if others == 1 else 'are'} not used in the estimates."
    ) * bool(others)
    if (estimates := review.estimates) is None:
        return f"Nothing yet: no pair has been answered under these settings.{unused}"
    unit = signal_named(frame.grouping.signal).unit
    if len(estimates.unanswered_strata):
        ranges = joined(
            [_similarity_range(frame, int(stratum)) for stratum in estimates.unanswered_strata]
        )
        scope = (
            f"So far they cover {estimates.covered_pages:,} of {counted(estimates.pages, unit)}: "
            f"there is no answer yet for a similarity {ranges}."
        )
    else:
        scope = (
            f"They cover all {counted(estimates.pages, unit)}, at every similarity, and each τ "
            f"from {frame.floor:g} to 1."
        )
    return (
        f"The estimates rest on {counted(estimates.answers, 'answered pair')}. {scope} Each {unit} "
        f"is shown only with its nearest match, so a template that it shares with a different "
        f"{unit} is missed.{unused}"
    )


def reveal(review: Review, label: pd.Series, tau: float) -> str:
    """Give the names and the similarity of a pair, which were hidden until it was answered."""
    dataset = review.frame.dataset
    pages = [
        f"{dataset.page_name(p)} ({dataset.split_name(p)})" for p in label[["second", "first"]]
    ]
    side = "a match" if label["similarity"] >= tau - 1e-9 else "no match"
    return (
        f"You answered “{label['answer']}” for {joined(pages)}. Their similarity is "
        f"{label['similarity']:.2f}: {side} at τ = {tau:g}."
    )


def best_signal(scores: pd.DataFrame, pages: int) -> str:
    best = best_rows(scores).sort_values("f1", ascending=False, kind="stable").iloc[0]
    if not best["f1"]:
        return f"No signal joins any two of the {pages:,} listed pages that share a template."
    return (
        f"On the {counted(pages, 'listed page')}, {best['signal']} at τ = {best['tau']:g} comes "
        f"closest to the known groups: pairwise F1 {best['f1']:.2f}."
    )


def _interval(share: EstimatedShare) -> str:
    low, high = percent(share.low), percent(share.high)
    sentence = f"95% interval: {low} to {high}." if low != high else "95% interval: within a point."
    if share.most - share.least > 0.005:
        least, most = percent(share.least), percent(share.most)
        sentence += f" The Unsure answers alone could make it {least} to {most}."
    return sentence


def _similarity_range(frame: SamplingFrame, stratum: int) -> str:
    if stratum in (0, len(STRATUM_EDGES)):
        return "of 1" if stratum else f"below {frame.floor:g}"
    return f"from {max(STRATUM_EDGES[stratum - 1], frame.floor):g} to {STRATUM_EDGES[stratum]:g}"
