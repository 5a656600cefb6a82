"""COCO JSON, with a folder for each split or as `annotations/instances_<split>.json`.

`coco_json` parses the annotations. When a data set is written with new splits, every image and
annotation keeps all its keys, and keeps its id unless that is taken.
"""

import json
import mmap
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from posixpath import basename
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from templateleak_core._runtime.arrays import Ints
from templateleak_core._runtime.messages import InputError, printable
from templateleak_core.datasets.exporting.copying import (
    copy_files,
    finish_conversion,
    write_pictures,
)
from templateleak_core.datasets.exporting.export import Export, beside
from templateleak_core.datasets.files.text import (
    as_list,
    as_number,
    as_object,
    as_text,
    class_key,
    parse_json,
    read_bytes,
)
from templateleak_core.datasets.findings import Findings
from templateleak_core.datasets.formats import coco_json
from templateleak_core.datasets.formats.base import DOCUMENT_KEYS, Format, Reading, encode_ids
from templateleak_core.datasets.formats.builder import strings
from templateleak_core.datasets.split_names import with_missing_splits

_COCO_NAME = re.compile(r"\.coco\.json$|^instances_", re.IGNORECASE)
_OTHER_TASK = re.compile(r"^(captions|person_keypoints|panoptic|stuff)_", re.IGNORECASE)
_READ_KEYS = {"id", "file_name", "filename", "width", "height", *DOCUMENT_KEYS}
_IGNORED_KEYS = {"license", "coco_url", "flickr_url", "date_captured"}


def select(root: Path, files: Sequence[str]) -> list[str]:
    candidates = [f for f in files if f.lower().endswith(".json")]
    candidates = [f for f in candidates if not _OTHER_TASK.match(basename(f))]
    found = [f for f in candidates if _COCO_NAME.search(basename(f)) or _has_coco_keys(root / f)]
    return with_missing_splits(found, candidates)


def read(root: Path, files: Sequence[str], findings: Findings) -> Iterator[Reading]:
    for file in files:
        yield _read_file(root, file, findings)


def _has_coco_keys(path: Path) -> bool:
    try:
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            encoding = json.detect_encoding(data[:4])
            if not data[:1024].decode(encoding, errors="ignore").lstrip().startswith("{"):
                return False
            # Big-endian text holds the little-endian bytes too, shifted by one character.
            codec = encoding[:6] + "-le" if encoding[:6] in ("utf-16", "utf-32") else "utf-8"
            images, *others = (
                f'"{key}"'.encode(codec) for key in ("images", "annotations", "categories")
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
    documents: list[str | None] = [None] * len(images)
    if document_key := next((key for key in DOCUMENT_KEYS if key in keys), None):
        documents = [as_text(image.get(document_key)) for image in images]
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
        documents=pa.array(documents, pa.string()),
        box_pages=_page_rows(annotations.image_ids, image_ids),
        xywh=annotations.xywh,
        box_classes=box_classes,
        class_ids=class_ids,
        class_names=_class_names(_entries(sections, "categories", file), file),
        name_box=name_box,
        crowd=annotations.crowd,
        texts=annotations.texts,
        fields={
            printable(key): strings(as_text(image.get(key)) for image in images)
            for key in sorted(keys - _READ_KEYS - _IGNORED_KEYS)
        },
    )


def _numbers(values: list[Any]) -> list[float]:
    """Apply `as_number` once per distinct value, since pages have few different sizes."""
    try:
        known = {value: as_number(value) for value in set(values)}
    except TypeError:
        return list(map(as_number, values))
    return [known[value] for value in values]


def _texts(values: list[Any]) -> list[str | None]:
    """Apply `as_text` to each value, with a shortcut for a list of integers."""
    return list(map(str if set(map(type, values)) == {int} else as_text, values))


def _entries(sections: dict[str, Any], key: str, file: str) -> list[dict[str, Any]]:
    entries = sections.get(key) or []
    if not isinstance(entries, list):
        raise InputError(f'{file}: "{key}" must be a list.')
    return [entry if isinstance(entry, dict) else {} for entry in entries]


def _drop_repeats(ids: list[str | None], names: list[str | None], file: str) -> None:
    """Set the name of an image's second listing to None. One id for two images is an error."""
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
    """Return each box's row in `image_ids`, or -1."""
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
    """The keys of an annotation that writing may have to change."""

    id: Any = None
    image_id: Any = None
    category_id: Any = None


_IDS = msgspec.json.Decoder(_Ids)
_RawJson = bytes | msgspec.Raw
_NewIds = dict[str | None, Any]
"""The new id of each category whose id changes, by its old id as text."""


@dataclass(frozen=True)
class _SourceFile:
    sections: dict[str, Any]
    annotations: dict[str | None, list[_RawJson]]
    """By image id, and left as JSON text: millions of Python objects would not fit in memory."""


def write(export: Export) -> None:
    files = export.with_progress("Reading annotations", export.multi_page_files)
    sources = {file: _read_source(export.dataset.root, file) for file in files}
    destinations = export.pages_by_file()
    for path in export.with_progress("Writing annotations", destinations):
        _write_file(export, path, destinations[path], sources)
    copy_files(export, written=sources)


def _write_file(
    export: Export, path: str, pages: list[int], sources: dict[str, _SourceFile]
) -> None:
    # The pages that this file already had come first, so that they keep their ids.
    pages = sorted(pages, key=lambda page: export.files[page] != path)
    used = {export.files[page]: sources[export.files[page]] for page in pages}
    # Once pages move, every split needs the same classes under the same ids.
    categories, class_ids = _merged_categories(sources if export.moves_pages else used)
    old_images = [used[export.files[p]].sections["images"][export.positions[p]] for p in pages]
    new_ids = _unique_ids([image.get("id") for image in old_images])
    images, boxes, changes = [], [], []
    for page, image, new_id in zip(pages, old_images, new_ids, strict=True):
        images.append(_moved_image(export, page, image, new_id))
        boxes.append(used[export.files[page]].annotations.get(as_text(image.get("id")), []))
        changes.append((new_id, class_ids[export.files[page]]))
    sections = _merged_sections(used.values()) | {"categories": categories, "images": images}
    with export.target(path).open("wb") as file:
        file.write(json.dumps(sections)[:-1].encode() + b', "annotations": [')
        for number, annotation in enumerate(_renumbered(boxes, changes)):
            file.writelines([b",\n" * bool(number), annotation])
        file.write(b"]}")


def _moved_image(export: Export, page: int, image: dict[str, Any], new_id: Any) -> dict[str, Any]:
    """Update an image's id, name and split, and any key that names a file of it, such as a mask."""
    name_key = "file_name" if "file_name" in image else "filename"
    stem, root = export.stem(page), export.dataset.root
    neighbours = "", export.files[page], export.images[page] or ""
    changed = {
        key: export.new_path(page, value)
        for key, value in image.items()
        if key != name_key and isinstance(value, str) and stem in value.rpartition("/")[2]
        if any(os.path.isfile(root / beside(file, value)) for file in neighbours)
    }
    if "split" in image:
        changed["split"] = export.split(page)
    return image | changed | {"id": new_id, name_key: export.new_path(page, str(image[name_key]))}


def _read_source(root: Path, file: str) -> _SourceFile:
    data, raws = read_bytes(root / file, file), list[_RawJson]()
    try:
        data.decode()  # Raw annotations can be copied only if they are valid UTF-8.
        top = msgspec.json.decode(data, type=dict[str, msgspec.Raw])
        raws += msgspec.json.decode(top.pop("annotations"), type=list[msgspec.Raw])
        sections = {key: msgspec.json.decode(raw) for key, raw in top.items()}
    except (msgspec.MsgspecError, KeyError, ValueError):
        sections = parse_json(data, file)
        entries = as_list(sections.pop("annotations", None))
        # The round trip replaces lone surrogates, which msgspec refuses to encode.
        texts = (json.dumps(e, ensure_ascii=False).encode(errors="replace") for e in entries)
        raws = [msgspec.json.encode(json.loads(text)) for text in texts]
    by_image = defaultdict(list)
    for raw in raws:
        if memoryview(raw)[0] == ord("{"):
            by_image[as_text(_IDS.decode(raw).image_id)].append(raw)
    by_image.pop(None, None)
    return _SourceFile(sections, by_image)


def _merged_sections(files: Iterable[_SourceFile]) -> dict[str, Any]:
    """Merge top-level keys. The first file wins, but lists such as `licenses` are joined."""
    merged: dict[str, Any] = {}
    for file in files:
        for key, value in file.sections.items():
            known = merged.setdefault(key, value)
            if key != "images" and isinstance(known, list) and isinstance(value, list):
                merged[key] = known + [entry for entry in value if entry not in known]
    return merged


def _merged_categories(files: dict[str, _SourceFile]) -> tuple[list[Any], dict[str, _NewIds]]:
    """Return one list of categories for all these files, and each file's ids that change."""
    merged: list[dict[str, Any]] = []
    changes: dict[str, _NewIds] = {}
    for name, file in files.items():
        known, changes[name] = list(merged), {}
        for entry in map(as_object, as_list(file.sections.get("categories"))):
            key, old = class_key(as_text(entry.get("name")) or ""), entry.get("id")
            alike = [c for c in known if class_key(as_text(c.get("name")) or "") == key]
            alike.sort(key=lambda c: (c.get("name") != entry.get("name"), c.get("id") != old))
            if not alike:
                alike = [entry | {"id": _unique_ids([*(c.get("id") for c in merged), old])[-1]}]
                merged += alike
            if alike[0]["id"] != old:
                changes[name][as_text(old)] = alike[0]["id"]
    return merged, changes


def _unique_ids(ids: list[Any]) -> list[Any]:
    """Keep the first use of each id, and replace repeated or missing ids with new numbers."""
    texts = list(map(as_text, ids))
    fresh = count(max((int(t) for t in texts if t and t.isdecimal()), default=0) + 1)
    seen: set[str | None] = {None}
    result = []
    for text, old in zip(texts, ids, strict=True):
        result.append(next(fresh) if text in seen else old)
        seen.add(text)
    return result


def _renumbered(
    boxes: list[list[_RawJson]], changes: list[tuple[Any, _NewIds]]
) -> Iterator[_RawJson]:
    """Yield each page's annotations with their new ids. An unchanged one keeps its exact text."""
    ids = iter(_unique_ids([_IDS.decode(raw).id for raws in boxes for raw in raws]))
    for raws, (image_id, class_ids) in zip(boxes, changes, strict=True):
        for raw in raws:
            old = _IDS.decode(raw)
            class_id = class_ids.get(as_text(old.category_id), old.category_id)
            if (new := _Ids(next(ids), image_id, class_id)) == old:
                yield raw
            else:
                yield json.dumps(json.loads(bytes(raw)) | msgspec.structs.asdict(new)).encode()


def convert(export: Export) -> None:
    dataset, boxes = export.dataset, export.dataset.boxes
    names, sizes = write_pictures(export)
    documents = dataset.document_table["name"].to_numpy()[dataset.page_documents]
    multi_page = len(dataset.document_table) < len(dataset)
    categories = [{"id": i + 1, "name": name} for i, name in enumerate(dataset.classes)]
    fields = dataset.fields.to_dict("list").items()
    for split, pages in export.pages_by_split().items():
        images, annotations = [], list[dict[str, Any]]()
        for page in pages:
            width, height = sizes[page]
            image = {key: column[page] for key, column in fields if isinstance(column[page], str)}
            if multi_page:
                image["document_id"] = export.prefixes.get(page, "") + documents[page]
            image |= {"id": page + 1, "file_name": names[page], "width": width, "height": height}
            images.append(image)
            rows = boxes.rows(page)
            xywh = (dataset.page_boxes(page) * np.tile(sizes[page], 2)).round(8).tolist()
            texts = boxes.texts[rows].to_pylist() if boxes.texts else [None] * len(xywh)
            columns = xywh, boxes.classes[rows].tolist(), boxes.crowd[rows].tolist(), texts
            annotations += (
                {"id": len(annotations) + 1, "image_id": page + 1, "category_id": label + 1}
                | {"bbox": box, "area": round(box[2] * box[3], 4), "iscrowd": int(iscrowd)}
                | ({"text": text} if text else {})
                for box, label, iscrowd, text in zip(*columns, strict=True)
            )
        content = {"categories": categories, "images": images, "annotations": annotations}
        export.write(f"{split}/_annotations.coco.json", json.dumps({"info": {}, **content}))
    finish_conversion(export, "boxes, their text, fields")


FORMAT = Format("coco", "COCO JSON", select, read, write, convert=convert)
