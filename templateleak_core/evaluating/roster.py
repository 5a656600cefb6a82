"""The models that a split has: files that were added, jobs that were run, and the demo's own."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from templateleak_core.app_files import ASSETS
from templateleak_core.auditing.roles import choose_roles, scored_split
from templateleak_core.dataset import Dataset
from templateleak_core.demo.folder import is_demo
from templateleak_core.errors import InputError
from templateleak_core.evaluating.runs import JOB_METRICS, baseline_job, baseline_jobs, is_baseline
from templateleak_core.jobs.job import Job, jobs_about
from templateleak_core.metric import Metric
from templateleak_core.models import detection, title_detection
from templateleak_core.models.pages import pages_digest
from templateleak_core.predictions.files import unused
from templateleak_core.predictions.mapping import Choices
from templateleak_core.settings import Settings
from templateleak_core.training import extraction_job as extraction
from templateleak_core.training.bench import learner_of
from templateleak_core.training.learner import Learner
from templateleak_core.workspace.attachments import Attachments

DEMO_PREDICTIONS = {"YOLO large": "large.json.gz", "YOLO small": "small.json.gz"}


@dataclass(frozen=True)
class Entry:
    """A model, whose predictions are at `path` or come from `job`."""

    key: str
    name: str
    path: Path | None = None
    job: Job | None = None
    shipped: bool = False
    choices: Choices = field(default_factory=Choices)

    @property
    def mapping_key(self) -> str:
        """Runs of the same work share a mapping."""
        return self.job.work if self.job else self.key


class Roster:
    def __init__(self, dataset: Dataset, settings: Settings) -> None:
        self.dataset = dataset
        self.roles, _ = choose_roles(dataset, settings.reference, settings.target)
        self.split = scored_split(dataset, settings.reference, settings.target)
        self._saved = Attachments(dataset.root, self.split)

    def entries(self) -> list[Entry]:
        """Each with a name of its own, and the baseline last. Jobs may be unfinished."""
        found = []
        if is_demo(self.dataset.root) and self.split == "test":
            found += [
                Entry(file, name, ASSETS / "demo" / file, shipped=True)
                for name, file in DEMO_PREDICTIONS.items()
            ]
        found += [Entry(path, name, Path(path)) for path, name in self._saved.files().items()]
        found += [Entry(job.folder.name, job.spec.title, job=job) for job in self._jobs()]
        mappings, entries = self._saved.mappings(), list[Entry]()
        for entry in found:
            saved = mappings.get(entry.mapping_key, {})
            choices = Choices(saved.get("pages"), tuple(saved.get("classes", {}).items()))
            # Each metric has a baseline of its own, and they are never shown together.
            rivals = [other for other in entries if not (other.job and is_baseline(other.job))]
            name = unused(entry.name, [other.name for other in rivals])
            entries.append(replace(entry, name=name, choices=choices))
        return entries

    def add(self, path: Path, name: str) -> str:
        """Returns the model's key."""
        self._saved.add(key := str(path.absolute()), name)
        return key

    def name_of(self, key: str) -> str:
        return next((entry.name for entry in self.entries() if entry.key == key), "")

    def set_choices(self, entry: Entry, choices: Choices) -> None:
        saved = {"pages": choices.pages, "classes": dict(choices.classes)}
        self._saved.set_mapping(entry.mapping_key, saved)

    def remove(self, entry: Entry) -> None:
        if entry.job:
            entry.job.remove()
        else:
            self._saved.remove(entry.key)

    def run_baseline(self, metric: Metric) -> None:
        assert self.roles is not None
        baseline_job(self.dataset, self.roles, metric).start()

    def train(self, learner: Learner, seed: int) -> None:
        if self.roles is None:
            raise InputError("Training needs two splits: one to train on and one to score.")
        runs = extraction.training_runs(self.dataset, self.roles, learner.recipe.splits, seed)
        extraction.extraction_job(self.dataset, self.split, learner, runs).start()

    def find_titles(self, preset: str | None) -> None:
        reference = self.roles.reference if self.roles else None
        title_detection.titles_job(self.dataset, reference, self.split, preset).start()

    def run_again(self, job: Job) -> None:
        if is_baseline(job):
            self.run_baseline(JOB_METRICS[job.spec.kind])
        elif job.spec.kind == extraction.KIND:
            runs = extraction.runs_of(job)
            extraction.extraction_job(self.dataset, self.split, learner_of(job), runs).start()
        elif job.spec.kind == title_detection.KIND:
            title_detection.run_again(job, self.dataset, self.split).start()
        else:
            detection.run_again(job, self.dataset, self.split).start()

    def baselines(self) -> list[Job]:
        return baseline_jobs(self.dataset, self.roles) if self.roles else []

    def _jobs(self) -> list[Job]:
        jobs = jobs_about(pages_digest(self.dataset, self.split))
        return [job for job in jobs if not is_baseline(job)] + self.baselines()
