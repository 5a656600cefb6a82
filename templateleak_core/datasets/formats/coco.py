"""COCO JSON. Every image and annotation keeps all its keys, and its id unless that is taken."""

import json
import mmap
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path, PurePosixPath
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from templateleak_core._runtime.arrays import Ints
from templateleak_core._runtime.errors import InputError
from templateleak_core._runtime.phrases import printable
from templateleak_core.datasets.exporting.carry import carry
from templateleak_core.datasets.exporting.convert import (
    finish_conversion,
    pages_by_split,
    write_pictures,
)
from templateleak_core.datasets.exporting.export import Export, beside
from templateleak_core.datasets.files.text import (
    as_list,
    as_number,
    as_object,
    as_text,
    class_key,
    encoding_of,
    parse_json,
    read_bytes,
)
from templateleak_core.datasets.findings import Findings
from templateleak_core.datasets.formats import coco_json
from templateleak_core.datasets.formats.base import DOCUMENT_KEYS, Format, Reading, encode_ids
from templateleak_core.datasets.split_names import with_missing_splits

# MERGED: COCO JSON: a folder per split, or `annotations/instances_<split>.json`.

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


class _Ids(msgspec.Struct, gc=False):
    id: Any = None
    image_id: Any = None
    category_id: Any = None


_IDS = msgspec.json.Decoder(_Ids)


@dataclass(frozen=True)
class _WholeFile:
    sections: dict[str, Any]
    annotations: dict[str | None, list[bytes | msgspec.Raw]]
    """By image id, as they were written: millions of them would not fit as Python objects."""


def write(export: Export) -> None:
    root, positions = export.dataset.root, export.dataset.page_table["position"].tolist()
    sources = {
        file: _read_whole(root, file)
        for file in export.each("Reading annotations", export.whole_files)
    }
    destinations = export.by_destination()
    for place in export.each("Writing annotations", destinations):
        pages = sorted(destinations[place], key=lambda page: export.files[page] != place)
        own = list(dict.fromkeys(export.files[page] for page in pages))
        # Once pages move, every split needs the same classes under the same ids.
        categories, class_ids = _categories(
            {f: sources[f] for f in (sources if export.moves_pages else own)}
        )
        entries = [dict(sources[export.files[p]].sections["images"][positions[p]]) for p in pages]
        boxes = [
            sources[export.files[page]].annotations.get(as_text(entry.get("id")), [])
            for page, entry in zip(pages, entries, strict=True)
        ]
        for page, entry, new_id in zip(
            pages, entries, _unique([e.get("id") for e in entries]), strict=True
        ):
            key = "file_name" if "file_name" in entry else "filename"
            entry |= _moved_paths(export, page, entry, key) | {
                "id": new_id,
                key: export.reference(page, str(entry[key])),
            }
            if "split" in entry:
                entry["split"] = export.split(page)
        header = _header([sources[file] for file in own]) | {
            "categories": categories,
            "images": entries,
        }
        changes = [
            (e["id"], class_ids[export.files[p]]) for p, e in zip(pages, entries, strict=True)
        ]
        with export.target(place).open("wb") as file:
            file.write(json.dumps(header)[:-1].encode() + b', "annotations": [')
            for number, annotation in enumerate(_annotations(boxes, changes)):
                file.writelines([b",\n" * bool(number), annotation])
            file.write(b"]}")
    carry(export, written=export.whole_files)


def _moved_paths(export: Export, page: int, entry: dict[str, Any], name_key: str) -> dict[str, str]:
    """Its other keys that name a file of the page, such as its mask, which moves with it."""
    stem, root = export.stem(page), export.dataset.root
    homes = "", export.files[page], export.images[page] or ""
    return {
        key: export.reference(page, value)
        for key, value in entry.items()
        if key != name_key and isinstance(value, str) and stem in value.rpartition("/")[2]
        if any(os.path.isfile(root / beside(home, value)) for home in homes)
    }


def _read_whole(root: Path, file: str) -> _WholeFile:
    data, raws = read_bytes(root / file, file), list[bytes | msgspec.Raw]()
    try:
        data.decode()
        top = msgspec.json.decode(data, type=dict[str, msgspec.Raw])
        raws += msgspec.json.decode(top.pop("annotations"), type=list[msgspec.Raw])
        sections = {key: msgspec.json.decode(raw) for key, raw in top.items()}
    except (msgspec.MsgspecError, KeyError, ValueError):
        sections = parse_json(data, file)
        entries = as_list(sections.pop("annotations", None))
        raws = [
            msgspec.json.encode(
                json.loads(json.dumps(entry, ensure_ascii=False).encode(errors="replace"))
            )
            for entry in entries
        ]
    by_image = defaultdict(list)
    for raw in raws:
        if memoryview(raw)[0] == ord("{"):
            by_image[as_text(_IDS.decode(raw).image_id)].append(raw)
    by_image.pop(None, None)
    return _WholeFile(sections, by_image)


def _header(files: list[_WholeFile]) -> dict[str, Any]:
    """The first file's keys win, but lists such as `licenses` are united."""
    header: dict[str, Any] = {}
    for file in files:
        for key, value in file.sections.items():
            known = header.setdefault(key, value)
            if key != "images" and isinstance(known, list) and isinstance(value, list):
                header[key] = known + [entry for entry in value if entry not in known]
    return header


def _categories(files: dict[str, _WholeFile]) -> tuple[list[Any], dict[str, dict[str | None, Any]]]:
    """One list for all these files, and for each file the ids that change."""
    merged: list[dict[str, Any]] = []
    changes: dict[str, dict[str | None, Any]] = {}
    for name, file in files.items():
        known, changes[name] = list(merged), {}
        for entry in map(as_object, as_list(file.sections.get("categories"))):
            title, old = as_text(entry.get("name")) or "", entry.get("id")
            alike = [
                c for c in known if class_key(as_text(c.get("name")) or "") == class_key(title)
            ]
            alike.sort(key=lambda c: (c.get("name") != entry.get("name"), c.get("id") != old))
            if not alike:
                alike = [entry | {"id": _unique([*(c.get("id") for c in merged), old])[-1]}]
                merged += alike
            if alike[0]["id"] != old:
                changes[name][as_text(old)] = alike[0]["id"]
    return merged, changes


def _unique(ids: list[Any]) -> list[Any]:
    """Each id as it is, the first time that it comes; otherwise a new number."""
    texts = list(map(as_text, ids))
    fresh = count(max((int(t) for t in texts if t and t.isdecimal()), default=0) + 1)
    seen: set[str | None] = {None}
    result = []
    for text, own in zip(texts, ids, strict=True):
        result.append(next(fresh) if text in seen else own)
        seen.add(text)
    return result


def _annotations(
    boxes: list[list[bytes | msgspec.Raw]], changes: Iterable[tuple[Any, dict[str | None, Any]]]
) -> Iterator[bytes | msgspec.Raw]:
    ids = iter(_unique([_IDS.decode(raw).id for own in boxes for raw in own]))
    for own, (image_id, class_ids) in zip(boxes, changes, strict=True):
        for raw in own:
            old = _IDS.decode(raw)
            new = _Ids(
                next(ids), image_id, class_ids.get(as_text(old.category_id), old.category_id)
            )
            same = new == old
            yield (
                raw
                if same
                else json.dumps(json.loads(bytes(raw)) | msgspec.structs.asdict(new)).encode()
            )


def convert(export: Export) -> None:
    dataset, boxes = export.dataset, export.dataset.boxes
    names, sizes = write_pictures(export, lambda split: split)
    documents = dataset.document_table["name"].to_numpy()[dataset.page_documents]
    paged = len(dataset.document_table) < len(dataset)
    categories = [{"id": i + 1, "name": name} for i, name in enumerate(dataset.classes)]
    fields = dataset.fields.to_dict("list")
    for split, pages in pages_by_split(export).items():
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
    finish_conversion(export, "boxes, their text, fields")


FORMAT = Format("coco", "COCO JSON", select, read, write, convert=convert)
