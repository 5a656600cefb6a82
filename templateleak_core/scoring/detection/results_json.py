"""Read and write COCO results. Also read ultralytics' variant, and whole COCO files with scores."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from templateleak_core._runtime.messages import InputError, counted, listed
from templateleak_core.datasets.files.arrow import box_matrix, numbers, read_rows
from templateleak_core.datasets.files.text import (
    as_list,
    as_number,
    as_text,
    decompress_gzip,
    parse_json,
    read_bytes,
)
from templateleak_core.datasets.formats.base import encode_ids
from templateleak_core.datasets.formats.coco_json import parse_bboxes
from templateleak_core.scoring.detection.mapping import map_detections
from templateleak_core.scoring.detection.truth import BoxTruth, Detections
from templateleak_core.scoring.predictions.mapping import stem
from templateleak_core.scoring.predictions.raw import (
    COCO,
    ULTRALYTICS,
    MappingChoices,
    RawDetections,
)

_TEXT_KEYS = ("image_id", "category_id", "file_name", "category_name")
_NEEDED = {
    "image_id": "an image_id or a file_name",
    "category_id": "a category_id",
    "bbox": "a bbox of four numbers",
    "score": "a score",
}
_FIRST_OBJECT = re.compile(rb"\s*\[\s*(\{[^{}]*\})")
_ROWS_AT_ONCE = 50_000


def read_results(path: Path, name: str) -> RawDetections:
    table, content = _parse_entries(decompress_gzip(read_bytes(path, name), name), name)
    columns = {key: table[key].combine_chunks() for key in (*_TEXT_KEYS, "score")}
    for key, other in (("image_id", "file_name"), ("category_id", "category_name")):
        if columns[key].null_count == len(table):
            columns[key] = columns[other]
    box_pages, page_keys = encode_ids(columns["image_id"])
    if not columns["file_name"].null_count:
        by_name, file_names = encode_ids(columns["file_name"])
        if len(file_names) > len(page_keys):  # Several splits in one file, each with its own ids.
            box_pages, page_keys = by_name, file_names
    box_classes, class_ids = encode_ids(columns["category_id"])
    xywh = np.concatenate([np.zeros((0, 4)), *map(box_matrix, table["bbox"].chunks)])
    scores = numbers(columns["score"])
    usable = (box_pages >= 0, box_classes >= 0, np.isfinite(xywh).all(axis=1), np.isfinite(scores))
    warnings = []
    for needed, good in zip(_NEEDED.values(), usable, strict=True):
        if len(bad := np.flatnonzero(~good)):
            if len(bad) == len(table):
                raise InputError(f"{name}: no entry has {needed}, so these are not predictions.")
            examples = listed((f"entry {row + 1}" for row in bad), len(bad))
            warnings.append(f"Left out {counted(len(bad), 'box')} without {needed}: {examples}.")

    images = {as_text(image.get("id")): image for image in _objects(content, "images")}
    entries = [images.get(key, {}) for key in page_keys]
    stated = _first_values(columns["file_name"], box_pages)
    page_names = [
        file or as_text(image.get("file_name")) for file, image in zip(stated, entries, strict=True)
    ]
    declared = {
        as_text(c.get("id")): as_text(c.get("name")) for c in _objects(content, "categories")
    }
    labels = _first_values(columns["category_name"], box_classes)
    class_names = {
        class_id: label
        for class_id, given in zip(class_ids, labels, strict=True)
        if (label := given or declared.get(class_id))
    }
    sizes = [[as_number(image.get(side)) for side in ("width", "height")] for image in entries]
    by_stem = bool(page_keys) and all(
        file and stem(file) == stem(key) and file != key
        for key, file in zip(page_keys, stated, strict=True)
    )
    keep = np.logical_and.reduce(usable) if warnings else slice(None)
    return RawDetections(
        source=name,
        kind=ULTRALYTICS if by_stem and not class_names else COCO,
        page_keys=page_keys,
        page_names=page_names,
        box_pages=box_pages[keep],
        xywh=xywh[keep],
        frames=np.array(sizes, np.float64).reshape(-1, 2),
        scores=scores[keep],
        box_classes=box_classes[keep],
        class_ids=class_ids,
        class_names=class_names,
        warnings=warnings,
    )


def _parse_entries(data: bytes, name: str) -> tuple[pa.Table, dict[str, Any]]:
    """Return the entries as columns, and any object around them. A plain list is read fastest."""
    measures = {"bbox": pa.list_(pa.float64()), "score": pa.float64()}
    if first := _FIRST_OBJECT.match(data):
        try:
            sample = msgspec.json.decode(first[1])
            types = {
                k: pa.int64() if isinstance(sample.get(k), int) else pa.string() for k in _TEXT_KEYS
            }
            end = data.rindex(b"]") + 1
            if not data[end:].strip():
                table = read_rows(memoryview(data)[data.index(b"[") : end], types | measures)
                table.validate(full=True)  # Text that is not UTF-8 takes the forgiving route.
                return table, {}
        except (msgspec.MsgspecError, pa.ArrowException, ValueError):
            pass
    content = parse_json(data, name)
    entries = content.get("annotations") if isinstance(content, dict) else content
    if not isinstance(entries, list):
        raise InputError(f"{name}: expected a list of objects with {', '.join(_NEEDED)}.")
    rows = [entry if isinstance(entry, dict) else {} for entry in entries]
    columns = {k: pa.array([as_text(row.get(k)) for row in rows], pa.string()) for k in _TEXT_KEYS}
    columns["bbox"] = pa.FixedSizeListArray.from_arrays(parse_bboxes(rows).ravel(), 4)
    columns["score"] = pa.array([as_number(row.get("score")) for row in rows], pa.float64())
    return pa.table(columns), content if isinstance(content, dict) else {}


def _objects(content: dict[str, Any], key: str) -> list[dict[str, Any]]:
    return [entry for entry in as_list(content.get(key)) if isinstance(entry, dict)]


def _first_values(column: pa.Array, codes: np.ndarray) -> list[str | None]:
    """For each code from 0, return the column's value in the first row that has that code."""
    first = np.zeros(codes.max(initial=-1) + 2, np.int64)
    first[codes[::-1]] = np.arange(len(codes))[::-1]
    return [as_text(value) for value in column.take(first[:-1]).to_pylist()]


def write_results(raw: RawDetections, truth: BoxTruth) -> tuple[Iterator[bytes], tuple[str, ...]]:
    """Return the file in pieces, and warnings. A box of an unknown class keeps its class's name."""
    dataset = truth.dataset
    mapped = map_detections(raw, truth, MappingChoices(), keep_unknown=True)
    names = [raw.class_names.get(class_id, class_id) for class_id in raw.class_ids]
    return _json_pieces(mapped.detections, truth, [*dataset.classes, *names]), mapped.warnings


def _json_pieces(detections: Detections, truth: BoxTruth, labels: list[str]) -> Iterator[bytes]:
    """Write names beside the ids, so that reading the file back leaves nothing to guess."""
    dataset = truth.dataset
    table = dataset.page_table.iloc[truth.pages]
    names, ids = table["name"].tolist(), _typed_ids(table["id"].fillna(table["name"]).tolist())
    indices = dataset.class_ids[truth.split]
    stated = dict(zip(indices.values(), _typed_ids(list(indices)), strict=True))
    spare = 1 + max((i for i in stated.values() if isinstance(i, int)), default=-1)
    class_ids = [stated.get(index, spare + index) for index in range(len(labels))]
    yield b"["
    for start in range(0, len(detections), _ROWS_AT_ONCE):
        part = detections[start : start + _ROWS_AT_ONCE]
        columns = (part.pages, part.classes, part.xywh, part.scores)
        entries = [
            {
                "image_id": ids[page],
                "file_name": names[page],
                "category_id": class_ids[label],
                "category_name": labels[label],
                "bbox": box,
                "score": score,
            }
            for page, label, box, score in zip(*(c.tolist() for c in columns), strict=True)
        ]
        yield (b"," if start else b"") + msgspec.json.encode(entries)[1:-1]
    yield b"]\n"


def _typed_ids(ids: list[str]) -> list[int] | list[str]:
    """Return the ids as numbers, if JSON would write every one back as the same text."""
    whole = all(text.isdecimal() and len(text) < 19 and str(int(text)) == text for text in ids)
    return [int(text) for text in ids] if whole else ids
