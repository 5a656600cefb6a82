"""YOLO, with a description that ultralytics can train from."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from copy import copy
from pathlib import Path
from typing import Any

import yaml

from templateleak_core.exporting.carry import carry
from templateleak_core.exporting.export import Export, beside
from templateleak_core.exporting.page_files import without_repeats
from templateleak_core.formats.folders import suffix
from templateleak_core.formats.images import is_image
from templateleak_core.formats.text import read_text
from templateleak_core.formats.yolo import split_lists
from templateleak_core.formats.yolo_yaml import descriptions
from templateleak_core.split_names import split_named

_LABELS = re.compile(r"(?i)(^|/)labels(?=/|$)(?!.*/labels(/|$))")
_CLASS = re.compile(r"(?m)^([ \t]*)(\d+)(?=[ \t.])")
_STALE_KEYS = ("path", "download", "names", "nc")


def write(export: Export) -> None:
    dataset, root = export.dataset, export.dataset.root
    described, lists = (
        descriptions(root, dataset.origin.files),
        split_lists(root, dataset.origin.files),
    )
    numbering = {(i, index) for ids in dataset.class_ids.values() for i, index in ids.items()}
    uniform = len(numbering) == len(dict(numbering)) == len({index for _, index in numbering})

    def renumbered(file: str, pages: list[int], target: Path) -> bool:
        """Splits that were exported apart may number their classes differently."""
        if uniform or suffix(file) != ".txt" or posixpath.dirname(file) != export.files[pages[0]]:
            return False
        ids = dataset.class_ids[export.old_splits[pages[0]]]
        text = _CLASS.sub(lambda m: f"{m[1]}{ids.get(m[2], m[2])}", read_text(root / file, file))
        target.write_bytes(text.encode())
        return True

    by_list = bool(lists) and not any(map(export.paths.has_split, set(export.files)))
    home = next(
        (file for file in described if not export.paths.has_split(posixpath.dirname(file))),
        "data.yaml",
    )
    places = carry(
        export,
        written=[home, *lists * by_list],
        stale=[*described, *lists],
        by_folder=not by_list,
        rewrite=renumbered,
    )
    found = defaultdict[str, dict[str, None]](dict)
    for page in without_repeats(export):
        image = _image_place(places[page])
        entry = posixpath.relpath(
            image if by_list else posixpath.dirname(image), posixpath.dirname(home) or "."
        )
        found[export.split(page)][entry] = None
    paths = {split: list(entries) for split, entries in found.items()}
    for split in paths if by_list else []:
        name = f"{export.paths.word(split)}.txt"
        export.write(beside(home, name), "".join(f"./{entry}\n" for entry in paths[split]))
        paths[split] = [name]
    names = {int(i): dataset.classes[index] for i, index in numbering if i.isdecimal()}
    own = _keys(root, described[0]) if described else {}
    describe(export, home, paths, names if uniform else dict(enumerate(dataset.classes)), own)


def describe(
    export: Export,
    file: str,
    paths: Mapping[str, Sequence[str]],
    names: Mapping[int, str],
    others: Mapping[str, Any],
) -> None:
    """Paths are relative to the file, which is how ultralytics reads them without a `path`."""
    content: dict[str, Any] = {}
    for split, own in sorted(paths.items(), key=lambda item: item[0] != "train"):
        content["val" if split == "valid" else split] = own[0] if len(own) == 1 else list(own)
        for folder in own:
            if suffix(folder) != ".txt":
                (export.out / beside(file, folder)).mkdir(parents=True, exist_ok=True)
    if "val" not in content and "train" in content:
        # Never the test split: training would then pick its best epoch on the test pages.
        content["val"] = copy(content["train"])  # YAML would write one list twice as an alias.
        export.warnings.append(
            "ultralytics needs a validation split, but training has too few groups of pages to "
            f"spare one, so {file} gives it the training pages. Its validation scores will be "
            "too high."
        )
    listed = [names.get(number, f"class {number}") for number in range(max(names, default=-1) + 1)]
    content |= {"nc": len(listed), "names": listed, **others}
    export.write(file, yaml.safe_dump(content, allow_unicode=True, sort_keys=False))


def _image_place(places: list[str]) -> str:
    """Where the page's image is, or would be if the data set had its images."""
    images = sorted(
        filter(is_image, places), key=lambda place: "images" not in place.lower().split("/")
    )
    return images[0] if images else _LABELS.sub(r"\1images", places[0][:-4]) + ".jpg"


def _keys(root: Path, file: str) -> dict[str, Any]:
    """All but those about paths and classes. `download` is a script that ultralytics would run."""
    lines = read_text(root / file, file).replace("\\", "/")
    try:
        content = yaml.safe_load(lines)
    except (yaml.YAMLError, ValueError):
        content = yaml.load(lines, yaml.BaseLoader)
    return {k: v for k, v in content.items() if k not in _STALE_KEYS and not split_named(str(k))}
