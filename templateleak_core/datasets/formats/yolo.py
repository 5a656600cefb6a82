"""YOLO, with a description that ultralytics can train from."""

import math
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from templateleak_core._runtime.errors import InputError
from templateleak_core.datasets.exporting.carry import carry
from templateleak_core.datasets.exporting.convert import (
    finish_conversion,
    pages_by_split,
    write_pictures,
)
from templateleak_core.datasets.exporting.export import Export, beside, without_repeats
from templateleak_core.datasets.files.folders import (
    by_folder,
    folders_of,
    listed_splits,
    path_parts,
    peek,
    stem,
    suffix,
    without_notes,
)
from templateleak_core.datasets.files.images import is_image
from templateleak_core.datasets.files.text import as_number, read_text
from templateleak_core.datasets.findings import Findings
from templateleak_core.datasets.formats.base import Format, Reading, Sizing
from templateleak_core.datasets.formats.builder import NO_BOX, Box, Builder, around, each_readable
from templateleak_core.datasets.formats.yolo_yaml import (
    Description,
    descriptions,
    other_keys,
    read_description,
    write_description,
)
from templateleak_core.datasets.split_names import split_named, split_of_path

# MERGED: YOLO: a text file of boxes for each image, in fractions of the page.

_LINE = re.compile(r"^\s*\d+(\.0*)?([ \t]+-?[\d.,]+(e[-+]?\d+)?){4,}\s*$", re.MULTILINE | re.I)
_CLASS_LIST = re.compile(r"(^|/)(_?classes\.txt|labels\.txt|[^/]*\.(names|labels))$", re.IGNORECASE)
_IMAGES_FOLDER = re.compile(r"(?i)(^|/)images(?=/|$)(?!.*/images(/|$))")
_LARGEST_FRACTION = 1.5


def select(root: Path, files: Sequence[str]) -> list[str]:
    files = [file for file in files if "runs" not in file.split("/")[:-1]]  # Training's output.
    texts = without_notes(root, (f for f in files if suffix(f) == ".txt"), _LINE.search)
    texts = [file for file in texts if not _CLASS_LIST.search(file)]
    labels, described = set(_labels(root, texts)), descriptions(root, files)
    if not labels or not (described or folders_of(root, sorted(labels), _LINE.search)):
        return []
    folders = set(by_folder(labels))
    images = [
        file
        for folder, group in by_folder(filter(is_image, files)).items()
        if folder in folders or _IMAGES_FOLDER.search(folder)
        for file in group
    ]
    lists = [file for file in texts if file not in labels]
    return [*described, *filter(_CLASS_LIST.search, files), *lists, *sorted(labels), *images]


def read(root: Path, files: Sequence[str], findings: Findings) -> Iterator[Reading]:
    described = [read_description(root, file) for file in descriptions(root, files)]
    texts = [file for file in files if suffix(file) == ".txt" and not _CLASS_LIST.search(file)]
    lists = _lists(root, texts, described)
    labels = _labels(root, [file for file in texts if file not in lists])
    pages = _pair(labels, list(filter(is_image, files)))
    keys = list(pages)
    in_lists = listed_splits(root, lists, keys, findings)
    numbers = {key: number for number, key in enumerate(keys)}
    for folder, group in by_folder(keys).items():
        description = _nearest(described, folder)
        names = description.names or _class_list(root, files, folder)
        builder = Builder(
            folder, Sizing.FRACTIONS, unit="line", class_names=names or None, named_by_image=True
        )
        split = _folder_split(folder, description, findings)
        own = [label for key in group if (label := pages[key][0])]
        contents = dict(each_readable(own, lambda file: read_text(root / file, file), findings))
        for key in group:
            label, image = pages[key]
            if label is None or label in contents:
                for part in in_lists.get(numbers[key], [split]):
                    page = builder.page(posixpath.basename(image or key), split=part, image=image)
                    _add_boxes(builder, page, contents.get(label or "", ""), description.keypoints)
        yield _checked(builder.reading())


def split_lists(root: Path, files: Sequence[str]) -> list[str]:
    """Those of the selected files that list a split's pages."""
    texts = [file for file in files if suffix(file) == ".txt" and not _CLASS_LIST.search(file)]
    return list(_lists(root, texts, [read_description(root, f) for f in descriptions(root, files)]))


def _labels(root: Path, texts: Sequence[str]) -> list[str]:
    texts = [file for file in texts if not _is_list(root, file)]
    fitting = set(folders_of(root, texts, _LINE.search))
    return [file for file in texts if file in fitting or "labels" in file.lower().split("/")[:-1]]


def _nearest(described: Sequence[Description], folder: str) -> Description:
    """Each split may have been exported apart, with a description of its own."""
    around = [d for d in described if f"{folder}/".startswith(d.file[: d.file.rfind("/") + 1])]
    return max(
        around, key=lambda d: d.file.count("/"), default=next(iter(described), Description())
    )


def _is_list(root: Path, file: str) -> bool:
    """`train.txt`, but not the labels of `train_001.jpg`."""
    if not (re.fullmatch(r"\D+(20\d\d)?", stem(file)) and _list_split(file)):
        return False
    text = peek(root / file)
    return not _LINE.search(text) and bool(text.strip() or not stem(file)[-1].isdigit())


def _list_split(file: str) -> str | None:
    inside_labels = "labels" in file.lower().split("/")[:-1]
    return None if inside_labels else split_named(re.sub("(?i)autosplit|list", "", stem(file)))


def _lists(root: Path, texts: Sequence[str], described: Sequence[Description]) -> dict[str, str]:
    """Each list file's split: by the descriptions if they name any, or else by their own names."""
    places = [place for description in described for place in description.places]
    wanted = {path_parts(path)[-1]: split for split, path in places[::-1] if suffix(path) == ".txt"}
    named = {f: wanted[name] for f in texts if (name := posixpath.basename(f).casefold()) in wanted}
    return named or {file: str(_list_split(file)) for file in texts if _is_list(root, file)}


def _pair(labels: list[str], images: list[str]) -> dict[str, tuple[str | None, str | None]]:
    """Each page's label file and image, by the label's path with no extension."""
    own = {path_parts(file[:-4]): file[:-4] for file in labels}
    pages: dict[str, tuple[str | None, str | None]] = {file[:-4]: (file, None) for file in labels}
    unpaired = []
    for image in images:
        beside = posixpath.splitext(image)[0]
        moved = _IMAGES_FOLDER.sub(r"\1labels", posixpath.dirname(image)) + f"/{stem(image)}"
        if key := own.get(path_parts(beside)) or own.get(path_parts(moved)):
            pages[key] = (pages[key][0], image)
        else:
            unpaired.append((moved.lstrip("/"), image))
    # An image whose labels lie in some other folder is found by its name, and is no empty page.
    waiting = {stem(label) for label, image in pages.values() if label and not image}
    pages |= {key: (None, image) for key, image in unpaired if stem(image) not in waiting}
    return dict(sorted(pages.items()))


def _class_list(root: Path, files: Sequence[str], folder: str) -> dict[str, str]:
    lists = list(filter(_CLASS_LIST.search, files))
    if not lists:
        return {}
    file = max(lists, key=lambda file: len(posixpath.commonpath([file, folder])))
    lines = read_text(root / file, file).strip().splitlines()
    return {str(number): line.strip() for number, line in enumerate(lines) if line.strip()}


def _folder_split(folder: str, description: Description, findings: Findings) -> str | None:
    """The split whose path ends most like this folder's, since the start is usually stale."""

    def plain(path: str) -> tuple[str, ...]:
        return tuple(part for part in path_parts(path) if part not in ("images", "labels"))

    def fit(place: tuple[str, ...]) -> int:
        tails = (place[start:] for start in range(len(place)))
        inside = (t for t in tails if any(own[i : i + len(t)] == t for i in range(len(own))))
        return len(next(inside, ()))

    own = plain(folder)
    fits = [(fit(plain(place)), split) for split, place in description.places]
    best = max((length for length, _ in fits), default=0)
    claims = list(dict.fromkeys(split for length, split in fits if length == best > 0))
    if len(claims) < 2:
        return claims[0] if claims else None
    named = split_of_path(folder)
    chosen = named if named in claims else claims[0]
    findings.warnings.append(
        f"{description.file}: gives the pages of {folder} to {' and '.join(claims)} alike, so "
        f"those splits are the same pages. They are read once, as {chosen}."
    )
    return chosen


def _add_boxes(builder: Builder, page: int, text: str, keypoints: bool) -> None:
    for number, line in enumerate(text.replace(",", ".").splitlines(), 1):
        if (words := line.split()) and not words[0].startswith("#"):
            label, *values = map(as_number, words[:5] if keypoints else words)
            whole = math.isfinite(label) and label >= 0 and label.is_integer()
            builder.box(page, number, label if whole else None, _box(values))


def _box(values: list[float]) -> Box:
    if len(values) in (4, 5):  # The fifth is a confidence.
        x, y, width, height = values[:4]
        return x - width / 2, y - height / 2, width, height
    return around(values) if len(values) > 5 else NO_BOX


def _checked(reading: Reading) -> Reading:
    reach = reading.xywh.max(axis=1, initial=0)
    if 2 * np.count_nonzero(reach > _LARGEST_FRACTION) > max(len(reach), 2):
        raise InputError(f"{reading.file}: positions are in pixels, but YOLO's are fractions.")
    return reading


_LABELS = re.compile(r"(?i)(^|/)labels(?=/|$)(?!.*/labels(/|$))")
_CLASS = re.compile(r"(?m)^([ \t]*)(\d+)(?=[ \t.])")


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
    own = other_keys(root, described[0]) if described else {}
    write_description(
        export, home, paths, names if uniform else dict(enumerate(dataset.classes)), own
    )


def _image_place(places: list[str]) -> str:
    """Where the page's image is, or would be if the data set had its images."""
    images = sorted(
        filter(is_image, places), key=lambda place: "images" not in place.lower().split("/")
    )
    return images[0] if images else _LABELS.sub(r"\1images", places[0][:-4]) + ".jpg"


def convert(export: Export) -> None:
    dataset = export.dataset
    names, _ = write_pictures(export, lambda split: f"{split}/images")
    for page in export.pages:
        boxes = dataset.page_boxes(page)
        boxes[:, :2] += boxes[:, 2:] / 2
        rows = zip(dataset.boxes.classes[dataset.boxes.rows(page)], boxes.clip(0, 1), strict=True)
        lines = (f"{label} " + " ".join(f"{v:.12g}" for v in box) + "\n" for label, box in rows)
        export.write(
            f"{export.split(page)}/labels/{names[page].rpartition('.')[0]}.txt", "".join(lines)
        )
    paths = {split: [f"{split}/images"] for split in pages_by_split(export)}
    write_description(export, "data.yaml", paths, dict(enumerate(dataset.classes)), {})
    finish_conversion(export, "boxes")


FORMAT = Format("yolo", "YOLO", select, read, write, convert=convert, needs_validation_split=True)
