"""The models that a split has: files that users added, jobs that were run, and the demo's."""

import json
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from templateleak_core._runtime.install import ASSETS
from templateleak_core._runtime.jobs import Job, has_jobs, jobs_about
from templateleak_core._runtime.messages import InputError, printable
from templateleak_core._runtime.workspace import execute, transaction
from templateleak_core.datasets.dataset import Dataset
from templateleak_core.datasets.demo.folder import is_demo
from templateleak_core.experiments.models import title_detection
from templateleak_core.experiments.models.pages import pages_digest
from templateleak_core.experiments.predictors import (
    baseline_job,
    baseline_jobs,
    is_baseline,
    predictor_of,
)
from templateleak_core.experiments.training import extraction_job as extraction
from templateleak_core.experiments.training.config import TrainingConfig
from templateleak_core.leakage.roles import choose_roles, scored_split
from templateleak_core.leakage.settings import Settings
from templateleak_core.scoring.predictions.raw import MappingChoices
from templateleak_core.scoring.sources import unique_name
from templateleak_core.scoring.task import Task

_DEMO_PREDICTIONS = {"YOLO large": "large.json.gz", "YOLO small": "small.json.gz"}


@dataclass(frozen=True)
class ModelEntry:
    """A model, whose predictions are at `path` or come from `job`."""

    key: str
    name: str
    path: Path | None = None
    job: Job | None = None
    shipped: bool = False
    """Whether it is one of the demo's models, which come with TemplateLeak."""
    choices: MappingChoices = field(default_factory=MappingChoices)

    @property
    def mapping_key(self) -> str:
        """The key of its saved mapping, which every run of the same job shares."""
        return self.job.work_name if self.job else self.key


class ModelList:
    """Lists, adds and removes the scored split's models, and starts the jobs that make them."""

    def __init__(self, dataset: Dataset, settings: Settings) -> None:
        self.dataset = dataset
        self.roles, _ = choose_roles(dataset, settings.reference, settings.target)
        self.split = scored_split(dataset, settings.reference, settings.target)
        self._saved = SavedPredictions(dataset.root, self.split)

    def entries(self) -> list[ModelEntry]:
        """List the models under distinct names, with baselines last. Jobs may be unfinished."""
        found = []
        if is_demo(self.dataset.root) and self.split == "test":
            found += [
                ModelEntry(file, name, ASSETS / "demo" / file, shipped=True)
                for name, file in _DEMO_PREDICTIONS.items()
            ]
        found += [ModelEntry(path, name, Path(path)) for path, name in self._saved.files().items()]
        found += [ModelEntry(job.folder.name, job.spec.title, job=job) for job in self._jobs()]
        mappings, entries = self._saved.mappings(), list[ModelEntry]()
        for entry in found:
            saved = mappings.get(entry.mapping_key, {})
            choices = MappingChoices(saved.get("pages"), tuple(saved.get("classes", {}).items()))
            # The metrics' baselines are never shown together, so they may share a name.
            rivals = [other for other in entries if not (other.job and is_baseline(other.job))]
            name = unique_name(entry.name, [other.name for other in rivals])
            entries.append(replace(entry, name=name, choices=choices))
        return entries

    def add(self, path: Path, name: str) -> str:
        """Add a file or folder of predictions, and return the model's key."""
        self._saved.add(key := str(path.absolute()), name)
        return key

    def name_of(self, key: str) -> str:
        return next((entry.name for entry in self.entries() if entry.key == key), "")

    def set_choices(self, entry: ModelEntry, choices: MappingChoices) -> None:
        saved = {"pages": choices.pages, "classes": dict(choices.classes)}
        self._saved.set_mapping(entry.mapping_key, saved)

    def remove(self, entry: ModelEntry) -> None:
        if entry.job:
            entry.job.remove()
        else:
            self._saved.remove(entry.key)

    def run_baseline(self, task: Task) -> None:
        assert self.roles is not None
        baseline_job(self.dataset, self.roles, task).start()

    def train(self, config: TrainingConfig, seed: int) -> None:
        if self.roles is None:
            raise InputError("Training needs two splits: one to train on and one to score.")
        runs = extraction.training_runs(self.dataset, self.roles, config.recipe.splits, seed)
        extraction.extraction_job(self.dataset, self.split, config, runs).start()

    def find_titles(self, preset: str | None) -> None:
        reference = self.roles.reference if self.roles else None
        title_detection.titles_job(self.dataset, reference, self.split, preset).start()

    def run_again(self, job: Job) -> None:
        predictor_of(job).run_again(job, self.dataset, self.split).start()

    def baselines(self) -> list[Job]:
        return baseline_jobs(self.dataset, self.roles) if self.roles else []

    def _jobs(self) -> list[Job]:
        if not has_jobs():
            return []
        jobs = jobs_about(pages_digest(self.dataset, self.split))
        return [job for job in jobs if not is_baseline(job)] + self.baselines()


class SavedPredictions:
    """The prediction files that users have added to a split, and the mappings that they set.

    They are saved in the workspace by the data set's folder, so they outlive changes to its files.
    """

    def __init__(self, root: Path, split: str) -> None:
        self._scope = printable(str(root)), split

    def files(self) -> dict[str, str]:
        """Return each path with its model's name, oldest first."""
        query = "SELECT path, name FROM predictions WHERE root = ? AND split = ? ORDER BY rowid"
        return dict(execute(query, *self._scope))

    def add(self, path: str, name: str) -> None:
        """Add a file. A path that is there already keeps its place, and takes the new name."""
        insert = "INSERT INTO predictions VALUES (?, ?, ?, ?)"
        rename = "ON CONFLICT (root, split, path) DO UPDATE SET name = excluded.name"
        execute(f"{insert} {rename}", *self._scope, path, name)

    def remove(self, model: str) -> None:
        """Forget a model's file and its mapping. The file itself is left alone."""
        with transaction() as database:
            for table, column in (("predictions", "path"), ("mappings", "model")):
                database.execute(
                    f"DELETE FROM {table} WHERE root = ? AND split = ? AND {column} = ?",
                    (*self._scope, model),
                )

    def mappings(self) -> dict[str, Any]:
        query = "SELECT model, choices FROM mappings WHERE root = ? AND split = ?"
        return {model: json.loads(text) for model, text in execute(query, *self._scope)}

    def set_mapping(self, model: str, choices: dict[str, Any]) -> None:
        insert = "INSERT OR REPLACE INTO mappings VALUES (?, ?, ?, ?)"
        execute(insert, *self._scope, model, json.dumps(choices))
