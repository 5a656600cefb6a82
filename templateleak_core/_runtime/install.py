"""The optional parts of an install: whether each is there, and what to say if not."""

from dataclasses import dataclass
from importlib.metadata import distributions
from importlib.util import find_spec
from pathlib import Path

from templateleak_core._runtime.errors import InputError

# MERGED: Where app.py, pages/ and assets/ are: beside the package in a checkout, inside it in a
# MERGED: wheel.

_PACKAGE = Path(__file__).resolve().parents[1]
APP_FOLDER = _PACKAGE / "_app" if (_PACKAGE / "_app").is_dir() else _PACKAGE.parent
ASSETS = APP_FOLDER / "assets"


@dataclass(frozen=True)
class Extra:
    name: str
    purpose: str
    brings: str
    modules: tuple[str, ...]

    @property
    def installed(self) -> bool:
        return all(map(find_spec, self.modules))

    @property
    def lack(self) -> str:
        return f"{self.purpose} needs the {self.name} extra, which brings {self.brings}."

    @property
    def command(self) -> str:
        """pip reads an installed package's extras from the package. A bare clone is `.`."""
        package = "templateleak" if any(distributions(name="templateleak")) else "."
        return f'pip install "{package}[{self.name}]"'

    def require(self) -> None:
        if not self.installed:
            raise InputError(f"{self.lack} Run: {self.command}")


DETECTOR = Extra("detector", "Running a detector", "ultralytics and torch", ("ultralytics",))
EXTRACTOR = Extra(
    "extractor",
    "Training or running an extractor",
    "transformers and torch",
    ("transformers", "torch"),
)
CLUSTER = Extra("cluster", "A scheduler", "Dask", ("distributed",))
