"""Whether the detector extra is there, and how ultralytics is imported so that it stays offline."""

import os
from importlib.util import find_spec
from types import ModuleType

from templateleak_core.errors import InputError
from templateleak_core.workspace.home import home

INSTALL = 'pip install ".[detector]"'
MISSING = (
    "Running a detector needs the detector extra, which brings ultralytics and torch. "
    f"In TemplateLeak's folder, run: {INSTALL}"
)


def detector_installed() -> bool:
    return all(find_spec(name) for name in ("ultralytics", "onnxruntime"))


def import_ultralytics() -> ModuleType:
    """Call only in a process of its own: the import patches PIL and torch for good."""
    if not detector_installed():
        raise InputError(MISSING)
    settings = home() / "ultralytics"
    settings.mkdir(parents=True, exist_ok=True)
    os.environ.update(
        YOLO_OFFLINE="1",  # No DNS look-ups, analytics or version checks.
        YOLO_AUTOINSTALL="0",  # No pip.
        ULTRALYTICS_SAFE_LOAD="1",  # A checkpoint is weights and known layers, not any pickle.
        YOLO_CONFIG_DIR=str(settings),
    )
    # Threads that spin while they wait make a job many times slower when a core is in other use.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    try:
        import torch
        import ultralytics
    except ImportError as error:
        advice = " Install your system's libgl1 package." if "libGL" in str(error) else ""
        raise InputError(f"ultralytics cannot be imported: {error}.{advice}") from error
    # Without this, ultralytics falls back to an unrestricted pickle and does not say so.
    if not hasattr(torch.serialization, "get_unsafe_globals_in_checkpoint"):
        raise InputError("Loading weights safely needs torch 2.6 or later. Please upgrade it.")
    if not getattr(ultralytics.utils, "SAFE_LOAD", False):
        raise InputError(
            f"This ultralytics cannot load weights safely. To upgrade it, run: {INSTALL}"
        )
    module: ModuleType = ultralytics
    return module
