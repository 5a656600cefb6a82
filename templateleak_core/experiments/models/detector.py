"""An ultralytics model, set up for mAP and not for display. Only a worker process may make one."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from PIL import Image

from templateleak_core._runtime.arrays import Floats
from templateleak_core._runtime.compiled import cores
from templateleak_core.experiments.models.runtime import (
    choose_device,
    device_name,
    import_ultralytics,
)

CONFIDENCE = 0.001
GPU_BATCH = 16


@dataclass(frozen=True)
class Prepared:
    """A picture scaled and padded for the network."""

    pixels: np.ndarray
    original: tuple[int, int]
    """Height and width."""


class Detector:
    def __init__(self, file: str, device: str, image_size: int | None, max_boxes: int) -> None:
        self._ultralytics = ultralytics = import_ultralytics()
        import torch
        from ultralytics.utils import nms

        cuda, mps = torch.cuda.device_count(), torch.backends.mps.is_available()
        if onnx := file.endswith(".onnx"):
            import onnxruntime

            providers = onnxruntime.get_available_providers()
            cuda, mps = cuda if "CUDAExecutionProvider" in providers else 0, False
        self.device = choose_device(device, cuda, mps)
        on_gpu = self.device != "cpu"
        self._settings: dict[str, Any] = {
            "device": self.device,
            "conf": CONFIDENCE,
            "iou": 0.7,
            "max_det": max_boxes,
            "verbose": False,
            # An ONNX file's precision is fixed when it is exported.
            **({"quantize": 16} if on_gpu and not onnx else {}),
            **({"imgsz": image_size} if image_size else {}),
        }
        # Past its time limit, suppression gives the rest of a batch no boxes, with only a warning.
        nms.non_max_suppression = partial(nms.non_max_suppression, max_time_img=1e6)

        self._model = ultralytics.YOLO(file)
        if self._model.task not in ("detect", "segment"):
            raise TypeError(f"its task is {self._model.task}, not detection")
        self._fixed_batch = _fixed_batch(file) if onnx else None
        self._predict([np.full((64, 64, 3), 255, np.uint8)])  # Settles its size and its stride.
        torch.set_num_threads(cores())  # It has just left a core idle.
        predictor = self._model.predictor
        self.class_names: dict[int, str] = predictor.model.names
        self.image_size = int(max(predictor.imgsz))
        self.batch = self._fixed_batch or (GPU_BATCH if on_gpu else 1)
        self._letterbox = ultralytics.data.augment.LetterBox(
            predictor.imgsz, auto=self._fixed_batch is None, stride=int(predictor.model.stride)
        )
        self.description = device_name(self.device)
        if "quantize" in self._settings:
            self.description += ", half precision"

    def prepare(self, image: Image.Image) -> Prepared:
        """Safe on any thread. Padding each page alone keeps its result free of its batch."""
        pixels = np.ascontiguousarray(np.asarray(image)[..., ::-1])
        return Prepared(self._letterbox(image=pixels), (image.height, image.width))

    def detect(self, batch: Sequence[Prepared]) -> list[Floats]:
        """For pictures of one shape: rows of x, y, width, height in fractions, score and class.

        Raises `MemoryError` if the device cannot hold the batch.
        """
        import torch

        try:
            results = self._predict([page.pixels for page in batch])
        except RuntimeError as error:
            if "out of memory" not in str(error):
                raise
            results = None
        if results is None:  # Outside the handler, whose traceback would keep the tensors alive.
            (torch.mps if self.device == "mps" else torch.cuda).empty_cache()
            raise MemoryError
        found = []
        for page, result in zip(batch, results, strict=False):
            rows = result.boxes.data.float().cpu().numpy().astype(np.float64)
            corners = self._ultralytics.utils.ops.scale_boxes(
                page.pixels.shape[:2], rows[:, :4], page.original
            )
            corners[:, 2:] -= corners[:, :2]
            found.append(np.hstack([corners / np.tile(page.original[::-1], 2), rows[:, 4:6]]))
        return found

    def _predict(self, pictures: list[np.ndarray]) -> Any:
        filler = pictures[-1:] * ((self._fixed_batch or 0) - len(pictures))
        return self._model.predict([*pictures, *filler], **self._settings)


def _fixed_batch(file: str) -> int | None:
    """The batch size that an ONNX file was exported for, or None if it takes any shape."""
    import onnx

    size: int = (
        onnx.load(file, load_external_data=False)
        .graph.input[0]
        .type.tensor_type.shape.dim[0]
        .dim_value
    )
    return size or None
