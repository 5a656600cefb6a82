"""The names that other packages still import from here. They live in `duplicates.py`."""

from pathlib import Path
from typing import NamedTuple

from templateleak_core._runtime.arrays import Ints
from templateleak_core._runtime.progress import Progress
from templateleak_core.datasets.loading import duplicates

source_images = duplicates.source_images


class Pictures(NamedTuple):
    root: Path
    files: tuple[str, ...]


def copied_images(pictures: Pictures, images: Ints, splits: Ints, progress: Progress) -> Ints:
    return duplicates.copied_images(pictures.root, pictures.files, images, splits, progress)
