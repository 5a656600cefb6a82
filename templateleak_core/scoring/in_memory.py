"""Present predictions that are in memory as a `Source`, through the readers of files."""

import hashlib
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import msgspec
import pandas as pd

from templateleak_core._runtime.messages import InputError, silent
from templateleak_core.datasets.formats import box_table
from templateleak_core.datasets.loading.in_memory import Table, as_arrow, is_table
from templateleak_core.scoring.predictions.raw import MappingChoices
from templateleak_core.scoring.sources import Source, task_of
from templateleak_core.scoring.task import Task

Records: TypeAlias = Table | Sequence[Mapping[str, Any]]
"""One model's predictions: a row or a dict for each box that it found, or for each page."""
_COCO_KEYS = {
    "page": "file_name",
    **dict.fromkeys(("label", "class", "category"), "category_id"),
    **dict.fromkeys(("confidence", "conf"), "score"),
}


def is_records(value: object) -> bool:
    if isinstance(value, list | tuple):
        return all(isinstance(row, Mapping) for row in value)
    return is_table(value)


def memory_source(name: str, given: Any, choices: MappingChoices, task: Task | None) -> Source:
    """Read one model's `Records` now, so that later changes to them alter nothing."""
    rows: list[Any]
    if isinstance(given, pd.DataFrame):
        named = [level for level in given.index.names if level is not None and level not in given]
        rows = (given.reset_index(named) if named else given).to_dict("records")
    else:
        rows = as_arrow(given).to_pylist() if is_table(given) else list(given)
    if not rows:
        raise InputError(f"{name}: holds no prediction.")
    keys = list(map(str, rows[0]))
    has_score = any(_COCO_KEYS.get(key, key) == "score" for key in keys)
    position = box_table.position_in(keys) if has_score or "category_id" in keys else None
    try:
        encoder = msgspec.json.Encoder(enc_hook=_plain)
        if position:
            file, content = "results.json", encoder.encode([_detection(r, position) for r in rows])
        else:
            file, content = "predictions.jsonl", encoder.encode_lines(rows)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name}: cannot be read as predictions ({error}).") from error
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, file)).write_bytes(content)
        task = task or task_of([path])
        found = task.read([path], name, silent)
    version = hashlib.sha256(content).hexdigest(), task.key
    return Source(name, version, lambda progress: found, choices, task=task)


def _detection(row: Mapping[Any, Any], position: box_table.Position) -> dict[str, Any]:
    """Return a row as an entry of COCO results. COCO's own keys win over other names for them."""
    entry = {coco: row[key] for key, coco in _COCO_KEYS.items() if key in row} | dict(row)
    if isinstance(label := entry.get("category_id"), str) and not label.isdecimal():
        entry.setdefault("category_name", label)
    if "bbox" not in entry:
        entry["bbox"] = position.to_xywh([float(row.get(key, "nan")) for key in position.keys])
    return entry


def _plain(value: Any) -> Any:
    """Convert what JSON has no type for, such as NumPy's and torch's numbers and arrays."""
    if value is pd.NA or value is pd.NaT:
        return None
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, Path | pd.Timestamp):
        return str(value)
    raise TypeError(f"a value is of the type {type(value).__name__}")
