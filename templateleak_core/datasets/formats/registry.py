"""The table of formats. A new format is one module in this package, and one line here."""

from templateleak_core._runtime.messages import InputError
from templateleak_core.datasets.dataset import Dataset
from templateleak_core.datasets.formats import (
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
from templateleak_core.datasets.formats.base import Writer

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
"""The first format to select any file wins, so annotations come before bare PDFs and images."""
CONVERSIONS = [format.name for format in FORMATS.values() if format.convert]
"""The formats that any data set with boxes can be converted to."""


def writer(dataset: Dataset, format: str | None) -> Writer:
    """Return the function that writes the data set in this format. None keeps its format."""
    if format is None or format == dataset.format:
        return FORMATS[dataset.format].write
    if format not in FORMATS or not (convert := FORMATS[format].convert):
        raise InputError(f"format must be {' or '.join(CONVERSIONS)}, or left out, not {format!r}.")
    if not dataset.has_boxes:
        raise InputError(f"The data set has no boxes, so there is nothing to write as {format}.")
    return convert


def needs_validation_split(dataset: Dataset, format: str | None) -> bool:
    """Whether an export in this format (None: the data set's) must have a validation split."""
    return format in (None, *FORMATS) and FORMATS[format or dataset.format].needs_validation_split
