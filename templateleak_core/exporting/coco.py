"""COCO JSON. Every image and annotation keeps all its keys, and its id unless that is taken."""

import json
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

import msgspec

from templateleak_core.exporting.carry import carry
from templateleak_core.exporting.export import Export, beside
from templateleak_core.formats.text import as_list, as_object, as_text, parse_json, read_bytes
from templateleak_core.loading.classes import class_key


class _Ids(msgspec.Struct, gc=False):
    id: Any = None
    image_id: Any = None
    category_id: Any = None


_IDS = msgspec.json.Decoder(_Ids)


@dataclass(frozen=True)
class _File:
    sections: dict[str, Any]
    annotations: dict[str | None, list[bytes | msgspec.Raw]]
    """By image id, as they were written: millions of them would not fit as Python objects."""


def write(export: Export) -> None:
    root, positions = export.dataset.root, export.dataset.page_table["position"].tolist()
    sources = {
        file: _read(root, file) for file in export.each("Reading annotations", export.whole_files)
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


def _read(root: Path, file: str) -> _File:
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
    return _File(sections, by_image)


def _header(files: list[_File]) -> dict[str, Any]:
    """The first file's keys win, but lists such as `licenses` are united."""
    header: dict[str, Any] = {}
    for file in files:
        for key, value in file.sections.items():
            known = header.setdefault(key, value)
            if key != "images" and isinstance(known, list) and isinstance(value, list):
                header[key] = known + [entry for entry in value if entry not in known]
    return header


def _categories(files: dict[str, _File]) -> tuple[list[Any], dict[str, dict[str | None, Any]]]:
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
