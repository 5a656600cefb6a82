"""Fine-tune a token classifier, with a checkpoint after every epoch."""

import pickle
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from templateleak_core._runtime.files import atomic_write
from templateleak_core._runtime.messages import InputError, counted
from templateleak_core.datasets.dataset import Dataset
from templateleak_core.experiments.models.runtime import device_name, explaining_out_of_memory
from templateleak_core.experiments.training.config import TrainingConfig
from templateleak_core.experiments.training.recipe import Schedule
from templateleak_core.experiments.training.runs import Fit, Run, Trainer, Watch
from templateleak_core.experiments.training.tagger import Tagger, Window
from templateleak_core.scoring.extraction.schema import EntityTruth, schema_of
from templateleak_core.scoring.extraction.task import EXTRACTION
from templateleak_core.scoring.predictions.raw import MappingChoices, RawExtractions

_SORTED_BATCHES = 8
"""In fast mode, the windows of this many batches are sorted by length, to spare padding."""


class ExtractorTrainer(Trainer):
    def __init__(self, config: TrainingConfig, dataset: Dataset, commit: str | None = None) -> None:
        assert config.encoder is not None
        self._recipe, self._dataset, schema = config.recipe, dataset, schema_of(dataset)
        self.tagger = Tagger(config.encoder, schema, config.device, self._recipe.fast_mode, commit)
        self.device = device_name(self.tagger.device)
        self.reads_pictures = self.tagger.reads_pictures

    @explaining_out_of_memory()
    def fit(self, run: Run, folder: Path, watch: Watch) -> Fit:
        import torch

        recipe, tagger, file = self._recipe, self.tagger, folder / "checkpoint.pt"
        tagger.schema.read_ahead([*run.train, *run.valid])
        torch.manual_seed(run.seed)
        tagger.load(fresh=True)
        optimiser = torch.optim.Adam(tagger.model.parameters(), recipe.rate, fused=True)
        schedule, best = Schedule(recipe.rate), {}
        if saved := _read_checkpoint(file):
            tagger.model.load_state_dict(saved["model"])
            optimiser.load_state_dict(saved["optimiser"])
            schedule, best = Schedule(**saved["schedule"]), saved["best"]
            print(f"Resuming after epoch {schedule.epoch}")
        truth = EntityTruth.of(self._dataset, "valid", np.array(run.valid))
        while not schedule.finished(recipe):
            loss = self._train_epoch(run, schedule, optimiser, watch)
            scored = EXTRACTION.match(self.predict(run.valid), truth, MappingChoices())
            score = scored.score(np.ones(len(truth), bool), 0) or 0.0
            weights = tagger.model.state_dict()
            if schedule.record(score, recipe):
                best = {name: tensor.to("cpu", copy=True) for name, tensor in weights.items()}
            print(f"Epoch {schedule.epoch}: loss {loss:.4f}, validation F1 {score:.4f}")
            state = {"optimiser": optimiser.state_dict(), "schedule": msgspec.to_builtins(schedule)}
            with atomic_write(file) as draft, draft.open("wb") as stream:
                torch.save({"model": weights, "best": best, **state}, stream)
        tagger.model.load_state_dict(best)
        return Fit(schedule.epoch, schedule.best)

    @explaining_out_of_memory()
    def predict(self, pages: Sequence[int]) -> RawExtractions:
        return RawExtractions.from_job(list(self.tagger.predict(pages)))

    def warnings(self) -> list[str]:
        count = len(self.tagger.without_image)
        warning = f"The model was shown blank paper for {counted(count, 'page')} with no image."
        return [warning] if count else []

    def _train_epoch(self, run: Run, schedule: Schedule, optimiser: Any, watch: Watch) -> float:
        """Return an epoch's mean loss. It is seeded by its number, so that a run can resume."""
        import torch

        rng, losses = np.random.default_rng([run.seed, schedule.epoch]), []
        torch.manual_seed(int(rng.integers(2**31)))
        batches, model = self._batches(run, rng), self.tagger.model.train()
        watch(schedule.epoch, 0)
        for step, batch in enumerate(batches):
            within = (step + 0.5) / len(batches)
            optimiser.param_groups[0]["lr"] = schedule.rate_at(within, self._recipe)
            loss = self.tagger.loss(batch)
            loss.backward()
            if self._recipe.fast_mode:  # Its high rate needs it; the paper names no clipping.
                torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimiser.step()
            optimiser.zero_grad()
            losses.append(loss.item())
            watch(schedule.epoch, len(run.train) * (step + 1) // len(batches))
        return float(np.mean(losses))

    def _batches(self, run: Run, rng: np.random.Generator) -> list[list[Window]]:
        pages = [page for page in run.train if self._dataset.labelled_pages[page]]
        found = [window for page in pages for window in self.tagger.windows(page)]
        if not found:
            raise InputError(f"{self._dataset.root}: the training pages have no words.")
        size, order = self._recipe.batch, [found[k] for k in rng.permutation(len(found))]
        stretch = size * (_SORTED_BATCHES if self._recipe.fast_mode else 1)
        for start in range(0, len(order), stretch):
            order[start : start + stretch] = sorted(order[start : start + stretch], key=len)
        return [order[k : k + size] for k in rng.permutation(np.arange(0, len(order), size))]


def _read_checkpoint(file: Path) -> Any:
    """Return the saved state, or None if there is none or a power cut has damaged it."""
    import torch

    try:
        return torch.load(file, map_location="cpu", weights_only=True)
    except (OSError, RuntimeError, EOFError, pickle.UnpicklingError):
        return None
