"""Any data set as COCO or YOLO, with a folder for each split. Only boxes can be converted."""

import re
from collections import defaultdict
from collections.abc import Callable

import numpy as np

from templateleak_core._runtime.compiled import map_ahead
from templateleak_core._runtime.phrases import counted
from templateleak_core.datasets.exporting.export import Export
from templateleak_core.datasets.files.folders import suffix
from templateleak_core.datasets.files.images import image_path
from templateleak_core.datasets.page_source import Opener

_RENDERED, _WHOLE = 1600, 1 << 16
"""The long side of a PDF's page, and of any other picture at most."""
_NOTES = re.compile(r"(?i)(readme|licen[cs]e|terms|citation)[^/]*")


def pages_by_split(export: Export) -> dict[str, list[int]]:
    pages = defaultdict(list)
    for page in export.pages:
        pages[export.split(page)].append(page)
    return pages


def write_pictures(
    export: Export, folder: Callable[[str], str]
) -> tuple[dict[int, str], dict[int, tuple[int, int]]]:
    """Copy or draw each page's picture. Returns its file's name, and the page's size."""
    dataset, pages, names, taken = export.dataset, export.pages, {}, set()
    for page in pages:
        number = re.search(r"#(\d+)$", export.names[page])
        stem = re.sub(r'[\\/:*?"<>|\x00-\x1f]', "_", export.stem(page)).lstrip(".")[:150]
        stem += f"_page_{number[1]}" if number else ""
        while (export.splits[page], stem.casefold()) in taken:
            stem = f"{page}_{stem}"
        taken.add((export.splits[page], stem.casefold()))
        names[page] = stem + suffix(export.images[page] or "page.png")
    sizes = {p: tuple(np.ceil(dataset.page_sizes[p] - 1e-6).astype(int).tolist()) for p in pages}

    def save(job: tuple[int, Opener]) -> None:
        page, call = job
        place = f"{folder(export.split(page))}/{names[page]}"
        if source := export.image_file(page):
            export.copy(source, place)
        elif image := call():
            image.save(export.target(place), "PNG", compress_level=3)
            sizes[page] = image.size

    calls = dataset.page_reader.openers(
        dataset.page_sources(np.array(pages)), _RENDERED if dataset.is_pdf else _WHOLE
    )
    for done, _ in enumerate(map_ahead(save, zip(pages, calls, strict=True), 8)):
        export.progress("Writing images", done / len(pages))
    if missing := sum(not export.has(f"{folder(export.split(p))}/{names[p]}") for p in pages):
        export.warnings.append(f"The data set has no image for {counted(missing, 'page')}.")
    return names, sizes


def finish_conversion(export: Export, kept: str) -> None:
    root = export.dataset.root
    for note in root.iterdir() if export.dataset.origin.whole else []:
        if _NOTES.fullmatch(note.name) and (source := image_path(root, note.name, fetch=False)):
            export.copy(source, note.name)
    export.warnings.append(f"A conversion keeps {kept} and images, but nothing else of a page.")
