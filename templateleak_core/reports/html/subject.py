"""Collect the results that a report is about, so that writing it takes no more slow work."""

from dataclasses import dataclass, replace

import msgspec
import pandas as pd

from templateleak_core._runtime import workspace
from templateleak_core._runtime.messages import InputError, Progress
from templateleak_core.experiments.study.design import describe_grouping
from templateleak_core.experiments.study.job import findings_of, study_jobs
from templateleak_core.experiments.study.result import Finding
from templateleak_core.leakage.auditor import Auditor
from templateleak_core.leakage.result import Audit, Outcome
from templateleak_core.leakage.review.known_groups import KnownGroups, score_signals
from templateleak_core.leakage.review.labels import saved_labels
from templateleak_core.leakage.review.queue import Review
from templateleak_core.leakage.review.sampling import build_frame
from templateleak_core.leakage.sensitivity import tau_curve
from templateleak_core.leakage.settings import Settings
from templateleak_core.reports.sentences import study_text
from templateleak_core.scoring.result import Evaluation, ModelScores, anonymous


@dataclass(frozen=True, eq=False)
class Subject:
    audit: Audit
    evaluation: Evaluation | None
    curve: list[Outcome]
    """The audit's figures across τ, for the chart. The first page does without them."""
    review: Review | None
    groups: KnownGroups | None
    group_scores: pd.DataFrame | None
    label_error: str
    """Why the saved review labels could not be read, or "" if they could."""
    findings: list[Finding]
    """The results of the retraining studies that have been run on this data set."""
    picked: int | None = None
    """The model that the user asked the report to be about, as an index into the evaluation's."""
    private: bool = False

    @property
    def model(self) -> ModelScores | None:
        """The model that the report is about: the one picked, or else that of the verdict."""
        if self.evaluation is None:
            return None
        return self.evaluation.lead if self.picked is None else self.evaluation.models[self.picked]

    @property
    def lead_finding(self) -> Finding | None:
        """The finding for the first page. Its study must have grouped pages as this audit does."""
        alike = [f for f in self.findings if f.grouping == describe_grouping(self.audit)]
        scored = [f for f in alike if f.effect.value is not None and f.has_learnt]
        return study_text.lead_finding(scored) if scored else None

    def made_private(self) -> "Subject":
        error = self.label_error and "The saved labels could not be read."
        evaluation = self.evaluation and anonymous(self.evaluation)
        names = list(dict.fromkeys(f.model for f in self.findings))
        findings = [
            msgspec.structs.replace(f, model=f"Retrained model {names.index(f.model) + 1}")
            for f in self.findings
        ]
        return replace(
            self, private=True, label_error=error, evaluation=evaluation, findings=findings
        )


def gather_first_page(
    auditor: Auditor, result: Audit | Evaluation, model: str | None, progress: Progress
) -> Subject:
    """Collect what the first page needs, but for the templates' names. `model` is a name."""
    audit, evaluation = (result.audit, result) if isinstance(result, Evaluation) else (result, None)
    if model is not None and evaluation is None:
        raise InputError(f"The report cannot be about {model}, since no model was scored.")
    picked = None
    if evaluation and model is not None:
        picked = evaluation.models.index(evaluation.named(model))
    review, label_error = None, ""
    try:
        labelled = workspace.exists() and len(saved_labels(audit.dataset))
    except InputError as error:
        labelled, label_error = False, str(error)
    if labelled and (frame := build_frame(auditor, audit.settings, progress)):
        review = Review.read(frame)
    jobs = study_jobs(audit.dataset, audit.roles) if audit.roles else []
    findings = list(findings_of(jobs).values())
    return Subject(audit, evaluation, [], review, None, None, label_error, findings, picked)


def gather(
    auditor: Auditor,
    result: Audit | Evaluation,
    groups: KnownGroups | None,
    model: str | None,
    progress: Progress,
) -> Subject:
    subject = gather_first_page(auditor, result, model, progress)
    audit, scores = subject.audit, None
    if groups:
        grouping_only = Settings(audit.settings.grouping, 1.0, ())
        scores = score_signals(auditor, grouping_only, [audit.signal], groups, progress)
    audit.templates.prepare(progress)
    curve = tau_curve(auditor, audit, progress)
    return replace(subject, curve=curve, groups=groups, group_scores=scores)
