"""A Dataset as a cache entry."""

from dataclasses import asdict, fields
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from templateleak_core.dataset import Boxes, Dataset, Findings
from templateleak_core.workspace.cache import Entry


def to_entry(dataset: Dataset) -> Entry:
    facts = {
        "root": str(dataset.root),
        "format": dataset.format,
        "fingerprint": dataset.fingerprint,
        "files": dataset.files,
        "splits": dataset.splits,
        "classes": dataset.classes,
        "class_ids": dataset.class_ids,
        "findings": asdict(dataset.findings),
    }
    tables = {"pages": _pack(dataset.page_table), "documents": _pack(dataset.document_table)}
    return Entry(facts, {**tables, **vars(dataset.boxes)})


def from_entry(entry: Entry) -> Dataset:
    facts, arrays = entry.facts, entry.arrays
    return Dataset(
        root=Path(facts["root"]),
        format=facts["format"],
        fingerprint=facts["fingerprint"],
        files=tuple(facts["files"]),
        splits=tuple(facts["splits"]),
        classes=tuple(facts["classes"]),
        class_ids=facts["class_ids"],
        page_table=_unpack(arrays["pages"]),
        document_table=_unpack(arrays["documents"]),
        boxes=Boxes(*(arrays[field.name] for field in fields(Boxes))),
        findings=Findings(**facts["findings"]),
    )


def _pack(table: pd.DataFrame) -> np.ndarray:
    return np.frombuffer(pa.ipc.serialize_pandas(table, preserve_index=False), np.uint8)


def _unpack(data: np.ndarray) -> pd.DataFrame:
    table: pd.DataFrame = pa.ipc.deserialize_pandas(pa.py_buffer(data))
    return table
