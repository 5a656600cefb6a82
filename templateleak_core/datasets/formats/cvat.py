"""CVAT for images 1.1: one XML file for a task, or for a project with its subsets."""

import math
import posixpath
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, tostring

from templateleak_core._runtime.messages import InputError
from templateleak_core.datasets.dataset import UNASSIGNED
from templateleak_core.datasets.exporting.copying import copy_files
from templateleak_core.datasets.exporting.export import Export, SplitPaths
from templateleak_core.datasets.files.folders import peek, with_suffix
from templateleak_core.datasets.files.images import is_image
from templateleak_core.datasets.files.markup import read_xml
from templateleak_core.datasets.files.text import SET_FILE_BYTES, as_number
from templateleak_core.datasets.findings import Findings
from templateleak_core.datasets.formats.base import CLASS_FIELD, Format, Reading, Signature
from templateleak_core.datasets.formats.builder import (
    Box,
    Builder,
    bounding_box,
    from_centre,
    from_corners,
)
from templateleak_core.datasets.split_names import split_in, split_of_path

_START = re.compile(r"<annotations[\s>]")
_TEXT_ATTRIBUTES = ("text", "transcription", "value", "content", "ocr")
_NO_SUBSET = "default"
_CUBOID = [f"{axis}{y}{x}{face}" for face in "12" for y in "tb" for x in "lr" for axis in "xy"]


def select(root: Path, files: Sequence[str]) -> list[str]:
    xmls = with_suffix(files, ".xml")
    names = {posixpath.basename(file) for file in xmls if _START.search(peek(root / file))}
    # Another folder's file of the same name is selected too, so that its damage is reported.
    return [file for file in xmls if posixpath.basename(file) in names]


def read(root: Path, files: Sequence[str], findings: Findings) -> Iterator[Reading]:
    for file in files:
        tree, builder = _parse(root, file), Builder(file, unit="shape")
        task_subset = tree.findtext("meta/task/subset") or tree.findtext("meta/job/subset")
        for image in tree.iterfind("image"):
            name, subset = image.get("name", "").replace("\\", "/"), image.get("subset")
            # A task's subset is often left as it was when the task was copied, so its path wins.
            split = subset or (None if split_of_path(file) else task_subset)
            tags = [tag.get("label", "") for tag in image.iterfind("tag")]
            page = builder.page(
                name,
                (image.get("width"), image.get("height")),
                page_id=image.get("id"),
                split=None if split == _NO_SUBSET else split,
                image=f"{subset}/{name}" if subset else None,
                fields={CLASS_FIELD: "; ".join(tags)},
            )
            shapes = (shape for shape in image if shape.tag not in ("tag", "skeleton"))
            for number, shape in enumerate(shapes, 1):
                builder.box(page, number, shape.get("label"), _box(shape), _text(shape))
        reading = builder.reading()
        declared = {name: name for name in _label_names(tree)}
        yield replace(
            reading, class_names=declared | reading.class_names, typed_classes=not declared
        )


def _parse(root: Path, file: str) -> Element:
    tree = read_xml(root / file, file, SET_FILE_BYTES // 4)  # Its tree takes ten times its size.
    if tree.tag != "annotations":
        raise InputError(f"{file}: is not CVAT's annotations.")
    if tree.find("track") is not None:
        raise InputError(f'{file}: holds tracks. Export it as "CVAT for images".')
    return tree


def _label_names(tree: Element) -> list[str]:
    labels = (
        label for label in tree.iterfind("meta/*/labels/label") if label.findtext("type") != "tag"
    )
    return list(filter(None, ((label.findtext("name") or "").strip() for label in labels)))


def _text(shape: Element) -> str | None:
    named = (
        a for a in shape.iterfind("attribute") if a.get("name", "").lower() in _TEXT_ATTRIBUTES
    )
    return next((attribute.text for attribute in named), None)


def _box(shape: Element) -> Box:
    """Return the upright box around any shape."""

    def numbers(*keys: str) -> list[float]:
        return [as_number(shape.get(key)) for key in keys]

    if shape.tag == "mask":
        return numbers("left", "top", "width", "height")
    if shape.tag == "cuboid":
        return bounding_box(numbers(*_CUBOID))
    if shape.tag not in ("box", "ellipse"):
        points = list(map(as_number, re.split("[,;]", shape.get("points", ""))))
        return bounding_box(points * 2 if len(points) == 2 else points)
    degrees = as_number(shape.get("rotation"))
    angle = math.radians(degrees) if math.isfinite(degrees) else 0
    cos, sin = abs(math.cos(angle)), abs(math.sin(angle))
    if shape.tag == "ellipse":
        x, y, a, b = numbers("cx", "cy", "rx", "ry")
        return from_centre(
            (x, y, 2 * math.hypot(a * cos, b * sin), 2 * math.hypot(a * sin, b * cos))
        )
    left, top, width, height = box = from_corners(numbers("xtl", "ytl", "xbr", "ybr"))
    turned = width * cos + height * sin, width * sin + height * cos  # It turns about its centre.
    return from_centre((left + width / 2, top + height / 2, *turned)) if angle else box


def write(export: Export) -> None:
    """Write a project as one file with new subsets, and tasks as one task for each split."""
    trees = {file: _parse(export.dataset.root, file) for file in export.multi_page_files}
    images = {file: tree.findall("image") for file, tree in trees.items()}
    is_project = all(image.get("subset") for found in images.values() for image in found)
    if is_project:
        export.paths = SplitPaths(export.dataset, trees, unsplit=_NO_SUBSET)
    by_folder = not (is_project or any(split_in(posixpath.basename(file)) for file in trees))
    paths = export.pages_by_file(add_split=False) if is_project else export.pages_by_folder()
    new_paths = copy_files(export, written=trees, by_folder=by_folder)
    for path, pages in paths.items():
        sources = [trees[file] for file in dict.fromkeys(export.files[page] for page in pages)]
        tree, counts, task_ids = _without_images(sources), Counter[str](), dict[str, int]()
        for page in pages:
            image = deepcopy(images[export.files[page]][export.positions[page]])
            subset = _subset(export, page, new_paths[page])
            image.set("name", export.new_path(page, image.get("name", "")))
            image.set("id", str(counts[subset]))  # CVAT numbers each task's frames from 0.
            if is_project:
                image.set("subset", subset)
                image.set("task_id", str(task_ids.setdefault(subset, len(task_ids) + 1)))
            counts[subset] += 1
            tree.append(image)
        if is_project:
            _describe_project(_child(_child(tree, "meta"), "project"), counts)
        else:
            for task in (*tree.iterfind("meta/task"), *tree.iterfind("meta/job")):
                _describe_task(task, *counts.most_common(1)[0])
        export.write(path, f'<?xml version="1.0" encoding="utf-8"?>\n{tostring(tree, "unicode")}\n')


def _describe_project(project: Element, counts: Counter[str]) -> None:
    """Replace a project's tasks with one for each subset. Datumaro finds the subsets there."""
    _child(project, "subsets").text = "\n".join(counts)
    (tasks := _child(project, "tasks")).clear()
    for number, (subset, size) in enumerate(counts.items(), 1):
        task = SubElement(tasks, "task")
        for tag, text in (("id", str(number)), ("name", subset), ("mode", "annotation")):
            SubElement(task, tag).text = text
        _describe_task(task, subset, size)


def _describe_task(task: Element, subset: str, size: int) -> None:
    for tag, value in (
        ("subset", subset),
        ("size", size),
        ("start_frame", 0),
        ("stop_frame", size - 1),
    ):
        _child(task, tag).text = str(value)
    for segments in task.findall("segments"):  # They divide the old frames among jobs.
        task.remove(segments)


def _child(parent: Element, tag: str) -> Element:
    found = parent.find(tag)
    return SubElement(parent, tag) if found is None else found


def _subset(export: Export, page: int, page_files: Sequence[str]) -> str:
    """Return the page's new subset, spelt as the folder that its picture went to."""
    split = export.split(page)
    folders = [f for path in filter(is_image, page_files) for f in path.split("/")[:-1]]
    spelt = _NO_SUBSET if split == UNASSIGNED else export.paths.word(split)
    return next((folder for folder in reversed(folders) if split_in(folder) == split), spelt)


def _without_images(sources: Sequence[Element]) -> Element:
    """Return the first file's `version` and `meta`, with the labels that only the others have."""
    tree = Element("annotations")
    tree.extend(deepcopy(child) for child in sources[0] if child.tag != "image")
    if (labels := tree.find("meta/*/labels")) is not None:
        for label in (x for source in sources[1:] for x in source.iterfind("meta/*/labels/label")):
            if label.findtext("name") not in [known.findtext("name") for known in labels]:
                labels.append(label)
    return tree


FORMAT = Format("cvat", "CVAT XML", select, read, write, Signature((".xml",), _START.search))
