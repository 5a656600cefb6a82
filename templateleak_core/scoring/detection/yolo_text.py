"""Read YOLO text files: one per page, with `class cx cy width height confidence` on each line."""

import math
from pathlib import Path

import numpy as np
import pyarrow as pa

from templateleak_core._runtime.arrays import Floats
from templateleak_core._runtime.messages import InputError, Progress, counted, listed, printable
from templateleak_core.datasets.files.text import as_number, read_text
from templateleak_core.datasets.formats.base import encode_ids
from templateleak_core.scoring.predictions.raw import YOLO, RawDetections

CLASS_LIST = "classes.txt"
_FIELDS = 6
_LARGEST_FRACTION = 1.5


def read_folder(files: list[Path], name: str, progress: Progress) -> RawDetections:
    """Read one model's files. They may include a classes.txt, which names a class on each line."""
    lists = [file for file in files if file.name.lower() == CLASS_LIST]
    pages = [file for file in files if file not in lists]
    blocks, problems = [np.zeros((0, _FIELDS))], list[str]()
    for done, file in enumerate(pages):
        progress("Reading predictions", done / len(pages))
        blocks.append(_read_file(file, problems))
    rows = np.concatenate(blocks)
    if problems and not len(rows):
        raise InputError(f"{name}: no line could be read. {problems[0]}.")
    if len(rows) and np.median(rows[:, 1:3].max(axis=1)) > _LARGEST_FRACTION:
        raise InputError(f"{name}: positions are in pixels, but YOLO's are fractions of the page.")
    rows[:, 1:3] -= rows[:, 3:5] / 2
    box_classes, class_ids = encode_ids(pa.array(rows[:, 0].astype(np.int64)))
    labels = read_text(lists[0], lists[0].name).strip().splitlines() if lists else []
    left_out = f"{counted(len(problems), 'line')} left out: {listed(problems)}."
    return RawDetections(
        source=name,
        kind=YOLO,
        page_keys=[printable(file.stem) for file in pages],
        page_names=[None] * len(pages),
        box_pages=np.repeat(np.arange(len(pages)), [len(block) for block in blocks[1:]]),
        xywh=rows[:, 1:5],
        frames=np.ones((len(pages), 2)),
        scores=rows[:, 5],
        box_classes=box_classes,
        class_ids=class_ids,
        class_names={str(i): label.strip() for i, label in enumerate(labels) if label.strip()},
        warnings=[left_out] if problems else [],
    )


def _read_file(file: Path, problems: list[str]) -> Floats:
    """Return a row for each good line, and append a description of each bad one to `problems`."""
    lines = [line.split() for line in read_text(file, file.name).splitlines()]
    try:
        rows = np.array([words for words in lines if words], np.float64)
        if rows.shape[1:] == (_FIELDS,) and np.isfinite(rows).all() and _are_classes(rows[:, 0]):
            return rows
    except ValueError:
        pass
    kept = []
    for number, words in enumerate(lines, 1):
        values = [as_number(word.replace(",", ".")) for word in words]
        if problem := words and _problem(values):
            problems.append(f"{printable(file.name)}, line {number} {problem}")
        elif words:
            kept.append(values)
    return np.array(kept, np.float64).reshape(-1, _FIELDS)


def _are_classes(values: Floats) -> bool:
    return bool(((values >= 0) & (values < 1e9) & (values == values.round())).all())


def _problem(values: list[float]) -> str | None:
    if not all(map(math.isfinite, values)):
        return "is not all numbers"
    if len(values) == _FIELDS - 1:
        return "has no confidence (ultralytics writes one with save_conf=True)"
    if len(values) != _FIELDS:
        return f"has {counted(len(values), 'number')}, not class, cx, cy, width, height, confidence"
    return None if _are_classes(np.array(values[:1])) else "does not begin with a class number"
