"""The table of formats."""

from PIL import Image

from templateleak_core.dataset import Dataset
from templateleak_core.formats import coco, parquet, pdf
from templateleak_core.formats.base import PageSource

FORMATS = {format.name: format for format in (coco.FORMAT, parquet.FORMAT, pdf.FORMAT)}
"""In order of recognition: annotations win over any PDFs that lie beside them."""


def page_image(dataset: Dataset, page: int, size: int) -> Image.Image | None:
    """A page's picture, at most `size` pixels on its long side, or None if it has none."""
    row = dataset.page_table.iloc[page]
    source = PageSource(dataset.root, dataset.files[row["file"]], int(row["position"]), row["name"])
    return FORMATS[dataset.format].image(source, size)
