"""Train an ultralytics detector, with the augmentation that suits upright pages: none."""

import json
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import reportlab

from templateleak_core._runtime.compiled import cores, map_ahead
from templateleak_core._runtime.messages import InputError, counted
from templateleak_core.datasets.dataset import Dataset
from templateleak_core.experiments.models.detector import DetectorCall, raw_detections
from templateleak_core.experiments.models.runtime import (
    device_name,
    explaining_out_of_memory,
    import_ultralytics,
    torch_device,
)
from templateleak_core.experiments.models.weights import fetch
from templateleak_core.experiments.training.config import UNTRAINED_DETECTORS, TrainingConfig
from templateleak_core.experiments.training.runs import Fit, Run, Trainer, Watch
from templateleak_core.scoring.predictions.raw import RawDetections

_IMAGE_SIZE, _PAGES_AT_ONCE = 640, 64
_SETTINGS = {
    "optimizer": "AdamW",
    "warmup_epochs": 1,
    "warmup_bias_lr": 0.0,
    "cos_lr": True,
    "rect": True,
    # Pages are upright and fill the picture, so nothing is flipped, tiled or much moved.
    **dict.fromkeys(("fliplr", "mosaic", "scale", "translate", "hsv_h", "hsv_s", "hsv_v"), 0.0),
    "amp": False,  # Its self-check downloads a model.
    "plots": False,
    "verbose": False,
    "exist_ok": True,
}
_SHARED_MEMORY = Path("/dev/shm")
_MOST_LOADERS, _BATCHES_PER_LOADER = 8, 16
"""For each loader, ultralytics keeps 4 training batches ready and the size of 8 for validation.
The other 4 are room for the batches in use."""


def loader_count(batch: int, image_size: int) -> int:
    """Return how many processes may load pictures for a GPU. With 0, the trainer loads them.

    They hand batches over in /dev/shm, and crash when it is full. Docker gives it only 64 MB.
    """
    most = min(_MOST_LOADERS, cores())
    if not _SHARED_MEMORY.is_dir():
        return most
    bytes_each = _BATCHES_PER_LOADER * batch * 3 * image_size**2
    return min(most, shutil.disk_usage(_SHARED_MEMORY).free // bytes_each)


class DetectorTrainer(Trainer):
    def __init__(self, config: TrainingConfig, dataset: Dataset, scratch: Path) -> None:
        self._ultralytics = import_ultralytics()
        self._config, self._dataset, self._scratch = config, dataset, scratch
        self._device, self._size = torch_device(config.device), config.image_size or _IMAGE_SIZE
        self.device = device_name(self._device)
        self._without_image: set[int] = set()
        # With a font in place, ultralytics does not ask GitHub for one.
        font = Path(reportlab.__file__).parent / "fonts" / "Vera.ttf"
        for name in ("Arial.ttf", "Arial.Unicode.ttf"):
            shutil.copy(font, self._ultralytics.utils.USER_CONFIG_DIR / name)

    @explaining_out_of_memory()
    def fit(self, run: Run, folder: Path, watch: Watch) -> Fit:
        recipe, last = self._config.recipe, folder / "run" / "weights" / "last.pt"
        data, done = self._write_pages(run, folder), [0]
        model, settings = self._resumed_model(last), dict[str, Any](resume=True)
        if model is None:
            model = self._new_model(folder)
            settings = {"epochs": recipe.epochs, "lr0": recipe.rate, "seed": run.seed, **_SETTINGS}
            # A step after every batch: a few hundred pages give too few otherwise.
            settings |= {"batch": recipe.batch, "nbs": recipe.batch, "imgsz": self._size}
            settings |= {"data": str(data), "project": str(folder), "name": "run"}

        def begin(trainer: Any) -> None:
            done[0] = 0
            watch(trainer.epoch, 0)

        def step(trainer: Any) -> None:
            done[0] += trainer.batch_size  # ultralytics halves it if memory runs out.
            watch(trainer.epoch, min(done[0], len(run.train)))

        model.add_callback("on_train_start", self._on_train_start)
        model.add_callback("on_train_epoch_start", begin)
        model.add_callback("on_train_batch_end", step)
        model.train(device=self._device, workers=loader_count(recipe.batch, self._size), **settings)
        self._call = self._detector(last.with_name("best.pt"), self._config.title)
        return Fit(recipe.fewest_epochs, float(model.trainer.best_fitness or 0))

    def predict(self, pages: Sequence[int]) -> RawDetections:
        sources, dataset = self._dataset.page_sources(np.array(pages)), self._dataset
        pieces = (sources[k : k + _PAGES_AT_ONCE] for k in range(0, len(pages), _PAGES_AT_ONCE))
        self._call([])  # Loads the model, before two threads need it.
        found = [
            np.zeros((0, 6)) if rows is None else rows
            for pictures in map_ahead(self._call.decode, pieces, 1)
            for rows in self._call(pictures).rows
        ]
        counts = [len(rows) for rows in found]
        return raw_detections(range(len(pages)), counts, np.concatenate(found), dataset.classes)

    def warnings(self) -> list[str]:
        count = len(self._without_image)
        return [f"Training left out {counted(count, 'page')} with no image."] * bool(count)

    def _detector(self, file: Path, title: str) -> DetectorCall:
        return DetectorCall(title, "weights.pt", file.read_bytes(), self._device, self._size)

    def _new_model(self, folder: Path) -> Any:
        ultralytics, config = self._ultralytics, self._config
        if weights := config.weights:
            file = self._scratch / fetch(weights, self._scratch)
            # A call with no page gives a clear error if the file is not a detector.
            self._detector(file, str(weights.path or weights.repository))([])
            return ultralytics.YOLO(file)
        design = ultralytics.utils.YAML.load(ultralytics.utils.ROOT / "cfg/models/11/yolo11.yaml")
        design["scales"] = {"n": [0.5, UNTRAINED_DETECTORS[config.title], 1024]}
        ultralytics.utils.YAML.save(folder / "design.yaml", design)
        return ultralytics.YOLO(folder / "design.yaml", task="detect")

    def _resumed_model(self, last: Path) -> Any:
        """Load the last epoch's checkpoint, or return None. A run cut off at its end restarts."""
        try:
            model = self._ultralytics.YOLO(last) if last.exists() else None
        except Exception:  # ultralytics writes checkpoints in place, so one may be damaged.
            return None
        epoch = model.ckpt.get("epoch", -1) if model else -1
        return model if 0 <= epoch < self._config.recipe.fewest_epochs - 1 else None

    def _on_train_start(self, trainer: Any) -> None:
        import torch

        if not self._config.weights and not trainer.start_epoch:
            # An untrained head guesses boxes 15 cells wide. A check box overlaps those so little
            # that it is never assigned to one, and so never learnt. Start from about two cells.
            for network in (trainer.model, trainer.ema.ema):
                head = network.model[-1]
                for branch in head.cv2:
                    branch[-1].bias.data[:] = -0.7 * torch.arange(head.reg_max).repeat(4)
        torch.set_num_threads(cores())
        if trainer.device.type == "cpu":
            trainer.model.to(memory_format=torch.channels_last)

    def _write_pages(self, run: Run, folder: Path) -> Path:
        """Write the run's pages in YOLO's layout, and return the path of their data.yaml."""
        dataset = self._dataset
        for split, pages in (("train", run.train), ("val", run.valid)):
            images, labels = (folder / kind / split for kind in ("images", "labels"))
            images.mkdir(parents=True, exist_ok=True)
            labels.mkdir(parents=True, exist_ok=True)
            # Shuffled here, since ultralytics keeps the files' order when pages differ in shape.
            shuffled = np.random.default_rng(run.seed).permutation(pages).tolist()
            shuffled = [page for page in shuffled if dataset.labelled_pages[page]]
            for number, page in enumerate(shuffled):
                if (image := dataset.page_image(page, self._size)) is None:
                    self._without_image.add(page)
                    continue
                image.save(images / f"{number:07d}.png", compress_level=1)
                boxes, rows = dataset.page_boxes(page), dataset.boxes.rows(page)
                boxes[:, :2] += boxes[:, 2:] / 2
                table = np.column_stack([dataset.boxes.classes[rows], boxes.clip(0, 1)])
                np.savetxt(labels / f"{number:07d}.txt", table[~dataset.boxes.crowd[rows]], "%g")
            if self._without_image >= set(shuffled):
                raise InputError(f"{dataset.root}: no image was found for the pages to train on.")
        data = {"path": str(folder), "train": "images/train", "val": "images/val"}
        names = [f"class {index}" for index in range(len(dataset.classes))]
        (folder / "data.yaml").write_text(json.dumps(data | {"names": names}))
        return folder / "data.yaml"
