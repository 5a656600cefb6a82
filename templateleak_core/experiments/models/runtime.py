"""Import ultralytics and transformers with safe settings, and choose the device to run on."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType

from templateleak_core._runtime.install import DETECTOR, EXTRACTOR
from templateleak_core._runtime.messages import InputError
from templateleak_core._runtime.workspace import home


def import_ultralytics() -> ModuleType:
    """Import ultralytics. Call it only in a worker process: it patches PIL and torch for good."""
    DETECTOR.require()
    settings = home() / "ultralytics"
    settings.mkdir(parents=True, exist_ok=True)
    os.environ.update(
        YOLO_OFFLINE="1",  # No DNS look-ups, analytics or version checks.
        YOLO_AUTOINSTALL="0",  # No pip.
        ULTRALYTICS_SAFE_LOAD="1",  # A checkpoint is weights and known layers, not any pickle.
        YOLO_CONFIG_DIR=str(settings),
    )
    os.environ.pop("ULTRALYTICS_API_KEY", None)  # With it, training uploads its logs and weights.
    # Threads that spin while they wait make a job many times slower when a core is in other use.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    try:
        import torch
        import ultralytics
    except ImportError as error:
        raise InputError(f"ultralytics cannot be imported: {error}.") from error
    # Without this, ultralytics falls back to an unrestricted pickle and does not say so.
    if not hasattr(torch.serialization, "get_unsafe_globals_in_checkpoint"):
        raise InputError("Loading weights safely needs torch 2.6 or later. Please upgrade it.")
    if not getattr(ultralytics.utils, "SAFE_LOAD", False):
        raise InputError(
            "This ultralytics cannot load weights safely. Run: pip install --upgrade ultralytics"
        )
    # Each of its switches turns on a tracker (such as MLflow), analytics or an advertisement. These
    # settings are in our workspace, so the user's own are not changed.
    switches = {name: False for name, value in ultralytics.settings.items() if value is True}
    if switches or ultralytics.settings["api_key"]:
        ultralytics.settings.update(switches, api_key="")
    module: ModuleType = ultralytics
    return module


def import_transformers() -> ModuleType:
    EXTRACTOR.require()
    os.environ.update(
        HF_HUB_DISABLE_TELEMETRY="1",
        HF_HUB_DISABLE_PROGRESS_BARS="1",
        # Otherwise the id of a model with no safetensors file is sent to a conversion service.
        DISABLE_SAFETENSORS_CONVERSION="1",
    )
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    module: ModuleType = transformers
    return module


def check_device(device: str) -> None:
    if not re.fullmatch(r"auto|cpu|mps|cuda(:\d+)?", device):
        raise InputError(f"The device must be auto, cpu, cuda, cuda:N or mps, not {device}.")


def choose_device(wanted: str, cuda_devices: int, mps: bool) -> str:
    available = [*(f"cuda:{n}" for n in range(cuda_devices)), *(["mps"] if mps else []), "cpu"]
    chosen = {"auto": available[0], "cuda": "cuda:0"}.get(wanted, wanted)
    if chosen not in available:
        raise InputError(f"This model cannot run on {wanted} here, only on {', '.join(available)}.")
    return chosen


def torch_device(wanted: str) -> str:
    import torch

    return choose_device(wanted, torch.cuda.device_count(), torch.backends.mps.is_available())


def is_out_of_memory(error: RuntimeError) -> bool:
    """Whether torch ran out of memory on a GPU. Only CUDA has an error class for that."""
    return "out of memory" in str(error)


@contextmanager
def explaining_out_of_memory() -> Iterator[None]:
    """Turn running out of a GPU's memory into advice. It also works as a decorator."""
    try:
        yield
    except RuntimeError as error:
        if not is_out_of_memory(error):
            raise
        raise InputError(
            "The GPU has too little memory for this model. Choose a smaller one, or the CPU."
        ) from error


def device_name(device: str) -> str:
    import torch

    if device.startswith("cuda"):
        return f"{torch.cuda.get_device_name(device)} (CUDA)"
    return "CPU" if device == "cpu" else "Apple GPU (MPS)"
