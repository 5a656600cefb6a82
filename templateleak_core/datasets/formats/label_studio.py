"""Label Studio's exports, JSON and JSON-MIN: a list of tasks, with boxes in percent of the page."""

import json
import math
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from templateleak_core._runtime.errors import InputError
from templateleak_core._runtime.phrases import counted, listed
from templateleak_core.datasets.exporting.carry import carry
from templateleak_core.datasets.exporting.export import Export
from templateleak_core.datasets.files.folders import peek, suffix
from templateleak_core.datasets.files.images import is_image
from templateleak_core.datasets.files.text import as_list, as_number, as_object, as_text, read_json
from templateleak_core.datasets.findings import Findings
from templateleak_core.datasets.formats import label_studio
from templateleak_core.datasets.formats.base import DOCUMENT_KEYS, Format, Reading, Sizing
from templateleak_core.datasets.formats.builder import Box, Builder, around
from templateleak_core.datasets.split_names import with_missing_splits

_MARKS = re.compile(
    r'"(rectanglelabels|polygonlabels|original_width|annotation_id)"\s*:'
    r'|"(annotations|completions)"\s*:\s*\[\s*(\{.*"result"|\].*"data")',
    re.DOTALL,
)
_LABEL_KEYS = ("rectanglelabels", "polygonlabels", "labels")
_IMAGE_KEYS = ("image", "ocr", "img", "url", "pages", "images")
_BOOKKEEPING = {
    "id",
    "annotator",
    "annotation_id",
    "created_at",
    "updated_at",
    "lead_time",
    "split",
}
_UPLOAD_PREFIX = re.compile(r"^/?data/upload/(\d+/)?[0-9a-f]{8}-")
Region = dict[str, Any]


def select(root: Path, files: Sequence[str]) -> list[str]:
    candidates = [file for file in files if suffix(file) == ".json"]
    heads = ((file, peek(root / file, 1 << 16).lstrip()) for file in candidates)
    found = [file for file, head in heads if head.startswith("[") and _MARKS.search(head)]
    return with_missing_splits(found, candidates)


def read(root: Path, files: Sequence[str], findings: Findings) -> Iterator[Reading]:
    for file in files:
        tasks = read_json(root / file, file)
        if not isinstance(tasks, list):
            raise InputError(f"{file}: expected Label Studio's list of tasks.")
        builder, contested = Builder(file, Sizing.FRACTIONS, unit="region"), []
        for number, task in enumerate(map(as_object, tasks), 1):
            annotations = [
                annotation
                for annotation in map(
                    as_object, as_list(task.get("annotations", task.get("completions")))
                )
                if not annotation.get("was_cancelled")
            ]
            if len(annotations) > 1:
                contested.append(f"task {as_text(task.get('id')) or number}")
            chosen = max(annotations[::-1], key=lambda a: bool(a.get("ground_truth")), default={})
            data = as_object(task["data"]) if "data" in task else task
            regions = _regions(as_list(chosen.get("result"))) if "data" in task else _flat(task)
            _add_task(builder, task.get("id"), data, regions)
        if contested:
            findings.warnings.append(
                f"{file}: {counted(len(contested), 'task')} with several annotations, of which the "
                f"ground truth or else the last is read: {listed(contested, len(contested))}."
            )
        yield builder.reading()


def page_tasks(tasks: list[Any]) -> list[int]:
    """For each page that `read` gives, the place of its task."""
    places = []
    for place, task in enumerate(map(as_object, tasks)):
        data = as_object(task["data"]) if "data" in task else task
        links = data.get(_image_key(data) or "")
        places += [place] * (len(links) if isinstance(links, list) else 1)
    return places


def _image_key(data: Region) -> str | None:
    pictured = (key for key, value in data.items() if isinstance(value, str) and is_image(value))
    return next((key for key in _IMAGE_KEYS if key in data), None) or next(pictured, None)


def _regions(results: list[Any]) -> list[Region]:
    """A region's box, label and text may be three results with one id."""
    regions: dict[object, Region] = {}
    for place, result in enumerate(map(as_object, results)):
        value = as_object(result.get("value"))
        if "width" in value or "points" in value:
            regions.setdefault(as_text(result.get("id")) or place, {}).update(result | value)
    return list(regions.values())


def _flat(task: dict[str, Any]) -> list[Region]:
    """JSON-MIN has a list for each control, in step with one another."""
    lists = [value for value in task.values() if isinstance(value, list) and value]
    shapes = [v for v in lists if all({"width", "points"} & set(as_object(e)) for e in v)]
    labelled = [v for v in shapes if any(key in v[0] for key in _LABEL_KEYS)]
    regions = [region for value in labelled or shapes for region in value]
    texts = task.get("transcription")
    texts = [texts] if isinstance(texts, str) else as_list(texts)
    if len(texts) == len(regions):
        return [region | {"text": [text]} for region, text in zip(regions, texts, strict=True)]
    return regions


def _add_task(builder: Builder, task_id: object, data: Region, regions: list[Region]) -> None:
    key = _image_key(data)
    links = data.get(key or "")
    several = isinstance(links, list)
    stated = next((data[name] for name in DOCUMENT_KEYS if name in data), None)
    fields = {k: v for k, v in data.items() if k not in (key, *_BOOKKEEPING) and as_text(v)}
    for item, link in enumerate(as_list(links) if several else [links]):
        own = [r for r in regions if not several or r.get("item_index", 0) == item]
        path = _path(as_text(link) or "")
        sized = next((region for region in own if "original_width" in region), {})
        page = builder.page(
            _UPLOAD_PREFIX.sub("", path).rpartition("/")[2],
            (sized.get("original_width"), sized.get("original_height")),
            page_id=None if several else task_id,
            document=task_id if several and stated is None else stated,
            split=data.get("split"),
            image=path,
            fields=fields,
        )
        for number, region in enumerate(own, 1):
            labels = next((as_list(region[k]) for k in _LABEL_KEYS if region.get(k)), [])
            text = " ".join(filter(None, map(as_text, as_list(region.get("text")))))
            builder.box(page, number, labels[0] if labels else "region", _box(region), text)


def _path(link: str) -> str:
    """From an upload's address, a local-files link or a signed URL. It is never fetched."""
    if link.startswith("data:"):
        return ""
    path, _, query = link.partition("?")
    return unquote(query[2:] if query.startswith("d=") else path).replace("\\", "/")


def _box(region: Region) -> Box:
    if "points" in region:
        return around([as_number(v) / 100 for p in as_list(region["points"]) for v in as_list(p)])
    x, y, width, height = (as_number(region.get(k)) / 100 for k in ("x", "y", "width", "height"))
    angle = math.radians(as_number(region.get("rotation")))
    if not angle or not math.isfinite(angle):
        return x, y, width, height
    # It turns about its first corner, in pixels, which are not as wide as they are high in percent.
    wide, high = (as_number(region.get(f"original_{side}")) for side in ("width", "height"))
    aspect = wide / high if high > 0 and wide / high > 0 else 1
    cos, sin = math.cos(angle), math.sin(angle)
    corners = [(0, 0), (width, 0), (0, height), (width, height)]
    return around(
        [
            v
            for a, b in corners
            for v in (x + a * cos - b * sin / aspect, y + a * sin * aspect + b * cos)
        ]
    )


def write(export: Export) -> None:
    root, positions = export.dataset.root, export.dataset.page_table["position"].tolist()
    sources = {file: read_json(root / file, file) for file in export.whole_files}
    numbers = {file: label_studio.page_tasks(tasks) for file, tasks in sources.items()}
    tasks = [(f, numbers[f][position]) for f, position in zip(export.files, positions, strict=True)]
    splits: dict[tuple[str, int], str | None] = {}
    for task, split in zip(tasks, export.splits, strict=True):
        if splits.setdefault(task, split) != split:
            raise InputError(
                f"{task[0]}: task {task[1] + 1} would lose some of its pages, which Label Studio's "
                "format cannot hold. Write it as COCO or YOLO instead."
            )
    stated = all("split" in _data(sources[file][number]) for file, number in splits)
    for place, pages in export.by_destination(telling=not stated).items():
        written = []
        for (file, number), page in {tasks[page]: page for page in pages}.items():
            data = _data(sources[file][number])
            for key, value in data.items():
                data[key] = export.split(page) if key == "split" else _links(export, page, value)
            written.append(sources[file][number])
        export.write(place, json.dumps(written))
    carry(export, written=export.whole_files)


def _data(task: dict[str, Any]) -> dict[str, Any]:
    return as_object(task["data"]) if "data" in task else task


def _links(export: Export, page: int, value: Any) -> Any:
    if isinstance(value, list):
        return [_links(export, page, entry) for entry in value]
    if not isinstance(value, str) or not is_image(value) or export.images[page] is None:
        return value
    start, mark, path = value.rpartition("?d=")
    return start + mark + export.reference(page, path)


FORMAT = Format("label-studio", "Label Studio JSON", select, read, write)
