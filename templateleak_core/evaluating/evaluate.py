"""Evaluate files of predictions, and the lookup baseline, in one call."""

import os
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from templateleak_core.auditing.auditor import Auditor
from templateleak_core.auditing.options import make_settings
from templateleak_core.auditing.roles import choose_roles
from templateleak_core.dataset import Dataset
from templateleak_core.errors import InputError
from templateleak_core.evaluating.runs import (
    JOB_METRICS,
    baseline_job,
    baseline_jobs,
    is_stale,
    job_source,
)
from templateleak_core.execution.executor import scheduled_on
from templateleak_core.extraction.task import find_task, is_for_titles
from templateleak_core.formats.registry import has_pictures
from templateleak_core.loading.load import Location
from templateleak_core.metric import F1, MAP, METRICS, Metric
from templateleak_core.models.lookup import TITLE
from templateleak_core.predictions.files import model_names, unused
from templateleak_core.predictions.mapping import Choices
from templateleak_core.predictions.source import Source, file_source
from templateleak_core.progress import Progress, silent
from templateleak_core.scoring.evaluator import Evaluator
from templateleak_core.scoring.result import Evaluation
from templateleak_core.settings import (
    DEFAULT_MAX_DETS,
    DEFAULT_PERMUTATIONS,
    Scoring,
    Settings,
)


def evaluate(
    dataset: Dataset,
    predictions: Location | Sequence[Location] | Mapping[str, Location] = (),
    *,
    lookup: bool = False,
    metric: str | None = None,
    max_dets: int = DEFAULT_MAX_DETS,
    scale_gap: float | None = None,
    scorer: str = "fast",
    unseen_share: float | None = None,
    match_pages: str | None = None,
    class_map: Mapping[str, str | None] | Mapping[int, str | None] | None = None,
    signal: str | None = None,
    tau: float | None = None,
    bins: int | None = None,
    method: str | None = None,
    verify: bool | None = None,
    field: str | None = None,
    linkage: str = "single",
    sweep: Sequence[float] | None = None,
    permutations: int = DEFAULT_PERMUTATIONS,
    seed: int = 0,
    reference: str | None = None,
    target: str | None = None,
    corrections: bool = True,
    cache: bool = True,
    scheduler: str | None = None,
) -> Evaluation:
    """Score each model on the target split's slices, with intervals for the gap and the inflation.

    `predictions` is a file or a folder, a list of them, or a mapping from models' names to them.
    The options are those of `templateleak evaluate`. Raises `InputError` for bad input.
    """
    if not isinstance(dataset, Dataset):
        raise InputError("evaluate takes a Dataset: call evaluate(load(path), predictions).")
    settings = make_settings(
        dataset,
        signal=signal,
        tau=tau,
        field=field,
        linkage=linkage,
        bins=bins,
        method=method,
        verify=verify,
        sweep=sweep,
        permutations=permutations,
        seed=seed,
        reference=reference,
        target=target,
        corrections=corrections,
    )
    scoring = Scoring(max_dets, scorer, scale_gap, unseen_share, metric=metric)
    choices = Choices(match_pages, tuple((str(k), v) for k, v in (class_map or {}).items()))
    sources = file_sources(predictions, choices, metric)
    auditor = Auditor(dataset, cache=cache)
    with scheduled_on(scheduler):
        return evaluate_sources(auditor, settings, scoring, sources, lookup=lookup, cache=cache)


def file_sources(
    predictions: Location | Sequence[Location] | Mapping[str, Location],
    choices: Choices,
    metric: str | None,
) -> list[Source]:
    names: list[str] = []
    if isinstance(predictions, Mapping):
        names, predictions = list(map(str, predictions)), list(predictions.values())
    paths = [predictions] if isinstance(predictions, str | os.PathLike) else list(predictions)
    if not all(isinstance(path, str | os.PathLike) for path in paths):
        raise InputError("Predictions are given as paths to files or folders.")
    names = names or model_names(paths)
    stated = METRICS[metric] if metric else None
    sources = [file_source(n, path, choices, stated) for n, path in zip(names, paths, strict=True)]
    if len(kinds := {source.metric.model: source.name for source in sources}) > 1:
        raise InputError(
            f"{kinds[MAP.model]} holds a detector's boxes and {kinds[F1.model]} an extractor's "
            "answers, which take different scores. Evaluate them apart."
        )
    return sources


def evaluate_sources(
    auditor: Auditor,
    settings: Settings,
    scoring: Scoring,
    sources: list[Source],
    *,
    lookup: bool,
    cache: bool,
    progress: Progress = silent,
) -> Evaluation:
    if not sources and not lookup:
        raise InputError(
            "There is nothing to score. Give predictions, or ask for the lookup baseline."
        )
    evaluator, dataset = Evaluator(auditor), auditor.dataset
    for source in sources:  # A bad file should fail before the baseline's work, not after it.
        evaluator.model(source, settings, progress)
    with tempfile.TemporaryDirectory() as scratch:
        if lookup:
            metric = sources[0].metric if sources else _baseline_metric(dataset, scoring)
            baseline = _baseline(
                dataset, settings, metric, None if cache else Path(scratch), progress
            )
            name = unused(TITLE, [source.name for source in sources])
            sources = [*sources, replace(baseline, name=name)]
        return evaluator.evaluate(settings, scoring, sources, progress)


def _baseline_metric(dataset: Dataset, scoring: Scoring) -> Metric:
    """With no predictions to go by: boxes are copied wherever there are pictures to compare."""
    if scoring.metric:
        return METRICS[scoring.metric]
    boxed = has_pictures(dataset) and not is_for_titles(dataset)
    return F1 if find_task(dataset) and not boxed else MAP


def _baseline(
    dataset: Dataset, settings: Settings, metric: Metric, parent: Path | None, progress: Progress
) -> Source:
    roles, _ = choose_roles(dataset, settings.reference, settings.target)
    if roles is None:
        raise InputError("The lookup baseline needs two splits: one to copy from and one to score.")
    for job in [] if parent else baseline_jobs(dataset, roles):
        status, fits = job.status(), JOB_METRICS[job.spec.kind] is metric
        whole = fits and status.state == "done" and not status.warnings
        if whole and not is_stale(job, dataset, roles.target):
            break
    else:
        job = baseline_job(dataset, roles, metric, parent)
        job.finish(lambda status: progress(status.step, status.fraction))
    return job_source(job, dataset, roles.target, Choices())
