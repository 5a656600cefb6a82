"""The table of formats."""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import groupby

from PIL import Image

from templateleak_core.dataset import Dataset
from templateleak_core.formats import coco, parquet, pdf
from templateleak_core.formats.base import Opener, PageSource

FORMATS = {format.name: format for format in (coco.FORMAT, parquet.FORMAT, pdf.FORMAT)}
"""In order of recognition: annotations win over any PDFs that lie beside them."""


def page_image(dataset: Dataset, page: int, size: int) -> Image.Image | None:
    """A page's picture, at most `size` pixels on its long side, or None if it has none."""
    row = dataset.page_table.iloc[page]
    source = PageSource(dataset.root, dataset.files[row["file"]], int(row["position"]), row["name"])
    return FORMATS[dataset.format].image(source, size)


def openers(format_name: str, pages: Iterable[PageSource], size: int) -> Iterator[Opener]:
    """For each page, a call that gives its picture. A file's pages must be in its own order."""
    format = FORMATS[format_name]
    for _, together in groupby(pages, lambda page: page.file):
        if format.images:
            yield from format.images(list(together), size)
        else:
            yield from (partial(format.image, page, size) for page in together)
