"""Find the templates that training and test data share.

The names in `__all__` are the public API; every submodule is internal.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from templateleak_core.auditing.auditor import audit
    from templateleak_core.auditing.result import Audit
    from templateleak_core.dataset import Dataset
    from templateleak_core.errors import InputError
    from templateleak_core.evaluating.evaluate import evaluate
    from templateleak_core.loading.load import load
    from templateleak_core.reporting.report import report
    from templateleak_core.resplitting.resplit import resplit
    from templateleak_core.resplitting.result import Resplit
    from templateleak_core.scoring.result import Evaluation

__version__ = "0.1.0"
__all__ = [
    "Audit",
    "Dataset",
    "Evaluation",
    "InputError",
    "Resplit",
    "__version__",
    "audit",
    "evaluate",
    "load",
    "report",
    "resplit",
]

# Imported on first use, so that `--help` and worker processes do not wait for pandas and numba.
_MODULES = {
    "Audit": "auditing.result",
    "Dataset": "dataset",
    "Evaluation": "scoring.result",
    "InputError": "errors",
    "audit": "auditing.auditor",
    "evaluate": "evaluating.evaluate",
    "load": "loading.load",
    "Resplit": "resplitting.result",
    "report": "reporting.report",
    "resplit": "resplitting.resplit",
}


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
