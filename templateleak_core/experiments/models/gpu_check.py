"""Check a GPU: does a detector score there as it does on the CPU, and how busy is it kept?"""

import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import cycle
from pathlib import Path

import numpy as np

from templateleak_core._runtime.arrays import Ints
from templateleak_core._runtime.install import DETECTOR
from templateleak_core._runtime.messages import InputError, Progress, whole_number
from templateleak_core._runtime.pool.executor import Executor, executor
from templateleak_core._runtime.pool.work import Failure
from templateleak_core.datasets.dataset import Dataset
from templateleak_core.datasets.page_source import PageSource
from templateleak_core.experiments.models.detection import (
    BATCHES_PER_CALL,
    check_image_size,
    detector_work,
)
from templateleak_core.experiments.models.detector import (
    DetectorCall,
    DetectorOutput,
    raw_detections,
)
from templateleak_core.experiments.models.pages import PageList
from templateleak_core.experiments.models.runtime import check_device
from templateleak_core.experiments.models.weights import Weights, fetch
from templateleak_core.scoring.detection.task import DETECTION
from templateleak_core.scoring.predictions.raw import MappingChoices
from templateleak_core.scoring.settings import DEFAULT_MAX_DETS

TOLERANCE = 0.001
"""How far the two scores may differ: 0.1 points of mAP."""
_MAX_PAGES, _MAX_SECONDS = 1_000_000, 3600


@dataclass(frozen=True)
class GpuCheck:
    device: str
    pages: int
    """The number of pages that were scored."""
    score: float
    cpu_score: float
    pages_per_second: float
    waiting: float
    """The share of the time in which the device ran neither the network nor suppression."""

    @property
    def agrees(self) -> bool:
        return abs(self.score - self.cpu_score) <= TOLERANCE


@dataclass(frozen=True)
class CheckSettings:
    device: str
    image_size: int | None
    half: bool
    pages: int
    """The most pages to score. They are spread evenly over the split's annotated pages."""
    seconds: int
    """How long to time the device for. It goes over those pages again and again."""

    def __post_init__(self) -> None:
        check_device(self.device)
        check_image_size(self.image_size)
        whole_number("--sample", self.pages, 1, _MAX_PAGES)
        whole_number("--seconds", self.seconds, 1, _MAX_SECONDS)


def check_gpu(
    dataset: Dataset, split: str, weights: Weights, settings: CheckSettings, progress: Progress
) -> GpuCheck:
    """Score and time the detector on the device, and then score it on the CPU in full precision."""
    DETECTOR.require()
    pages, page_list = _sample(dataset, split, settings.pages), PageList.of(dataset, split)
    title, size = str(weights.path or weights.repository), settings.image_size or weights.image_size
    with tempfile.TemporaryDirectory() as folder:
        file = fetch(weights, Path(folder))
        content = Path(folder, file).read_bytes()
    call = DetectorCall(title, file, content, settings.device, size, settings.half)
    progress("Loading the model", 0.0)
    with executor(detector_work(call, page_list)) as detector:
        run = _Run(detector, title, dataset, split, pages)
        if settings.device == "auto" and run.model.device.startswith("CPU"):
            raise InputError("No GPU was found that can run this model, so none can be checked.")
        score = run.score(progress)
        if score < TOLERANCE:
            raise InputError(
                f"{title}: scores 0 on these pages on {run.model.device}, so a comparison would "
                "show nothing. Choose a model that was trained for this data set's classes."
            )
        speed, waiting = run.time(settings.seconds, progress)
    with executor(detector_work(replace(call, device="cpu", half=False), page_list)) as detector:
        cpu_score = _Run(detector, title, dataset, split, pages).score(progress)
    return GpuCheck(run.model.device, len(pages), score, cpu_score, speed, waiting)


def _sample(dataset: Dataset, split: str, most: int) -> Ints:
    pages = dataset.split_pages(split)
    pages = pages[(dataset.box_counts[pages] > 0) & dataset.pictured_pages[pages]]
    if not len(pages):
        raise InputError(f"{dataset.root}: no {split} page has both a picture and boxes to find.")
    return np.take(pages, np.linspace(0, len(pages) - 1, min(most, len(pages))).astype(np.int64))


class _Run:
    """A loaded detector, which is given the pages just as a job would give them."""

    def __init__(
        self,
        detector: Executor[list[PageSource], DetectorOutput],
        title: str,
        dataset: Dataset,
        split: str,
        pages: Ints,
    ) -> None:
        self._detector, self._title = detector, title
        self._truth = DETECTION.truth(dataset, split, pages)
        (self.model,) = self._outputs(iter([[]]))
        sources, size = dataset.page_sources(pages), BATCHES_PER_CALL * self.model.batch
        self._pieces = [sources[start : start + size] for start in range(0, len(sources), size)]

    def score(self, progress: Progress) -> float:
        found, total = [], len(self._truth)
        for output in self._outputs(iter(self._pieces)):
            found += [np.zeros((0, 6)) if rows is None else rows for rows in output.rows]
            progress(f"Detecting on {self.model.device}", len(found) / total)
        counts = [len(rows) for rows in found]
        raw = raw_detections(range(total), counts, np.concatenate(found), self.model.class_names)
        scored = DETECTION.match(raw, self._truth, MappingChoices())
        return scored.score(np.ones(total, bool), DEFAULT_MAX_DETS) or 0.0

    def time(self, seconds: float, progress: Progress) -> tuple[float, float]:
        """Return the pages a second, and the share of the time that the device waits."""
        outputs = self._outputs(cycle(self._pieces))
        next(outputs)  # The device has nothing to do while the first pages are decoded.
        started, elapsed, pages, busy = time.monotonic(), 0.0, 0, 0.0
        while elapsed < seconds:
            progress(f"Timing {self.model.device}", elapsed / seconds)
            output = next(outputs)
            pages, busy = (
                pages + sum(rows is not None for rows in output.rows),
                busy + output.seconds,
            )
            elapsed = time.monotonic() - started
        return pages / elapsed, max(1 - busy / elapsed, 0.0)

    def _outputs(self, pieces: Iterator[list[PageSource]]) -> Iterator[DetectorOutput]:
        for output in self._detector.map(pieces):
            if isinstance(output, Failure):
                raise InputError(f"{self._title}: cannot be checked, because {output.cause}.")
            yield output
