"""LabelMe: a JSON file of shapes for each picture, which may hold the picture too."""

import json
import math
import os
import posixpath
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from templateleak_core._runtime.messages import InputError
from templateleak_core.datasets.exporting.copying import copy_files, destination
from templateleak_core.datasets.exporting.export import Export, beside
from templateleak_core.datasets.files.folders import (
    by_folder,
    select_by_folder,
    stem,
    suffix,
    with_suffix,
)
from templateleak_core.datasets.files.text import (
    PAGE_FILE_BYTES,
    as_list,
    as_number,
    as_object,
    as_text,
    read_json,
)
from templateleak_core.datasets.findings import Findings
from templateleak_core.datasets.formats.base import CLASS_FIELD, Format, Reading, Signature, holding
from templateleak_core.datasets.formats.builder import (
    Box,
    Builder,
    around_points,
    from_centre,
    read_each,
)

_FITS = holding('"shapes" "imagePath"', '"shapes" "shape_type"', '"shapes" "points" "label"')


def select(root: Path, files: Sequence[str]) -> list[str]:
    return select_by_folder(root, with_suffix(files, ".json"), _FITS)


def read(root: Path, files: Sequence[str], findings: Findings) -> Iterator[Reading]:
    for folder, group in by_folder(files).items():
        builder, side_files = Builder(folder, unit="shape", named_by_image=True), {}
        for file, content in read_each(root, group, _parse, findings):
            if content.get("imageData") and not os.path.isfile(root / _image(file, content)):
                own = Builder(file, unit="shape")  # Its picture is opened from the file itself.
                _add_page(own, file, content)
                yield replace(own.reading(), holds_pictures=True, side_files={file: 0})
            else:
                side_files[file] = _add_page(builder, file, content)
        if side_files:
            yield replace(builder.reading(), side_files=side_files)


def _parse(path: Path, file: str) -> dict[str, Any]:
    content = as_object(read_json(path, file, PAGE_FILE_BYTES))
    if not isinstance(content.get("shapes"), list):
        raise InputError(f'{file}: has no "shapes" list.')
    return content


def _image(file: str, content: dict[str, Any]) -> str:
    """Return the picture's stated path, from the data set's root."""
    stated = (as_text(content.get("imagePath")) or "").replace("\\", "/")
    return posixpath.normpath(beside(file, stated))


def _add_page(builder: Builder, file: str, content: dict[str, Any]) -> int:
    # `imagePath` goes stale when files are renamed, so the JSON file's name wins.
    image = _image(file, content)
    name = stem(file) + (posixpath.splitext(image)[1] or ".png")
    flags = [flag for flag, is_set in as_object(content.get("flags")).items() if is_set]
    page = builder.page(
        name,
        (content.get("imageWidth"), content.get("imageHeight")),
        image=image if stem(image) == stem(file) else posixpath.basename(image),
        fields={CLASS_FIELD: "; ".join(flags)},
    )
    for number, shape in enumerate(map(as_object, content["shapes"]), 1):
        builder.box(page, number, shape.get("label"), _box(shape), shape.get("description"))
    return page


def _box(shape: dict[str, Any]) -> Box:
    points = as_list(shape.get("points"))
    box = around_points(points * 2 if len(points) == 1 else points)
    if shape.get("shape_type") != "circle" or len(points) != 2 or len(as_list(points[0])) != 2:
        return box
    diameter = 2 * math.hypot(box[2], box[3])  # Its points are the centre, and one on the rim.
    return from_centre([*map(as_number, points[0]), diameter, diameter])


def write(export: Export) -> None:
    sources = set(export.sources)

    def with_new_path(file: str, pages: list[int], target: Path) -> bool:
        page = next(page for page in pages if export.splits[page])
        if file not in sources or suffix(file) != ".json" or not (image := export.images[page]):
            return False
        content, moved = _parse(export.dataset.root / file, file), target.relative_to(export.out)
        new_image = destination(export, page, image, by_folder=True)
        path = posixpath.relpath(new_image, moved.parent.as_posix())
        if path == content.get("imagePath") or export.dataset.image_root != export.dataset.root:
            return False
        target.write_text(json.dumps(content | {"imagePath": path}, indent=2))
        return True

    copy_files(export, by_folder=True, rewrite=with_new_path)


FORMAT = Format("labelme", "LabelMe", select, read, write, Signature((".json",), _FITS))
