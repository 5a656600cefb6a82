"""Find and score the models of the open data set, for every screen that shows a score."""

import contextlib
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import streamlit as st

from templateleak_core._runtime.messages import InputError, Progress, silent
from templateleak_core.experiments.model_list import ModelEntry, ModelList
from templateleak_core.experiments.predictors import job_source, predictor_of
from templateleak_core.leakage.settings import Settings
from templateleak_core.scoring.evaluator import Evaluator
from templateleak_core.scoring.registry import DEFAULT_TASK, TASKS, main_task
from templateleak_core.scoring.result import Evaluation, ModelScores
from templateleak_core.scoring.sources import Source, file_source, prediction_files
from templateleak_core.scoring.task import Task
from templateleak_core.ui.dashboard import session, state
from templateleak_core.ui.dashboard.work import cancellable

_MANY_FILES = 1000


@dataclass(frozen=True)
class Scores:
    """The data set's models, by whether they are ready, and the evaluation of those that are."""

    evaluator: Evaluator
    settings: Settings
    model_list: ModelList
    task: Task
    """Models for any other task are left out."""
    sources: dict[ModelEntry, Source]
    """Models whose predictions are ready."""
    unfinished: list[ModelEntry]
    """Models whose job is running, or has stopped early."""
    problems: dict[ModelEntry, str]
    """Models that cannot be scored, with the reason."""
    evaluation: Evaluation | None = None

    def entry(self, name: str) -> ModelEntry:
        """Return the entry of the scored model with this name."""
        return next(entry for entry in self.sources if entry.name == name)

    def evaluate(self, progress: Progress, *, intervals: bool) -> Evaluation:
        inputs = self.settings, state.scoring(), list(self.sources.values())
        return self.evaluator.evaluate(*inputs, progress, intervals=intervals)


def score_models(settings: Settings | None = None) -> Scores | None:
    """Score every model that is ready, or return None if cancelled. Intervals may be pending.

    The settings are the sidebar's, unless others are given.
    """
    settings = settings or state.settings()
    return cancellable("scores", (settings, state.scoring()), partial(_score_models, settings))


def score_models_quietly(settings: Settings | None = None) -> Scores | None:
    """Like `score_models`, but an error gives None. The Evaluate screen reports it."""
    with contextlib.suppress(InputError):
        return score_models(settings)
    return None


def chosen_model(result: Evaluation) -> ModelScores:
    """Return the model that the user has picked, or else the one that the verdict is about."""
    return next((m for m in result.models if m.name == st.session_state.model), result.lead)


def picked_name(result: Evaluation | None) -> str | None:
    """Return the name of the model that the user has picked, if it has been scored."""
    name: str = st.session_state.model
    return name if result and any(model.name == name for model in result.models) else None


def finish_intervals(scores: Scores | None) -> None:
    """Compute the pending confidence intervals, then redraw the screen. Call it last."""
    if scores is None or (shown := scores.evaluation) is None or not shown.intervals_pending:
        return
    inputs = (shown.audit.settings, shown.scoring, tuple(scores.sources.values()))
    if cancellable("intervals", inputs, partial(scores.evaluate, intervals=True)):
        st.rerun()


def check_readable(path: Path) -> None:
    """Raise `InputError` unless the dashboard may read every file of these predictions."""
    access = state.access()
    for file in prediction_files(path):
        access.require(file, file.name)


def forget_folders() -> None:
    """Have large folders of predictions listed again."""
    st.session_state.pop("prediction_folders", None)


def _score_models(settings: Settings, progress: Progress) -> Scores:
    evaluator = session.current().evaluator
    assert evaluator is not None
    model_list, access = ModelList(evaluator.auditor.dataset, settings), state.access()
    sources: dict[ModelEntry, Source] = {}
    unfinished: dict[ModelEntry, Task] = {}
    problems: dict[ModelEntry, str] = {}
    for entry in model_list.entries():
        if entry.path and not entry.shipped and not access.allows(entry.path):
            continue
        if entry.job and entry.job.status().state != "done":
            unfinished[entry] = predictor_of(entry.job).task
            continue
        try:
            source = replace(_source(entry, model_list), name=entry.name, choices=entry.choices)
            evaluator.model(source, settings, progress)
            sources[entry] = source
        except InputError as error:
            problems[entry] = str(error)
    tasks = {source.task for source in sources.values()} | set(unfinished.values())
    task = _choose_task(model_list, tasks)
    scores = Scores(
        evaluator,
        settings,
        model_list,
        task,
        {entry: source for entry, source in sources.items() if source.task is task},
        [entry for entry in unfinished if unfinished[entry] is task],
        problems,
    )
    if not scores.sources:
        return scores
    # The fast scorer is too quick for a progress bar to be anything but a flicker.
    shown = silent if state.scoring().scorer == "fast" else progress
    return replace(scores, evaluation=scores.evaluate(shown, intervals=False))


def _choose_task(model_list: ModelList, in_use: set[Task]) -> Task:
    """Return the user's choice, else the task that all models share, else the main task."""
    if not any(task.applies_to(model_list.dataset) for task in TASKS if task is not DEFAULT_TASK):
        return DEFAULT_TASK
    if chosen := next((task for task in TASKS if task.key == st.session_state.metric), None):
        return chosen
    return in_use.pop() if len(in_use) == 1 else main_task(model_list.dataset)


def _source(entry: ModelEntry, model_list: ModelList) -> Source:
    if entry.job:
        return job_source(entry.job, model_list.dataset, model_list.split, entry.choices)
    assert entry.path is not None
    # A folder can hold a file for every page, so a large one is looked through once per visit.
    folders: dict[Path, Source] = st.session_state.setdefault("prediction_folders", {})
    if entry.path in folders:
        return folders[entry.path]
    if not entry.shipped:
        check_readable(entry.path)
    source = file_source(entry.name, entry.path, entry.choices)
    if len(prediction_files(entry.path)) > _MANY_FILES:
        folders[entry.path] = source
    return source
