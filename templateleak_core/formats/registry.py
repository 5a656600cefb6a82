"""The table of formats."""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import groupby

import numpy as np
from PIL import Image

from templateleak_core.arrays import Flags, Ints
from templateleak_core.dataset import Dataset
from templateleak_core.formats import (
    box_table,
    coco,
    fintoc,
    funsd,
    image_folder,
    label_studio,
    metadata,
    parquet,
    pdf,
    sroie,
    voc,
    yolo,
)
from templateleak_core.formats.base import Opener, PageSource
from templateleak_core.workspace.memory import Memory

FORMATS = {
    format.name: format
    for format in (
        coco.FORMAT,
        funsd.FUNSD,
        funsd.XFUND,
        label_studio.FORMAT,
        parquet.FORMAT,
        voc.FORMAT,
        sroie.FORMAT,
        yolo.FORMAT,
        box_table.FORMAT,
        metadata.FORMAT,
        fintoc.FORMAT,
        pdf.FORMAT,
        image_folder.FORMAT,
    )
}
"""In order of recognition: annotations win over any PDFs or images that lie beside them."""
_PICTURED: Memory[Flags] = Memory(16)


def page_sources(dataset: Dataset, pages: Ints) -> list[PageSource]:
    rows = dataset.page_table.iloc[pages]
    columns = (rows[key].tolist() for key in ("file", "position", "image", "width", "height"))
    return [
        PageSource(
            dataset.root,
            dataset.files[file],
            position,
            dataset.image_root,
            dataset.images[image] if image >= 0 else None,
            width > height,
        )
        for file, position, image, width, height in zip(*columns, strict=True)
    ]


def page_image(dataset: Dataset, page: int, size: int) -> Image.Image | None:
    """A page's picture, at most `size` pixels on its long side, or None if it has none."""
    return FORMATS[dataset.format].image(page_sources(dataset, np.array([page]))[0], size)


def title_files(dataset: Dataset) -> dict[str, str]:
    """Each PDF's list of its true titles, in a format that has them."""
    find = FORMATS[dataset.format].title_files
    return find(dataset.origin.files) if find else {}


def has_pictures(dataset: Dataset) -> bool:
    return bool(pictured_pages(dataset).any())


def pictured_pages(dataset: Dataset) -> Flags:
    """The pages that have a picture, though it may turn out to be damaged."""

    def work() -> Flags:
        format, holds = FORMATS[dataset.format], FORMATS[dataset.format].holds_images
        inside = [format.rendered or bool(holds and holds(dataset.root, f)) for f in dataset.files]
        beside = dataset.page_table["image"].to_numpy() >= 0
        return np.asarray(np.array(inside)[dataset.page_files] | beside)

    return _PICTURED.get(dataset.fingerprint, work)


def openers(format_name: str, pages: Iterable[PageSource], size: int) -> Iterator[Opener]:
    """For each page, a call that gives its picture. A file's pages must be in its own order."""
    format = FORMATS[format_name]
    for _, together in groupby(pages, lambda page: page.file):
        if format.images:
            yield from format.images(list(together), size)
        else:
            yield from (partial(format.image, page, size) for page in together)
