"""YOLO: a text file of boxes for each image, in fractions of the page.

`yolo_yaml` reads and writes the `data.yaml` that names the classes and the splits, and
`darknet` writes the lists that Darknet and CVAT use instead.
"""

import posixpath
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from templateleak_core._runtime.messages import InputError
from templateleak_core.datasets.exporting.copying import (
    copy_files,
    finish_conversion,
    write_pictures,
)
from templateleak_core.datasets.exporting.export import Export, beside
from templateleak_core.datasets.files.folders import (
    by_folder,
    peek,
    select_by_folder,
    stem,
    suffix,
    with_suffix,
    without_notes,
)
from templateleak_core.datasets.files.images import is_image
from templateleak_core.datasets.files.text import as_number, read_text
from templateleak_core.datasets.findings import Findings
from templateleak_core.datasets.formats import darknet, yolo_yaml
from templateleak_core.datasets.formats.base import Format, Reading, Sizing
from templateleak_core.datasets.formats.builder import Builder, bounding_box, from_centre, read_each
from templateleak_core.datasets.formats.split_lists import listed_splits, page_key, path_parts
from templateleak_core.datasets.formats.yolo_yaml import Description, description_files
from templateleak_core.datasets.split_names import split_named, split_of_path

_BOX_LINE = re.compile(r"(?im)^\s*\d+(\.0*)?([ \t]+-?[\d.,]+(e[-+]?\d+)?){4,}\s*$")
_CLASS_LIST = re.compile(r"(^|/)(_?classes\.txt|labels\.txt|[^/]*\.(names|labels))$", re.IGNORECASE)
_IMAGES_FOLDER = re.compile(r"(?i)(^|/)images(?=/|$)(?!.*/images(/|$))")
_LABELS_FOLDER = re.compile(r"(?i)(^|/)labels(?=/|$)(?!.*/labels(/|$))")
_CLASS_ID = re.compile(r"(?m)^([ \t]*)(\d+)(?=[ \t.])")
_LARGEST_FRACTION = 1.5


def select(root: Path, files: Sequence[str]) -> list[str]:
    if not with_suffix(files, ".txt"):
        return []
    files = [file for file in files if "runs" not in file.split("/")[:-1]]  # Training's output.
    texts = without_notes(root, _text_files(files), _BOX_LINE.search)
    labels, yamls = set(_label_files(root, texts)), description_files(root, files)
    if not labels or not (yamls or select_by_folder(root, sorted(labels), _BOX_LINE.search)):
        return []
    folders = set(by_folder(labels))
    images = [
        file
        for folder, group in by_folder(filter(is_image, files)).items()
        if folder in folders or _IMAGES_FOLDER.search(folder)
        for file in group
    ]
    others = [file for file in texts if file not in labels]
    try:
        lists = list(_list_files(root, others, yolo_yaml.read(root, yamls)))
    except InputError:
        lists = []  # Reading will raise it again.
    return [
        *yamls,
        *darknet.data_files(root, files),
        *filter(_CLASS_LIST.search, files),
        *lists,
        *sorted(labels),
        *images,
    ]


def read(root: Path, files: Sequence[str], findings: Findings) -> Iterator[Reading]:
    described = yolo_yaml.read(root, files)
    lists = _list_files(root, files, described)
    labels = _label_files(root, [file for file in _text_files(files) if file not in lists])
    pages = _pair_files(labels, list(filter(is_image, files)))
    keys = list(pages)
    in_lists = listed_splits(root, lists, keys, findings)
    numbers = {key: number for number, key in enumerate(keys)}
    for folder, group in by_folder(keys).items():
        description = _nearest_description(described, folder)
        names = description.names or _class_list(root, files, folder)
        builder = Builder(
            folder, Sizing.FRACTIONS, unit="line", class_names=names or None, named_by_image=True
        )
        split = _folder_split(folder, description, findings)
        label_files = [label for key in group if (label := pages[key][0])]
        contents = dict(read_each(root, label_files, read_text, findings))
        for key in group:
            label, image = pages[key]
            if label is None or label in contents:
                for part in in_lists.get(numbers[key], [split]):
                    page = builder.page(posixpath.basename(image or key), split=part, image=image)
                    _add_boxes(builder, page, contents.get(label or "", ""), description.keypoints)
        yield _check_fractions(builder.reading())


def _text_files(files: Sequence[str]) -> list[str]:
    """Return the `.txt` files that may be labels or split lists."""
    return [file for file in with_suffix(files, ".txt") if not _CLASS_LIST.search(file)]


def _label_files(root: Path, texts: Sequence[str]) -> list[str]:
    texts = [file for file in texts if not _is_list(root, file)]
    fitting = set(select_by_folder(root, texts, _BOX_LINE.search))
    return [file for file in texts if file in fitting or "labels" in file.lower().split("/")[:-1]]


def _nearest_description(descriptions: Sequence[Description], folder: str) -> Description:
    """Return the innermost description above a folder, since each split may have one."""
    above = [d for d in descriptions if f"{folder}/".startswith(d.file[: d.file.rfind("/") + 1])]
    first = descriptions[0] if descriptions else Description()
    return max(above, key=lambda d: d.file.count("/"), default=first)


def _is_list(root: Path, file: str) -> bool:
    """Whether a file lists a split, as `train.txt` does. `train_001.txt` is a page's labels."""
    if not (re.fullmatch(r"\D+(20\d\d)?", stem(file)) and _list_split(file)):
        return False
    text = peek(root / file)
    return not _BOX_LINE.search(text) and bool(text.strip() or not stem(file)[-1].isdigit())


def _list_split(file: str) -> str | None:
    inside_labels = "labels" in file.lower().split("/")[:-1]
    return None if inside_labels else split_named(re.sub("(?i)autosplit|list", "", stem(file)))


def _list_files(root: Path, files: Sequence[str], described: list[Description]) -> dict[str, str]:
    """Map each split list to its split: as the descriptions say, or else by the list's name."""
    texts, paths = _text_files(files), [pair for d in described for pair in d.split_paths]
    wanted = {path_parts(path)[-1]: split for split, path in paths[::-1] if suffix(path) == ".txt"}
    named = {f: wanted[name] for f in texts if (name := posixpath.basename(f).casefold()) in wanted}
    return named or {file: str(_list_split(file)) for file in texts if _is_list(root, file)}


def _pair_files(labels: list[str], images: list[str]) -> dict[str, tuple[str | None, str | None]]:
    """Return each page's label file and image, keyed by the label's path without `.txt`."""
    keys = {path_parts(file[:-4]): file[:-4] for file in labels}
    pages: dict[str, tuple[str | None, str | None]] = {file[:-4]: (file, None) for file in labels}
    unpaired = []
    for image in images:
        sibling = posixpath.splitext(image)[0]
        moved = _IMAGES_FOLDER.sub(r"\1labels", posixpath.dirname(image)) + f"/{stem(image)}"
        if key := keys.get(path_parts(sibling)) or keys.get(path_parts(moved)):
            pages[key] = (pages[key][0], image)
        else:
            unpaired.append((moved.lstrip("/"), image))
    # An image whose labels lie in another folder is matched by name later. It is not a new page.
    waiting = {stem(label) for label, image in pages.values() if label and not image}
    pages |= {key: (None, image) for key, image in unpaired if stem(image) not in waiting}
    return dict(sorted(pages.items()))


def _class_list(root: Path, files: Sequence[str], folder: str) -> dict[str, str]:
    """Return the class names in the `classes.txt`, or its like, that is nearest the folder."""
    lists = list(filter(_CLASS_LIST.search, files))
    if not lists:
        return {}
    file = max(lists, key=lambda file: len(posixpath.commonpath([file, folder])))
    lines = read_text(root / file, file).strip().splitlines()
    return {str(number): line.strip() for number, line in enumerate(lines) if line.strip()}


def _folder_split(folder: str, description: Description, findings: Findings) -> str | None:
    """Return the split whose path ends most like this folder. A path's start is often stale."""
    parts = page_key(path_parts(folder))

    def fit(path: tuple[str, ...]) -> int:
        tails = (path[start:] for start in range(len(path)))
        inside = (t for t in tails if any(parts[i : i + len(t)] == t for i in range(len(parts))))
        return len(next(inside, ()))

    fits = [(fit(page_key(path_parts(path))), split) for split, path in description.split_paths]
    best = max((length for length, _ in fits), default=0)
    claims = list(dict.fromkeys(split for length, split in fits if length == best > 0))
    if len(claims) < 2:
        return claims[0] if claims else None
    named = split_of_path(folder)
    chosen = named if named in claims else claims[0]
    findings.warnings.append(
        f"{description.file}: lists {folder} under {' and '.join(claims)}, so those splits have "
        f"the same pages. They are read once, as {chosen}."
    )
    return chosen


def _add_boxes(builder: Builder, page: int, text: str, keypoints: bool) -> None:
    for number, line in enumerate(text.replace(",", ".").splitlines(), 1):
        if (words := line.split()) and not words[0].startswith("#"):
            label, *values = map(as_number, words[:5] if keypoints else words)
            # A fifth value is a confidence, and more are a polygon.
            box = from_centre(values[:4]) if len(values) in (4, 5) else bounding_box(values)
            builder.box(page, number, label if label >= 0 and label.is_integer() else None, box)


def _check_fractions(reading: Reading) -> Reading:
    reach = reading.xywh.max(axis=1, initial=0)
    if 2 * np.count_nonzero(reach > _LARGEST_FRACTION) > max(len(reach), 2):
        raise InputError(f"{reading.file}: positions are in pixels, but YOLO's are fractions.")
    return reading


def write(export: Export) -> None:
    dataset, root = export.dataset, export.dataset.root
    described = yolo_yaml.read(root, export.sources)
    yamls, lists = [d.file for d in described], _list_files(root, export.sources, described)
    numbering = {(i, index) for ids in export.part.class_ids.values() for i, index in ids.items()}
    # Uniform: in every split, each id means the same class and each class has the same id.
    uniform = len(numbering) == len(dict(numbering)) == len({index for _, index in numbering})

    def renumbered(file: str, pages: list[int], target: Path) -> bool:
        """Rewrite a label file's class ids, which splits exported apart may not agree on."""
        if uniform or suffix(file) != ".txt" or posixpath.dirname(file) != export.files[pages[0]]:
            return False
        ids = export.part.class_ids[export.old_splits[pages[0]]]
        text = _CLASS_ID.sub(lambda m: f"{m[1]}{ids.get(m[2], m[2])}", read_text(root / file, file))
        target.write_bytes(text.encode())
        return True

    by_list = bool(lists) and not any(map(export.paths.names_split, set(export.files)))
    yaml = next((file for file in yamls if not export.paths.in_split_folder(file)), "data.yaml")
    settings = darknet.data_files(root, export.sources)
    written = [yaml, *lists, *settings]
    new_paths = copy_files(
        export, written=written, stale=yamls, by_folder=not by_list, rewrite=renumbered
    )
    export.drop_repeats()
    by_split = export.pages_by_split().items()
    listed = {split: [_image_path(new_paths[page]) for page in pages] for split, pages in by_split}
    if lists and (settings or not by_list):
        darknet.write_lists(export, lists, settings, listed)
    paths = {}
    for split, images in listed.items():
        entries = dict.fromkeys(
            posixpath.relpath(path, posixpath.dirname(yaml) or ".")
            for path in (images if by_list else map(posixpath.dirname, images))
        )
        paths[split] = list(entries)
        if by_list:
            # Darknet's lists have paths from its working folder, which ultralytics cannot follow.
            name = "autosplit_" * bool(settings) + f"{export.paths.word(split)}.txt"
            export.write(beside(yaml, name), "".join(f"./{entry}\n" for entry in entries))
            paths[split] = [name]
    names = dict(enumerate(dataset.classes))
    if uniform:
        names = {int(i): dataset.classes[index] for i, index in numbering if i.isdecimal()}
    others = yolo_yaml.other_keys(root, yamls[0]) if yamls else {}
    yolo_yaml.write(export, yaml, paths, names, others)


def _image_path(paths: list[str]) -> str:
    """Return the image among a page's new files, or the path it would have if there is none."""
    images = sorted(filter(is_image, paths), key=lambda p: "images" not in p.lower().split("/"))
    return images[0] if images else _LABELS_FOLDER.sub(r"\1images", paths[0][:-4]) + ".jpg"


def convert(export: Export) -> None:
    dataset = export.dataset
    names, _ = write_pictures(export, "images")
    for page in export.pages:
        boxes = dataset.page_boxes(page)
        boxes[:, :2] += boxes[:, 2:] / 2
        rows = zip(dataset.boxes.classes[dataset.boxes.rows(page)], boxes.clip(0, 1), strict=True)
        lines = (f"{label} " + " ".join(f"{v:.12g}" for v in box) + "\n" for label, box in rows)
        name = names[page].rpartition(".")[0]
        export.write(f"{export.split(page)}/labels/{name}.txt", "".join(lines))
    paths = {split: [f"{split}/images"] for split in export.pages_by_split()}
    yolo_yaml.write(export, "data.yaml", paths, dict(enumerate(dataset.classes)), {})
    finish_conversion(export, "boxes")


FORMAT = Format(
    "yolo",
    "YOLO",
    select,
    read,
    write,
    convert=convert,
    selects_pictures=True,
    needs_validation_split=True,
)
