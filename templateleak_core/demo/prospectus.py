"""A made-up prospectus, for trying the title detector. The default model is not trained on it."""

from pathlib import Path

from templateleak_core.workspace.folders import build_once
from templateleak_core.workspace.home import home

_NAME, _SEED = "prospectus.pdf", 10_001


def ensure_prospectus() -> Path:
    def fill(folder: Path) -> None:
        from templateleak_core.titles.prospectuses.design import design
        from templateleak_core.titles.prospectuses.writing import prospectus

        (folder / _NAME).write_bytes(prospectus(design(_SEED, "en"), _SEED)[0])

    return build_once(home() / "prospectus-1", fill) / _NAME
