"""Run an ultralytics detector on pages, with the settings that mAP needs.

Importing ultralytics patches PIL and torch, so only a worker process may load a detector.
"""

import contextlib
import tempfile
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import groupby
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from PIL import Image

from templateleak_core._runtime.arrays import Floats
from templateleak_core._runtime.compiled import cores, map_ahead
from templateleak_core._runtime.messages import InputError
from templateleak_core.datasets.opening import openers, picture_or_none
from templateleak_core.datasets.page_source import Opener, PageSource
from templateleak_core.experiments.models.runtime import (
    choose_device,
    device_name,
    import_ultralytics,
    is_out_of_memory,
)
from templateleak_core.scoring.predictions.raw import RawDetections

_CONFIDENCE = 0.001
_GPU_BATCH = 16
_MAX_BOXES = 1000
"""The most detections on one page. ultralytics' default of 300 is too few for dense forms."""
_FULL_SIZE, _AHEAD = 1 << 16, 32
_WAITING_BATCHES = 4
T = TypeVar("T")
R = TypeVar("R")


@dataclass(frozen=True)
class _Picture:
    """A picture scaled and padded for the network."""

    pixels: np.ndarray
    original: tuple[int, int]
    """The height and width before scaling."""


class _Detector:
    def __init__(self, file: str, device: str, image_size: int | None, half: bool) -> None:
        self._ultralytics = ultralytics = import_ultralytics()
        import torch
        from ultralytics.utils import nms

        cuda, mps = torch.cuda.device_count(), torch.backends.mps.is_available()
        if onnx := file.endswith(".onnx"):
            import onnxruntime

            if half:
                raise InputError(
                    "An ONNX file keeps the precision that it was exported with. Leave out --half."
                )
            providers = onnxruntime.get_available_providers()
            cuda, mps = cuda if "CUDAExecutionProvider" in providers else 0, False
        self.device = choose_device(device, cuda, mps)
        on_gpu = self.device != "cpu"
        self._settings: dict[str, Any] = {
            "device": self.device,
            "conf": _CONFIDENCE,
            "iou": 0.7,
            "max_det": _MAX_BOXES,
            "verbose": False,
            **({"imgsz": image_size} if image_size else {}),
        }
        # Past its time limit, suppression gives the rest of a batch no boxes, with only a warning.
        nms.non_max_suppression = partial(nms.non_max_suppression, max_time_img=1e6)

        self._model = ultralytics.YOLO(file)
        if self._model.task not in ("detect", "segment"):
            raise TypeError(f"its task is {self._model.task}, not detection")
        self._fixed_batch = _fixed_batch(file) if onnx else None
        self._predict([np.full((64, 64, 3), 255, np.uint8)])  # Settles its size and its stride.
        torch.set_num_threads(cores())  # ultralytics has just lowered it, idling a core.
        predictor = self._model.predictor
        self.class_names: dict[int, str] = predictor.model.names
        self.image_size = int(max(predictor.imgsz))
        self.batch = self._fixed_batch or (_GPU_BATCH if on_gpu else 1)
        self._letterbox = ultralytics.data.augment.LetterBox(
            predictor.imgsz, auto=self._fixed_batch is None, stride=int(predictor.model.stride)
        )
        self.description = device_name(self.device)
        self.seconds = 0.0
        """The time that the device has spent in the network and in suppressing overlaps."""
        if half:
            _use_half_precision(predictor.model.model.model)
            self.description += ", half precision"

    def prepare(self, image: Image.Image) -> _Picture:
        """Scale and pad a page, on any thread. It is padded alone, so batching cannot affect it."""
        pixels = np.ascontiguousarray(np.asarray(image)[..., ::-1])
        return _Picture(self._letterbox(image=pixels), (image.height, image.width))

    def detect(self, batch: Sequence[_Picture]) -> list[Floats]:
        """Return each picture's rows of x, y, width, height (in page fractions), score and class.

        The pictures must have one shape. Raises `MemoryError` if the device cannot hold them.
        """
        import torch

        try:
            results = self._predict([page.pixels for page in batch])
        except RuntimeError as error:
            if not is_out_of_memory(error):
                raise
            results = None
        if results is None:  # Outside the handler, whose traceback would keep the tensors alive.
            (torch.mps if self.device == "mps" else torch.cuda).empty_cache()
            raise MemoryError
        found = []
        for page, result in zip(batch, results, strict=False):
            self.seconds += (result.speed["inference"] + result.speed["postprocess"]) / 1000
            rows = result.boxes.data.float().cpu().numpy().astype(np.float64)
            corners = self._ultralytics.utils.ops.scale_boxes(
                page.pixels.shape[:2], rows[:, :4], page.original
            )
            corners[:, 2:] -= corners[:, :2]
            found.append(np.hstack([corners / np.tile(page.original[::-1], 2), rows[:, 4:6]]))
        return found

    def _predict(self, pictures: list[np.ndarray]) -> Any:
        import torch

        filler = pictures[-1:] * ((self._fixed_batch or 0) - len(pictures))
        # By default, recent NVIDIA cards round a convolution's inputs as half precision does.
        with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
            return self._model.predict([*pictures, *filler], **self._settings)


def _use_half_precision(layers: Any) -> None:
    """Run all but the last layer in half precision. That layer, the head, decodes the boxes.

    ultralytics' own setting includes the head, which rounds corners above 1,024 to whole pixels.
    """
    layers[:-1].half()
    layers[0].register_forward_pre_hook(lambda _, given: given[0].half())
    layers[-1].register_forward_pre_hook(lambda _, given: [level.float() for level in given[0]])


@dataclass(frozen=True)
class DetectorOutput:
    rows: list[Floats | None]
    """The rows of `_Detector.detect` for each page, or None if it has no picture."""
    class_names: list[str]
    device: str
    image_size: int
    batch: int
    seconds: float
    """How long the device worked on these pages."""


@dataclass
class DetectorCall:
    """A detector as a function that an executor can send out. It is loaded once in each process."""

    title: str
    """What messages call the model."""
    file: str
    weights: bytes
    """The file's contents, which travel with the call since a worker may not see the workspace."""
    device: str
    image_size: int | None
    half: bool = False

    def decode(self, pages: list[PageSource]) -> list[_Picture | None]:
        """Open, scale and pad the pages' pictures. It may run while the model is at work."""
        detector = self._detector
        runs = groupby(pages, lambda page: detector.image_size if page.is_pdf else _FULL_SIZE)
        calls = (call for size, run in runs for call in openers(run, size))

        def prepare(call: Opener) -> _Picture | None:
            return detector.prepare(image) if (image := picture_or_none(call)) else None

        return list(map_ahead(prepare, calls, _AHEAD))

    def __call__(self, pictures: list[_Picture | None]) -> DetectorOutput:
        detector = self._detector
        seconds_before = detector.seconds

        def detect(batch: list[tuple[int, _Picture]]) -> list[Floats]:
            try:
                return detector.detect([picture for _, picture in batch])
            except MemoryError:
                detector.batch = max(len(batch) // 2, 1)  # For the calls to come.
                raise

        found = ((place, picture) for place, picture in enumerate(pictures) if picture)
        results = in_batches(found, lambda item: item[1].pixels.shape, detect, detector.batch)
        rows = {place: boxes for (place, _), boxes in results}
        return DetectorOutput(
            [rows.get(place) for place in range(len(pictures))],
            [str(name) for _, name in sorted(detector.class_names.items())],
            detector.description,
            detector.image_size,
            detector.batch,
            detector.seconds - seconds_before,
        )

    @cached_property
    def _detector(self) -> _Detector:
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            Path(self.file).write_bytes(self.weights)
            try:
                return _Detector(self.file, self.device, self.image_size, self.half)
            except InputError:
                raise
            except Exception as error:  # A file that is no model can fail in any way at all.
                raise self._load_error(error) from error

    def _load_error(self, error: Exception) -> InputError:
        cause = " ".join(str(error).split()).removeprefix("ERROR ❌️ ").replace(self.file, "it")
        if "outside the supported" in cause:
            cause = "it holds more than weights and known layers, and loading that could run code"
        elif " " not in cause:
            cause = "it is damaged, or not a checkpoint"
        return InputError(
            f"{self.title}: cannot be used as an ultralytics detector: "
            f"{cause.split('. ')[0].rstrip('.')[:300]}."
        )


def raw_detections(
    pages: Sequence[int], counts: Sequence[int], rows: Floats, classes: Sequence[str]
) -> RawDetections:
    """Wrap a detector's rows as predictions. Page `pages[i]` has the next `counts[i]` rows."""
    return RawDetections.from_job(
        pages,
        classes,
        box_pages=np.repeat(np.arange(len(pages)), counts),
        xywh=np.asarray(rows[:, :4], np.float64),
        frames=np.ones((len(pages), 2)),
        scores=np.asarray(rows[:, 4], np.float64),
        box_classes=rows[:, 5].astype(np.int32),
    )


def in_batches(
    items: Iterable[T], shape: Callable[[T], Hashable], run: Callable[[list[T]], list[R]], size: int
) -> Iterator[tuple[T, R]]:
    """Run items in batches of one shape, and yield each with its result, in no set order.

    When `run` raises `MemoryError`, the batch size is halved.
    """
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
                print(f"Out of memory, so the batch is now {size}")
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


def _fixed_batch(file: str) -> int | None:
    """Return the batch size that an ONNX file was exported for, or None if it takes any."""
    import onnx

    graph = onnx.load(file, load_external_data=False).graph
    size: int = graph.input[0].type.tensor_type.shape.dim[0].dim_value
    return size or None
