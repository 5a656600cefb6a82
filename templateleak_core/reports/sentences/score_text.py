"""An evaluation in plain sentences. Scores are in points, from 0 to 100. Show them as text."""

from dataclasses import replace

from templateleak_core._runtime.phrases import counted
from templateleak_core.reports.sentences import audit_text
from templateleak_core.reports.sentences.audit_text import Answer, percent, verdict_meaning
from templateleak_core.scoring.intervals import RESAMPLES
from templateleak_core.scoring.result import Estimate, Evaluation, ModelScores
from templateleak_core.scoring.task import CONFIDENT


def points(score: float | None) -> str:
    return "–" if score is None else f"{score * 100:.1f}"


def change(value: float | None) -> str:
    return "–" if value is None else f"{round(value * 100, 1) + 0.0:+.1f}".replace("-", "−")


def span(estimate: Estimate) -> str:
    return "" if estimate.low is None else f"{change(estimate.low)} to {change(estimate.high)}"


def with_span(estimate: Estimate) -> str:
    return change(estimate.value) + (f" ({span(estimate)})" if span(estimate) else "")


def direction(estimate: Estimate) -> int:
    """1 or -1 if the whole interval lies on that side of zero, and otherwise 0."""
    if estimate.low is None or estimate.high is None:
        return 0
    return int(round(estimate.low, 3) > 0) - int(round(estimate.high, 3) < 0)


def headline(result: Evaluation, model: ModelScores) -> str:
    task = result.task
    full, overlap, novel = (model.slices[name].score for name in ("full", "overlap", "novel"))
    if full is None:
        return f"The {result.slicing.truth.split} split has no {task.item}, so there is no score."
    if overlap is not None and novel is not None:
        return (
            f"{model.name} scores {points(overlap)} {task.metric} on templates shared with "
            f"training, and {points(novel)} on new ones."
        )
    if overlap is None and novel is None:
        reason = (
            "No page could be compared for templates"
            if result.audit.roles
            else "There is no second split to compare templates with"
        )
    elif overlap is None:
        reason = "This grouping finds no overlap page, so there is no gap to measure"
    else:
        reason = "No page is novel, so that says nothing about new templates"
    return f"{model.name} scores {points(full)} {task.metric}. {reason}."


def certainty(model: ModelScores, estimate: Estimate) -> str:
    if estimate.low is None or estimate.high is None:
        return (
            "Its interval is on the way."
            if model.intervals_pending
            else "Too few documents for an interval."
        )
    if direction(estimate):
        return f"95% interval {span(estimate)}."
    return f"95% interval {span(estimate)}, so it could be nothing."


def all_compared(model: ModelScores) -> str:
    return f"all {model.slice_titles['annotated'].lower()} pages"


def answers(result: Evaluation, model: ModelScores) -> list[Answer]:
    """The gap, the inflation, and the score that can be trusted; none if there is no gap."""
    if model.gap.value is None:
        return []
    annotated, novel = model.slices["annotated"], model.slices["novel"]
    return [
        Answer(
            "Gap",
            "Seen templates against new ones",
            f"{change(model.gap.value)} points",
            f"Overlap minus novel. {certainty(model, model.gap)}",
        ),
        Answer(
            "Inflation",
            "What the overlap adds",
            f"{change(model.inflation.value)} points",
            f"{points(annotated.score)} on {all_compared(model)}, minus novel. "
            + certainty(model, model.inflation),
        ),
        Answer(
            "Novel",
            "The score on new templates",
            f"{points(novel.score)} {result.task.metric}",
            f"From {counted(novel.pages, 'page')} with {counted(novel.items, result.task.item)}. "
            f"Report it beside the full score of {points(model.slices['full'].score)}.",
        ),
    ]


def three_answers(result: Evaluation) -> list[Answer]:
    """The audit's answers, with the effect and the verdict that the leading model gives."""
    model, found = result.lead, audit_text.answers(result.audit, result.verdict)
    if model.gap.value is None:
        return found
    sentence = f"{headline(result, model)} {certainty(model, model.gap)}"
    exposure, effect, split = found
    split = replace(split, sentence=split.sentence + _either_verdict(result))
    return [
        exposure,
        replace(effect, figure=f"{change(model.gap.value)} points", sentence=sentence),
        split,
    ]


def doubts(result: Evaluation) -> str:
    """For screens that quote a score without the warnings about its predictions."""
    return " ".join(
        f"{model.name}: {warning}"
        for model in result.models
        if model is result.lead or model.name in result.scale_pair
        for warning in model.scored.predictions.warnings
    )


def resampling(result: Evaluation) -> str:
    plan = result.resampling
    if plan is None or plan.unit is None:
        return ""
    unit = "groups of pages linked by document or template" if plan.unit == "group" else "documents"
    return (
        f"Intervals come from {RESAMPLES} resamples of whole {unit}: in effect "
        f"{plan.overlap_units:,.0f} in the overlap and {plan.novel_units:,.0f} novel ones."
    )


def empty_pages(model: ModelScores) -> str:
    empty = model.empty_pages
    if not empty.pages:
        return ""
    task = model.source.task
    pages = f"{counted(empty.pages, 'page')} with no true {task.item}"
    if not empty.false_positives:
        return f"It predicts nothing on the {pages}."
    false = f"On the {pages} it predicts {counted(empty.false_positives, task.item)}, all false."
    if not task.has_confidence:
        return false
    return (
        f"{false} With a confidence of {CONFIDENT} or more: {empty.confident_false_positives:,}, "
        "on "
        f"{counted(empty.pages_with_confident, 'page')}."
    )


def shared_classes(model: ModelScores) -> str:
    """Only where the slices differ in their classes."""
    overlap, novel = (
        {name for name, score in model.slices[part].per_class.items() if score is not None}
        for part in ("overlap", "novel")
    )
    if model.gap.value is None or overlap == novel:
        return ""
    if not overlap & novel:
        return "The slices have no class in common."
    return (
        f"Over the classes that both slices hold, the gap is {with_span(model.shared_class_gap)}."
    )


def balance(model: ModelScores) -> str:
    if model.gap.value is None:
        return ""
    if model.balanced_gap.value is None:
        return "The slices are too small or unlike to balance, so difficulty may explain the gap."
    measures = ", ".join(
        name.partition(" (")[0].lower() for name in model.scored.truth.difficulty()
    )
    return (
        f"With the slices balanced on {measures} and class mix, the gap is "
        f"{with_span(model.balanced_gap)}, against {change(model.shared_class_gap.value)} before."
    )


def expected(result: Evaluation, model: ModelScores) -> str:
    share = result.scoring.unseen_share
    if share is None:
        return ""
    if model.expected is None:
        return "The score at that share of unseen templates takes both overlap and novel pages."
    score = f"{points(model.expected)} {result.task.metric}"
    return f"If {percent(share)} of pages are on new templates, expect {score}."


def ranking(result: Evaluation) -> str:
    full, novel = result.ranking("full"), result.ranking("novel")
    if len(result.models) < 2 or not full or not novel:
        return ""
    if full == novel:
        return f"The ranking is the same on novel pages: {', then '.join(novel)}."
    return (
        f"The ranking changes on novel pages: {', then '.join(novel)}. "
        f"On the full split it is {', then '.join(full)}."
    )


def verdict(result: Evaluation) -> str:
    if result.verdict is None:
        return ""
    if result.verdict == "refuted":
        return verdict_meaning(result.audit)
    start = f"By the paper's rule the verdict is “{result.verdict}”: the overlap is above chance"
    if result.lead.gap.value is None:
        return f"{start}, but there is no gap to compare."
    if result.scale_gap is None:
        return f"{start}. To go further it needs G, the score between two model sizes."
    origin = f", between {' and '.join(result.scale_pair)}" if result.scale_pair else ""
    relation = "at least" if result.verdict == "confirmed" else "less than"
    return (
        f"{start}, and the gap of {result.lead.name} ({change(result.lead.gap.value)}) is "
        f"{relation} half of G ({points(result.scale_gap)}{origin}).{_either_verdict(result)}"
    )


def _either_verdict(result: Evaluation) -> str:
    """A further sentence, if the gap's interval reaches to both sides of the rule's bar."""
    gap, scale_gap = result.lead.gap, result.scale_gap
    if result.verdict == "refuted" or scale_gap is None or gap.low is None or gap.high is None:
        return ""
    return (
        " But the gap's interval allows either verdict."
        if gap.low < scale_gap / 2 < gap.high
        else ""
    )
