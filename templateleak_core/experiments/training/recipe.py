"""Training recipes, and the learning rate's schedule."""

import math

import msgspec

from templateleak_core._runtime.messages import InputError

PRESET_NAMES = ("quick", "paper")
MAX_EPOCHS = 1000


class Recipe(msgspec.Struct, frozen=True):
    """A training run's hyperparameters. `rate` is the learning rate."""

    preset: str
    batch: int
    rate: float
    epochs: int | None
    """With a number, the rate warms up and then falls to 0. With None, `Schedule` decides."""
    splits: int = 1
    """The number of train and validation splits over which a score is averaged."""
    fast_mode: bool = msgspec.field(default=False, name="thrifty")
    """No dropout, batches of like length, and training in bfloat16 where the device has it.

    Its stored name is a key of `study --json`, and part of what identifies a training run.
    """
    patience: int = 10
    """Without `epochs`: the rate halves after this many epochs with no better validation score."""
    lowest_rate: float = 1e-7
    """Without `epochs`: training stops once the rate is below this."""

    @property
    def fewest_epochs(self) -> int:
        halvings = math.floor(math.log2(self.rate / self.lowest_rate)) + 1
        return self.epochs or 1 + halvings * self.patience


EXTRACTOR_PRESETS = {
    "quick": Recipe("quick", batch=4, rate=3e-4, epochs=3, fast_mode=True),
    "paper": Recipe("paper", batch=2, rate=2e-5, epochs=None, splits=4),
}
DETECTOR_PRESETS = {"quick": Recipe("quick", batch=4, rate=3e-3, epochs=20)}


def make_recipe(detector: bool, preset: str, epochs: int | None, rate: float | None) -> Recipe:
    if preset not in (presets := DETECTOR_PRESETS if detector else EXTRACTOR_PRESETS):
        raise InputError(f"The {preset} preset is for extractors. For a detector, set the epochs.")
    recipe = presets[preset]
    if epochs is not None and recipe.epochs is None:
        raise InputError(f"The {preset} preset stops by itself, so it takes no number of epochs.")
    if epochs is not None and not 1 <= epochs <= MAX_EPOCHS:
        raise InputError(f"Epochs must be from 1 to {MAX_EPOCHS:,}, not {epochs}.")
    if rate is not None and not recipe.lowest_rate <= rate <= 1:
        raise InputError(
            f"The learning rate must be from {recipe.lowest_rate:g} to 1, not {rate:g}."
        )
    return msgspec.structs.replace(recipe, epochs=epochs or recipe.epochs, rate=rate or recipe.rate)


class Schedule(msgspec.Struct):
    """A run's progress and learning rate. It is saved in the checkpoint after every epoch."""

    rate: float
    epoch: int = 0
    best: float = -1.0
    best_epoch: int = 0
    waited: int = 0

    def record(self, score: float, recipe: Recipe) -> bool:
        """Take an epoch's validation score, and say whether it is the best so far."""
        self.epoch, self.waited = self.epoch + 1, self.waited + 1
        if better := score > self.best:
            self.best, self.best_epoch, self.waited = score, self.epoch, 0
        elif recipe.epochs is None and self.waited == recipe.patience:
            self.rate, self.waited = self.rate / 2, 0
        return better

    def finished(self, recipe: Recipe) -> bool:
        return self.epoch >= recipe.epochs if recipe.epochs else self.rate < recipe.lowest_rate

    def rate_at(self, within: float, recipe: Recipe) -> float:
        """Return the learning rate at a fraction `within` of the way through the coming epoch."""
        if recipe.epochs is None:
            return self.rate
        done = (self.epoch + within) / recipe.epochs
        return self.rate * min(done / 0.1, (1 - done) / 0.9)
