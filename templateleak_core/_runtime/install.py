"""What is installed: where the dashboard's files are, and which optional extras are present."""

from dataclasses import dataclass
from importlib.metadata import distributions
from importlib.util import find_spec
from pathlib import Path

from templateleak_core._runtime.messages import InputError

_PACKAGE = Path(__file__).resolve().parents[1]
APP_FOLDER = _PACKAGE / "_app" if (_PACKAGE / "_app").is_dir() else _PACKAGE.parent
"""Where app.py, pages/ and assets/ are: inside the package in a wheel, beside it in a checkout."""
ASSETS = APP_FOLDER / "assets"


@dataclass(frozen=True)
class Extra:
    """An optional group of dependencies in pyproject.toml."""

    name: str
    purpose: str
    libraries: str
    modules: tuple[str, ...]

    @property
    def installed(self) -> bool:
        return all(map(find_spec, self.modules))

    @property
    def missing_message(self) -> str:
        return f"{self.purpose} needs the {self.name} extra, which brings {self.libraries}."

    @property
    def command(self) -> str:
        """The pip command that installs the extra. In a clone that is not installed it has `.`."""
        package = "templateleak" if any(distributions(name="templateleak")) else "."
        return f'pip install "{package}[{self.name}]"'

    def require(self) -> None:
        if not self.installed:
            raise InputError(f"{self.missing_message} Run: {self.command}")


DETECTOR = Extra("detector", "Running a detector", "ultralytics and torch", ("ultralytics",))
EXTRACTOR = Extra(
    "extractor",
    "Training or running an extractor",
    "transformers and torch",
    ("transformers", "torch"),
)
CLUSTER = Extra("cluster", "Using a scheduler", "Dask", ("distributed",))
