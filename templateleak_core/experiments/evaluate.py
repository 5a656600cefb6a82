"""Evaluate predictions in files or in memory, and the lookup baseline, in one call."""

import os
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

from templateleak_core._runtime.messages import InputError, Progress, silent
from templateleak_core._runtime.pool.executor import scheduled_on
from templateleak_core.datasets.dataset import Dataset
from templateleak_core.datasets.loading.in_memory import is_table
from templateleak_core.datasets.loading.load import Location
from templateleak_core.experiments.models.predictor import BASELINE_TITLE
from templateleak_core.experiments.predictors import (
    BASELINES,
    baseline_job,
    baseline_jobs,
    is_stale,
    job_source,
    predictor_of,
)
from templateleak_core.leakage.auditor import Auditor
from templateleak_core.leakage.given_values import PerPage
from templateleak_core.leakage.options import dataset_and_settings, documents_audit_options
from templateleak_core.leakage.roles import choose_roles
from templateleak_core.leakage.settings import DEFAULT_PERMUTATIONS, Settings
from templateleak_core.scoring.evaluator import Evaluator
from templateleak_core.scoring.in_memory import Records, is_records, memory_source
from templateleak_core.scoring.predictions.raw import MappingChoices
from templateleak_core.scoring.registry import DEFAULT_TASK, main_task, task_named
from templateleak_core.scoring.result import Evaluation
from templateleak_core.scoring.settings import DEFAULT_MAX_DETS, Scoring
from templateleak_core.scoring.sources import Source, file_source, model_names, unique_name
from templateleak_core.scoring.task import Task

Model: TypeAlias = Location | Records
Predictions: TypeAlias = Model | Sequence[Model] | Mapping[str, Model]


@documents_audit_options
def evaluate(
    dataset: Dataset,
    predictions: Predictions = (),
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
    embeddings: PerPage | None = None,
    templates: PerPage | None = None,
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
    """Score models on the overlap pages and on the novel pages, with an interval for the gap.

    Parameters
    ----------
    dataset : Dataset
        What `load` returns.
    predictions : path, list of dicts, table, or a list or a dict of those by name, optional
        A file or folder for each model: COCO results, ultralytics' JSON or YOLO text files for a
        detector; JSON Lines, or files in the data set's format, for an extractor. In memory, a
        model is a list of COCO result dicts, a list with a dict for each page, or a DataFrame of
        either.
    lookup : bool, default False
        Also score the lookup baseline, which copies the labels of the most similar training page.
    metric : {"map", "f1"}, optional
        The score: mAP for boxes, or F1 for extraction. By default the predictions show which.
    max_dets : int, default 100
        For mAP: the number of detections that count, per page and class.
    scale_gap : float, optional
        What a larger model gains, from 0 to 1, for the verdict. By default, that of the first two.
    scorer : {"fast", "pycocotools"}, default "fast"
        For mAP: which implementation scores the slices. Both give the same figures.
    unseen_share : float, optional
        Also give the score that is expected if this fraction of pages has a new template.
    match_pages : {"id", "name", "stem"}, optional
        How predictions name their pages. The default is whichever matches the most.
    class_map : dict, optional
        The data set's class for a predicted id or name, or None to leave that class out.
    %(audit)s
    %(test)s

    Returns
    -------
    Evaluation
        `table()` has each model's score, from 0 to 1, on each slice, and `models` has the gaps.

    Raises
    ------
    InputError
        If an option is invalid, or predictions cannot be read or match no page.

    Examples
    --------
    >>> from templateleak_core import evaluate, load
    >>> scores = evaluate(load("invoices"), {"my model": "results.json"})
    >>> model = scores.models[0]
    >>> model.slices["overlap"].score, model.slices["novel"].score, model.gap.value
    (1.0, 0.0, 1.0)
    """
    if not isinstance(dataset, Dataset):
        raise InputError("evaluate takes a Dataset: call evaluate(load(path), predictions).")
    dataset, settings = dataset_and_settings(dataset, locals())
    scoring = Scoring(max_dets, scorer, scale_gap, unseen_share)
    task = None if metric is None else task_named(metric)
    choices = MappingChoices(match_pages, tuple((str(k), v) for k, v in (class_map or {}).items()))
    sources = file_sources(predictions, choices, task)
    auditor = Auditor(dataset, cache=cache)
    with scheduled_on(scheduler):
        return evaluate_sources(
            auditor, settings, scoring, sources, task, lookup=lookup, cache=cache
        )


def file_sources(
    predictions: Predictions,
    choices: MappingChoices,
    task: Task | None,
) -> list[Source]:
    sources = [
        (memory_source if is_records(model) else file_source)(name, model, choices, task)
        for name, model in _by_name(predictions)
    ]
    if other := next((source for source in sources if source.task is not sources[0].task), None):
        raise InputError(
            f"{sources[0].name} holds {sources[0].task.output} and {other.name} "
            f"{other.task.output}, which have different metrics. Evaluate them separately."
        )
    return sources


def _by_name(predictions: Predictions) -> list[tuple[str, Any]]:
    """Return each model's name, with its path or its records."""
    models: list[Any] = [predictions]
    if isinstance(predictions, Mapping):
        models = list(predictions.values())
    elif isinstance(predictions, Iterable) and not (_is_path(predictions) or is_table(predictions)):
        items = list(predictions)
        models = [items] if items and is_records(items) else items
    if not all(_is_path(model) or is_records(model) for model in models):
        raise InputError(
            "Predictions are given as paths to files or folders, lists of dicts, or tables."
        )
    if isinstance(predictions, Mapping):
        return list(zip(map(str, predictions), models, strict=True))
    of_files, names = iter(model_names(list(filter(_is_path, models)))), list[str]()
    for model in models:
        names.append(unique_name(next(of_files) if _is_path(model) else "model", names))
    return list(zip(names, models, strict=True))


def _is_path(value: object) -> bool:
    return isinstance(value, str | os.PathLike)


def evaluate_sources(
    auditor: Auditor,
    settings: Settings,
    scoring: Scoring,
    sources: list[Source],
    task: Task | None,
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
            kinds = sorted(BASELINES.values(), key=lambda kind: kind.task is not main_task(dataset))
            suited = (kind.task for kind in kinds if kind.suits(dataset))
            task = sources[0].task if sources else task or next(suited, DEFAULT_TASK)
            parent = None if cache else Path(scratch)
            baseline = _baseline_source(dataset, settings, task, parent, progress)
            name = unique_name(BASELINE_TITLE, [source.name for source in sources])
            sources = [*sources, replace(baseline, name=name)]
        return evaluator.evaluate(settings, scoring, sources, progress)


def _baseline_source(
    dataset: Dataset, settings: Settings, task: Task, parent: Path | None, progress: Progress
) -> Source:
    """Reuse a finished baseline job, or run one. With a `parent` folder, always run it there."""
    roles, _ = choose_roles(dataset, settings.reference, settings.target)
    if roles is None:
        raise InputError("The lookup baseline needs two splits: one to copy from and one to score.")
    for job in [] if parent else baseline_jobs(dataset, roles):
        status, fits = job.status(), predictor_of(job).task is task
        complete = fits and status.state == "done" and not status.warnings
        if complete and not is_stale(job, dataset, roles.target):
            break
    else:
        job = baseline_job(dataset, roles, task, parent)
        job.finish(lambda status: progress(status.step, status.fraction))
    return job_source(job, dataset, roles.target, MappingChoices())
