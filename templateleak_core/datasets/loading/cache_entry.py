"""Convert a `Dataset` to and from an entry of the disk cache. Tables are stored as Arrow bytes."""

from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from templateleak_core._runtime.cache import Entry
from templateleak_core.datasets.dataset import Boxes, Dataset, Part
from templateleak_core.datasets.findings import Findings

_ARROW_COLUMNS = ("texts", "words")


def to_entry(dataset: Dataset) -> Entry:
    facts = {
        "root": str(dataset.root),
        "format": dataset.format,
        "fingerprint": dataset.fingerprint,
        "files": dataset.files,
        "splits": dataset.splits,
        "classes": dataset.classes,
        "class_ids": dataset.class_ids,
        "image_root": str(dataset.image_root),
        "images": dataset.images,
        "findings": vars(dataset.findings),
        "parts": list(map(vars, dataset.parts)),
        "side_files": dataset.side_files,
        "files_stamp": dataset.files_stamp,
    }
    tables = {"pages": _pack(dataset.page_table), "documents": _pack(dataset.document_table)}
    arrays = dict(vars(dataset.boxes), page_words=_pack_column(dataset.page_words))
    arrays["page_texts"] = _pack_column(dataset.page_texts)
    arrays |= {name: _pack_column(arrays[name]) for name in _ARROW_COLUMNS}
    return Entry(facts, {**tables, "fields": _pack(dataset.fields), **arrays})


def from_entry(entry: Entry) -> Dataset:
    """Return the stored data set. `Plan.load` adds its origin and what its format supplies."""
    facts, arrays = entry.facts, entry.arrays
    columns: dict[str, Any] = {field.name: arrays[field.name] for field in fields(Boxes)}
    columns |= {name: _unpack_column(arrays[name]) for name in _ARROW_COLUMNS}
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
        boxes=Boxes(**columns),
        findings=Findings(**facts["findings"]),
        image_root=Path(facts["image_root"]),
        images=tuple(facts["images"]),
        fields=_unpack(arrays["fields"]),
        parts=tuple(Part(**part | {"sources": tuple(part["sources"])}) for part in facts["parts"]),
        page_words=_unpack_column(arrays["page_words"]),
        page_texts=_unpack_column(arrays["page_texts"]),
        side_files=facts["side_files"],
        files_stamp=facts["files_stamp"],
    )


def _pack(table: pd.DataFrame) -> np.ndarray:
    return np.frombuffer(pa.ipc.serialize_pandas(table, preserve_index=False), np.uint8)


def _unpack(data: np.ndarray) -> pd.DataFrame:
    table: pd.DataFrame = pa.ipc.deserialize_pandas(pa.py_buffer(data))
    return table


def _pack_column(column: pa.Array | None) -> np.ndarray:
    sink = pa.BufferOutputStream()
    if column is not None:
        table = pa.table({"values": column})
        with pa.ipc.new_stream(sink, table.schema) as stream:
            stream.write_table(table)
    return np.frombuffer(sink.getvalue().to_pybytes(), np.uint8)


def _unpack_column(data: np.ndarray) -> pa.Array | None:
    if not len(data):
        return None
    return pa.ipc.open_stream(pa.py_buffer(data)).read_all()["values"].combine_chunks()
