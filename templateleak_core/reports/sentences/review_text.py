"""A review in plain sentences."""

import math

import pandas as pd

from templateleak_core._runtime.phrases import counted, joined
from templateleak_core.leakage.result import Audit
from templateleak_core.leakage.review.estimates import (
    FEWEST_ANSWERS,
    WANTED_MARGIN,
    Bounded,
    Estimates,
)
from templateleak_core.leakage.review.frame import EDGES, Frame
from templateleak_core.leakage.review.known_groups import best_rows
from templateleak_core.leakage.review.queue import Review
from templateleak_core.reports.sentences.audit_text import Answer, percent
from templateleak_core.similarity.signals.registry import signal_named

MEASURES = (
    "Precision is the share of matches that really are one template, recall the share of real ones "
    "that match, and F1 their balance."
)
PAIRWISE = (
    "Over all pairs of the listed pages: precision is the share of clustered pairs that have one "
    "template, recall the share of those with one template that are clustered, and F1 their "
    "balance."
)


def headline(estimates: Estimates | None, tau: float, unit: str) -> str:
    if estimates is None or estimates.recommended is None:
        return f"Are these two {unit}s one template?"
    best = estimates.recommended
    f1 = estimates.curve[best]["f1"]
    given = counted(estimates.answers, "answer")
    advice = "the present τ" if best == tau else "τ"
    spread = f" ({f1.low:.2f} to {f1.high:.2f})" if f1.high - f1.low > 0.005 else ""
    return f"The {given} support {advice} = {best:g}, where F1 is {f1.value:.2f}{spread}."


def answers(estimates: Estimates, result: Audit) -> list[Answer]:
    tau, own, unit = result.settings.tau, result.direct_share, result.signal.unit
    measured = "" if own is None else f" The signal says {percent(own)} at τ = {tau:g}."
    cards = [
        Answer(
            "Overlap",
            "Direct, by the answers" + f", in {unit}s" * (unit != "page"),
            percent(estimates.overlap.value),
            _spread(estimates.overlap) + measured,
        )
    ]
    at_tau = estimates.curve.get(round(tau, 2), {})
    for name, topic, question, undefined in (
        ("precision", "Precision", "Are its matches right?", "No page matches at this τ."),
        ("recall", "Recall", "Does it find them all?", "No answer has been Same."),
    ):
        share = at_tau.get(name)
        if share is None or math.isnan(share.value):
            reason = undefined if share else "This τ lies below the range that is covered."
            cards.append(Answer(topic, question, "–", reason))
        else:
            cards.append(Answer(topic, question, percent(share.value), _spread(share)))
    return cards


def recommendation(estimates: Estimates | None) -> str:
    """Why there is none, or how many more answers it needs."""
    if estimates is None:
        return "Your answers place the threshold τ. The first estimate takes about 15."
    if len(estimates.unanswered) or estimates.answers < min(FEWEST_ANSWERS, estimates.pages):
        more = max(
            len(estimates.unanswered), min(FEWEST_ANSWERS, estimates.pages) - estimates.answers
        )
        return f"A τ is recommended after {counted(more, 'more answer')}."
    if estimates.recommended is None:
        return "No pair has been called the same, so there is no τ to recommend."
    margin = f"±{100 * WANTED_MARGIN:.0f} points"
    if not estimates.more_needed:
        return f"No more answers are needed: sampling leaves F1 and the overlap within {margin}."
    needed = counted(estimates.more_needed, "more answer")
    return f"About {needed} would bring F1 and the overlap within {margin}."


def coverage(review: Review) -> str:
    frame, others = review.frame, len(review.labels) - len(review.own_labels)
    unweighted = (
        f" {counted(others, 'label')} from a file or from other settings "
        f"{'is' if others == 1 else 'are'} not weighted in."
    ) * bool(others)
    if (estimates := review.estimates) is None:
        return f"Nothing yet: no pair has been answered under these settings.{unweighted}"
    unit = signal_named(frame.grouping.signal).unit
    if len(estimates.unanswered):
        bands = joined([_band(frame, int(stratum)) for stratum in estimates.unanswered])
        reach = (
            f"So far they cover {estimates.covered:,} of {counted(estimates.pages, unit)}: "
            f"there is no answer yet for a similarity {bands}."
        )
    else:
        reach = (
            f"They cover all {counted(estimates.pages, unit)}, at every similarity, and each τ "
            f"from {frame.floor:g} to 1."
        )
    return (
        f"The estimates rest on {counted(estimates.answers, 'answered pair')}. {reach} A template "
        f"that is not on a {unit}'s nearest match goes unseen.{unweighted}"
    )


def reveal(review: Review, label: pd.Series, tau: float) -> str:
    """What was hidden while the pair was in view."""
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
        f"closest to the known groups: F1 {best['f1']:.2f}."
    )


def _spread(share: Bounded) -> str:
    low, high = percent(share.low), percent(share.high)
    sentence = f"95% interval: {low} to {high}." if low != high else "95% interval: within a point."
    if share.most - share.least > 0.005:
        sentence += f" Unsure answers alone allow {percent(share.least)} to {percent(share.most)}."
    return sentence


def _band(frame: Frame, stratum: int) -> str:
    if stratum in (0, len(EDGES)):
        return "of 1" if stratum else f"below {frame.floor:g}"
    return f"from {max(EDGES[stratum - 1], frame.floor):g} to {EDGES[stratum]:g}"
