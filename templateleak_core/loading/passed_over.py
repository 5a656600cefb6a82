"""Pages among PDFs or pictures that are not loaded. They must not pass for clean."""

from collections.abc import Sequence
from pathlib import Path

from templateleak_core.dataset import Findings
from templateleak_core.formats.folders import suffix
from templateleak_core.formats.images import has_several_pages, is_image, is_tiff
from templateleak_core.phrases import counted, listed
from templateleak_core.split_names import split_of_folders

_PHONE_PHOTOS = (".heic", ".heif")


def other_page_files(files: Sequence[str], selected: Sequence[str]) -> tuple[str, ...]:
    """The PDFs and pictures that lie in a split's folder but were not selected.

    One with the name of a selected file is taken for another form of that file.
    """
    if not all(suffix(file) == ".pdf" or is_image(file) for file in selected):
        return ()
    stems = {Path(file).stem for file in selected}
    return tuple(
        file
        for file in sorted(set(files) - set(selected))
        if (is_image(file) or suffix(file) in (".pdf", *_PHONE_PHOTOS))
        and (split_of_folders(file) or suffix(file) in _PHONE_PHOTOS)
        and Path(file).stem not in stems
    )


def count_passed_over(
    root: Path, selected: Sequence[str], others: Sequence[str], findings: Findings
) -> None:
    """Count these files as rejected, and with them each TIFF that has further pages."""
    tiffs = [f for f in selected if is_tiff(f) and has_several_pages(root / f)]
    photos = [file for file in others if suffix(file) in _PHONE_PHOTOS]
    for files, cause in (
        (tiffs, "read only in part, since only a TIFF's first page is loaded. Save each as a PDF"),
        (photos, "not read, being in HEIC. Save each as a JPEG"),
        (
            [file for file in others if suffix(file) not in _PHONE_PHOTOS],
            "not read, since a data set is either PDFs or pictures. Save the pictures as PDFs",
        ),
    ):
        if files:
            findings.rejected_files += len(files)
            findings.warnings.append(
                f"{counted(len(files), 'file')} {cause}: {listed(files, len(files))}."
            )
