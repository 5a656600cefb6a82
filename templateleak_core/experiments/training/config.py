"""Which model to train, by which recipe and on which device, from what the user typed."""

import os
import re
from pathlib import Path

import msgspec

from templateleak_core._runtime.files import stamp
from templateleak_core._runtime.install import DETECTOR, EXTRACTOR
from templateleak_core._runtime.messages import InputError, printable
from templateleak_core.datasets.dataset import Dataset
from templateleak_core.datasets.words.reading import can_have_words
from templateleak_core.experiments.models import runtime
from templateleak_core.experiments.models.detection import check_image_size
from templateleak_core.experiments.models.weights import PRESETS, SUFFIXES, Weights, find_weights
from templateleak_core.experiments.training.recipe import Recipe, make_recipe
from templateleak_core.scoring.detection.task import DETECTION
from templateleak_core.scoring.extraction.schema import TITLES, schema_of
from templateleak_core.scoring.extraction.task import EXTRACTION
from templateleak_core.scoring.task import Task

SMALL_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
UNTRAINED_DETECTORS = {"yolo-small": 0.125, "yolo-large": 0.25}
"""YOLO11 with random weights, by channel multiplier. The smallest official size has 0.25."""
_HUB_ID = re.compile(r"(?:hf:(?://)?|https://huggingface\.co/)?(\w[\w.-]*(?:/\w[\w.-]*)?)")


class TrainingConfig(msgspec.Struct, frozen=True):
    """An extractor or a detector to train, with its recipe and its device."""

    title: str
    recipe: Recipe
    device: str
    encoder: str | None = None
    """An extractor's folder or Hugging Face id."""
    weights: Weights | None = None
    """A detector's weights. With no encoder either, the title is in `UNTRAINED_DETECTORS`."""
    image_size: int | None = None

    @property
    def task(self) -> Task:
        return EXTRACTION if self.encoder else DETECTION

    def identity(self) -> list[object]:
        """Return all that decides the trained model. The device is left out, since it does not."""
        start = self.weights.identity() if self.weights else self.encoder or self.title
        if self.encoder and os.path.isdir(self.encoder):
            start += stamp(sorted(Path(self.encoder).iterdir()))
        return [start, msgspec.to_builtins(self.recipe), self.image_size]

    def check(self, dataset: Dataset) -> None:
        if self.encoder:
            if schema_of(dataset).kind == TITLES:
                raise InputError(f"{dataset.root}: lists titles. Train on those with train-titles.")
            if not can_have_words(dataset):
                raise InputError(f"{dataset.root}: has fields, but no words to find them in.")
        elif not dataset.has_boxes or not dataset.has_pictures:
            raise InputError(f"{dataset.root}: training a detector needs boxes and page images.")


def _is_detector(model: str) -> bool:
    named = model.casefold() in map(str.casefold, (*UNTRAINED_DETECTORS, *PRESETS))
    return named or model.lower().endswith(SUFFIXES)


def training_config(
    model: str,
    preset: str = "quick",
    epochs: int | None = None,
    rate: float | None = None,
    device: str = "auto",
    image_size: int | None = None,
) -> TrainingConfig:
    """Resolve a model's name or path, and check the options. This uses no network."""
    runtime.check_device(device)
    check_image_size(image_size)
    recipe = make_recipe(_is_detector(model), preset, epochs, rate)
    if not _is_detector(model):
        EXTRACTOR.require()
        encoder = _find_encoder(model)
        return TrainingConfig(Path(encoder).name, recipe, device, encoder)
    DETECTOR.require()
    if model.casefold() in UNTRAINED_DETECTORS:
        return TrainingConfig(model.casefold(), recipe, device, image_size=image_size)
    if model.lower().endswith(".onnx"):
        raise InputError(f"{model}: an ONNX file cannot be trained. Give its .pt checkpoint.")
    weights = find_weights(model)
    return TrainingConfig(
        weights.title, recipe, device, None, weights, image_size or weights.image_size
    )


def _find_encoder(model: str) -> str:
    path = Path(os.path.expanduser(model))
    if model and os.path.isdir(path):
        if not (path / "config.json").is_file():
            raise InputError(f"{model}: has no config.json, so it is not a Hugging Face model.")
        return printable(str(path.resolve()))
    if (found := _HUB_ID.fullmatch(model)) and not os.path.exists(path):
        return found[1]
    raise InputError(
        f"{model}: no such model. Give a Hugging Face id or folder for an extractor, and a .pt "
        f"file, {' or '.join(UNTRAINED_DETECTORS)} for a detector."
    )
