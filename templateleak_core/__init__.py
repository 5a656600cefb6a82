"""Find the templates that training and test data share.

The names in `__all__` are the public API; every submodule is internal.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from templateleak_core._runtime import __version__
from templateleak_core._runtime.notebook import ShownInNotebook

if TYPE_CHECKING:
    from templateleak_core._runtime.messages import InputError
    from templateleak_core.datasets.dataset import Dataset
    from templateleak_core.datasets.loading.load import load
    from templateleak_core.experiments.evaluate import evaluate
    from templateleak_core.leakage.auditor import audit
    from templateleak_core.leakage.catalogue import Catalogue, templates
    from templateleak_core.leakage.conflicts.finder import Conflicts, conflicts
    from templateleak_core.leakage.indexing.building import index
    from templateleak_core.leakage.indexing.checking import check
    from templateleak_core.leakage.indexing.result import Check, Index
    from templateleak_core.leakage.resplitting.resplit import resplit
    from templateleak_core.leakage.resplitting.result import Resplit
    from templateleak_core.leakage.resplitting.splitter import TemplateKFold
    from templateleak_core.leakage.result import Audit
    from templateleak_core.reports.report import report
    from templateleak_core.scoring.result import Evaluation

__all__ = [
    "Audit",
    "Catalogue",
    "Check",
    "Conflicts",
    "Dataset",
    "Evaluation",
    "Index",
    "InputError",
    "Resplit",
    "TemplateKFold",
    "__version__",
    "audit",
    "check",
    "conflicts",
    "evaluate",
    "index",
    "load",
    "report",
    "resplit",
    "templates",
]

# Imported on first use, so that `--help` and worker processes do not wait for pandas and numba.
_MODULES = {
    "Audit": "leakage.result",
    "Catalogue": "leakage.catalogue",
    "Check": "leakage.indexing.result",
    "Conflicts": "leakage.conflicts.finder",
    "Dataset": "datasets.dataset",
    "Evaluation": "scoring.result",
    "Index": "leakage.indexing.result",
    "InputError": "_runtime.messages",
    "Resplit": "leakage.resplitting.result",
    "TemplateKFold": "leakage.resplitting.splitter",
    "audit": "leakage.auditor",
    "check": "leakage.indexing.checking",
    "conflicts": "leakage.conflicts.finder",
    "evaluate": "experiments.evaluate",
    "index": "leakage.indexing.building",
    "load": "datasets.loading.load",
    "report": "reports.report",
    "resplit": "leakage.resplitting.resplit",
    "templates": "leakage.catalogue",
}


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__


def _notebook_html(result: object) -> str:
    from templateleak_core.reports.notebook import as_html

    return as_html(result)


# The result classes may not import `reports`, so it is connected to them from here.
ShownInNotebook.render = _notebook_html
