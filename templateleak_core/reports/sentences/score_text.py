"""Sentences about an evaluation. Scores come in from 0 to 1, and are shown from 0 to 100."""

from templateleak_core._runtime.messages import counted
from templateleak_core.reports.sentences import audit_text
from templateleak_core.reports.sentences.audit_text import Answer, percent, verdict_meaning
from templateleak_core.scoring.intervals import RESAMPLES
from templateleak_core.scoring.predictions.mapping import LEFT_OUT
from templateleak_core.scoring.result import Estimate, Evaluation, ModelScores
from templateleak_core.scoring.task import CONFIDENT


def points(score: float | None) -> str:
    return "–" if score is None else f"{score * 100:.1f}"


def signed_points(value: float | None) -> str:
    return "–" if value is None else f"{round(value * 100, 1) + 0.0:+.1f}".replace("-", "−")


def interval(estimate: Estimate) -> str:
    return (
        ""
        if estimate.low is None
        else f"{signed_points(estimate.low)} to {signed_points(estimate.high)}"
    )


def with_interval(estimate: Estimate) -> str:
    return signed_points(estimate.value) + (
        f" ({interval(estimate)})" if interval(estimate) else ""
    )


def interval_sign(estimate: Estimate) -> int:
    """Return 1 or -1 if the whole interval lies on that side of zero, and otherwise 0."""
    if estimate.low is None or estimate.high is None:
        return 0
    return int(round(estimate.low, 3) > 0) - int(round(estimate.high, 3) < 0)


def interval_with_doubt(estimate: Estimate) -> str:
    doubt = "" if interval_sign(estimate) else ", so the difference could be chance"
    return interval(estimate) + doubt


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
        reason = "These settings find no overlap page, so there is no gap to measure"
    else:
        reason = "No page is novel, so that says nothing about new templates"
    return f"{model.name} scores {points(full)} {task.metric}. {reason}."


def certainty(model: ModelScores, estimate: Estimate) -> str:
    """Give the 95% interval of one of the model's estimates, or say why it has none."""
    if estimate.low is not None and estimate.high is not None:
        return f"95% interval {interval_with_doubt(estimate)}."
    if model.intervals_pending:
        return "Its interval is on the way."
    return "Too few documents for an interval."


def all_compared_pages(model: ModelScores) -> str:
    return f"all {model.slice_titles['annotated'].lower()} pages"


def answers(result: Evaluation, model: ModelScores) -> list[Answer]:
    """Return cards for the gap, the inflation and the novel score, or none without a gap."""
    if model.gap.value is None:
        return []
    annotated, novel = model.slices["annotated"], model.slices["novel"]
    return [
        Answer(
            "Gap",
            "Seen templates against new ones",
            f"{signed_points(model.gap.value)} points",
            f"The overlap score minus the novel score. {certainty(model, model.gap)}",
        ),
        Answer(
            "Inflation",
            "What the overlap adds",
            f"{signed_points(model.inflation.value)} points",
            f"{points(annotated.score)} on {all_compared_pages(model)}, minus the novel score. "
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


def prediction_warnings(result: Evaluation, shown: ModelScores | None = None) -> str:
    """Join the warnings about the predictions behind the verdict, and about those of `shown`."""
    return " ".join(
        f"{model.name}: {warning}"
        for model in result.models
        if model in (result.lead, shown) or model.name in result.scale_pair
        for warning in model.scored.predictions.warnings
    )


def resampling(result: Evaluation) -> str:
    plan = result.resampling
    if plan is None or plan.unit is None:
        return ""
    unit = "groups of pages linked by document or template" if plan.unit == "group" else "documents"
    return (
        f"Intervals come from {RESAMPLES} resamples of whole {unit}. Allowing for their unequal "
        f"sizes, the overlap has {plan.overlap_units:,.0f} of these and the novel slice has "
        f"{plan.novel_units:,.0f}."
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
        f"{false} Counting only a confidence of {CONFIDENT} or more, it predicts "
        f"{empty.confident_false_positives:,}, on {counted(empty.pages_with_confident, 'page')}."
    )


def shared_classes(model: ModelScores) -> str:
    """Give the gap over the classes that both slices hold, if their classes differ."""
    overlap, novel = (
        {name for name, score in model.slices[part].per_class.items() if score is not None}
        for part in ("overlap", "novel")
    )
    if model.gap.value is None or overlap == novel:
        return ""
    if not overlap & novel:
        return "The slices have no class in common."
    gap = with_interval(model.shared_class_gap)
    return f"Over the classes that both slices hold, the gap is {gap}."


def balanced_gap(model: ModelScores) -> str:
    """Give the gap after the two slices are weighted to be equally difficult."""
    if model.gap.value is None:
        return ""
    if model.balanced_gap.value is None:
        return (
            "The overlap and novel pages are too few or too different to balance, so the gap may "
            "only mean that one slice is harder."
        )
    measures = ", ".join(
        name.partition(" (")[0].lower() for name in model.scored.truth.difficulty()
    )
    return (
        f"With the slices balanced on {measures} and class mix, the gap is "
        f"{with_interval(model.balanced_gap)}, against "
        f"{signed_points(model.shared_class_gap.value)} without balancing."
    )


def expected_score(result: Evaluation, model: ModelScores) -> str:
    share = result.scoring.unseen_share
    if share is None:
        return ""
    if model.expected is None:
        return "The score at that share of new templates needs both overlap and novel pages."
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
    assert result.audit.permutation is not None
    start = audit_text.paper_rule(result.audit.permutation, result.verdict)
    if result.lead.gap.value is None:
        return f"{start}, but there is no gap to compare."
    if result.scale_gap is None:
        return f"{start}. To decide, it needs G: the difference in score between two model sizes."
    origin = f", from {' and '.join(result.scale_pair)}" if result.scale_pair else ""
    relation = "at least" if result.verdict == "confirmed" else "less than"
    return (
        f"{start}, and the gap of {result.lead.name} ({signed_points(result.lead.gap.value)}) is "
        f"{relation} half of G, the difference in score between two model sizes "
        f"({points(result.scale_gap)}{origin}).{_either_verdict(result)}"
    )


def _either_verdict(result: Evaluation) -> str:
    """Return a sentence to append if the gap's interval spans G/2, where the verdict changes."""
    gap, scale_gap = result.lead.gap, result.scale_gap
    if result.verdict == "refuted" or scale_gap is None or gap.low is None or gap.high is None:
        return ""
    undecided = gap.low < scale_gap / 2 < gap.high
    return " But the gap's interval allows either verdict." if undecided else ""


def mapping_sentence(model: ModelScores) -> str:
    """Say how the predictions' pages and classes were matched to the data set's."""
    found, names = model.scored.predictions, model.scored.truth.class_names
    classes = ", ".join(
        f"{m.name or m.id} → {'left out' if m.index == LEFT_OUT else names[m.index]}"
        for m in found.classes
    )
    return (
        f"Read as {found.kind}. Pages: {found.matched_pages:,} matched by {found.page_method}, "
        f"{found.unmatched_pages:,} unmatched. Classes: {classes or 'none'}."
    )
