"""The table of writers."""

from collections.abc import Callable

from templateleak_core.dataset import Dataset
from templateleak_core.errors import InputError
from templateleak_core.exporting import box_table, coco, convert, page_files, parquet, records, yolo
from templateleak_core.exporting.export import Export

Writer = Callable[[Export], None]

_OWN: dict[str, Writer] = {
    "coco": coco.write,
    "xfund": records.write_xfund,
    "label-studio": records.write_label_studio,
    "parquet": parquet.write,
    "voc": page_files.write_voc,
    "yolo": yolo.write,
    "table": box_table.write,
    "imagefolder": records.write_metadata,
    "fintoc": page_files.write_pdfs,
    "pdf": page_files.write_pdfs,
}
"""Any other format has files for each page, which only need to change folder."""
CONVERSIONS: dict[str, Writer] = {"coco": convert.as_coco, "yolo": convert.as_yolo}


def writer(dataset: Dataset, format: str | None) -> Writer:
    if format in (None, dataset.format):
        return _OWN.get(dataset.format, page_files.write_folders)
    if format not in CONVERSIONS:
        raise InputError(f"format must be {' or '.join(CONVERSIONS)}, or left out, not {format!r}.")
    if not dataset.has_boxes:
        raise InputError(f"The data set has no boxes, so there is nothing to write as {format}.")
    return CONVERSIONS[str(format)]


def needs_validation_split(dataset: Dataset, format: str | None) -> bool:
    """Whether the usual trainer for the format that is written cannot run without one."""
    return (format or dataset.format) == "yolo"
