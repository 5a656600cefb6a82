"""Train and run both kinds of model with the network mocked, and print what was seen as JSON.

This runs as a process of its own, to keep torch out of pytest's.
"""

import gc
import json
import os
import sys
import threading
from pathlib import Path
from unittest.mock import patch
from urllib.parse import urlsplit

import numpy as np

from templateleak_core import InputError, load
from templateleak_core._runtime.install import ASSETS
from templateleak_core.experiments.models.detector import DetectorCall
from templateleak_core.experiments.training import detector
from templateleak_core.experiments.training.config import training_config
from templateleak_core.experiments.training.extractor import ExtractorTrainer
from templateleak_core.experiments.training.runs import Run

seen = {"network": [], "conversions": []}


def refuse_network(event, arguments):
    """Note and refuse every look-up and connection, except for the stand-in of the hub."""
    if event in ("socket.connect", "socket.sendto"):
        address = arguments[1]
    elif event in ("socket.getaddrinfo", "socket.gethostbyname"):
        address = arguments[:2]
    else:
        return
    if address != ("127.0.0.1", urlsplit(os.environ["HF_ENDPOINT"]).port):
        seen["network"].append(str(address))
        raise OSError("The network is mocked.")


def fit(trainer, folder):
    folder.mkdir()
    trainer.fit(Run("run", 1, [0, 1, 2, 3], [4], [5], 0), folder, lambda *_: None)


def fit_without_memory(trainer, folder, optimiser):
    import torch

    with patch.object(optimiser, "step", side_effect=torch.OutOfMemoryError("CUDA out of memory.")):
        try:
            fit(trainer, folder)
        except (InputError, RuntimeError) as error:
            return f"{type(error).__name__}: {error}"
    return None


def try_extractor(folder):
    import torch
    from transformers import modeling_utils

    modeling_utils.auto_conversion = lambda name, **_: seen["conversions"].append(name)
    torch.cpu._is_avx512_bf16_supported = lambda: True
    config = training_config("forms/tiny", epochs=1, device="cpu")
    trainer = ExtractorTrainer(config, load(folder / "shops"))
    seen["extractor_memory"] = fit_without_memory(trainer, folder / "full", torch.optim.Adam)
    fit(trainer, folder / "extractor")
    types = seen["extractor_types"] = []
    trainer.tagger.model.classifier.register_forward_hook(
        lambda _, given, logits: types.append(str(logits.dtype))
    )
    seen["extracted"] = len(trainer.predict([5]).pages)


def try_detector(folder):
    import torch

    config = training_config("yolo-small", epochs=1, device="cpu", image_size=64)
    trainer = detector.DetectorTrainer(config, load(folder / "forms"), folder)
    seen["detector_memory"] = fit_without_memory(trainer, folder / "no-room", torch.optim.AdamW)
    yolo = sys.modules["ultralytics"].YOLO
    with (
        patch.object(detector.shutil, "disk_usage") as usage,
        patch.object(yolo, "train", autospec=True, side_effect=yolo.train) as train,
    ):
        usage.return_value.free = 1000
        fit(trainer, folder / "detector")
    seen["loaders"] = train.call_args.kwargs.get("workers")
    seen["detected"] = len(trainer.predict([4, 5]).page_keys)


def try_precisions(folder):
    """Note the lower edges of a page's boxes, in the network's pixels."""
    weights, page = (ASSETS / "demo" / "small.pt").read_bytes(), np.array([0])
    for name in ("full", "half"):
        call = DetectorCall("demo", "weights.pt", weights, "cpu", 1216, name == "half")
        (rows,) = call(call.decode(load(folder / "forms").page_sources(page))).rows
        seen[name] = (1216 * (rows[:, 1] + rows[:, 3])).tolist()


if __name__ == "__main__":
    gc.disable()
    sys.addaudithook(refuse_network)
    for trial in (try_extractor, try_detector, try_precisions):
        trial(Path(sys.argv[1]))
    for thread in threading.enumerate():
        if thread.name == "Thread-auto_conversion":
            thread.join()
    print(json.dumps(seen), flush=True)
    os._exit(0)
