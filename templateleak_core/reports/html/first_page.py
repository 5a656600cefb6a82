"""The first page's sentences, for a reader who has never heard of mAP or F1."""

from templateleak_core._runtime.phrases import counted, printable
from templateleak_core.experiments.study.design import ARMS, RESAMPLED, WITHHELD
from templateleak_core.experiments.study.result import Finding
from templateleak_core.leakage.result import Audit
from templateleak_core.reports.html.subject import Subject
from templateleak_core.reports.sentences import audit_text, study_text
from templateleak_core.reports.sentences.audit_text import Answer, finds_little, percent, split_word
from templateleak_core.reports.sentences.score_text import change, direction, points, span
from templateleak_core.scoring.result import ModelScores
from templateleak_core.similarity.settings import DEFAULT_SIGNAL

TEMPLATE = (
    "A model learns from training pages, and is then marked on test pages. A template is the blank "
    "form or design that many pages are made from. Where training and test share one, a model can "
    "score well by remembering it, and then do worse on new documents."
)


def conclusion(subject: Subject) -> str:
    audit, model = subject.audit, _model(subject)
    overlap = audit.overlap
    if overlap is None or audit.roles is None:
        lack = "pages that this audit can compare" if audit.roles else "training and test splits"
        return f"We cannot tell whether a test score can be trusted: the data has no {lack}."
    reference, target = _splits(audit)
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
    if finding := _deciding(subject):
        return {
            1: f"The score is too optimistic for new documents: {exposure}, and "
            f"{_retrained(finding)}.",
            0: f"We cannot tell whether the score is too high: {exposure}, and "
            f"{_retrained(finding)}, a difference that could be chance.",
            -1: f"We see no sign that shared templates lift the score: {exposure}, yet "
            f"{_retrained(finding)}.",
        }[direction(finding.effect)]
    if model is None or model.gap.value is None:
        return (
            f"The score may be too high for new documents, because {exposure}, but we cannot "
            "tell by how much until a model is scored."
        )
    seen, new = (points(model.slices[name].score) for name in ("overlap", "novel"))
    scores = f"{seen} out of 100 on those pages and {new} on the rest"
    if model.baseline:
        return (
            f"We cannot tell yet what a trained model gains, but {exposure}, and merely copying "
            f"answers from {reference} scores {scores}."
        )
    return {
        1: f"The score is too optimistic for new documents: {exposure}, and the model "
        f"scores {scores}.",
        0: f"We cannot tell whether the score is too high: {exposure}, and the model scores "
        f"{scores}, a difference that could be chance.",
        -1: f"We see no sign that shared templates lift this score: {exposure}, yet the model "
        f"scores {scores}.",
    }[direction(model.gap)]


def answers(subject: Subject) -> list[Answer]:
    audit = subject.audit
    overlap, (reference, target) = audit.overlap, _splits(audit)
    if overlap is None:
        return []
    exposure = (
        f"{overlap.overlap_pages:,} of the {overlap.test_pages:,} {target} pages that were "
        f"compared, going by their {basis(audit)}. {audit_text.at_worst(audit)}"
    ).strip()
    question = f"How much of {target} shares a template with {reference}?"
    return [
        Answer("Exposure", question, audit_text.overlap_figure(audit), exposure),
        Answer("Effect", "What does that do to the score?", *_effect(subject)),
        Answer("Split", "Is that more than a random split would give?", *_chance(audit)),
    ]


def basis(audit: Audit) -> str:
    """What was compared: `layouts`, `company names`, or `design` for the page as a whole."""
    subject = "design" if audit.signal.name == DEFAULT_SIGNAL else audit.signal.subject
    return f"{audit.settings.grouping.field or ''} {subject}".strip()


def cautions(subject: Subject) -> list[str]:
    """What would change a reader's view of the three answers."""
    audit, model = subject.audit, _model(subject)
    found = [*_omissions(subject), audit_text.other_leaks(audit)]
    estimates = subject.review.estimates if subject.review else None
    if estimates and audit.direct_share is not None and not len(estimates.unanswered):
        direct, judged, unit = audit.direct_share, estimates.overlap, audit.signal.unit
        if not judged.low - 0.005 <= direct <= judged.high + 0.005:
            found.append(
                f"A review of sampled {unit}s puts the share with a twin at "
                f"{percent(judged.value)}, where the method finds {percent(direct)}."
            )
    if subject.finding and not _deciding(subject):
        lower = _retrained(subject.finding)
        found.append(f"{lower[0].upper()}{lower[1:]}. {study_text.certainty(subject.finding)}")
    if model and model.scored.predictions.warnings:
        found.append("The model's predictions raised warnings. Read them before quoting a score.")
    if applied := sum(map(audit.applies, audit.settings.corrections.entries)):
        found.append(f"The figures include {counted(applied, 'manual correction')}, listed below.")
    return found


def next_steps(subject: Subject) -> list[str]:
    audit, model = subject.audit, _model(subject)
    overlap, (reference, target) = audit.overlap, _splits(audit)
    resplit = (
        f"Split the data again so that no template is in both {reference} and {target}, and "
        "retrain. The Fix screen, or templateleak split, does the splitting."
    )
    gate = "Repeat this audit whenever the data changes. It can run as an automatic check."
    steps = []
    if audit.not_compared:
        steps.append(
            "Mend or remove what could not be compared, which is listed below, and audit again."
        )
    if overlap is None:
        if audit.roles:
            other = audit.signal.name != DEFAULT_SIGNAL
            retry = f"Audit again with the default signal, {DEFAULT_SIGNAL}."
            return [*steps, *[retry] * other] or [
                "Check that both splits have pages that are not blank."
            ]
        name_splits = "Say which pages are for training and which for testing, and audit again."
        return [*steps, name_splits, resplit]
    if overlap.overlap_pages and overlap.novel_pages:
        novel = f"the {counted(overlap.novel_pages, f'{target} page')} with a new template"
        if model and not model.baseline and model.gap.value is not None:
            full, new = (points(model.slices[name].score) for name in ("full", "novel"))
            steps.append(
                f"Wherever the score of {full} is quoted, add the score on {novel}: {new}."
            )
        elif not _deciding(subject):
            steps.append(
                f"Have the model scored on {novel}. Until then, do not take its score as a "
                "forecast for new documents."
            )
    if any(leak.pages for leak in audit.leaks.values()):
        steps.append(resplit)
    if finds_little(audit) and not (subject.review and subject.review.estimates):
        steps.append("Judge a sample of pages by eye on the Review screen, to find missed twins.")
    return [*steps, gate]


def _omissions(subject: Subject) -> list[str]:
    """What was not looked at. In a private report, without any name of a page or a file."""
    audit = subject.audit
    if not subject.private:
        return list(audit.omissions)
    names = [*map(printable, audit.dataset.files), *audit.dataset.page_table["name"].tolist()]
    left_out = (
        "Some pages were not compared, or not by all that they have."
        if ":" in own and any(name in own for name in names)
        else own
        for own in audit.left_out
    )
    return [audit.not_compared.warning(with_names=False), *dict.fromkeys(left_out)]


def _effect(subject: Subject) -> tuple[str, str]:
    overlap, model = subject.audit.overlap, _model(subject)
    if overlap and not (overlap.overlap_pages and overlap.novel_pages):
        lack = "new" if overlap.overlap_pages else "shared"
        page = "page that was compared" if subject.audit.not_compared else "page"
        return "Not measurable", f"No {page} has a {lack} template, so there are no two scores."
    if finding := _deciding(subject):
        lower, effect = _retrained(finding), finding.effect
        net = "Net of the change on novel pages, the" if finding.experiment == WITHHELD else "The"
        likely = f" {net} true difference is likely {span(effect)}." * (effect.low is not None)
        figure = f"{change(effect.value)} points" if direction(effect) else "We cannot tell"
        return figure, f"{lower[0].upper()}{lower[1:]}.{likely}"
    if model is None or model.gap.value is None:
        reason = "Too few pages have answers to score." if model else "No model was scored."
        return "We cannot tell", f"{reason} That does not mean that there is no effect."
    who = "Copying from training" if model.baseline else "The model"
    seen, new = (points(model.slices[name].score) for name in ("overlap", "novel"))
    sentence = f"{who} scores {seen} out of 100 on shared templates, and {new} on new ones. "
    if model.gap.low is None:
        return "We cannot tell", f"{sentence}The documents are too few to rule out chance."
    sentence += f"The true difference is likely {span(model.gap)}."
    figure = f"{change(model.gap.value)} points" if direction(model.gap) else "We cannot tell"
    return figure, sentence


def _chance(audit: Audit) -> tuple[str, str]:
    test = audit.permutation
    if test is None:
        return "We cannot tell", "Too few pages could be compared."
    dealt = f"Dealing the documents out at random gives about {percent(test.null_mean)}."
    if test.above_chance:
        return "More", f"{dealt} Something in how the split was made adds to that."
    lower = test.z is not None and test.z < -2
    figure = "Less" if lower else "Possibly" if test.p_value <= 0.05 else "About the same"
    if test.observed:
        dealt += " That is no all-clear: a random split leaks too."
    return figure, dealt


def _exposure(audit: Audit) -> str:
    assert audit.overlap is not None and audit.roles is not None
    overlap, (reference, target) = audit.overlap, _splits(audit)
    every = overlap.test_pages == len(audit.dataset.split_pages(audit.roles.target))
    share = percent(overlap.fraction) if overlap.novel_pages else "all"
    pages = f"{target} pages{' compared' * (not every)}"
    return f"{share} of the {pages} share {audit_text.what_is_shared(audit)} with {reference}"


def _splits(audit: Audit) -> tuple[str, str]:
    roles = audit.roles
    return (
        (split_word(roles.reference), split_word(roles.target)) if roles else ("training", "test")
    )


def _model(subject: Subject) -> ModelScores | None:
    return subject.evaluation.lead if subject.evaluation else None


def _deciding(subject: Subject) -> Finding | None:
    """A study speaks for the effect, unless the reader's own trained model has been scored."""
    model = _model(subject)
    return None if model and not model.baseline and model.gap.value is not None else subject.finding


def _retrained(finding: Finding) -> str:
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
