"""The steps that converting a data set's boxes to COCO and to YOLO have in common."""

import posixpath
import re

import numpy as np

from templateleak_core._runtime.compiled import map_ahead
from templateleak_core._runtime.messages import counted
from templateleak_core.datasets.exporting.export import Export
from templateleak_core.datasets.files.folders import suffix
from templateleak_core.datasets.files.images import image_path
from templateleak_core.datasets.page_source import Opener

_PDF_PIXELS, _MAX_PIXELS = 1600, 1 << 16
"""The long side at which a PDF's page is rendered, and the limit for any other picture."""
_NOTES = re.compile(r"(?i)(readme|licen[cs]e|terms|citation)[^/]*")


def write_pictures(
    export: Export, subfolder: str = ""
) -> tuple[dict[int, str], dict[int, tuple[int, int]]]:
    """Copy or render each picture into `<split>/<subfolder>`. Return file names and page sizes."""
    dataset, pages, names, taken = export.dataset, export.pages, {}, set()
    for page in pages:
        number = re.search(r"#(\d+)$", export.names[page])
        stem = re.sub(r'[\\/:*?"<>|\x00-\x1f]', "_", export.stem(page)).lstrip(".")[:150]
        stem += f"_page_{number[1]}" if number else ""
        while (export.splits[page], stem.casefold()) in taken:
            stem = f"{page}_{stem}"
        taken.add((export.splits[page], stem.casefold()))
        names[page] = stem + suffix(export.images[page] or "page.png")
    paths = {page: posixpath.join(export.split(page), subfolder, names[page]) for page in pages}
    sizes = {p: tuple(np.ceil(dataset.page_sizes[p] - 1e-6).astype(int).tolist()) for p in pages}

    def save(job: tuple[int, Opener]) -> None:
        page, open_picture = job
        if source := export.image_file(page):
            export.copy(source, paths[page])
        elif image := open_picture():
            image.save(export.target(paths[page]), "PNG", compress_level=3)
            sizes[page] = image.size

    pixels = _PDF_PIXELS if dataset.is_pdf else _MAX_PIXELS
    openers = dataset.page_reader.openers(dataset.page_sources(np.array(pages)), pixels)
    for done, _ in enumerate(map_ahead(save, zip(pages, openers, strict=True), 8)):
        export.progress("Writing images", done / len(pages))
    if missing := sum(not export.has_written(path) for path in paths.values()):
        export.warnings.append(f"The data set has no image for {counted(missing, 'page')}.")
    return names, sizes


def finish_conversion(export: Export, kept: str) -> None:
    """Copy the README and licence, and warn that only `kept` and the images were converted."""
    root = export.dataset.root
    for note in root.iterdir() if export.dataset.origin.whole else []:
        if _NOTES.fullmatch(note.name) and (source := image_path(root, note.name, fetch=False)):
            export.copy(source, note.name)
    export.warnings.append(f"A conversion keeps {kept} and images, but no other data about a page.")
