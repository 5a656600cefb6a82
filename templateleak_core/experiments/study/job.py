"""The job that runs one experiment for one model, and how to find a data set's finished ones."""

import contextlib
from collections.abc import Sequence
from dataclasses import replace

import msgspec

from templateleak_core._runtime.cache import key
from templateleak_core._runtime.files import last_change
from templateleak_core._runtime.jobs import Job, Reporter, Spec, has_jobs, jobs_about
from templateleak_core._runtime.messages import InputError
from templateleak_core.datasets.dataset import Dataset, Origin
from templateleak_core.datasets.loading.fingerprint import fingerprint
from templateleak_core.experiments.models.pages import pages_digest
from templateleak_core.experiments.study.design import Design
from templateleak_core.experiments.study.result import Finding
from templateleak_core.experiments.study.scorer import StudyScorer
from templateleak_core.experiments.training.config import TrainingConfig
from templateleak_core.experiments.training.examples import count_alignments, example
from templateleak_core.experiments.training.runs import Run, save_run, saved_runs
from templateleak_core.experiments.training.session import (
    TrainingSession,
    job_options,
    turn_to_train,
)
from templateleak_core.leakage.roles import SplitRoles
from templateleak_core.scoring.extraction.schema import FIELDS, schema_of
from templateleak_core.scoring.sources import unique_name

KIND = "study"


def study_job(dataset: Dataset, design: Design, config: TrainingConfig, cache: bool = True) -> Job:
    """Return the job for this study. A finished one is reused, and never trained again."""
    config.check(dataset)
    if (job := _existing_job(dataset, design, config)) and job.status().state == "done":
        return job
    subject, inputs = _subject(dataset, design.roles), _inputs(dataset, design, config)
    spec = Spec(KIND, config.title, subject, inputs, job_options(dataset, config, cache))
    return Job.create(spec, {"design.json": design})


def runs_left(dataset: Dataset, designs: Sequence[Design], config: TrainingConfig) -> list[Run]:
    left = []
    for design in designs:
        finished = saved_runs(job) if (job := _existing_job(dataset, design, config)) else {}
        left += [run for run in design.runs if run.name not in finished]
    return left


def study_jobs(dataset: Dataset, roles: SplitRoles) -> list[Job]:
    """Return the study jobs for the data set's current content, oldest first.

    Another release may read the same files a little differently, so a study also counts if they
    have not been touched since it began.
    """
    if not has_jobs(KIND) or not (jobs := jobs_about(_subject(dataset, roles))):
        return []
    content, origin = fingerprint(dataset), dataset.origin
    paths = [dataset.root / file for file in origin.files] + [*filter(None, [origin.splits])]
    touched = last_change(paths)

    def fits(spec: Spec) -> bool:
        same_options = msgspec.convert(spec.options["origin"], Origin) == replace(origin, files=())
        return spec.inputs["content"] == content or (same_options and touched < spec.created)

    return [job for job in jobs if fits(job.spec)]


def findings_of(jobs: Sequence[Job]) -> dict[Job, Finding]:
    """Read the finished jobs' findings. A model trained in several ways gets a name for each."""
    found, names = dict[Job, Finding](), dict[tuple[object, ...], str]()
    for job in jobs:
        if job.status().state == "done":
            with contextlib.suppress(InputError):
                finding = job.result(Finding)
                way = job.spec.inputs["learner"], finding.grouping, finding.seed
                taken = [f.model for f in found.values() if f.experiment == finding.experiment]
                name = names.setdefault(way, unique_name(finding.model, list(names.values())))
                found[job] = msgspec.structs.replace(finding, model=unique_name(name, taken))
    return found


def work(job: Job, reporter: Reporter) -> None:
    design = job.record("design.json", Design)
    with turn_to_train(reporter):
        session = TrainingSession.of(job, reporter)
        for run, fit in session.train_runs(design.runs, set(saved_runs(job))):
            save_run(job, run.name, fit, session.trainer.predict(run.test))
    reporter.step("Working out the interval")
    dataset, config, saved = session.dataset, session.config, saved_runs(job)
    scorer = StudyScorer(dataset, design, config.task, {k: raw for k, (_, raw) in saved.items()})
    aligned = None
    if config.encoder and (schema := schema_of(dataset)).kind == FIELDS:
        schema.read_ahead(range(len(dataset)))
        aligned = count_alignments(example(schema, page) for page in range(len(dataset)))
    finding = Finding(
        experiment=design.experiment,
        model=config.title,
        metric_key=config.task.key,
        recipe=config.recipe,
        grouping=design.grouping,
        seed=design.seed,
        device=session.trainer.device,
        effect=scorer.effect(),
        runs=[scorer.run_score(run, saved[run.name][0]) for run in design.runs],
        draws=scorer.draw_scores(),
        aligned=aligned,
        warnings=[*design.warnings, *session.trainer.warnings()],
    )
    if not finding.has_learnt:
        finding.warnings.append(
            f"{config.title} learnt next to nothing in at least one run, so its figures say "
            "nothing of templates. Train it for more epochs, or at another learning rate."
        )
    job.save_result(finding)


def _subject(dataset: Dataset, roles: SplitRoles) -> str:
    digests = [pages_digest(dataset, split) for split in (roles.reference, roles.target)]
    return f"{KIND}-{key(digests)}"


def _inputs(dataset: Dataset, design: Design, config: TrainingConfig) -> dict[str, object]:
    return {
        "content": fingerprint(dataset),
        "images": len(dataset.images),
        "experiment": design.experiment,
        "runs": key(msgspec.to_builtins([design.runs, design.draws, design.groups])),
        "learner": key(config.identity()),
    }


def _existing_job(dataset: Dataset, design: Design, config: TrainingConfig) -> Job | None:
    inputs = _inputs(dataset, design, config)
    return next((j for j in study_jobs(dataset, design.roles) if j.spec.inputs == inputs), None)
