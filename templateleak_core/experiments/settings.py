"""The settings of a retraining study. Each is checked once, here."""

from dataclasses import dataclass

from templateleak_core._runtime.messages import whole_number

EXPERIMENTS = ("resampled", "withheld")
MIN_RUNS, MAX_RUNS, MIN_DRAWS, MAX_DRAWS = 2, 4, 3, 50


@dataclass(frozen=True)
class StudySettings:
    """How many pairs of models a study trains: `runs` for resampled, and `draws` for withheld."""

    runs: int = MAX_RUNS
    draws: int = MIN_DRAWS

    def __post_init__(self) -> None:
        whole_number("runs", self.runs, MIN_RUNS, MAX_RUNS)
        whole_number("draws", self.draws, MIN_DRAWS, MAX_DRAWS)
