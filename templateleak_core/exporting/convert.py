"""Any data set as COCO or YOLO, with a folder for each split. Only boxes can be converted."""

import json
import re
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import numpy as np

from templateleak_core.compiled import map_ahead
from templateleak_core.exporting.export import Export
from templateleak_core.exporting.yolo import describe
from templateleak_core.formats.base import Opener
from templateleak_core.formats.folders import suffix
from templateleak_core.formats.images import image_path
from templateleak_core.formats.registry import FORMATS, openers, page_sources
from templateleak_core.phrases import counted

_RENDERED, _WHOLE = 1600, 1 << 16
"""The long side of a PDF's page, and of any other picture at most."""
_NOTES = re.compile(r"(?i)(readme|licen[cs]e|terms|citation)[^/]*")


def as_coco(export: Export) -> None:
    dataset, boxes = export.dataset, export.dataset.boxes
    names, sizes = _pictures(export, lambda split: split)
    documents = dataset.document_table["name"].to_numpy()[dataset.page_documents]
    paged = len(dataset.document_table) < len(dataset)
    categories = [{"id": i + 1, "name": name} for i, name in enumerate(dataset.classes)]
    fields = dataset.fields.to_dict("list")
    for split, pages in _by_split(export).items():
        images, annotations = [], list[dict[str, Any]]()
        for page in pages:
            width, height = sizes[page]
            entry = {key: own[page] for key, own in fields.items() if isinstance(own[page], str)}
            entry |= (
                {"document_id": export.prefixes.get(page, "") + documents[page]} if paged else {}
            )
            images.append(
                entry | {"id": page + 1, "file_name": names[page], "width": width, "height": height}
            )
            rows = boxes.rows(page)
            placed = (dataset.page_boxes(page) * np.tile(sizes[page], 2)).round(8).tolist()
            texts = boxes.texts[rows].to_pylist() if boxes.texts else [None] * len(placed)
            columns = placed, boxes.classes[rows].tolist(), boxes.crowd[rows].tolist(), texts
            annotations += (
                {"id": len(annotations) + 1, "image_id": page + 1, "category_id": label + 1}
                | {"bbox": box, "area": round(box[2] * box[3], 4), "iscrowd": int(crowd)}
                | ({"text": text} if text else {})
                for box, label, crowd, text in zip(*columns, strict=True)
            )
        content = {
            "info": {},
            "categories": categories,
            "images": images,
            "annotations": annotations,
        }
        export.write(f"{split}/_annotations.coco.json", json.dumps(content))
    _finish(export, "boxes, their text, fields")


def as_yolo(export: Export) -> None:
    dataset = export.dataset
    names, _ = _pictures(export, lambda split: f"{split}/images")
    for page in export.pages:
        boxes = dataset.page_boxes(page)
        boxes[:, :2] += boxes[:, 2:] / 2
        rows = zip(dataset.boxes.classes[dataset.boxes.rows(page)], boxes.clip(0, 1), strict=True)
        lines = (f"{label} " + " ".join(f"{v:.12g}" for v in box) + "\n" for label, box in rows)
        export.write(
            f"{export.split(page)}/labels/{names[page].rpartition('.')[0]}.txt", "".join(lines)
        )
    paths = {split: [f"{split}/images"] for split in _by_split(export)}
    describe(export, "data.yaml", paths, dict(enumerate(dataset.classes)), {})
    _finish(export, "boxes")


def _by_split(export: Export) -> dict[str, list[int]]:
    pages = defaultdict(list)
    for page in export.pages:
        pages[export.split(page)].append(page)
    return pages


def _pictures(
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
    rendered = FORMATS[dataset.format].rendered

    def save(job: tuple[int, Opener]) -> None:
        page, call = job
        place = f"{folder(export.split(page))}/{names[page]}"
        if source := export.image_file(page):
            export.copy(source, place)
        elif image := call():
            image.save(export.target(place), "PNG", compress_level=3)
            sizes[page] = image.size

    calls = openers(
        dataset.format, page_sources(dataset, np.array(pages)), _RENDERED if rendered else _WHOLE
    )
    for done, _ in enumerate(map_ahead(save, zip(pages, calls, strict=True), 8)):
        export.progress("Writing images", done / len(pages))
    if missing := sum(not export.has(f"{folder(export.split(p))}/{names[p]}") for p in pages):
        export.warnings.append(f"The data set has no image for {counted(missing, 'page')}.")
    return names, sizes


def _finish(export: Export, kept: str) -> None:
    root = export.dataset.root
    for note in root.iterdir() if export.dataset.origin.whole else []:
        if _NOTES.fullmatch(note.name) and (source := image_path(root, note.name, fetch=False)):
            export.copy(source, note.name)
    export.warnings.append(f"A conversion keeps {kept} and images, but nothing else of a page.")
