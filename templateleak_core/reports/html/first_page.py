"""The report's first page, which is also the Overview, for a reader who has read no paper.

It has to print on one sheet of paper, so keep its sentences short, and free of mAP, F1 and τ.
"""

from collections.abc import Iterator

from templateleak_core._runtime.messages import counted, joined, printable
from templateleak_core.experiments.study.design import ARMS, RESAMPLED, WITHHELD
from templateleak_core.experiments.study.result import Finding
from templateleak_core.leakage.browsing import affected_pages, leaking_clusters
from templateleak_core.leakage.result import Audit
from templateleak_core.reports.html import examples
from templateleak_core.reports.html.blocks import Cards, Pictures, Section, notes
from templateleak_core.reports.html.next_step import next_step
from templateleak_core.reports.html.subject import Subject
from templateleak_core.reports.sentences import audit_text
from templateleak_core.reports.sentences.audit_text import Answer, percent, role_words
from templateleak_core.reports.sentences.score_text import (
    interval,
    interval_sign,
    points,
    signed_points,
)
from templateleak_core.scoring.registry import has_labels_to_score
from templateleak_core.scoring.result import Estimate, ModelScores

INTRODUCTION = (
    "A template is the form or design that many pages are made from. A model that trained on one "
    "can score well by remembering it, and then do worse on new documents."
)
_UNKNOWN = "Not known"
_NAMED, _NAME_LETTERS = 3, 48


def conclusion(subject: Subject) -> str:
    """Return how far to trust the score, then the overlap. docs/method.md lists the cases."""
    return f"{_trust(subject)} {audit_text.headline(subject.audit)}".strip()


def sections(subject: Subject) -> Iterator[Section]:
    """Yield what follows the conclusion: the three answers, the next step and example pages."""
    cards = [Cards(found)] if (found := answers(subject)) else []
    yield Section("", INTRODUCTION, [*cards, next_step(subject)])
    audit = subject.audit
    if pictures := examples.twins(audit, subject.private):
        yield Section(*_twins_heading(subject), [Pictures(pictures)])
    caveats = [*_omissions(audit), *cautions(subject), audit_text.corrections_note(audit)]
    if shown := notes(" ".join(filter(None, caveats))):
        yield Section("Bear in mind", "", shown)


def _twins_heading(subject: Subject) -> tuple[str, str]:
    reference, target = role_words(subject.audit)
    caption = "Twins are pages made from the same template."
    if subject.audit.dataset.has_boxes:
        caption += " The boxes are the data set's own labels."
    if subject.private:
        caption += " For privacy, the pages themselves are left out."
    return f"{target.capitalize()} pages beside their {reference} twins", caption


def answers(subject: Subject) -> list[Answer]:
    """Return how much leaks, the score to expect and the cause, or none with no overlap figure."""
    audit = subject.audit
    if audit.overlap is None:
        return []
    figure, target = audit_text.overlap_figure(audit), role_words(audit)[1]
    cards = [
        Answer("Exposure", f"How much of {target} leaks?", figure, _exposure(audit)),
        Answer("Effect", "What score on new templates?", *_effect(subject)),
    ]
    if cause := _cause(subject):
        cards.append(Answer("Cause", "Which template leaks most?", *cause))
    return cards


def cautions(subject: Subject) -> list[str]:
    """Return the warnings, other than on what was not compared, that qualify the answers."""
    audit, model, review = subject.audit, subject.model, subject.review
    found = [audit_text.other_leaks(audit)]
    if review and (estimates := review.estimates) and not len(estimates.unanswered_strata):
        matched, judged = review.frame.matched_share(audit.settings.tau), estimates.overlap
        if not judged.low - 0.005 <= matched <= judged.high + 0.005:
            found.append(
                f"A review of a sample suggests that {percent(judged.value)} of "
                f"{audit.signal.unit}s have a twin, while the automatic comparison alone finds "
                f"{percent(matched)}."
            )
    if (finding := subject.lead_finding) and not _deciding_study(subject):
        found.append(f"{_retrained_scores(finding)} {_difference(finding.effect, finding)}")
    if model and model.scored.predictions.warnings:
        found.append(
            f"The predictions of {model.name} raised warnings. Read them before quoting a score."
        )
    return [caution for caution in found if caution]


def _trust(subject: Subject) -> str:
    audit, model = subject.audit, subject.model
    overlap, score = audit.overlap, f"{role_words(audit)[1]} score"
    if overlap is None:
        cause = "" if audit.roles else ", because the data has no training and test splits"
        return f"We cannot tell whether a test score can be trusted{cause}."
    if not overlap.overlap_pages:
        if any(leak.pages for leak in audit.leaks.values()):
            return f"The {score} may be too high, because files or documents are in both splits."
        return "" if audit.not_compared.affects_overlap else "This audit finds no leak."
    if not overlap.novel_pages:
        return f"The {score} says nothing about new documents."
    if finding := _deciding_study(subject):
        difference = finding.effect
    elif model and _has_trained_gap(model) and not model.intervals_pending:
        difference = model.gap
    elif model and interval_sign(model.gap) > 0:
        return f"Do not trust a {score} here for new documents, because memory alone earns points."
    else:
        return f"The {score} may be too high for new documents."
    return {
        1: f"The {score} is too optimistic for new documents.",
        0: f"We cannot tell whether the {score} is too high.",
        -1: f"We see no sign that shared templates raise the {score}.",
    }[interval_sign(difference)]


def _exposure(audit: Audit) -> str:
    assert audit.overlap is not None
    overlap, test = audit.overlap, audit.permutation
    if not overlap.overlap_pages:
        sentence = "The audit cannot rule out a template that it does not recognise."
    else:
        new = counted(overlap.novel_pages, "page") if overlap.novel_pages else "no page"
        sentence = f"That leaves {new} with a new template."
        if test and test.null_mean:
            sentence += f" Splitting at random is no cure: it would leak {percent(test.null_mean)}."
    unread = "Some pages were compared only in part: see below." * bool(audit.left_out)
    return f"{sentence} {audit_text.worst_case(audit) or unread}".strip()


def _effect(subject: Subject) -> tuple[str, str]:
    """Return the figure and the sentence of the Effect card."""
    overlap, model = subject.audit.overlap, subject.model
    assert overlap is not None
    if not overlap.novel_pages:
        return _UNKNOWN, "No page that was compared has a new template to score."
    if finding := _deciding_study(subject):
        sentence = f"{_retrained_scores(finding)} {_difference(finding.effect, finding)}"
        return f"{points(_retrained_means(finding)[1])} out of 100", sentence
    if model is None and not has_labels_to_score(subject.audit.dataset):
        return _UNKNOWN, "The pages have no labels to score a model against."
    if model is None:
        return _UNKNOWN, "No model has been scored. Scoring one takes only its predictions."
    full, seen, new = (model.slices[name].score for name in ("full", "overlap", "novel"))
    if new is None:
        return _UNKNOWN, f"Too few pages are labelled to score {model.name} on new templates."
    if model.baseline:  # Its score is no forecast for a real model, so it is not the figure.
        scores = f"{points(seen)} on shared templates and " * (seen is not None)
        return _UNKNOWN, (
            f"No trained model is scored here. {model.name}, which only copies from training, "
            f"scores {scores}{points(new)} on new templates, out of 100."
        )
    figure = f"{points(new)} out of 100"
    if seen is None:
        return figure, f"That is the score of {model.name} on the pages with a new template."
    scores = f"{points(full)} overall, and {points(seen)} on shared templates"
    return figure, f"{model.name} scores {scores}. {_difference(model.gap, model)}"


def _difference(estimate: Estimate, source: ModelScores | Finding) -> str:
    """Say what a shared template adds, with its interval and whether that could be chance."""
    start = f"Sharing adds {signed_points(estimate.value)} points"
    if isinstance(source, Finding) and source.experiment == WITHHELD:
        start = f"Allowing for the change on other pages, {start.lower()}"
    if estimate.low is not None:
        doubt = "" if interval_sign(estimate) else ", which could be chance"
        return f"{start} (likely {interval(estimate)}){doubt}."
    if isinstance(source, ModelScores) and source.intervals_pending:
        return f"{start}. Its interval is on the way."
    return f"{start}, but there are too few documents to rule out chance."


def _cause(subject: Subject) -> tuple[str, str] | None:
    """Return the figure and the sentence of the Cause card. A private one names no template."""
    audit = subject.audit
    if audit.overlap is None or not len(leaking := leaking_clusters(audit)):
        return None
    counts = affected_pages(audit)[leaking[:_NAMED]].tolist()
    names = [f"Template {rank}" for rank in range(1, len(counts) + 1)]
    if not subject.private:
        names = list(map(_shortened, audit.templates.names().iloc[leaking[:_NAMED]]))
    sentence = (
        f"It has {counts[0]:,} of the {counted(audit.overlap.overlap_pages, 'leaking page')}."
    )
    if others := [f"{name} ({n:,})" for name, n in zip(names[1:], counts[1:], strict=True)]:
        sentence += f" Next: {joined(others)}"
        sentence += f". In all, {len(leaking):,} templates leak." if len(leaking) > _NAMED else "."
    return names[0], sentence


def _shortened(name: str) -> str:
    return name if len(name) <= _NAME_LETTERS else f"{name[: _NAME_LETTERS - 1]}…"


def _omissions(audit: Audit) -> list[str]:
    """Return the warnings about what was not compared. The evidence names the pages and files."""
    if not audit.left_out:
        return [audit.not_compared.warning(with_names=False)]
    names = [*map(printable, audit.dataset.files), *audit.dataset.page_table["name"].tolist()]
    left_out = (
        "Some pages were not compared, or were compared on only part of their content."
        if ":" in warning and any(name in warning for name in names)
        else warning
        for warning in audit.left_out
    )
    return [audit.not_compared.warning(with_names=False), *dict.fromkeys(left_out)]


def _has_trained_gap(model: ModelScores) -> bool:
    """Whether this is a trained model, not the lookup baseline, and has a score on both slices."""
    return not model.baseline and model.gap.value is not None


def _deciding_study(subject: Subject) -> Finding | None:
    """Return the finding that gives the effect, unless a picked or trained model gives it."""
    model = subject.model
    has_say = model and (subject.picked is not None or _has_trained_gap(model))
    return None if has_say else subject.lead_finding


def _retrained_means(finding: Finding) -> list[float | None]:
    """Return the study's two scores: with the shared templates, then without them."""
    if finding.experiment == WITHHELD:
        return [finding.mean(arm, "drawn") for arm in ARMS[WITHHELD]]
    return [finding.mean(arm) for arm in ARMS[RESAMPLED]]


def _retrained_scores(finding: Finding) -> str:
    shared, new = map(points, _retrained_means(finding))
    if finding.experiment == WITHHELD:
        scores = f"on pages whose template it was shown, and {new} when it was not"
    else:
        scores = f"on these splits, and {new} on splits that share no template"
    return f"Retrained, {finding.model} scores {shared} {scores}."
