"""Label Studio's exports, JSON and JSON-MIN: a list of tasks, with boxes in percent of the page."""

import json
import math
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from templateleak_core._runtime.messages import InputError, counted, listed
from templateleak_core.datasets.exporting.copying import copy_files
from templateleak_core.datasets.exporting.export import Export
from templateleak_core.datasets.files.folders import peek, with_suffix
from templateleak_core.datasets.files.images import is_image
from templateleak_core.datasets.files.text import as_list, as_number, as_object, as_text, read_json
from templateleak_core.datasets.findings import Findings
from templateleak_core.datasets.formats.base import (
    DOCUMENT_KEYS,
    Format,
    Reading,
    Signature,
    Sizing,
)
from templateleak_core.datasets.formats.builder import Box, Builder, bounding_box
from templateleak_core.datasets.split_names import with_missing_splits

_SIGNATURE = re.compile(
    r'"(rectanglelabels|polygonlabels|original_width|annotation_id)"\s*:'
    r'|"(annotations|completions)"\s*:\s*\[\s*(\{.*"result"|\].*"data")',
    re.DOTALL,
)
_LABEL_KEYS = ("rectanglelabels", "polygonlabels", "labels")
_IMAGE_KEYS = ("image", "ocr", "img", "url", "pages", "images")
_BOOKKEEPING = {"id", "annotator", "annotation_id", "created_at", "updated_at", "lead_time"}
_UPLOAD_PREFIX = re.compile(r"^/?data/upload/(\d+/)?[0-9a-f]{8}-")
Region = dict[str, Any]


def select(root: Path, files: Sequence[str]) -> list[str]:
    candidates = with_suffix(files, ".json")
    return with_missing_splits(
        [f for f in candidates if _fits(peek(root / f, 1 << 16))], candidates
    )


def _fits(text: str) -> bool:
    return text.lstrip().startswith("[") and _SIGNATURE.search(text[: 1 << 16]) is not None


def read(root: Path, files: Sequence[str], findings: Findings) -> Iterator[Reading]:
    for file in files:
        tasks = read_json(root / file, file)
        if not isinstance(tasks, list):
            raise InputError(f"{file}: expected Label Studio's list of tasks.")
        builder, ambiguous = Builder(file, Sizing.FRACTIONS, unit="region"), []
        for number, task in enumerate(map(as_object, tasks), 1):
            entries = as_list(task.get("annotations", task.get("completions")))
            annotations = [a for a in map(as_object, entries) if not a.get("was_cancelled")]
            if len(annotations) > 1:
                ambiguous.append(f"task {as_text(task.get('id')) or number}")
            chosen = max(annotations[::-1], key=lambda a: bool(a.get("ground_truth")), default={})
            results = as_list(chosen.get("result"))
            regions = _regions(results) if "data" in task else _min_regions(task)
            name = (
                f"{file} task {as_text(task.get('id')) or number}"  # Ids restart in each project.
            )
            _add_task(builder, task.get("id"), name, _data(task), regions)
        if ambiguous:
            findings.warnings.append(
                f"{file}: {counted(len(ambiguous), 'task')} with several annotations, of which the "
                f"ground truth or else the last is read: {listed(ambiguous)}."
            )
        yield builder.reading()


def _data(task: dict[str, Any]) -> dict[str, Any]:
    """Return a task's inputs, which JSON-MIN keeps in the task itself."""
    return as_object(task["data"]) if "data" in task else task


def _image_key(data: Region) -> str | None:
    images = (key for key, value in data.items() if isinstance(value, str) and is_image(value))
    return next((key for key in _IMAGE_KEYS if key in data), None) or next(images, None)


def _regions(results: list[Any]) -> list[Region]:
    """Merge an annotation's results by id: a region's box, label and text may be three results."""
    regions: dict[object, Region] = {}
    for index, result in enumerate(map(as_object, results)):
        value = as_object(result.get("value"))
        if "width" in value or "points" in value:
            regions.setdefault(as_text(result.get("id")) or index, {}).update(result | value)
    return list(regions.values())


def _min_regions(task: dict[str, Any]) -> list[Region]:
    """Return the regions of a JSON-MIN task, which has a parallel list for each control."""
    lists = [value for value in task.values() if isinstance(value, list) and value]
    shapes = [v for v in lists if all({"width", "points"} & set(as_object(e)) for e in v)]
    labelled = [v for v in shapes if any(key in v[0] for key in _LABEL_KEYS)]
    regions = [region for value in labelled or shapes for region in value]
    texts = task.get("transcription")
    texts = [texts] if isinstance(texts, str) else as_list(texts)
    if len(texts) == len(regions):
        return [region | {"text": [text]} for region, text in zip(regions, texts, strict=True)]
    return regions


def _add_task(
    builder: Builder, task_id: object, task_name: str, data: Region, regions: list[Region]
) -> None:
    key = _image_key(data)
    links = data.get(key or "")
    several = isinstance(links, list)
    stated = next((data[name] for name in DOCUMENT_KEYS if name in data), None)
    not_fields = {key, "split", *_BOOKKEEPING}
    fields = {k: v for k, v in data.items() if k not in not_fields and as_text(v)}
    for item, link in enumerate(as_list(links) if several else [links]):
        on_page = [r for r in regions if not several or r.get("item_index", 0) == item]
        path = _path(as_text(link) or "")
        sized = next((region for region in on_page if "original_width" in region), {})
        page = builder.page(
            _UPLOAD_PREFIX.sub("", path).rpartition("/")[2],
            (sized.get("original_width"), sized.get("original_height")),
            page_id=None if several else task_id,
            document=task_name if several and stated is None else stated,
            split=data.get("split"),
            image=path,
            fields=fields,
        )
        for number, region in enumerate(on_page, 1):
            labels = next((as_list(region[k]) for k in _LABEL_KEYS if region.get(k)), [])
            text = " ".join(filter(None, map(as_text, as_list(region.get("text")))))
            builder.box(page, number, labels[0] if labels else "region", _box(region), text)


def _path(link: str) -> str:
    """Return the path in an upload's address, a local-files link or a URL. Nothing is fetched."""
    if link.startswith("data:"):
        return ""
    path, _, query = link.partition("?")
    return unquote(query[2:] if query.startswith("d=") else path).replace("\\", "/")


def _box(region: Region) -> Box:
    if "points" in region:
        percents = (value for point in as_list(region["points"]) for value in as_list(point))
        return bounding_box([as_number(value) / 100 for value in percents])
    x, y, width, height = (as_number(region.get(k)) / 100 for k in ("x", "y", "width", "height"))
    angle = math.radians(as_number(region.get("rotation")))
    if not angle or not math.isfinite(angle):
        return x, y, width, height
    # The box rotates about its first corner in pixels, and a percent differs between the axes.
    wide, high = (as_number(region.get(f"original_{side}")) for side in ("width", "height"))
    aspect = wide / high if high > 0 and wide / high > 0 else 1
    cos, sin = math.cos(angle), math.sin(angle)
    points: list[float] = []
    for dx, dy in (0, 0), (width, 0), (0, height), (width, height):
        points += x + dx * cos - dy * sin / aspect, y + dx * sin * aspect + dy * cos
    return bounding_box(points)


def write(export: Export) -> None:
    root, positions = export.dataset.root, export.positions
    sources = {file: read_json(root / file, file) for file in export.multi_page_files}
    numbers = {file: _page_tasks(tasks) for file, tasks in sources.items()}
    tasks = [(f, numbers[f][position]) for f, position in zip(export.files, positions, strict=True)]
    splits: dict[tuple[str, int], str | None] = {}
    for task, split in zip(tasks, export.splits, strict=True):
        if splits.setdefault(task, split) != split:
            raise InputError(
                f"{task[0]}: task {task[1] + 1} would lose some of its pages, which Label Studio's "
                "format cannot hold. Write it as COCO or YOLO instead."
            )
    stated = all("split" in _data(sources[file][number]) for file, number in splits)
    for path, pages in export.pages_by_file(add_split=not stated).items():
        written = []
        for (file, number), page in {tasks[page]: page for page in pages}.items():
            data = _data(sources[file][number])
            for key, value in data.items():
                data[key] = export.split(page) if key == "split" else _moved(export, page, value)
            written.append(sources[file][number])
        export.write(path, json.dumps(written))
    copy_files(export, written=export.multi_page_files)


def _page_tasks(tasks: list[Any]) -> list[int]:
    """Return the index of each page's task, for the pages in the order that `read` gives them."""
    indices = []
    for index, data in enumerate(map(_data, map(as_object, tasks))):
        links = data.get(_image_key(data) or "")
        indices += [index] * (len(links) if isinstance(links, list) else 1)
    return indices


def _moved(export: Export, page: int, value: Any) -> Any:
    """Return a task's value with any links to images changed to the images' new paths."""
    if isinstance(value, list):
        return [_moved(export, page, entry) for entry in value]
    if not isinstance(value, str) or not is_image(value) or export.images[page] is None:
        return value
    start, mark, path = value.rpartition("?d=")
    return start + mark + export.new_path(page, path)


FORMAT = Format(
    "label-studio", "Label Studio JSON", select, read, write, Signature((".json",), _fits)
)
