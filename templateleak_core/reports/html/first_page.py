"""The report's first page, for a reader who has never heard of mAP, F1 or τ.

It has to print on one sheet of paper, so keep its sentences short.
"""

from collections.abc import Iterator

from templateleak_core._runtime.messages import counted, printable
from templateleak_core.experiments.study.design import ARMS, RESAMPLED, WITHHELD
from templateleak_core.experiments.study.result import Finding
from templateleak_core.leakage.result import Audit
from templateleak_core.reports.html import examples
from templateleak_core.reports.html.blocks import Cards, Items, Pictures, Section, notes
from templateleak_core.reports.html.subject import Subject
from templateleak_core.reports.sentences import audit_text, score_text, study_text
from templateleak_core.reports.sentences.audit_text import Answer, percent, role_words
from templateleak_core.reports.sentences.score_text import interval, interval_sign, points
from templateleak_core.scoring.result import Estimate, ModelScores
from templateleak_core.similarity.settings import DEFAULT_SIGNAL

_INTRODUCTION = (
    "A model learns from training pages, and is then scored on test pages. A template is the blank "
    "form or design that many pages are made from. Where training and test share one, a model can "
    "score well by remembering it, and then do worse on new documents."
)
_UNKNOWN = "We cannot tell"


def conclusion(subject: Subject) -> str:
    """Return the one sentence that heads the report. docs/method.md lists the cases in order."""
    audit, model = subject.audit, _lead_model(subject)
    overlap, (reference, target) = audit.overlap, role_words(audit)
    if overlap is None or audit.roles is None:
        need = "pages that this audit can compare" if audit.roles else "training and test splits"
        return f"We cannot tell whether a test score can be trusted: the data has no {need}."
    if not overlap.overlap_pages:
        if pages := max(leak.pages for leak in audit.leaks.values()):
            return (
                f"The score may be too high: {reference} holds the same file or document as at "
                f"least {counted(pages, f'{target} page')}, though no template was found in both."
            )
        if audit.not_compared.affects_overlap:
            return (
                f"We cannot tell whether {reference} and {target} share a template: "
                f"{audit.not_compared.subject} could not be compared, and no match was found among "
                "the rest."
            )
        return (
            f"This audit finds no template that {reference} and {target} share, though it cannot "
            "rule out one that it does not recognise."
        )
    exposure = _exposure(audit)
    if not overlap.novel_pages:
        return f"We cannot tell how a model would do on new documents, because {exposure}."
    if finding := _deciding_study(subject):
        return _judge_score(exposure, _retrained_scores(finding), finding.effect)
    if model is None or model.gap.value is None:
        return (
            f"The score may be too high for new documents, because {exposure}, but we cannot "
            "tell by how much until a model is scored."
        )
    seen, new = (points(model.slices[name].score) for name in ("overlap", "novel"))
    scores = f"scores {seen} out of 100 on those pages and {new} on the rest"
    if model.baseline:
        return (
            f"We cannot tell yet what a trained model gains, but {exposure}, and merely copying "
            f"answers from {reference} {scores}."
        )
    return _judge_score(exposure, f"the model {scores}", model.gap)


def sections(subject: Subject) -> Iterator[Section]:
    """Yield what follows the conclusion: the three answers, example pages and next steps."""
    audit, answers, cautions = subject.audit, _answers(subject), notes(*_cautions(subject))
    yield Section("", _INTRODUCTION, [Cards(answers), *cautions] if answers else cautions)
    if pictures := examples.twins(audit, subject.private):
        reference, target = role_words(audit)
        title = f"{target.capitalize()} pages beside their {reference} twins"
        caption = "Twins are pages made from the same template."
        if audit.dataset.has_boxes:
            caption += " The boxes are the data set's own labels."
        if subject.private:
            caption += " For privacy, the pages themselves are left out."
        yield Section(title, caption, [Pictures(pictures)])
    yield Section("What to do next", "", [Items(_next_steps(subject), numbered=True)])


def _judge_score(exposure: str, scores: str, difference: Estimate) -> str:
    """Join two clauses into a conclusion, by which side of zero the difference's interval is on."""
    return {
        1: f"The score is too optimistic for new documents: {exposure}, and {scores}.",
        0: f"We cannot tell whether the score is too high: {exposure}, and {scores}, a difference "
        "that could be chance.",
        -1: f"We see no sign that shared templates raise the score: {exposure}, yet {scores}.",
    }[interval_sign(difference)]


def _answers(subject: Subject) -> list[Answer]:
    audit = subject.audit
    overlap, (reference, target) = audit.overlap, role_words(audit)
    if overlap is None:
        return []
    exposure = (
        f"{overlap.overlap_pages:,} of the {overlap.test_pages:,} {target} pages that were "
        f"compared, going by their {examples.what_was_compared(audit)}. "
    ) + audit_text.worst_case(audit)
    question = f"How much of {target} shares a template with {reference}?"
    return [
        Answer("Exposure", question, audit_text.overlap_figure(audit), exposure.strip()),
        Answer("Effect", "What does that do to the score?", *_effect(subject)),
        Answer("Split", "Is that more than a random split would give?", *_chance(audit)),
    ]


def _effect(subject: Subject) -> tuple[str, str]:
    """Return the figure and the sentence of the Effect card."""
    overlap, model = subject.audit.overlap, _lead_model(subject)
    if overlap and not (overlap.overlap_pages and overlap.novel_pages):
        kind = "new" if overlap.overlap_pages else "shared"
        page = "page that was compared" if subject.audit.not_compared else "page"
        reason = f"No {page} has a {kind} template, so there are no two scores to compare."
        return "Not measurable", reason
    if finding := _deciding_study(subject):
        difference, sentence = finding.effect, _as_sentence(_retrained_scores(finding))
        if difference.low is not None:
            withheld = finding.experiment == WITHHELD
            start = "Allowing for the change on new templates, the" if withheld else "The"
            sentence += f" {start} true difference is likely {interval(difference)}."
    elif model is None or model.gap.value is None:
        reason = "Too few labelled pages to score." if model else "No model was scored."
        return _UNKNOWN, f"{reason} That does not mean that there is no effect."
    else:
        difference, who = model.gap, "Copying from training" if model.baseline else "The model"
        seen, new = (points(model.slices[name].score) for name in ("overlap", "novel"))
        sentence = f"{who} scores {seen} out of 100 on shared templates, and {new} on new ones. "
        if difference.low is None:
            sentence += "There are too few documents to rule out chance."
        else:
            sentence += f"The true difference is likely {interval(difference)}."
    figure = f"{score_text.signed_points(difference.value)} points"
    return figure if interval_sign(difference) else _UNKNOWN, sentence


def _chance(audit: Audit) -> tuple[str, str]:
    """Return the figure and the sentence of the Split card."""
    test = audit.permutation
    if test is None:
        return _UNKNOWN, "Too few pages could be compared."
    sentence = f"Splitting the documents at random gives about {percent(test.null_mean)}."
    if test.above_chance:
        return "More", f"{sentence} Something in how the split was made adds to that."
    lower = test.z is not None and test.z < -2
    figure = "Less" if lower else "Possibly" if test.p_value <= 0.05 else "About the same"
    if test.observed:
        sentence += " That is no all-clear: a random split leaks too."
    return figure, sentence


def _cautions(subject: Subject) -> list[str]:
    """Return the warnings that would change how a reader takes the three answers."""
    audit, model = subject.audit, _lead_model(subject)
    cautions = [*_omissions(subject), audit_text.other_leaks(audit)]
    estimates = subject.review.estimates if subject.review else None
    if estimates and audit.direct_share is not None and not len(estimates.unanswered_strata):
        direct, judged, unit = audit.direct_share, estimates.overlap, audit.signal.unit
        if not judged.low - 0.005 <= direct <= judged.high + 0.005:
            cautions.append(
                f"A review of a sample suggests that {percent(judged.value)} of {unit}s have a "
                f"twin, while the automatic comparison finds {percent(direct)}."
            )
    if (finding := subject.lead_finding) and not _deciding_study(subject):
        scores = _as_sentence(_retrained_scores(finding))
        cautions.append(f"{scores} {study_text.certainty(finding)}")
    if model and model.scored.predictions.warnings:
        cautions.append(
            "The model's predictions raised warnings. Read them before quoting a score."
        )
    if audit_text.applied_correction_count(audit):
        cautions.append(f"{audit_text.corrections_title(audit)}, listed below.")
    return cautions


def _omissions(subject: Subject) -> list[str]:
    """Return the warnings about what was not compared. A private report's name no page or file."""
    audit = subject.audit
    if not subject.private:
        return list(audit.omissions)
    names = [*map(printable, audit.dataset.files), *audit.dataset.page_table["name"].tolist()]
    left_out = (
        "Some pages were not compared, or were compared on only part of their content."
        if ":" in warning and any(name in warning for name in names)
        else warning
        for warning in audit.left_out
    )
    return [audit.not_compared.warning(with_names=False), *dict.fromkeys(left_out)]


def _next_steps(subject: Subject) -> list[str]:
    audit, model = subject.audit, _lead_model(subject)
    overlap, (reference, target) = audit.overlap, role_words(audit)
    resplit = (
        f"Split the data again so that no template is in both {reference} and {target}, and "
        "retrain. The Fix screen, or templateleak split, does the splitting."
    )
    steps = []
    if audit.not_compared:
        steps.append("Repair or remove what could not be compared (listed below), and audit again.")
    if audit.roles is None:
        name_splits = "Say which pages are for training and which for testing, and audit again."
        return [*steps, name_splits, resplit]
    if overlap is None:
        if audit.signal.name != DEFAULT_SIGNAL:
            steps.append(f"Audit again with the default signal, {DEFAULT_SIGNAL}.")
        return steps or ["Check that both splits have pages that are not blank."]
    if overlap.overlap_pages and overlap.novel_pages:
        novel = f"the {counted(overlap.novel_pages, f'{target} page')} with a new template"
        if model and _has_trained_gap(model):
            full, new = (points(model.slices[name].score) for name in ("full", "novel"))
            steps.append(
                f"Wherever the score of {full} is quoted, add the score on {novel}: {new}."
            )
        elif not subject.lead_finding:
            steps.append(
                f"Have the model scored on {novel}. Until then, do not take its score as a "
                "forecast for new documents."
            )
    if any(leak.pages for leak in audit.leaks.values()):
        steps.append(resplit)
    if audit_text.has_little_overlap(audit) and not (subject.review and subject.review.estimates):
        steps.append("Check a sample of pages by eye on the Review screen, for missed templates.")
    steps.append("Repeat this audit whenever the data changes. It can run as an automatic check.")
    return steps


def _lead_model(subject: Subject) -> ModelScores | None:
    return subject.evaluation.lead if subject.evaluation else None


def _has_trained_gap(model: ModelScores) -> bool:
    """Whether this is a trained model, not the lookup baseline, and has a score on both slices."""
    return not model.baseline and model.gap.value is not None


def _deciding_study(subject: Subject) -> Finding | None:
    """Return the finding that gives the effect, unless the reader's trained model gives it."""
    model = _lead_model(subject)
    return None if model and _has_trained_gap(model) else subject.lead_finding


def _exposure(audit: Audit) -> str:
    """Return the clause `67% of the test pages share a template with training`."""
    assert audit.overlap is not None and audit.roles is not None
    overlap, (reference, target) = audit.overlap, role_words(audit)
    every = overlap.test_pages == len(audit.dataset.split_pages(audit.roles.target))
    share = percent(overlap.fraction) if overlap.novel_pages else "all"
    pages = f"{target} pages" if every else f"{target} pages compared"
    return f"{share} of the {pages} share {audit_text.what_is_shared(audit)} with {reference}"


def _retrained_scores(finding: Finding) -> str:
    """Return a clause with the study's two scores, with and without shared templates."""
    if finding.experiment == WITHHELD:
        seen, unseen = (points(finding.mean(arm, "drawn")) for arm in ARMS[WITHHELD])
        return (
            f"a retrained model scores {seen} out of 100 on pages whose template it was shown, and "
            f"{unseen} on the same pages when it was not"
        )
    official, resampled = (points(finding.mean(arm)) for arm in ARMS[RESAMPLED])
    return (
        f"a retrained model scores {official} out of 100 on these splits, and {resampled} on "
        "splits that share no template"
    )


def _as_sentence(clause: str) -> str:
    return f"{clause[0].upper()}{clause[1:]}."
