"""What training an extractor and training a detector have in common, inside a job."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from templateleak_core.predictions.raw import Raw
from templateleak_core.training.runs import Run

Watch = Callable[[int, int], None]
"""Is told the epoch, from 0, and how many of its pages are done."""


@dataclass(frozen=True)
class Fit:
    epochs: int
    validation: float
    """The score of the checkpoint that was kept."""


class Trainer(ABC):
    device: str
    """In words."""

    @abstractmethod
    def fit(self, run: Run, folder: Path, watch: Watch) -> Fit:
        """Train afresh, or go on from the checkpoint in the folder. The best epoch is kept."""

    @abstractmethod
    def predict(self, pages: Sequence[int]) -> Raw:
        """With the model that was fitted last."""

    def warnings(self) -> list[str]:
        return []
