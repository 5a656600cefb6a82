"""COCO JSON: a folder per split, or `annotations/instances_<split>.json`."""

import mmap
import re
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from templateleak_core.arrays import Ints
from templateleak_core.dataset import Findings
from templateleak_core.errors import InputError
from templateleak_core.formats import coco_json
from templateleak_core.formats.base import DOCUMENT_KEYS, Format, Reading, encode_ids
from templateleak_core.formats.images import image_beside
from templateleak_core.formats.text import as_number, as_text, encoding_of, read_bytes
from templateleak_core.phrases import printable
from templateleak_core.split_names import with_missing_splits

_COCO_NAME = re.compile(r"\.coco\.json$|^instances_", re.IGNORECASE)
_OTHER_TASK = re.compile(r"^(captions|person_keypoints|panoptic|stuff)_", re.IGNORECASE)
_NOT_FIELDS = {
    "id",
    "file_name",
    "filename",
    "width",
    "height",
    "license",
    "coco_url",
    "flickr_url",
    "date_captured",
}


def select(root: Path, files: Sequence[str]) -> list[str]:
    candidates = [
        file
        for file in files
        if file.lower().endswith(".json") and not _OTHER_TASK.match(PurePosixPath(file).name)
    ]
    found = [
        file
        for file in candidates
        if _COCO_NAME.search(PurePosixPath(file).name) or _has_coco_keys(root / file)
    ]
    return with_missing_splits(found, candidates)


def read(root: Path, files: Sequence[str], findings: Findings) -> Iterator[Reading]:
    for file in files:
        yield _read_file(root, file, findings)


def _has_coco_keys(path: Path) -> bool:
    try:
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            encoding = encoding_of(data[:4])
            if not data[:1024].decode(encoding, errors="ignore").lstrip().startswith("{"):
                return False
            # Big-endian text holds the little-endian bytes too, shifted by one character.
            width = encoding[:6] + "-le" if encoding[:6] in ("utf-16", "utf-32") else "utf-8"
            images, *others = (
                f'"{key}"'.encode(width) for key in ("images", "annotations", "categories")
            )
            return data.find(images) >= 0 and any(data.find(key) >= 0 for key in others)
    except (OSError, ValueError):
        return False


def _read_file(root: Path, file: str, findings: Findings) -> Reading:
    sections, annotations = coco_json.parse(read_bytes(root / file, file), file)
    if "images" not in sections:
        raise InputError(f'{file}: has no "images" list, so it is not a COCO file.')
    images = _entries(sections, "images", file)
    image_ids = _texts([image.get("id") for image in images])
    names = _texts([image.get("file_name", image.get("filename")) for image in images])
    _drop_repeats(image_ids, names, file)
    keys = set[str]().union(*images)
    document_key = next((key for key in DOCUMENT_KEYS if key in keys), None)
    box_classes, class_ids = encode_ids(annotations.category_ids)
    if images and not len(box_classes):
        findings.warnings.append(f"{file}: has no annotations, so its pages have no boxes.")

    def name_box(row: int) -> str:
        stated = annotations.ids[row].as_py()
        return f"annotation number {row + 1}" if stated is None else f"annotation id {stated}"

    return Reading(
        file=file,
        names=pa.array(names, pa.string()),
        ids=pa.array(image_ids, pa.string()),
        sizes=np.column_stack(
            [_numbers([image.get(side) for image in images]) for side in ("width", "height")]
        ),
        documents=(
            pa.array([as_text(image.get(document_key)) for image in images], pa.string())
            if document_key
            else pa.nulls(len(images), pa.string())
        ),
        box_pages=_page_rows(annotations.image_ids, image_ids),
        xywh=annotations.xywh,
        box_classes=box_classes,
        class_ids=class_ids,
        class_names=_class_names(_entries(sections, "categories", file), file),
        name_box=name_box,
        crowd=annotations.crowd,
        texts=annotations.texts,
        fields=_fields(images, keys - {*_NOT_FIELDS, *DOCUMENT_KEYS}),
    )


def _numbers(values: list[Any]) -> list[float]:
    """Pages have few different sizes."""
    try:
        known = {value: as_number(value) for value in set(values)}
    except TypeError:
        return list(map(as_number, values))
    return [known[value] for value in values]


def _texts(values: list[Any]) -> list[str | None]:
    return list(map(str if set(map(type, values)) == {int} else as_text, values))


def _fields(images: list[dict[str, Any]], keys: set[str]) -> dict[str, pa.Array]:
    return {
        printable(key): pa.array([as_text(image.get(key)) or None for image in images], pa.string())
        for key in sorted(keys)
    }


def _entries(sections: dict[str, Any], key: str, file: str) -> list[dict[str, Any]]:
    entries = sections.get(key) or []
    if not isinstance(entries, list):
        raise InputError(f'{file}: "{key}" must be a list.')
    return [entry if isinstance(entry, dict) else {} for entry in entries]


def _drop_repeats(ids: list[str | None], names: list[str | None], file: str) -> None:
    """Blank the name of an image that is listed twice. One id for two images is ambiguous."""
    if len(set(ids)) == len(ids):
        return
    first: dict[str, str | None] = {}
    for row, image_id in enumerate(ids):
        if image_id is None:
            continue
        if image_id not in first:
            first[image_id] = names[row]
        elif first[image_id] == names[row]:
            names[row] = None
        else:
            raise InputError(
                f"{file}: image id {image_id} is used for both {first[image_id]} and "
                f"{names[row]}, so their boxes cannot be told apart. Give each image its own id."
            )


def _page_rows(box_image_ids: pa.Array, image_ids: list[str | None]) -> Ints:
    encoded = box_image_ids.dictionary_encode()
    rows = pc.index_in(encoded.dictionary.cast(pa.string()), pa.array(image_ids, pa.string()))
    return np.asarray(rows.take(encoded.indices).fill_null(-1).to_numpy(), np.int32)


def _class_names(categories: list[dict[str, Any]], file: str) -> dict[str, str]:
    names: dict[str, str] = {}
    for category in categories:
        class_id, name = as_text(category.get("id")), as_text(category.get("name"))
        if class_id is not None and name and names.setdefault(class_id, name) != name:
            raise InputError(
                f"{file}: category id {class_id} is used for both {names[class_id]} and {name}."
            )
    return names


FORMAT = Format("coco", "COCO JSON", select, read, image_beside)
