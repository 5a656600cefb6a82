"""Everything that a report is about, worked out before a word of it is written."""

from dataclasses import dataclass, replace

import msgspec
import pandas as pd

from templateleak_core.auditing.auditor import Auditor
from templateleak_core.auditing.result import Audit, Outcome
from templateleak_core.auditing.sensitivity import tau_curve
from templateleak_core.errors import InputError
from templateleak_core.phrases import counted
from templateleak_core.progress import Progress
from templateleak_core.review.frame import build_frame
from templateleak_core.review.known_groups import KnownGroups, score_signals
from templateleak_core.review.labels import saved_labels
from templateleak_core.review.queue import Review
from templateleak_core.scoring.result import Evaluation, ModelScores
from templateleak_core.settings import Settings
from templateleak_core.study.design import grouping_of
from templateleak_core.study.job import findings_of, study_jobs
from templateleak_core.study.result import Finding
from templateleak_core.views import study_wording
from templateleak_core.workspace import database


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
        return study_wording.leading(scored) if scored else None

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
        labelled = database.exists() and len(saved_labels(audit.dataset))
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


def anonymous(result: Evaluation) -> Evaluation:
    """Models are named after their files, and their warnings quote pages."""
    names = {
        model.name: "Lookup baseline" if model.baseline else f"Model {number}"
        for number, model in enumerate(result.models, 1)
    }
    return replace(
        result,
        models=tuple(_renamed(model, names[model.name]) for model in result.models),
        scale_pair=tuple(names[name] for name in result.scale_pair),
    )


def _renamed(model: ModelScores, name: str) -> ModelScores:
    quoting = model.scored.predictions.warnings
    told = [f"{counted(len(quoting), 'warning')} about its predictions, left out for privacy."]
    own = [warning for warning in model.warnings if warning not in quoting]
    return replace(model, name=name, warnings=(*told * bool(quoting), *own))
