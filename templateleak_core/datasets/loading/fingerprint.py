"""A name for a data set's content, which is the same wherever and whenever it is loaded."""

import hashlib

import numpy as np

from templateleak_core.datasets.dataset import Dataset


def fingerprint(dataset: Dataset) -> str:
    """Reports, saved audits and training runs quote it: never change what it covers."""
    found, boxes = hashlib.sha256(), dataset.boxes
    columns = [dataset.splits, dataset.classes, dataset.page_table["name"].tolist()]
    columns += [[name, *dataset.fields[name].fillna("").tolist()] for name in dataset.fields]
    for column in columns:
        found.update(("\0".join(column) + "\1").encode(errors="replace"))
    for start in range(0, len(boxes.texts or ()), 100_000):
        assert boxes.texts is not None
        found.update(
            "\0".join(boxes.texts[start : start + 100_000].fill_null("").to_pylist()).encode()
        )
    for whole in (dataset.page_splits, dataset.page_documents, boxes.offsets, boxes.classes):
        found.update(np.ascontiguousarray(whole, "<i8").data)
    for sizes in (dataset.page_sizes, boxes.xywh):
        found.update(np.ascontiguousarray(sizes, "<f4").ravel().data)
    return found.hexdigest()[:32]
