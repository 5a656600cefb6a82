"""A plain folder of images, with no annotations."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from templateleak_core.datasets.dataset import Findings
from templateleak_core.datasets.files.folders import by_folder, short_names
from templateleak_core.datasets.files.images import is_image
from templateleak_core.datasets.formats.base import Format, Reading, Sizing
from templateleak_core.datasets.formats.builder import Builder


def select(root: Path, files: Sequence[str]) -> list[str]:
    return list(filter(is_image, files))


def read(root: Path, files: Sequence[str], findings: Findings) -> Iterator[Reading]:
    names = dict(zip(files, short_names(files), strict=True))
    for folder, group in by_folder(files).items():
        builder = Builder(folder, Sizing.FRACTIONS)
        for file in group:
            builder.page(names[file], image=file)
        yield builder.reading()


FORMAT = Format("images", "images with no annotations", select, read, annotated=False)
