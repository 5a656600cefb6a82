"""Everything that a report is about, worked out before a word of it is written."""

from dataclasses import dataclass, replace

import msgspec
import pandas as pd

from templateleak_core._runtime import workspace
from templateleak_core._runtime.errors import InputError
from templateleak_core._runtime.progress import Progress
from templateleak_core.experiments.study.design import grouping_of
from templateleak_core.experiments.study.job import findings_of, study_jobs
from templateleak_core.experiments.study.result import Finding
from templateleak_core.leakage.auditor import Auditor
from templateleak_core.leakage.result import Audit, Outcome
from templateleak_core.leakage.review.frame import build_frame
from templateleak_core.leakage.review.known_groups import KnownGroups, score_signals
from templateleak_core.leakage.review.labels import saved_labels
from templateleak_core.leakage.review.queue import Review
from templateleak_core.leakage.sensitivity import tau_curve
from templateleak_core.leakage.settings import Settings
from templateleak_core.reports.privacy import anonymous
from templateleak_core.reports.sentences import study_text
from templateleak_core.scoring.result import Evaluation


@dataclass(frozen=True, eq=False)
class Subject:
    audit: Audit
    evaluation: Evaluation | None
    curve: list[Outcome]
    review: Review | None
    groups: KnownGroups | None
    group_scores: pd.DataFrame | None
    problem: str
    """Why saved labels could not be read."""
    findings: list[Finding]
    """Of the retraining studies that have been run on this data set."""
    private: bool = False

    @property
    def finding(self) -> Finding | None:
        """The one for the first page, which must have grouped the pages as this audit does."""
        alike = [own for own in self.findings if own.grouping == grouping_of(self.audit)]
        scored = [own for own in alike if own.effect.value is not None and own.has_learnt]
        return study_text.leading(scored) if scored else None

    def made_private(self) -> "Subject":
        problem = self.problem and "The saved labels could not be read."
        evaluation = self.evaluation and anonymous(self.evaluation)
        names = list(dict.fromkeys(own.model for own in self.findings))
        findings = [
            msgspec.structs.replace(own, model=f"Retrained model {names.index(own.model) + 1}")
            for own in self.findings
        ]
        return replace(
            self, private=True, problem=problem, evaluation=evaluation, findings=findings
        )


def gather(
    auditor: Auditor, result: Audit | Evaluation, groups: KnownGroups | None, progress: Progress
) -> Subject:
    audit, evaluation = (result.audit, result) if isinstance(result, Evaluation) else (result, None)
    review, problem, scores = None, "", None
    try:
        labelled = workspace.exists() and len(saved_labels(audit.dataset))
    except InputError as error:
        labelled, problem = False, str(error)
    if labelled and (frame := build_frame(auditor, audit.settings, progress)):
        review = Review.read(frame)
    if groups:
        plain = Settings(audit.settings.grouping, 1.0, ())
        scores = score_signals(auditor, plain, [audit.signal], groups, progress)
    curve = tau_curve(auditor, audit, progress)
    jobs = study_jobs(audit.dataset, audit.roles) if audit.roles else []
    findings = list(findings_of(jobs).values())
    return Subject(audit, evaluation, curve, review, groups, scores, problem, findings)
