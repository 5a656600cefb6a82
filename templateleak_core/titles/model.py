"""A maximum-entropy classifier of segments, as plain data: a weight for each feature."""

import hashlib
from functools import cache
from itertools import repeat
from pathlib import Path

import msgspec

from templateleak_core._runtime.install import ASSETS
from templateleak_core._runtime.messages import InputError
from templateleak_core.datasets.files.text import as_object, parse_json, read_bytes
from templateleak_core.titles.blocks import Page
from templateleak_core.titles.features import segment_features, size_bin
from templateleak_core.titles.profile import Profile

VERSION = 1
"""The version of the model file's format, and of what its feature names mean."""
DEFAULT_FILE = ASSETS / "titles" / "model.json"


class TitleModel(msgspec.Struct, frozen=True):
    version: int
    groups: tuple[str, ...]
    size_edges: list[float]
    """The edges of the font size bins, in points."""
    bias: float
    weights: dict[str, float]

    def scores(self, page: Page, profile: Profile) -> list[float]:
        """Return each segment's log-odds of being in a title."""
        weight = self.weights.get
        return [
            self.bias
            + weight(size_bin(names[0], self.size_edges), 0.0)
            + sum(map(weight, names, repeat(0.0)))
            for names in segment_features(page, profile)
        ]

    def to_json(self) -> bytes:
        return msgspec.json.format(msgspec.json.encode(self), indent=1) + b"\n"

    def digest(self) -> str:
        return hashlib.sha256(msgspec.json.encode(self)).hexdigest()


def read_model(path: Path) -> TitleModel:
    content = parse_json(read_bytes(path, str(path)), str(path))
    if (version := as_object(content).get("version", VERSION)) != VERSION:
        raise InputError(f"{path}: is a title model of version {version}. Upgrade TemplateLeak.")
    try:
        return msgspec.convert(content, TitleModel)
    except msgspec.ValidationError as error:
        raise InputError(f"{path}: is not a title model. {error}.") from error


@cache
def default_model() -> TitleModel:
    return read_model(DEFAULT_FILE)
