"""The table of formats. A new format is one module in this package, and one line here."""

from functools import partial

import numpy as np

from templateleak_core._runtime.arrays import Ints
from templateleak_core._runtime.messages import InputError, counted, listed
from templateleak_core.datasets.dataset import Dataset
from templateleak_core.datasets.exporting.copying import write_parts
from templateleak_core.datasets.exporting.export import Export
from templateleak_core.datasets.formats import (
    azure,
    box_table,
    coco,
    cord,
    cvat,
    docile,
    fintoc,
    funsd,
    image_folder,
    label_studio,
    labelme,
    metadata,
    ocr_output,
    paddle,
    page_lists,
    parquet,
    pdf,
    saved_to_disk,
    sroie,
    text_table,
    voc,
    vrdu,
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
        saved_to_disk.FORMAT,
        voc.FORMAT,
        cvat.FORMAT,
        labelme.FORMAT,
        azure.FORMAT,
        docile.FORMAT,
        vrdu.FORMAT,
        cord.FORMAT,
        paddle.FORMAT,
        sroie.FORMAT,
        yolo.FORMAT,
        box_table.FORMAT,
        metadata.PDF_FOLDER,
        metadata.FORMAT,
        fintoc.FORMAT,
        page_lists.FORMAT,
        text_table.FORMAT,
        pdf.FORMAT,
        image_folder.FORMAT,
        ocr_output.FORMAT,
    )
}
"""Each format selects from the files that those above it have left. Where two describe one page,
the first is read."""
CONVERSIONS = [format.name for format in FORMATS.values() if format.convert]
"""The formats that any data set with boxes can be converted to."""


def writer(dataset: Dataset, format: str | None) -> Writer:
    """Return the function that writes the data set in this format. None keeps each page's."""
    if not is_conversion(dataset, format):
        return partial(write_parts, writers=[FORMATS[part.format].write for part in dataset.parts])
    if format not in FORMATS or not (convert := FORMATS[format].convert):
        raise InputError(f"format must be {' or '.join(CONVERSIONS)}, or left out, not {format!r}.")
    if not dataset.has_boxes:
        raise InputError(f"The data set has no boxes, so there is nothing to write as {format}.")
    return partial(_convert_labelled, convert)


def _convert_labelled(convert: Writer, export: Export) -> None:
    """Convert all but the unlabelled pages, which would pass for pages with nothing on them."""
    unlabelled = [page for page in export.pages if not export.dataset.labelled_pages[page]]
    for page in unlabelled:
        export.splits[page] = None
    if unlabelled:
        names = listed((export.names[page] for page in unlabelled), len(unlabelled))
        count = counted(len(unlabelled), "unlabelled page")
        export.warnings.append(f"The conversion leaves out {count}: {names}.")
    convert(export)


def is_conversion(dataset: Dataset, format: str | None) -> bool:
    """Whether an export in this format changes the format of any page."""
    return format is not None and any(part.format != format for part in dataset.parts)


def needs_validation_split(dataset: Dataset, format: str | None) -> bool:
    """Whether an export in this format (None: the data set's) must have a validation split."""
    return format in (None, *FORMATS) and FORMATS[format or dataset.format].needs_validation_split


def indivisible_files(dataset: Dataset) -> Ints:
    """Number the files that an export can drop only whole. Each page gets its file's, or -1.

    They are TIFFs, and PDFs whose labels or OCR refer to their pages by number.
    """
    whole = np.zeros(len(dataset.files), bool)
    whole[dataset.page_files[list(dataset.side_files.values())]] = True
    for part in dataset.parts:
        whole[part.start : part.end] |= FORMATS[part.format].keeps_documents_whole
    images = dataset.page_table["image"].to_numpy(np.int64)
    by_file = np.where((whole & dataset.pdf_files)[dataset.page_files], dataset.page_files, -1)
    return np.where(images >= 0, len(whole) + images, by_file)
