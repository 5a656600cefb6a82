"""A detector as the executor's task. It is loaded once in each process that it is sent to."""

import contextlib
import tempfile
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from templateleak_core._runtime.arrays import Floats
from templateleak_core._runtime.compiled import map_ahead
from templateleak_core._runtime.errors import InputError
from templateleak_core.datasets.page_source import Opener, PageReader, PageSource
from templateleak_core.experiments.models.detector import Detector, Prepared

# MERGED: Run items in batches of one shape, and halve the batch when memory runs out.

T = TypeVar("T")
R = TypeVar("R")
_WAITING_BATCHES = 4


def in_batches(
    items: Iterable[T],
    shape: Callable[[T], Hashable],
    run: Callable[[list[T]], list[R]],
    size: int,
    log: Callable[[str], None],
) -> Iterator[tuple[T, R]]:
    """Every item with its result, in no set order. `run` raises `MemoryError` for too many."""
    waiting: dict[Hashable, list[T]] = {}

    def run_fullest() -> Iterator[tuple[T, R]]:
        nonlocal size
        queue = waiting.pop(max(waiting, key=lambda key: len(waiting[key])))
        while batch := queue[:size]:
            try:
                results = run(batch)
            except MemoryError:
                if len(batch) == 1:
                    raise InputError(
                        "The device has too little memory for one page. Choose a smaller image "
                        "size, or the CPU."
                    ) from None
                size = len(batch) // 2
                log(f"Out of memory, so the batch is now {size}")
                continue
            del queue[: len(batch)]
            yield from zip(batch, results, strict=True)

    for item in items:
        waiting.setdefault(shape(item), []).append(item)
        lengths = [len(queue) for queue in waiting.values()]
        if max(lengths) >= size or sum(lengths) >= size * _WAITING_BATCHES:
            yield from run_fullest()
    while waiting:
        yield from run_fullest()


MAX_BOXES = 1000
"""On one page. ultralytics' own 300 is too few for dense forms."""
_FULL_SIZE, _AHEAD = 1 << 16, 32


@dataclass(frozen=True)
class Detections:
    rows: list[Floats | None]
    """For each page; None if it has no picture."""
    class_names: list[str]
    device: str
    image_size: int
    batch: int


@dataclass
class DetectorCall:
    title: str
    """For messages."""
    file: str
    weights: bytes
    """They travel with it, since a worker may not see the workspace."""
    device: str
    image_size: int | None
    page_reader: PageReader

    def __call__(self, pages: list[PageSource]) -> Detections:
        detector = self._detector
        size = detector.image_size if self.page_reader.is_pdf else _FULL_SIZE

        def prepare(call: Opener) -> Prepared | None:
            return detector.prepare(image) if (image := call()) else None

        def detect(batch: list[tuple[int, Prepared]]) -> list[Floats]:
            try:
                return detector.detect([picture for _, picture in batch])
            except MemoryError:
                detector.batch = max(len(batch) // 2, 1)  # For the calls to come.
                raise

        pictures = enumerate(map_ahead(prepare, self.page_reader.openers(pages, size), _AHEAD))
        found = ((place, picture) for place, picture in pictures if picture)
        results = in_batches(
            found, lambda item: item[1].pixels.shape, detect, detector.batch, print
        )
        rows = {place: own for (place, _), own in results}
        return Detections(
            [rows.get(place) for place in range(len(pages))],
            [str(name) for _, name in sorted(detector.class_names.items())],
            detector.description,
            detector.image_size,
            detector.batch,
        )

    @cached_property
    def _detector(self) -> Detector:
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            Path(self.file).write_bytes(self.weights)
            try:
                return Detector(self.file, self.device, self.image_size, MAX_BOXES)
            except InputError:
                raise
            except Exception as error:  # A file that is no model can fail in any way at all.
                raise self._unusable(error) from error

    def _unusable(self, error: Exception) -> InputError:
        cause = " ".join(str(error).split()).removeprefix("ERROR ❌️ ").replace(self.file, "it")
        if "outside the supported" in cause:
            cause = "it holds more than weights and known layers, and loading that could run code"
        elif " " not in cause:
            cause = "it is damaged, or not a checkpoint"
        return InputError(
            f"{self.title}: cannot be used as an ultralytics detector: "
            f"{cause.split('. ')[0].rstrip('.')[:300]}."
        )
